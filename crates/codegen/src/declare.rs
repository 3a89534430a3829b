//! Prepares a module for code generation, before its functions compile in parallel.

use ir_core::Module;
use ir_core::target::Isa;

use crate::runtime::Runtime;
use crate::{direct_functions, wasm32};

impl Runtime {
    /// Declares every symbol that the module's generated code may come to name.
    pub fn declare(module: &mut Module) -> Self {
        let mut runtime = Self::declare_library(module);
        match module.target.isa {
            Some(Isa::Wasm32) => runtime.wasm = Some(wasm32::prepare_module(module)),
            Some(Isa::X86_64) => direct_functions::unmark_entries(module),
            // An AArch64 linker turns a direct call that does not reach into an indirect jump.
            Some(Isa::Aarch64) => {}
            Some(Isa::Nvptx) | None => {}
        }
        runtime
    }
}
