//! Prepares a module for code generation, before its functions compile in parallel.

use ir_core::Module;
use ir_core::target::Isa;

use crate::runtime::Runtime;
use crate::wasm32;

impl Runtime {
    /// Declares every symbol that the module's generated code may come to name.
    pub fn declare(module: &mut Module) -> Self {
        let mut runtime = Self::declare_library(module);
        match module.target.isa {
            Some(Isa::Wasm32) => runtime.wasm = Some(wasm32::prepare_module(module)),
            Some(Isa::X86_64 | Isa::Aarch64 | Isa::Nvptx) | None => {}
        }
        runtime
    }
}
