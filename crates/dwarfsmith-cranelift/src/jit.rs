//! Registers the code of a `cranelift-jit` module with debuggers and the unwinder.

use cranelift_jit::JITModule;
use cranelift_module::{DataId, FuncId, FuncOrDataId, Linkage, Module};
use dwarfsmith::{Options, Registration};

use crate::{DebugInfo, Error};

impl DebugInfo {
    /// Makes the functions known to debuggers, and to the unwinder, so that backtraces, exceptions
    /// and panics pass through them. Call this after `finalize_definitions` has given them
    /// addresses. For perf, give the result to [`Jitdump::record`](dwarfsmith::Jitdump::record).
    ///
    /// Keep the result for as long as the code may run. For functions that you compile later, begin
    /// another `DebugInfo`. One for each function is cheap, since debuggers get them in batches.
    ///
    /// # Panics
    ///
    /// Cranelift panics if something that is described has no address: a definition that is not
    /// finalized, or an import that the module cannot find.
    pub fn register(self, module: &JITModule, options: &Options) -> Result<Registration, Error> {
        let address_of = |symbol| {
            let address = match *self.cranelift_ids.get(&symbol)? {
                FuncOrDataId::Func(id) => function_address(module, id),
                FuncOrDataId::Data(id) => data_address(module, id),
            };
            Some(address as u64)
        };
        let image = self.module.write_image(options, address_of)?;
        Ok(Registration::new(image))
    }
}

/// The address of a function that the module defines, or of a personality that it imports.
fn function_address(module: &JITModule, id: FuncId) -> *const u8 {
    match module.declarations().get_function_decl(id).linkage {
        Linkage::Import => module.get_address(&id.into()),
        _ => module.get_finalized_function(id),
    }
}

/// The address of data that the module defines, or imports from its host.
fn data_address(module: &JITModule, id: DataId) -> *const u8 {
    match module.declarations().get_data_decl(id).linkage {
        Linkage::Import => module.get_address(&id.into()),
        _ => module.get_finalized_data(id).0,
    }
}
