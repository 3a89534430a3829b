//! The part of the pipeline that works on all of a module's SSA functions together.

use ir_core::{BodyKind, Function, Module, parallel, ssa};
use ssa_passes::Settings;

use crate::timings::Stopwatch;
use crate::{Error, Options};

/// Optimises the module if the options ask for that.
pub(super) fn optimise(module: &mut Module, options: &Options) -> Result<(), Error> {
    if options.optimise {
        let mut stopwatch = Stopwatch::start(options);
        verify_functions(module)?;
        stopwatch.lap("check");

        let system = super::system::system_code(module, options);
        let settings = Settings {
            system: &system,
            keeps_values: options.keep_values,
            verifies: options.verify,
        };
        ssa_passes::optimise(module, settings);
        stopwatch.lap("optimise");
    }
    drop_inline_only_bodies(module);
    Ok(())
}

/// Gives the error of the first function that has one.
fn verify_functions(module: &Module) -> Result<(), Error> {
    let failures = parallel::map(&module.functions, |function| {
        let Function::Ssa(function) = function else {
            return None;
        };
        let error = ssa::verify(function, &module.target).err()?;
        let name = &module.symbols[function.header.symbol].name;
        Some(Error::in_function(error, name, function.header.text_offset))
    });
    failures.into_iter().flatten().next().map_or(Ok(()), Err)
}

fn drop_inline_only_bodies(module: &mut Module) {
    let is_inline_only = |function: &mut Function| function.header().body == BodyKind::InlineOnly;
    for function in module.functions.extract_if(.., is_inline_only) {
        module.symbols[function.header().symbol].undefine();
    }
}
