//! Prepares a module, and works on its functions in parallel.

use ir_core::source::SystemCode;
use ir_core::{Function, Module, finished, parallel};

use super::paths;
use crate::timings::Stopwatch;
use crate::{Error, ErrorKind, Options, Pass};

/// What the work on all functions shares. The functions themselves are no longer in `module`.
pub(super) struct Compiler<'a> {
    pub(super) module: &'a Module,
    pub(super) system: SystemCode,
    #[cfg(feature = "ssa")]
    pub(super) options: &'a Options,
    #[cfg(feature = "ssa")]
    pub(super) runtime: codegen::Runtime,
    #[cfg(feature = "ssa")]
    pub(super) tail_calls: call_site::TailCalls,
}

impl Compiler<'_> {
    /// Takes a function as far as the pass `last`. Finished code is only verified.
    #[cfg_attr(not(feature = "ssa"), allow(unused_variables))]
    pub(super) fn advance(
        &self,
        function: Function,
        last: Pass,
    ) -> Result<Function, ir_core::Error> {
        match function {
            #[cfg(feature = "ssa")]
            Function::Ssa(function) => self.generate(function, last),
            Function::Finished(code) => {
                finished::verify(&code, &self.module.target)?;
                Ok(Function::Finished(code))
            }
            _ => Err(ir_core::Error::new(
                "allocated code is only printed, and cannot be compiled",
            )),
        }
    }

    /// Takes a function through all passes.
    pub(super) fn finish(&self, function: Function) -> Result<finished::Function, ir_core::Error> {
        let Function::Finished(code) = self.advance(function, Pass::Encode)? else {
            unreachable!("encoding gives finished code")
        };
        Ok(code)
    }
}

/// Checks the module, takes its functions and works on them in parallel. The results, and the first
/// error, are in the module's order.
pub(super) fn for_each_function<T: Send>(
    module: &mut Module,
    options: &Options,
    last: Pass,
    work: impl Fn(&Compiler, Function) -> Result<T, ir_core::Error> + Sync,
) -> Result<Vec<T>, Error> {
    prepare(module, options, last)?;
    // These read the functions, and so come before they are taken.
    #[cfg(feature = "ssa")]
    let runtime = codegen::Runtime::declare(module);
    #[cfg(feature = "ssa")]
    let tail_calls = call_site::TailCalls::foreseen(module);
    #[cfg(feature = "ssa")]
    if matches!(last, Pass::Allocate | Pass::Frame | Pass::Encode) {
        super::assembly::assemble(module, options)?;
    }
    let functions = std::mem::take(&mut module.functions);
    let compiler = Compiler {
        module,
        system: super::system::system_code(module, options),
        #[cfg(feature = "ssa")]
        options,
        #[cfg(feature = "ssa")]
        runtime,
        #[cfg(feature = "ssa")]
        tail_calls,
    };

    parallel::try_map(functions, estimated_cost, |function| {
        let name = &module.symbols[function.header().symbol].name;
        let text_offset = function.header().text_offset;
        work(&compiler, function).map_err(|error| Error::in_function(error, name, text_offset))
    })
}

/// Verifies the module, and applies the options that concern all of it.
#[cfg_attr(not(feature = "ssa"), allow(unused_variables))]
fn prepare(module: &mut Module, options: &Options, last: Pass) -> Result<(), Error> {
    let mut stopwatch = Stopwatch::start(options);
    ir_core::verify_module(module).map_err(Error::of(ErrorKind::Module))?;
    stopwatch.lap("check");
    #[cfg(feature = "ssa")]
    if last != Pass::Import {
        super::assembly::keep_mentioned_functions(module);
        super::optimise::optimise(module, options)?;
    }
    paths::replace_prefixes(module, &options.prefix_map);
    if let Some(cpu) = &options.cpu {
        let chosen = module.target.set_cpu(cpu);
        chosen.map_err(Error::of(ErrorKind::Target))?;
    }
    Ok(())
}

fn estimated_cost(function: &Function) -> usize {
    match function {
        Function::Ssa(function) => function.values.len(),
        Function::Allocated(_) | Function::Finished(_) => 0,
    }
}
