//! Imports small modules, and checks the IR that they become.

mod abi;
mod arithmetic;
mod assignments;
mod code;
mod data;
mod debug;
mod declarations;
mod errors;
mod versions;

use ir_core::{Function, Module, ssa};

/// Imports a module that must be valid, and verifies it.
fn module(text: &str) -> Module {
    let module =
        dwarfsmith_llvm_import::import(text).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    ir_core::verify_module(&module).unwrap();
    for function in &module.functions {
        let Function::Ssa(function) = function else {
            panic!("not SSA")
        };
        ssa::verify(function, &module.target).unwrap();
    }
    module
}

/// The first function of a module.
fn function(text: &str) -> ssa::Function {
    let Function::Ssa(function) = module(text).functions.remove(0) else {
        panic!("not SSA")
    };
    function
}
