//! Examples of frame lowering: a function in `.dsir`, and its prologue, unwind rows or frame base.
//!
//! Nothing looks at the bytes of finished code, so each instruction here is one byte, and its
//! offset is its number in the function.

mod frame_base;
mod prologues;
mod unwind;

use ir_core::{Function, Module, finished};

const X86_64: &str = r#""x86_64-unknown-linux-gnu""#;
const AARCH64: &str = r#""aarch64-unknown-linux-gnu""#;

/// A module with this target, a callee `@g`, and one function.
fn parse(target: &str, function: &str) -> Module {
    let text = format!("dsir 1\ntarget {target}\ndeclare function @g\n{function}\n");
    ir_text::parse(&text).unwrap()
}

/// A module whose one function is finished code with this body, and that function.
fn parse_finished(target: &str, body: &str) -> (Module, finished::Function) {
    let mut module = parse(target, &format!("finished function @f() {{{body}\n}}"));
    let Some(Function::Finished(function)) = module.functions.pop() else {
        panic!("the function is finished code");
    };
    finished::verify(&function, &module.target).unwrap();
    (module, function)
}
