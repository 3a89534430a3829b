//! Describes this program, with a static of each type:
//!
//! ```text
//! 1  mod geo {
//! 2      #[repr(i32)] enum Shape { Dot = -1, Circle(i32), Rectangle { width: i32, height: i32 } }
//! 3      enum Option<T> { None, Some(T) }
//! 4  }
//! 5  fn main() {
//! 6      let held: Option<NonZeroI32> = Some(6);
//! 7  }
//! ```

use dwarfsmith::{
    Attribute, Encoding, Entity, Error, Linkage, Member, Module, SourceType, SsaBuilder, Type,
};

use crate::program::{DW_LANG_RUST, begin, global, words};

pub(crate) fn describe() -> Result<Module, Error> {
    let (mut module, file) = begin("geo.rs", DW_LANG_RUST)?;
    let int = module.base_type("i32", Encoding::Signed, 4);
    let geo = module.add_member(Entity::UNIT, Member::Namespace("geo"));

    let shape = shape_type(&mut module, geo, int);
    global(&mut module, geo, "DOT", shape, words(&[-1, 0, 0]));
    global(&mut module, geo, "CIRCLE", shape, words(&[0, 5, 0]));
    global(&mut module, geo, "RECTANGLE", shape, words(&[1, 2, 3]));
    let option = option_type(&mut module, geo, int);
    global(&mut module, geo, "NOTHING", option, words(&[0]));
    global(&mut module, geo, "SOMETHING", option, words(&[8]));
    let constant = Member::Constant {
        name: "DEFAULT",
        ty: option,
        value: 9,
    };
    module.add_member(geo, constant);
    add_slice(&mut module, geo, int);

    // A closure is a struct of what it captures, in a namespace that is named after its function.
    let in_main = module.add_member(geo, Member::Namespace("main"));
    let closure = module.struct_type("{closure_env#0}", 4);
    module.set_parent(closure, in_main);
    module.add_field(closure, "step", int, 0);
    global(&mut module, geo, "CLOSURE", closure, words(&[2]));

    let scope = module.function_scope("main", file, 5, None);
    let held = module.variable(scope, "held", option, 6);
    let symbol = module.declare_function("main", Linkage::External);
    let mut code = SsaBuilder::new(&module, symbol, Some(scope), &[Type::I32]);
    code.at(scope.at(6, 5));
    let local = code.declare(Type::I32, Some(held));
    let six = code.integer(Type::I32, 6);
    code.set(local, six);
    code.at(scope.at(7, 1));
    let status = code.integer(Type::I32, 0);
    code.ret(&[status]);
    module.define(code)?;
    Ok(module)
}

/// A tagged union that begins with its tag.
fn shape_type(module: &mut Module, geo: Entity, int: SourceType) -> SourceType {
    let shape = module.struct_type("Shape", 12);
    module.set_parent(shape, geo);
    module.add_member(shape, Member::Discriminant { ty: int, offset: 0 });
    add_variant(module, shape, 12, "Dot", Some(-1));
    let circle = add_variant(module, shape, 12, "Circle", Some(0));
    module.add_field(circle, "__0", int, 4);
    let rectangle = add_variant(module, shape, 12, "Rectangle", Some(1));
    module.add_field(rectangle, "width", int, 4);
    module.add_field(rectangle, "height", int, 8);
    shape
}

/// A generic tagged union with a niche: the payload is never zero, so zero stands for `None`.
fn option_type(module: &mut Module, geo: Entity, ty: SourceType) -> SourceType {
    let option = module.struct_type("Option<i32>", 4);
    module.set_parent(option, geo);
    module.add_member(option, Member::TypeArgument { name: "T", ty });
    module.add_member(option, Member::Discriminant { ty, offset: 0 });
    add_variant(module, option, 4, "None", Some(0));
    let some = add_variant(module, option, 4, "Some", None);
    module.add_field(some, "__0", ty, 0);
    option
}

/// Adds a variant to a tagged union of this size, and returns the struct for its fields.
fn add_variant(
    module: &mut Module,
    owner: SourceType,
    size: u64,
    name: &str,
    value: Option<i128>,
) -> SourceType {
    let ty = module.struct_type(name, size);
    module.set_parent(ty, owner);
    module.add_member(owner, Member::Variant { name, ty, value });
    ty
}

/// gdb knows a slice by its name and by the names of its fields.
fn add_slice(module: &mut Module, geo: Entity, int: SourceType) {
    let pointer = module.pointer_type(Some(int));
    module.set_attribute(pointer, Attribute::Name("*const i32"));
    let length = module.base_type("usize", Encoding::Unsigned, 8);
    let slice = module.struct_type("&[i32]", 16);
    module.add_field(slice, "data_ptr", pointer, 0);
    module.add_field(slice, "length", length, 8);

    let array = module.array_type(int, 3);
    let items = global(module, geo, "ITEMS", array, words(&[4, 5, 6]));
    let contents = words(&[0, 0, 2, 0]).address_at(0, items, 4);
    global(module, geo, "SLICE", slice, contents);
}
