use cranelift_jit::JITModule;
use cranelift_module::FuncOrDataId;
use dwarfsmith::{Options, Registration};

use crate::{DebugInfo, Error};

impl DebugInfo {
    /// Tells debuggers of the functions, once `finalize_definitions` has given them addresses.
    ///
    /// Keep the result for as long as the code may run. For later functions, begin another `DebugInfo`.
    pub fn register(self, module: &JITModule, options: &Options) -> Result<Registration, Error> {
        let address_of = |symbol| {
            Some(match *self.ids.get(&symbol)? {
                FuncOrDataId::Func(id) => module.get_finalized_function(id) as u64,
                FuncOrDataId::Data(id) => module.get_finalized_data(id).0 as u64,
            })
        };
        Ok(Registration::new(
            self.module.write_image(options, address_of)?,
        ))
    }
}
