//! Each misuse of the library is an error that says what is wrong, and where.

mod machine_code;
mod ranges;
mod relocations;
mod source;
mod ssa;
mod wasm;

use dwarfsmith::*;

const NOP: &[u8] = &[0x90];
const RET: &[u8] = &[0xc3];

fn x86_64() -> Target {
    Target::from_triple("x86_64-unknown-linux-gnu").unwrap()
}

/// A module that declares a function `f` with one variable, and does not define it yet.
struct Setup {
    module: Module,
    symbol: Symbol,
    scope: Scope,
    variable: Variable,
}

impl Setup {
    fn new() -> Self {
        let mut module = Module::new(x86_64());
        let file = module.file("f.c", ".");
        let int = module.base_type("int", Encoding::Signed, 4);
        let scope = module.function_scope("f", file, 1, None);
        let symbol = module.declare_function("f", Linkage::External);
        let variable = module.variable(scope, "x", int, 2);
        Self {
            module,
            symbol,
            scope,
            variable,
        }
    }
}

/// A module that declares `f`, and has no source entities.
fn bare_module() -> (Module, Symbol) {
    let mut module = Module::new(x86_64());
    let symbol = module.declare_function("f", Linkage::External);
    (module, symbol)
}

fn define_and_write(mut module: Module, builder: impl Builder) -> Result<Vec<u8>, Error> {
    module.define(builder)?;
    module.write_object(&Options::default())
}

/// Asserts an error of this kind with these words. An error in a function must also name `f`.
#[track_caller]
fn assert_error<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it should be refused");
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
    let function = (kind == ErrorKind::Function).then_some("f");
    assert_eq!(error.function(), function, "{error}");
}

/// Asserts that `f` is refused when `build` writes it as SSA code, at line 7.
#[track_caller]
fn assert_ssa_refused(words: &str, build: impl FnOnce(&mut SsaBuilder)) {
    let setup = Setup::new();
    let mut function = SsaBuilder::new(&setup.module, setup.symbol, Some(setup.scope), &[]);
    function.at(setup.scope.at(7, 1));
    build(&mut function);
    let result = define_and_write(setup.module, function);
    assert_error(result, ErrorKind::Function, words);
}

/// Asserts that `f` is refused when `build` writes it as finished code.
#[track_caller]
fn assert_code_refused(words: &str, build: impl FnOnce(&mut CodeBuilder)) {
    let setup = Setup::new();
    let mut code = CodeBuilder::new(&setup.module, setup.symbol, Some(setup.scope));
    build(&mut code);
    let result = define_and_write(setup.module, code);
    assert_error(result, ErrorKind::Function, words);
}

#[test]
fn ssa_with_wrong_types_names_the_line() {
    assert_ssa_refused("line 7: `add` cannot make", |function| {
        let narrow = function.integer(Type::I32, 1);
        let wide = function.integer(Type::I64, 2);
        function.compute(Op::Add, &[narrow, wide]);
    });
    assert_ssa_refused("line 7: a local of type i32 is set to an f64", |function| {
        let local = function.declare(Type::I32, None);
        let half = function.float(0.5);
        function.set(local, half);
    });
    assert_ssa_refused("line 7: b0, instruction 1 (store): operand 2", |function| {
        let slot = function.stack_slot(8, 8);
        let byte = function.integer(Type::I8, 1);
        function.store(slot, byte);
        function.ret(&[]);
    });
    assert_ssa_refused("line 7: b0, exit: the number of results", |function| {
        let half = function.float(0.5);
        function.ret(&[half]);
    });
}

#[test]
fn ssa_with_wrong_blocks() {
    assert_ssa_refused("which has ended", |function| {
        function.ret(&[]);
        function.ret(&[]);
    });
    assert_ssa_refused("block", |function| {
        let never_filled = function.block();
        function.jump(never_filled);
    });
}

#[test]
fn a_use_that_its_definition_does_not_dominate() {
    assert_ssa_refused("defin", |function| {
        let condition = function.parameter(Type::BOOL);
        let address = function.parameter(Type::I64);
        let then = function.block();
        let end = function.block();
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
        let never_begun = code.block();
        code.instruction(NOP);
        code.edge(never_begun, &[]);
    });
    assert_code_refused("rax", |code| {
        let too_wide = x86_64().register("rax").unwrap().low(65);
        code.instruction(NOP).clobber(too_wide);
    });
}

#[test]
fn ranges_outside_the_code() {
    let setup = Setup::new();
    let mut ranges = RangeBuilder::new(setup.symbol, Some(setup.scope), RET);
    ranges.variable(setup.variable, 0..2, Location::Constant(1));
    let result = define_and_write(setup.module, ranges);
    let words = "0..2 is not within its 1 bytes";
    assert_error(result, ErrorKind::Function, words);
}

#[test]
fn a_variable_of_another_module() {
    let (module, symbol) = bare_module();
    let mut ranges = RangeBuilder::new(symbol, None, RET);
    ranges.variable(Setup::new().variable, 0..1, Location::Constant(1));
    let result = define_and_write(module, ranges);
    assert_error(result, ErrorKind::Function, "another module");
}

#[test]
fn a_scope_of_another_module() {
    let (module, symbol) = bare_module();
    let ranges = RangeBuilder::new(symbol, Some(Setup::new().scope), RET);
    assert!(define_and_write(module, ranges).is_err());
}

#[test]
fn a_symbol_of_another_module() {
    let (_, symbol) = bare_module();
    let ranges = RangeBuilder::new(symbol, None, RET);
    let result = Module::new(x86_64()).define(ranges);
    assert_error(result, ErrorKind::Module, "another module");
}

#[test]
fn a_register_of_another_target() {
    let aarch64 = Target::from_triple("aarch64-linux-gnu").unwrap();
    let (module, symbol) = bare_module();
    let mut ranges = RangeBuilder::new(symbol, None, RET);
    ranges.unwind(0, aarch64.register("v31").unwrap(), 0, &[]);
    let result = define_and_write(module, ranges);
    assert_error(result, ErrorKind::Function, "another target");
}

#[test]
fn a_symbol_that_is_declared_twice() {
    let mut module = Setup::new().module;
    module.declare_data("f", Linkage::External);
    let result = module.write_object(&Options::default());
    assert_error(result, ErrorKind::Module, "two symbols are named `f`");
}

#[test]
fn an_internal_symbol_that_is_not_defined() {
    let mut module = Setup::new().module;
    module.declare_data("table", Linkage::Internal);
    let result = module.write_object(&Options::default());
    assert_error(result, ErrorKind::Module, "`table` is not defined");
}

#[test]
fn targets_that_are_unknown_or_incomplete() {
    let msvc = Target::from_triple("x86_64-pc-windows-msvc");
    assert_error(msvc, ErrorKind::Target, "`windows-gnu`");
    let subregister = x86_64().register("eax");
    assert_error(
        subregister,
        ErrorKind::Target,
        "no register `eax`. For a part",
    );
    let without_stack = Architecture::new("toy", 32).finish(Convention::new("c"));
    assert_error(without_stack, ErrorKind::Target, "stack");
}

#[test]
fn sections_cannot_be_written_for_ssa_code() {
    let mut setup = Setup::new();
    let mut function = SsaBuilder::new(&setup.module, setup.symbol, Some(setup.scope), &[]);
    function.ret(&[]);
    setup.module.define(function).unwrap();
    let result = setup.module.write_sections(&Options::default());
    assert_error(result, ErrorKind::Output, "`f` is SSA code");
}

#[test]
fn an_image_needs_the_address_of_each_function() {
    let mut setup = Setup::new();
    let ranges = RangeBuilder::new(setup.symbol, Some(setup.scope), RET);
    setup.module.define(ranges).unwrap();
    let result = setup.module.write_image(&Options::default(), |_| None);
    assert_error(result, ErrorKind::Output, "`f` has no address");
}

#[test]
fn an_integer_constant_has_an_integer_type() {
    assert_ssa_refused("type f64: use `float`", |function| {
        function.integer(Type::F64, 1);
    });
}
