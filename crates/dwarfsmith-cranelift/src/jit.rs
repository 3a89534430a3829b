//! Registers the code of a `cranelift-jit` module with debuggers.

use cranelift_jit::JITModule;
use cranelift_module::FuncOrDataId;
use dwarfsmith::{Options, Registration};

use crate::{DebugInfo, Error};

impl DebugInfo {
    /// Makes the functions known to debuggers. Call this after `finalize_definitions` has given
    /// them addresses.
    ///
    /// Keep the result for as long as the code may run. For functions that you compile later, begin
    /// another `DebugInfo`.
    pub fn register(self, module: &JITModule, options: &Options) -> Result<Registration, Error> {
        let address_of = |symbol| {
            let address = match *self.cranelift_ids.get(&symbol)? {
                FuncOrDataId::Func(id) => module.get_finalized_function(id),
                FuncOrDataId::Data(id) => module.get_finalized_data(id).0,
            };
            Some(address as u64)
        };
        let image = self.module.write_image(options, address_of)?;
        Ok(Registration::new(image))
    }
}
