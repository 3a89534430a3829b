//! Describes this program:
//!
//! ```cpp
//!  1  namespace geo {
//!  2  int counter = 7; thread_local int depth = 3; static int hidden = 5; constexpr int LIMIT = -4;
//!  3  struct Shape { virtual int sides() = 0; int id; static int made; static const int KIND = 2; };
//!  4  class Square : public Shape { int side; public: int sides() override; int area(int scale); };
//!  5  int Square::sides() { return 4; }
//!  6  int Square::area(int scale) { return side * side * scale; }
//!  7  template <class T, int N> struct Buffer { T items[N]; };
//!  8  }
//!  9  namespace g = geo; using geo::Square; struct Flags { unsigned low : 3; int high : 5; };
//! 10  static int fill(int n) {
//! 11      int items[n]; static int calls = 9;
//! 12  #include "fill.inc"
//! 13  done: return 0;
//! 14  }
//! 15  int main() { return fill(square.area(0) + 3); }
//! ```
//!
//! It also has some globals of those types, and a second unit that has only a static `secret`.

use dwarfsmith::{
    Attribute, Dimension, Encoding, Entity, Error, File, Linkage, Member, Modifier, Module, Op,
    Scope, SourceType, SsaBuilder, Symbol, Type, Variable,
};

use crate::program::{DW_LANG_CPP14, begin, global, words};

struct Program {
    module: Module,
    file: File,
    int: SourceType,
    geo: Entity,
}

pub(crate) fn describe() -> Result<Module, Error> {
    let (mut module, file) = begin("geo.cc", DW_LANG_CPP14)?;
    let int = module.base_type("int", Encoding::Signed, 4);
    let geo = module.add_member(Entity::UNIT, Member::Namespace("geo"));
    let mut program = Program {
        module,
        file,
        int,
        geo,
    };
    program.add_namespace_members();
    let shape = program.add_shape();
    let (square, area) = program.add_square(shape)?;
    program.add_buffer();
    program.add_flags();
    let fill = program.add_fill()?;
    program.add_main(square, area, fill)?;
    program.add_second_unit();
    Ok(program.module)
}

impl Program {
    fn add_namespace_members(&mut self) {
        let Self { module, geo, .. } = self;
        let ty = self.int;
        let counter = module.declare_data("_ZN3geo7counterE", Linkage::External);
        let depth = module.declare_thread_local("_ZN3geo5depthE", Linkage::External);
        let hidden = module.declare_data("_ZN3geoL6hiddenE", Linkage::Internal);
        let variables = [
            ("counter", counter, 7),
            ("depth", depth, 3),
            ("hidden", hidden, 5),
        ];
        for (name, symbol, value) in variables {
            module.define_data(symbol, words(&[value]));
            module.add_member(*geo, Member::Global { name, ty, symbol });
        }
        let name = "LIMIT";
        module.add_member(
            *geo,
            Member::Constant {
                name,
                ty,
                value: -4,
            },
        );
        let alias = module.add_member(Entity::UNIT, Member::Import(*geo));
        module.set_attribute(alias, Attribute::Name("g"));
    }

    fn add_shape(&mut self) -> SourceType {
        let module = &mut self.module;
        let ty = self.int;
        let shape = module.struct_type("Shape", 16);
        module.set_parent(shape, self.geo);
        module.set_attribute(shape, Attribute::VirtualTableIn(shape));

        let method = module.function_type(Some(ty), &[]);
        let entry = module.pointer_type(Some(method));
        let table = Member::Field {
            name: "_vptr$Shape",
            ty: module.pointer_type(Some(entry)),
            offset: 0,
        };
        let table = module.add_member(shape, table);
        module.set_attribute(table, Attribute::Artificial);
        module.add_field(shape, "id", ty, 8);

        let mangled = "_ZN3geo5Shape4madeE";
        let symbol = module.declare_data(mangled, Linkage::External);
        module.define_data(symbol, words(&[1]));
        let name = "made";
        let made = module.add_member(shape, Member::Global { name, ty, symbol });
        module.set_attribute(made, Attribute::LinkageName(mangled));
        let name = "KIND";
        let ty = module.modified_type(Modifier::Const, ty);
        module.add_member(shape, Member::Constant { name, ty, value: 2 });

        let (sides, _) = self.method(shape, "sides", "_ZN3geo5Shape5sidesEv", 3);
        self.module.set_attribute(sides, Attribute::PureVirtual(0));
        self.module.set_attribute(sides, Attribute::Declaration);
        shape
    }

    /// Describes a public method that returns an `int`, and returns it with its parameter `this`.
    fn method(
        &mut self,
        class: SourceType,
        name: &str,
        mangled: &str,
        line: u32,
    ) -> (Scope, Variable) {
        let module = &mut self.module;
        let method = module.function_scope(name, self.file, line, Some(self.int));
        module.set_parent(method, class);
        module.set_attribute(method, Attribute::LinkageName(mangled));
        module.set_attribute(method, Attribute::Public);
        let pointer = module.pointer_type(Some(class));
        let this = module.parameter(method, "this", pointer, 0);
        module.set_attribute(this, Attribute::Artificial);
        (method, this)
    }

    /// Returns the symbols of the global `square` and of `Square::area`.
    fn add_square(&mut self, shape: SourceType) -> Result<(Symbol, Symbol), Error> {
        let class = self.module.class_type("Square", 16);
        let sides = self.add_sides(class)?;
        let area = self.add_area(class)?;

        let module = &mut self.module;
        module.set_parent(class, self.geo);
        module.set_attribute(class, Attribute::VirtualTableIn(shape));
        let base = module.add_member(
            class,
            Member::Base {
                ty: shape,
                offset: 0,
            },
        );
        module.set_attribute(base, Attribute::Public);
        module.add_field(class, "side", self.int, 12);
        module.add_member(Entity::UNIT, Member::Import(class.into()));

        // The table's address is that of its first method, after two words for RTTI.
        let table = module.declare_data("_ZTVN3geo6SquareE", Linkage::External);
        module.define_data(table, words(&[0; 6]).address_at(16, sides, 0));
        let contents = words(&[0, 0, 21, 5]).address_at(0, table, 16);
        let square = global(module, Entity::UNIT, "square", class, contents);
        let reference = module.modified_type(Modifier::Reference, shape);
        let contents = words(&[0, 0]).address_at(0, square, 0);
        global(module, Entity::UNIT, "shape", reference, contents);
        Ok((square, area))
    }

    fn add_sides(&mut self, class: SourceType) -> Result<Symbol, Error> {
        let mangled = "_ZN3geo6Square5sidesEv";
        let (scope, _) = self.method(class, "sides", mangled, 5);
        self.module.set_attribute(scope, Attribute::Virtual(0));
        let symbol = self.module.declare_function(mangled, Linkage::External);
        let mut code = SsaBuilder::new(&self.module, symbol, Some(scope), &[Type::I32]);
        code.at(scope.at(5, 23));
        let four = code.integer(Type::I32, 4);
        code.ret(&[four]);
        self.module.define(code)?;
        Ok(symbol)
    }

    fn add_area(&mut self, class: SourceType) -> Result<Symbol, Error> {
        let mangled = "_ZN3geo6Square4areaEi";
        let (scope, this) = self.method(class, "area", mangled, 6);
        let symbol = self.module.declare_function(mangled, Linkage::External);
        let mut code = SsaBuilder::new(&self.module, symbol, Some(scope), &[Type::I32]);
        let address = code.parameter(Type::I64);
        let scale = code.parameter(Type::I32);
        let local = code.declare(Type::I64, Some(this));
        code.set(local, address);
        let variable = self.module.parameter(scope, "scale", self.int, 6);
        let local = code.declare(Type::I32, Some(variable));
        code.set(local, scale);

        code.at(scope.at(6, 31));
        let offset = code.integer(Type::I64, 12);
        let address = code.compute(Op::Add, &[address, offset]);
        let side = code.load(Type::I32, address);
        let area = code.compute(Op::Mul, &[side, side]);
        let scaled = code.compute(Op::Mul, &[area, scale]);
        code.ret(&[scaled]);
        self.module.define(code)?;
        Ok(symbol)
    }

    fn add_buffer(&mut self) {
        let module = &mut self.module;
        let ty = self.int;
        let buffer = module.struct_type("Buffer<int, 2>", 8);
        module.set_parent(buffer, self.geo);
        module.add_member(buffer, Member::TypeArgument { name: "T", ty });
        let name = "N";
        module.add_member(buffer, Member::ValueArgument { name, ty, value: 2 });
        let items = module.array_type(ty, 2);
        module.add_field(buffer, "items", items, 0);
        global(module, Entity::UNIT, "buffer", buffer, words(&[8, 9]));
    }

    fn add_flags(&mut self) {
        let module = &mut self.module;
        let unsigned = module.base_type("unsigned int", Encoding::Unsigned, 4);
        let flags = module.struct_type("Flags", 4);
        for (name, ty, bit_offset, bits) in [("low", unsigned, 0, 3), ("high", self.int, 3, 5)] {
            let field = Member::BitField {
                name,
                ty,
                bit_offset,
                bits,
            };
            module.add_member(flags, field);
        }
        module.set_attribute(flags, Attribute::Align(4));
        let volatile = module.modified_type(Modifier::Volatile, flags);
        global(module, Entity::UNIT, "flags", volatile, words(&[0xf5]));

        let unused = module.struct_type("Unused", 64);
        module.set_attribute(unused, Attribute::Retained);
        let opaque = module.struct_type("Opaque", 0);
        module.set_attribute(opaque, Attribute::Declaration);
        let handle = module.pointer_type(Some(opaque));
        global(module, Entity::UNIT, "handle", handle, words(&[0, 0]));
    }

    fn add_fill(&mut self) -> Result<Symbol, Error> {
        let module = &mut self.module;
        let int = self.int;
        let scope = module.function_scope("fill", self.file, 10, Some(int));
        let n = module.parameter(scope, "n", int, 10);
        let length = module.variable(scope, "__length", int, 11);
        module.set_attribute(length, Attribute::Artificial);
        let array = module.array_type_with(int, &[Dimension::count(length)]);
        let items = module.variable(scope, "items", array, 11);
        global(module, scope, "calls", int, words(&[9]));
        let included = module.file("fill.inc", ".");
        let done = module.label(scope, "done", 13);

        let symbol = module.declare_function("fill", Linkage::Internal);
        let mut code = SsaBuilder::new(module, symbol, Some(scope), &[Type::I32]);
        let count = code.parameter(Type::I32);
        for variable in [n, length] {
            let local = code.declare(Type::I32, Some(variable));
            code.set(local, count);
        }
        let memory = code.stack_slot(16, 8);
        code.bind_memory(items, memory);
        for index in 0..4 {
            code.at(scope.in_file(included).at(index + 1, 1));
            let offset = code.integer(Type::I64, (4 * index).into());
            let address = code.compute(Op::Add, &[memory, offset]);
            let item = code.integer(Type::I32, (10 * index).into());
            code.store(item, address);
        }
        code.at(scope.at(13, 7));
        code.label(done);
        let first = code.load(Type::I32, memory);
        code.ret(&[first]);
        module.define(code)?;
        Ok(symbol)
    }

    fn add_main(&mut self, square: Symbol, area: Symbol, fill: Symbol) -> Result<(), Error> {
        let module = &mut self.module;
        let ty = module.function_type(Some(self.int), &[self.int]);
        let pointer = module.pointer_type(Some(ty));
        let contents = words(&[0, 0]).address_at(0, fill, 0);
        global(module, Entity::UNIT, "callback", pointer, contents);

        let scope = module.function_scope("main", self.file, 15, Some(self.int));
        let symbol = module.declare_function("main", Linkage::External);
        let mut code = SsaBuilder::new(module, symbol, Some(scope), &[Type::I32]);
        code.at(scope.at(15, 14));
        let [square, area, fill] = [square, area, fill].map(|symbol| code.address_of(symbol));
        let zero = code.integer(Type::I32, 0);
        let nothing = code.call(area, &[square, zero], &[Type::I32])[0];
        let three = code.integer(Type::I32, 3);
        let count = code.compute(Op::Add, &[nothing, three]);
        let status = code.call(fill, &[count], &[Type::I32]);
        code.ret(&status);
        module.define(code)
    }

    fn add_second_unit(&mut self) {
        let module = &mut self.module;
        let file = module.file("other.cc", ".");
        module.switch_to_unit(file);
        let symbol = module.declare_data("secret", Linkage::Internal);
        module.define_data(symbol, words(&[42]));
        module.global_variable(symbol, "secret", self.int, file, 1);
    }
}
