//! Runs the stages that take a module to an object.
//!
//! Each function goes through all stages on one thread: `generate` takes it from SSA to finished
//! code, and `analyse` works out its unwind rows and locations. Only the locations of a function with
//! tail calls wait for the code of all the others, and only the writer sees them together.
//!
//! Invariant: the result, and which error is reported, do not depend on the number of threads.

mod analyse;
#[cfg(feature = "ssa")]
mod assembly;
mod compiler;
mod dwarf;
#[cfg(feature = "ssa")]
mod generate;
#[cfg(feature = "ssa")]
mod optimise;
mod paths;
mod system;
mod threads;

use std::sync::Mutex;

use dwarf_writer::DwarfOptions;
use ir_core::{Module, parallel};

use analyse::Analyser;
#[cfg(feature = "command")]
pub(crate) use analyse::Explained;
use compiler::for_each_function;
#[cfg(feature = "command")]
pub(crate) use dwarf::split_request;
pub(crate) use threads::with_threads;

use crate::timings::Stopwatch;
use crate::{Error, ErrorKind, Options, Pass};

/// A compiled and analysed module: all that the writer needs.
pub(crate) struct Described {
    pub(crate) module: Module,
    pub(crate) functions: Vec<dwarf_writer::Function>,
    /// `None` if no debug information is to be written.
    dwarf: Option<DwarfOptions>,
    stopwatch: Stopwatch,
}

impl Described {
    /// Hands the module, its functions and the choices about DWARF to one of the writers.
    pub(crate) fn write<T>(
        mut self,
        writer: impl FnOnce(
            &Module,
            &[dwarf_writer::Function],
            Option<&DwarfOptions>,
        ) -> Result<T, ir_core::Error>,
    ) -> Result<T, Error> {
        let written = writer(&self.module, &self.functions, self.dwarf.as_ref());
        self.stopwatch.lap("write");
        // Freeing a large module takes a while, and the caller need not wait for it.
        parallel::drop_later(self);
        written.map_err(Error::of(ErrorKind::Output))
    }
}

/// Compiles and analyses each function of a module.
pub(crate) fn describe(mut module: crate::Module, options: &Options) -> Result<Described, Error> {
    module.complete_source(options)?;
    let crate::Module {
        inner: mut module,
        given,
        ..
    } = module;
    let given = Mutex::new(given);
    let can_name = &dwarf_writer::nameable_symbols(&module);
    let analysed = for_each_function(&mut module, options, Pass::Encode, |compiler, function| {
        let code = compiler.finish(function)?;
        let symbol = code.header.symbol;
        let given = given
            .lock()
            .expect("nothing panics with the lock")
            .take(symbol);
        let mut stopwatch = Stopwatch::start(options);
        let analyser = Analyser {
            module: compiler.module,
            options,
            can_name,
        };
        let analysed = analyser.analyse(code, given, &compiler.system)?;
        stopwatch.lap("track");
        Ok(analysed)
    })?;
    let analyser = Analyser {
        module: &module,
        options,
        can_name,
    };
    let functions = analyser.complete(analysed);
    #[cfg(feature = "ssa")]
    codegen::inline_assembly::link(&mut module).map_err(Error::of(ErrorKind::Output))?;
    Ok(Described {
        dwarf: dwarf::dwarf_options(&module, options),
        module,
        functions,
        stopwatch: Stopwatch::start(options),
    })
}

/// Takes a module's functions, compiles them, and finds where their variables are or why they are
/// nowhere. A function without debug information gives `None`.
#[cfg(feature = "command")]
pub(crate) fn explain(
    module: &mut Module,
    options: &Options,
) -> Result<Vec<Option<Explained>>, Error> {
    let can_name = &dwarf_writer::nameable_symbols(module);
    let functions = for_each_function(module, options, Pass::Encode, |compiler, function| {
        let code = compiler.finish(function)?;
        let target = &compiler.module.target;
        let rows = frame_lowering::unwind_rows(&code, target)?;
        let frame_base = frame_lowering::dwarf_frame_base(&code, &rows, target);
        Ok((code, frame_base))
    })?;
    let analyser = Analyser {
        module,
        options,
        can_name,
    };
    Ok(analyser.explain(functions))
}

/// Takes each function as far as the pass `last`.
#[cfg(feature = "text")]
pub(crate) fn run_until(
    mut module: Module,
    last: Pass,
    options: &Options,
) -> Result<Module, Error> {
    module.functions = for_each_function(&mut module, options, last, |compiler, function| {
        compiler.advance(function, last)
    })?;
    Ok(module)
}
