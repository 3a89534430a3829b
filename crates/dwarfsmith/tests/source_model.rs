//! The public API can say all that `.dsir` can about the source.

#[path = "../examples/source_model/classes.rs"]
mod classes;
#[path = "../examples/source_model/enums.rs"]
mod enums;
#[path = "../examples/source_model/program.rs"]
mod program;

use std::collections::BTreeSet;

use dwarfsmith::*;
use ir_core::source::{Attr, AttrValue, Source, Tag};

/// The module's source, as `.dsir` prints and reads it. The module must also give an object.
fn source_of(module: Module) -> Source {
    let mut options = Options::default();
    options.verify = true;
    module.clone().write_object(&options).unwrap();
    let text = module.print_after(Pass::Import, &options).unwrap();
    ir_text::parse(&text).unwrap().source
}

fn named<'a>(source: &'a Source, name: &str) -> &'a ir_core::source::Entity {
    let mut entities = source.entities.values();
    entities
        .find(|it| it.text(Attr::Name) == Some(name))
        .unwrap()
}

/// A module with a function `f`, whose code is left to the test.
fn begin() -> (Module, File, SourceType, Scope) {
    let (mut module, file) = program::begin("f.cc", program::DW_LANG_CPP14).unwrap();
    let int = module.base_type("int", Encoding::Signed, 4);
    let scope = module.function_scope("f", file, 1, None);
    (module, file, int, scope)
}

/// Defines a function that has one instruction.
fn define(module: &mut Module, name: &str, linkage: Linkage, scope: Scope, at: Position) {
    let symbol = module.declare_function(name, linkage);
    let mut code = SsaBuilder::new(module, symbol, Some(scope), &[]);
    code.at(at);
    code.ret(&[]);
    module.define(code).unwrap();
}

/// The kinds of type that the examples have no use for, each as a variable of `f`.
fn rare_types() -> Module {
    let (mut module, _, int, scope) = begin();
    let pointer = module.pointer_type(Some(int));
    let union = module.union_type("", 4);
    module.set_attribute(union, Attribute::ExportsNames);
    let base = module.struct_type("Base", 1);
    let derived = module.class_type("Derived", 8);
    module.add_member(
        derived,
        Member::VirtualBase {
            ty: base,
            table_offset: 24,
        },
    );
    module.set_attribute(derived, Attribute::CallingConvention(4));
    let pack = module.add_member(derived, Member::ArgumentPack("Ts"));
    module.add_member(
        pack,
        Member::TemplateArgument {
            name: "",
            template: "vector",
        },
    );
    let colour = module.enum_type("Colour", int, &[("Red", 0)]);
    module.set_attribute(colour, Attribute::EnumClass);
    let vector = module.array_type(int, 4);
    module.set_attribute(vector, Attribute::Vector);
    let swapped = module.base_type("be32", Encoding::Unsigned, 4);
    module.set_attribute(swapped, Attribute::BigEndian);

    let types = [
        module.unspecified_type("decltype(nullptr)"),
        module.alias_type("number", int),
        module.modified_type(Modifier::Restrict, pointer),
        module.modified_type(Modifier::Atomic, int),
        module.modified_type(Modifier::RvalueReference, int),
        module.modified_type(Modifier::MemberPointer(base), int),
        module.array_type_with(int, &[Dimension::range(1, 3).stride(8)]),
        union,
        derived,
        colour,
        vector,
        swapped,
    ];
    let block = module.block_scope(scope);
    for (index, ty) in types.into_iter().enumerate() {
        module.variable(block, &format!("v{index}"), ty, 2);
    }
    define(&mut module, "f", Linkage::External, scope, block.at(2, 1));
    module
}

/// What the examples do not say of functions and units.
fn rare_functions() -> Module {
    let (mut module, file, _, scope) = begin();
    let class = module.class_type("Class", 1);
    module.set_attribute(class, Attribute::Retained);
    for attribute in [
        Attribute::Explicit,
        Attribute::Deleted,
        Attribute::ForLvalues,
        Attribute::ForRvalues,
    ] {
        let method = module.function_scope("method", file, 1, None);
        module.set_parent(method, class);
        module.set_attribute(method, Attribute::Declaration);
        module.set_attribute(method, attribute);
    }
    let inner = module.add_member(Entity::UNIT, Member::Namespace("inner"));
    module.add_member(scope, Member::ImportAll(inner));
    module.add_member(scope, Member::MoreParameters);
    module.set_attribute(scope, Attribute::NoReturn);
    module.set_attribute(scope, Attribute::Main);
    let (line, column) = (1, 6);
    module.set_attribute(scope, Attribute::DeclaredAt { file, line, column });
    define(
        &mut module,
        "f",
        Linkage::External,
        scope,
        scope.at(2, 1).atom(1, 1),
    );

    let other = module.file("other.cc", ".");
    module.switch_to_unit(other);
    module.set_attribute(Entity::UNIT, Attribute::LinesOnly);
    module.set_attribute(
        Entity::UNIT,
        Attribute::Other("name_index", AttributeValue::Flag),
    );
    module
}

/// What Fortran needs, and the rest that has an `Attribute` or a `Member` of its own.
fn dynamic_types() -> Module {
    let (mut module, _, int, scope) = begin();
    let address = module.type_expression(&[0x97, 0x06]);
    let array = module.array_type_with(int, &[Dimension::count(address)]);
    module.set_attribute(array, Attribute::DataLocation(address.into()));
    module.set_attribute(array, Attribute::Allocated(address.into()));
    module.set_attribute(array, Attribute::Associated(1.into()));
    module.set_attribute(array, Attribute::Rank(address));
    let length = module.parameter(scope, "length", int, 1);
    module.set_attribute(length, Attribute::ObjectPointer);
    let string = module.string_type("", 0);
    module.set_attribute(string, Attribute::Length(length.into()));
    module.set_attribute(int, Attribute::BitSize(17));

    let store = module.add_member(Entity::UNIT, Member::Module("store"));
    let name = "shared";
    let symbol = module.declare_data(name, Linkage::External);
    module.define_data(symbol, Contents::zeros(8, 4));
    let block = module.add_member(store, Member::CommonBlock { name, symbol });
    let ty = int;
    module.add_member(
        block,
        Member::Field {
            name: "second",
            ty,
            offset: 4,
        },
    );

    let record = module.struct_type("Record", 4);
    module.add_member(record, Member::Discriminant { ty, offset: 0 });
    let variant = module.add_member(
        record,
        Member::Variant {
            name: "",
            ty,
            value: None,
        },
    );
    module.set_attribute(variant, Attribute::SelectedBy(&[-1..=-1, 3..=9]));
    module.add_member(
        record,
        Member::Annotation {
            name: "tag",
            value: "text",
        },
    );
    let ty = module.pointer_type(Some(int));
    let argument = module.add_member(
        record,
        Member::AddressArgument {
            name: "P",
            ty,
            symbol,
        },
    );
    module.set_attribute(argument, Attribute::Default);

    for (name, ty) in [("array", array), ("string", string), ("record", record)] {
        module.variable(scope, name, ty, 2);
    }
    define(
        &mut module,
        "f",
        Linkage::External,
        scope,
        scope.at(2, 1).discriminator(3),
    );
    module
}

/// What goes by its name in `.dsir`. Where an attribute stands is the client's affair, so all stand
/// on one type here.
fn other_things() -> Module {
    use AttributeValue::{Flag, Signed, Text, Unsigned};
    let (mut module, _, int, scope) = begin();
    for tag in ["range_type", "set", "immutable", "ptrauth"] {
        let ty = module.other_type(tag, "", Some(int));
        module.set_attribute(ty, Attribute::Retained);
    }
    let record = module.struct_type("Record", 4);
    module.set_attribute(record, Attribute::Retained);
    let group = module.other_type("namelist", "group", None);
    let variable = module.variable(scope, "x", int, 1);
    module.add_member(group, Member::Other("namelist_item"));
    module.add_member(record, Member::Other("friend"));
    module.add_member(scope, Member::Other("thrown_type"));
    let property = module.add_member(record, Member::Other("property"));

    let flags = "little_endian pure elemental recursive apple_block objc_complete objc_direct \
        ptrauth_address_discriminated ptrauth_isa_pointer ptrauth_authenticates_null";
    let numbers = "bit_stride numerator denominator address_class extra_inhabitants ptrauth_key \
        ptrauth_discriminator suspend_index language_name language_version runtime_version \
        runtime_language enum_kind property_flags";
    let texts = "trampoline sysroot sdk config_macros include_path api_notes property_name \
        getter setter";
    for (names, value) in [
        (flags, Flag),
        (numbers, Unsigned(1)),
        ("bias binary_scale decimal_scale", Signed(-1)),
        (texts, Text("text")),
        ("friend item", AttributeValue::Entity(variable.into())),
        ("property", AttributeValue::Entity(property)),
    ] {
        for name in names.split_whitespace() {
            module.set_attribute(record, Attribute::Other(name, value));
        }
    }
    module
}

#[test]
fn what_depends_on_the_object_is_printed_as_it_was_described() {
    let text = dynamic_types()
        .print_after(Pass::Import, &Options::default())
        .unwrap();
    for expected in [
        "= generic_subrange in !array count=(push_object_address, deref)",
        "= string string_length=!length",
        "discriminant_list=[-1, 3:9]",
        "global !second at @shared+4",
        "global !P address @shared",
        "at 2:1 discriminator=3",
    ] {
        assert!(text.contains(expected), "no `{expected}` in:\n{text}");
    }
}

#[test]
fn only_a_large_enumerator_of_a_wide_type_is_a_block() {
    let (mut module, ..) = begin();
    let integer = module.base_type("u128", Encoding::Unsigned, 16);
    let ty = module.enum_type("Wide", integer, &[]);
    for (name, value) in [("small", 3), ("large", 1 << 100)] {
        module.add_member(ty, Member::Enumerator { name, value });
    }
    let source = source_of(module);
    let value = |name| named(&source, name).get(Attr::Value).unwrap();
    let bytes = (1u128 << 100).to_le_bytes();
    assert_eq!(*value("small"), AttrValue::Signed(3));
    assert_eq!(*value("large"), AttrValue::Bytes(bytes.into()));
}

#[test]
fn a_string_behind_a_descriptor_keeps_its_length() {
    let (mut module, ..) = begin();
    let address = module.type_expression(&[0x97, 0x06]);
    let string = module.string_type("line", 80);
    module.set_attribute(string, Attribute::DataLocation(address.into()));
    // Only the address is in the record.
    let record = module.struct_type("Record", 8);
    module.add_field(record, "text", string, 0);
    let source = source_of(module);
    assert_eq!(named(&source, "line").unsigned(Attr::Size), Some(80));
}

/// `Attribute::Other` can say nonsense, such as that a type is made of itself.
#[test]
fn no_other_attribute_causes_a_panic() {
    use AttributeValue::{Flag, Signed, Text, Unsigned};
    let (mut module, file, int, scope) = begin();
    let alias = module.alias_type("Alias", int);
    let array = module.array_type_with(alias, &[Dimension::count(2)]);
    let record = module.struct_type("Record", 8);
    let (name, ty, offset) = ("field", array, 0);
    let field = module.add_member(record, Member::Field { name, ty, offset });
    let method = module.function_scope("method", file, 1, None);
    module.set_parent(method, record);
    let variable = module.variable(scope, "x", record, 1);
    let expression = AttributeValue::Expression(module.type_expression(&[0x97]));
    define(&mut module, "f", Linkage::External, scope, scope.at(2, 1));

    let types = [int, alias, array, record].map(Entity::from);
    let others = [
        Entity::UNIT,
        field,
        scope.into(),
        method.into(),
        variable.into(),
    ];
    let (mut written, mut refused) = (0, 0);
    for entity in types.into_iter().chain(others) {
        let itself = AttributeValue::Entity(entity);
        let values = [
            Flag,
            Unsigned(u64::MAX),
            Signed(-1),
            Text(""),
            itself,
            expression,
        ];
        for attr in Attr::ALL {
            for value in values {
                let mut module = module.clone();
                module.set_attribute(entity, Attribute::Other(&attr.to_string(), value));
                match module.write_object(&Options::default()) {
                    Ok(_) => written += 1,
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(0 < written && written < refused, "{written} and {refused}");
}

#[test]
fn a_bad_expression_or_name_is_refused() {
    let message = |describe: &dyn Fn(&mut Module, SourceType)| {
        let (mut module, _, int, _) = begin();
        describe(&mut module, int);
        module
            .write_object(&Options::default())
            .unwrap_err()
            .to_string()
    };
    let expressions: [(&[u64], &str); 5] = [
        (&[], "is empty"),
        (&[0x03], "cannot have the operation 0x3"),
        (&[0x97, 0x23], "`DW_OP_plus_uconst` lacks its operand"),
        (&[0x22], "`plus` has too few operands"),
        (&[0x97, 0x94, 9], "from 1 to 8 bytes"),
    ];
    for (words, expected) in expressions {
        let message = message(&|module, int| {
            let count = module.type_expression(words);
            module.array_type_with(int, &[Dimension::count(count)]);
        });
        assert!(message.contains(expected), "{message}");
    }
    for (name, expected) in [
        ("colour", "cannot set `colour`"),
        ("unit", "cannot set `unit`"),
        ("trampoline", "it takes a string"),
    ] {
        let attribute = Attribute::Other(name, AttributeValue::Flag);
        let message = message(&|module, int| module.set_attribute(int, attribute));
        assert!(message.contains(expected), "{message}");
    }
    let message = message(&|module, _| _ = module.other_type("block", "", None));
    assert!(message.contains("cannot make a `block`"), "{message}");
}

#[test]
fn every_tag_and_attribute_can_be_reached() {
    let mut tags = BTreeSet::from_iter(Tag::ALL);
    let mut attrs = BTreeSet::from_iter(Attr::ALL);
    let examples = [classes::describe().unwrap(), enums::describe().unwrap()];
    let rare = [
        rare_types(),
        rare_functions(),
        dynamic_types(),
        other_things(),
    ];
    for module in examples.into_iter().chain(rare) {
        for entity in source_of(module).entities.values() {
            tags.remove(&entity.tag);
            for (attr, _) in &entity.attrs {
                attrs.remove(attr);
            }
        }
    }
    assert!(tags.is_empty(), "no module here has the tags {tags:?}");
    assert!(
        attrs.is_empty(),
        "no module here has the attributes {attrs:?}"
    );
}

#[test]
fn only_what_has_an_external_symbol_is_external() {
    for (linkage, is_external) in [
        (Linkage::Internal, false),
        (Linkage::External, true),
        (Linkage::Weak, true),
    ] {
        let (mut module, file, int, scope) = begin();
        define(&mut module, "f", linkage, scope, scope.at(1, 1));
        let symbol = module.declare_data("g", linkage);
        module.define_data(symbol, Contents::zeros(4, 4));
        module.global_variable(symbol, "g", int, file, 1);
        let source = source_of(module);
        assert_eq!(named(&source, "f").has(Attr::External), is_external);
        assert_eq!(named(&source, "g").has(Attr::External), is_external);
    }
}

#[test]
fn a_constant_has_the_sign_and_width_of_its_type() {
    use ir_core::source::AttrValue::{Bytes, Signed, Unsigned};
    let cases = [
        (Encoding::Signed, 1, 0xff, Signed(-1)),
        (Encoding::Unsigned, 1, -1, Unsigned(0xff)),
        (Encoding::Unsigned, 8, u64::MAX.into(), Unsigned(u64::MAX)),
        (Encoding::Signed, 16, -1, Bytes([0xff; 16].into())),
    ];
    for (encoding, size, value, expected) in cases {
        let (mut module, ..) = begin();
        let integer = module.base_type("integer", encoding, size);
        let ty = module.enum_type("Enum", integer, &[]);
        module.add_member(ty, Member::Enumerator { name: "A", value });
        module.add_member(
            Entity::UNIT,
            Member::Constant {
                name: "B",
                ty,
                value,
            },
        );
        let source = source_of(module);
        for name in ["A", "B"] {
            assert_eq!(named(&source, name).get(Attr::Value), Some(&expected));
        }
    }
}

#[test]
fn a_definition_may_name_its_own_declaration() {
    let (mut module, file, ty, scope) = begin();
    let class = module.struct_type("Class", 1);
    let method = module.function_scope("f", file, 1, None);
    module.set_parent(method, class);
    module.set_attribute(method, Attribute::Declaration);
    module.set_attribute(scope, Attribute::Defines(method.into()));
    define(&mut module, "f", Linkage::External, scope, scope.at(1, 1));

    let name = "count";
    let declared = module.add_member(class, Member::Extern { name, ty });
    let symbol = module.declare_data(name, Linkage::External);
    let defined = module.add_member(class, Member::Global { name, ty, symbol });
    module.set_attribute(defined, Attribute::Defines(declared));

    let source = source_of(module);
    assert_eq!(named(&source, "Class").members.len(), 2);
    let definitions = source
        .entities
        .values()
        .filter(|it| it.has(Attr::Specification));
    assert_eq!(definitions.count(), 2);
}

#[test]
fn a_checksum_reaches_the_line_table() {
    let (mut module, file, _, scope) = begin();
    let md5 = *b"sixteen bytes...";
    module.set_checksum(file, md5);
    let symbol = module.declare_function("f", Linkage::External);
    let mut ranges = RangeBuilder::new(symbol, Some(scope), &[0xc3]);
    ranges.line(0, scope.at(1, 1));
    module.define(ranges).unwrap();
    let sections = module.write_sections(&Options::default()).unwrap();
    let lines = sections.iter().find(|it| it.name == ".debug_line").unwrap();
    assert!(lines.bytes.windows(16).any(|bytes| bytes == md5));
}

/// Each would be a block within the last, past the limit on nesting, if hidden ones did not end.
#[test]
fn one_name_may_be_declared_very_often() {
    let (mut module, _, int, scope) = begin();
    let count = 2 * Source::MAX_NESTING as u32;
    let symbol = module.declare_function("f", Linkage::External);
    let mut ranges = RangeBuilder::new(symbol, Some(scope), &vec![0x90; count as usize]);
    for offset in 0..count {
        let variable = module.variable(scope, "x", int, offset + 1);
        ranges.line(offset, scope.at(offset + 1, 1));
        ranges.variable(variable, offset..count, Location::Constant(offset.into()));
    }
    module.define(ranges).unwrap();
    module.write_object(&Options::default()).unwrap();
}
