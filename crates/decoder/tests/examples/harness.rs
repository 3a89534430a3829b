//! Parses the body of a function, and checks it or supplies its effects.

use dwarfsmith_decoder::{check_effects, supply_effects};
use frame_lowering::unwind_rows;
use ir_core::finished::{self, Function};
use ir_core::{Error, Module};

pub(crate) const X86_64: &str = "x86_64";
pub(crate) const AARCH64: &str = "aarch64";

fn parse(architecture: &str, body: &str) -> (Module, Function) {
    let text = format!(
        "dsir 1
        target \"{architecture}-unknown-linux-gnu\"
        file0 = \"f.c\"
        !unit = unit file=file0 language=29
        !int = base name=\"int\" size=4 encoding=5
        !f = function name=\"f\" file=file0 unit=!unit [!x]
        !x = variable in !f name=\"x\" type=!int
        declare function @g
        declare function @_setjmp
        finished function @f() entity=!f {{\n{body}\n}}\n"
    );
    let mut module = ir_text::parse(&text).unwrap();
    let Some(ir_core::Function::Finished(function)) = module.functions.pop() else {
        panic!("the function is finished code");
    };
    finished::verify(&function, &module.target).unwrap();
    (module, function)
}

fn check(function: &Function, module: &Module) -> Result<(), Error> {
    let rows = unwind_rows(function, &module.target).unwrap();
    check_effects(function, &rows, &module.target)
}

#[track_caller]
pub(crate) fn assert_accepted(architecture: &str, body: &str) {
    let (module, function) = parse(architecture, body);
    assert_eq!(check(&function, &module), Ok(()));
}

/// Asserts that the check finds a mistake at an offset, and has these words for it.
#[track_caller]
pub(crate) fn assert_mistake(architecture: &str, body: &str, offset: u32, words: &str) {
    let (module, function) = parse(architecture, body);
    let error = check(&function, &module).expect_err("it has a mistake");
    assert!(error.offset.is_some(), "{error} points at no text");
    assert_error(&error, offset, words);
}

/// Asserts that no effects can be supplied.
#[track_caller]
pub(crate) fn assert_refused(architecture: &str, body: &str, offset: u32, words: &str) {
    let (module, function) = parse(architecture, body);
    let error = supply_effects(&function, &module).expect_err("it should be refused");
    assert_error(&error, offset, words);
}

#[track_caller]
fn assert_error(error: &Error, offset: u32, words: &str) {
    let message = &error.message;
    let is_located = message.starts_with(&format!("at offset {offset:#x}: "));
    assert!(is_located && message.contains(words), "{message}");
}

/// Supplies the effects, checks them, and asserts that the function's text has these lines in this
/// order. A line may go on past the expected words.
#[track_caller]
pub(crate) fn assert_supplied(architecture: &str, body: &str, expected: &str) {
    let (mut module, function) = parse(architecture, body);
    let function = supply_effects(&function, &module).unwrap();
    finished::verify(&function, &module.target).unwrap();
    assert_eq!(check(&function, &module), Ok(()));
    module.functions.push(ir_core::Function::Finished(function));
    let text = ir_text::print(&module);
    let mut lines = text.lines().map(str::trim);
    for wanted in expected.trim().lines().map(str::trim) {
        let is_found = lines.any(|line| line.starts_with(wanted));
        assert!(is_found, "`{wanted}` is missing from:\n{text}");
    }
}

/// Supplies the effects if that can be done, and returns whether they then pass the check.
pub(crate) fn supplies_true_effects(architecture: &str, body: &str) -> Option<bool> {
    let (module, function) = parse(architecture, body);
    let function = supply_effects(&function, &module).ok()?;
    finished::verify(&function, &module.target).unwrap();
    Some(check(&function, &module).is_ok())
}
