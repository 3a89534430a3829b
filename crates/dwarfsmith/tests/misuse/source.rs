//! Mistakes in describing the source, and things in a function's code that do not belong there.

use super::*;

fn verifying() -> Options {
    let mut options = Options::default();
    options.verify = true;
    options
}

/// Asserts that the module is refused after `describe`, which gets a struct `S` of 8 bytes.
#[track_caller]
fn assert_refused(words: &str, describe: impl FnOnce(&mut Module, SourceType, SourceType)) {
    let module = described(describe);
    assert_error(
        module.write_object(&Options::default()),
        ErrorKind::Module,
        words,
    );
}

/// Asserts the same under `verify`, and that the module is written without it.
#[track_caller]
fn assert_doubted(words: &str, describe: impl FnOnce(&mut Module, SourceType, SourceType)) {
    let module = described(describe);
    module.clone().write_object(&Options::default()).unwrap();
    assert_error(module.write_object(&verifying()), ErrorKind::Module, words);
}

fn described(describe: impl FnOnce(&mut Module, SourceType, SourceType)) -> Module {
    let mut module = Setup::new().module;
    let record = module.struct_type("S", 8);
    let int = module.base_type("int", Encoding::Signed, 4);
    describe(&mut module, record, int);
    module
}

/// Asserts that `verify`, and only that, refuses `f` if it binds this variable at this position,
/// whichever builder makes it. `choose` also gets a function `g`.
#[track_caller]
fn assert_stray(words: &str, choose: impl Fn(&mut Setup, Scope) -> (Position, Variable)) {
    let mut setup = Setup::new();
    let file = setup.module.file("g.c", ".");
    let g = setup.module.function_scope("g", file, 20, None);
    let (position, variable) = choose(&mut setup, g);
    let scope = Some(setup.scope);
    let mut modules = [(); 3].map(|()| setup.module.clone());

    let mut ssa = SsaBuilder::new(&setup.module, setup.symbol, scope, &[]);
    ssa.at(position);
    let memory = ssa.stack_slot(8, 8);
    ssa.bind_memory(variable, memory);
    ssa.ret(&[]);
    modules[0].define(ssa).unwrap();

    let mut code = CodeBuilder::new(&setup.module, setup.symbol, scope);
    code.at(position);
    code.unbind(variable);
    code.instruction(RET);
    modules[1].define(code).unwrap();

    let mut ranges = RangeBuilder::new(setup.symbol, scope, RET);
    ranges.line(0, position);
    ranges.variable(variable, 0..1, Location::Constant(1));
    modules[2].define(ranges).unwrap();

    for (module, place) in modules
        .into_iter()
        .zip(["line ", "offset 0x0: ", "offset 0x0: "])
    {
        module.clone().write_object(&Options::default()).unwrap();
        let result = module.write_object(&verifying());
        assert_error(result.clone(), ErrorKind::Function, place);
        assert_error(result, ErrorKind::Function, words);
    }
}

fn variable_of(module: &mut Module, scope: Scope) -> Variable {
    let int = module.base_type("int", Encoding::Signed, 4);
    module.variable(scope, "y", int, 21)
}

#[test]
fn a_position_or_variable_of_another_function() {
    assert_stray("position 21:3 belongs to function `g`", |setup, g| {
        (g.at(21, 3), setup.variable)
    });
    assert_stray("variable `y` belongs to function `g`", |setup, g| {
        (setup.scope.at(2, 1), variable_of(&mut setup.module, g))
    });
}

#[test]
fn a_position_or_variable_of_the_wrong_inlined_call() {
    assert_stray(
        "in a call that was inlined into function `g`",
        |setup, g| {
            let call = setup.module.inlined_call(g.at(22, 1));
            (g.inlined(call).at(21, 1), setup.variable)
        },
    );
    let words = "but the inlined call at 3:1 is one of function";
    assert_stray(words, |setup, g| {
        let call = setup.module.inlined_call(setup.scope.at(3, 1));
        (g.inlined(call).at(21, 1), setup.variable.inlined(call))
    });
}

#[test]
fn a_position_or_variable_in_code_without_a_scope() {
    for has_line in [true, false] {
        let mut setup = Setup::new();
        let mut ranges = RangeBuilder::new(setup.symbol, None, RET);
        if has_line {
            ranges.line(0, setup.scope.at(2, 1));
        } else {
            ranges.variable(setup.variable, 0..1, Location::Constant(1));
        }
        setup.module.define(ranges).unwrap();
        let module = setup.module;
        module.clone().write_object(&Options::default()).unwrap();
        let result = module.write_object(&verifying());
        assert_error(result, ErrorKind::Function, "was given no scope");
    }
}

#[test]
fn an_array_bound_that_is_no_variable() {
    assert_refused("struct `S` is no variable", |module, record, int| {
        let count = ArrayBound::Variable(record.into());
        module.array_type_with(int, &[Dimension::count(count)]);
    });
}

#[test]
fn a_fragment_past_the_end_of_its_variable() {
    assert_stray("`x` has 32 bits, so bits 16..48", |setup, _| {
        (setup.scope.at(2, 1), setup.variable.fragment(16, 32))
    });
}

#[test]
fn a_field_outside_its_struct() {
    assert_doubted(
        "field `a` ends at byte 10, but struct `S` has only 8",
        |module, record, int| {
            module.add_field(record, "a", int, 6);
        },
    );
    assert_doubted("field `a` ends at byte 9", |module, record, ty| {
        module.add_member(
            record,
            Member::BitField {
                name: "a",
                ty,
                bit_offset: 62,
                bits: 3,
            },
        );
    });
    assert_doubted("field `A` ends at byte 12", |module, record, _| {
        let ty = module.struct_type("A", 12);
        module.add_member(
            record,
            Member::Variant {
                name: "A",
                ty,
                value: None,
            },
        );
    });
}

#[test]
fn a_member_of_what_cannot_have_one() {
    assert_doubted(
        "added to base type `int`, which has no fields",
        |module, _, int| {
            module.add_field(int, "a", int, 0);
        },
    );
    assert_refused(
        "base type `int` cannot have a `Member::Field`",
        |module, _, ty| {
            module.add_member(
                ty,
                Member::Field {
                    name: "a",
                    ty,
                    offset: 0,
                },
            );
        },
    );
    assert_refused(
        "struct `S` cannot be moved into base type `int`",
        |module, record, int| {
            module.set_parent(record, int);
        },
    );
    assert_refused("cycle", |module, record, _| {
        module.set_parent(record, record)
    });
}

#[test]
fn variants_that_cannot_be_told_apart() {
    let variant = |ty, value| Member::Variant {
        name: "A",
        ty,
        value,
    };
    assert_refused(
        "`A` has a value, but struct `S` no discriminant",
        |module, record, int| {
            module.add_member(record, variant(int, Some(0)));
        },
    );
    assert_refused(
        "already has a discriminant or a variant",
        |module, record, ty| {
            module.add_member(record, variant(ty, None));
            module.add_member(record, Member::Discriminant { ty, offset: 0 });
        },
    );
    assert_doubted(
        "two variants of struct `S` have the same value",
        |module, record, ty| {
            module.add_member(record, Member::Discriminant { ty, offset: 0 });
            module.add_member(record, variant(ty, Some(1)));
            module.add_member(record, variant(ty, Some(1)));
        },
    );
}

#[test]
fn an_attribute_that_does_not_apply() {
    assert_refused(
        "`Attribute::Virtual` does not apply to struct `S`",
        |module, record, _| {
            module.set_attribute(record, Attribute::Virtual(0));
        },
    );
    assert_refused(
        "struct `S` is no declaration that function `g`",
        |module, record, _| {
            let file = module.file("g.c", ".");
            let g = module.function_scope("g", file, 1, None);
            module.set_attribute(g, Attribute::Defines(record.into()));
        },
    );
}

#[test]
fn code_for_a_declaration() {
    let mut setup = Setup::new();
    setup
        .module
        .set_attribute(setup.scope, Attribute::Declaration);
    let ranges = RangeBuilder::new(setup.symbol, Some(setup.scope), RET);
    let result = define_and_write(setup.module, ranges);
    assert_error(result, ErrorKind::Function, "is only a declaration");
}

/// A handle of another module may name nothing here, or anything at all. No use of one panics.
#[test]
fn entities_of_another_module() {
    let mut other = Module::new(x86_64());
    let file = other.file("other.c", ".");
    for _ in 0..24 {
        let mut twin = other.clone();
        let scope = twin.function_scope("g", file, 1, None);
        let ty = other.struct_type("Other", 8);
        let uses: [&dyn Fn(&mut Module); 8] = [
            &|module| module.set_parent(ty, scope),
            &|module| module.set_attribute(scope, Attribute::Defines(ty.into())),
            &|module| module.set_attribute(ty, Attribute::Retained),
            &|module| {
                _ = module.add_member(
                    ty,
                    Member::Variant {
                        name: "A",
                        ty,
                        value: None,
                    },
                )
            },
            &|module| _ = module.add_member(Entity::UNIT, Member::Import(ty.into())),
            &|module| {
                _ = module.add_member(
                    scope,
                    Member::Constant {
                        name: "A",
                        ty,
                        value: 1,
                    },
                )
            },
            &|module| _ = module.array_type_with(ty, &[Dimension::unknown()]),
            &|module| _ = [1, 2].map(|line| module.variable(scope, "x", ty, line)),
        ];
        for use_handles in uses {
            let mut module = described(|_, _, _| {});
            use_handles(&mut module);
            _ = module.clone().write_object(&verifying());
            _ = module.write_object(&Options::default());
        }
    }
    let ty = other.struct_type("Other", 8);
    assert_refused("another module", |module, _, _| {
        module.set_attribute(ty, Attribute::Retained)
    });
}
