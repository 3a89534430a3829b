//! Each misuse of the library is an error that says what is wrong, and where.

use dwarfsmith::*;

fn x86_64() -> Target {
    Target::from_triple("x86_64-unknown-linux-gnu").unwrap()
}

/// A module with a function `f` to define, which has a variable.
fn prepared() -> (Module, Symbol, Scope, Variable) {
    let mut module = Module::new(x86_64());
    let (file, int) = (
        module.file("f.c", "."),
        module.base_type("int", Encoding::Signed, 4),
    );
    let scope = module.function_scope("f", file, 1, None);
    let (symbol, variable) = (
        module.declare_function("f", Linkage::External),
        module.variable(scope, "x", int, 2),
    );
    (module, symbol, scope, variable)
}

#[track_caller]
fn assert_error<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it should be refused");
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(
        (error.kind(), error.function()),
        (kind, (kind == ErrorKind::Function).then_some("f")),
        "{error}"
    );
}

fn write(mut module: Module, builder: impl Builder) -> Result<Vec<u8>, Error> {
    module.define(builder)?;
    module.write_object(&Options::default())
}

#[track_caller]
fn assert_ssa_refused(words: &str, build: impl FnOnce(&mut SsaBuilder)) {
    let (module, symbol, scope, _) = prepared();
    let mut function = SsaBuilder::new(&module, symbol, Some(scope), &[]);
    function.at(scope.at(7, 1));
    build(&mut function);
    assert_error(write(module, function), ErrorKind::Function, words);
}

#[track_caller]
fn assert_code_refused(words: &str, build: impl FnOnce(&mut CodeBuilder)) {
    let (module, symbol, scope, _) = prepared();
    let mut code = CodeBuilder::new(&module, symbol, Some(scope));
    build(&mut code);
    assert_error(write(module, code), ErrorKind::Function, words);
}

#[test]
fn ssa_with_wrong_types_names_the_line() {
    assert_ssa_refused("line 7: `add` cannot make", |function| {
        let operands = [
            function.integer(Type::I32, 1),
            function.integer(Type::I64, 2),
        ];
        function.compute(Op::Add, &operands);
    });
    assert_ssa_refused("line 7: a local of type i32 is set to an f64", |function| {
        let (local, half) = (function.declare(Type::I32, None), function.float(0.5));
        function.set(local, half);
    });
}

#[test]
fn ssa_with_wrong_blocks() {
    assert_ssa_refused("which has ended", |function| {
        function.ret(&[]);
        function.ret(&[]);
    });
    assert_ssa_refused("block", |function| {
        let next = function.block();
        function.jump(next);
    });
}

#[test]
fn a_value_is_used_where_it_was_not_made() {
    assert_ssa_refused("defin", |function| {
        let (condition, address) = (
            function.parameter(Type::BOOL),
            function.parameter(Type::I64),
        );
        let (then, end) = (function.block(), function.block());
        function.branch(condition, then, end);
        function.switch_to(then);
        let loaded = function.load(Type::I32, address);
        function.jump(end);
        function.switch_to(end);
        function.store(loaded, address);
        function.ret(&[]);
    });
}

#[test]
fn finished_code_with_wrong_blocks_or_places() {
    assert_code_refused("begun twice", |code| {
        let block = code.block();
        code.begin(block);
        code.begin(block);
    });
    assert_code_refused("block", |code| {
        let block = code.block();
        code.instruction(&[0x90]);
        code.edge(block, &[]);
    });
    assert_code_refused("rax", |code| {
        _ = code
            .instruction(&[0x90])
            .clobber(x86_64().register("rax").unwrap().low(65))
    });
}

#[test]
fn ranges_outside_the_code() {
    let (module, symbol, scope, variable) = prepared();
    let mut ranges = RangeBuilder::new(symbol, Some(scope), &[0xc3]);
    ranges.variable(variable, 0..2, Location::Constant(1));
    assert_error(
        write(module, ranges),
        ErrorKind::Function,
        "0..2 is not within its 1 bytes",
    );
}

#[test]
fn handles_of_another_module_or_target() {
    let (_, _, scope, variable) = prepared();
    let fresh = || {
        let mut module = Module::new(x86_64());
        let symbol = module.declare_function("f", Linkage::External);
        (module, symbol)
    };
    let (module, symbol) = fresh();
    let mut ranges = RangeBuilder::new(symbol, None, &[0xc3]);
    ranges.variable(variable, 0..1, Location::Constant(1));
    assert_error(write(module, ranges), ErrorKind::Function, "another module");

    let (module, symbol) = fresh();
    let mut ranges = RangeBuilder::new(symbol, None, &[0xc3]);
    ranges.unwind(
        0,
        Target::from_triple("aarch64-linux-gnu")
            .unwrap()
            .register("v31")
            .unwrap(),
        0,
        &[],
    );
    assert_error(write(module, ranges), ErrorKind::Function, "another target");

    let (module, symbol) = fresh();
    assert!(write(module, RangeBuilder::new(symbol, Some(scope), &[0xc3])).is_err());
    assert_error(
        Module::new(x86_64()).define(RangeBuilder::new(symbol, None, &[0xc3])),
        ErrorKind::Module,
        "another module",
    );
}

#[test]
fn symbols_declared_or_defined_wrongly() {
    let (mut module, ..) = prepared();
    module.declare_data("f", Linkage::External);
    assert_error(
        module.write_object(&Options::default()),
        ErrorKind::Module,
        "two symbols are named `f`",
    );

    let (mut module, ..) = prepared();
    module.declare_data("table", Linkage::Internal);
    assert_error(
        module.write_object(&Options::default()),
        ErrorKind::Module,
        "`table` is not defined",
    );
}

#[test]
fn targets_that_are_unknown_or_incomplete() {
    assert_error(
        Target::from_triple("x86_64-apple-darwin"),
        ErrorKind::Target,
        "ELF",
    );
    assert_error(
        x86_64().register("eax"),
        ErrorKind::Target,
        "no register `eax`",
    );
    assert_error(
        Architecture::new("toy", 32).finish(Convention::new("c")),
        ErrorKind::Target,
        "stack",
    );
}

#[test]
fn output_that_cannot_be_made() {
    let (mut module, symbol, scope, _) = prepared();
    let mut function = SsaBuilder::new(&module, symbol, Some(scope), &[]);
    function.ret(&[]);
    module.define(function).unwrap();
    assert_error(
        module.write_sections(&Options::default()),
        ErrorKind::Output,
        "`f` is SSA code",
    );

    let (mut module, symbol, scope, _) = prepared();
    module
        .define(RangeBuilder::new(symbol, Some(scope), &[0xc3]))
        .unwrap();
    assert_error(
        module.write_image(&Options::default(), |_| None),
        ErrorKind::Output,
        "`f` has no address",
    );
}
