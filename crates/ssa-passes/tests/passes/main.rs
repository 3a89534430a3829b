//! Examples of what each pass does: a function in `.dsir`, and the same function after the pass.

mod combine;
mod dead_code;
mod keep;

use ir_core::source::Source;
use ir_core::{Function, ssa};
use pretty_assertions::assert_eq;

/// What every example may refer to. `!inner` is a block, and `!y` is visible only within it.
const PRELUDE: &str = r#"dsir 1
target "x86_64-unknown-linux-gnu"
file0 = "source.c"
!unit = unit file=file0 language=29
!int = base name="int" size=4 encoding=5
!f = function name="f" file=file0 unit=!unit external [!x, !y]
!inner = block in !f
!x = variable in !f name="x" type=!int
!y = variable in !inner name="y" type=!int
declare function @g
"#;

fn parse(functions: &str) -> ir_core::Module {
    let text = format!("{PRELUDE}{functions}");
    ir_text::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs a pass on `before`, and compares the result with `after`, whatever their values' names.
#[track_caller]
fn assert_pass(pass: impl Fn(&mut ssa::Function, &Source), before: &str, after: &str) {
    let mut module = parse(before);
    for function in &mut module.functions {
        let Function::Ssa(function) = function else {
            panic!("the examples are in SSA form")
        };
        pass(function, &module.source);
        ssa::verify(function, &module.target).unwrap();
    }
    assert_eq!(ir_text::print(&parse(after)), ir_text::print(&module));
}
