//! The way from a module to an object.

#[cfg(feature = "ssa")]
mod generate;
mod paths;

use std::cmp::Reverse;

use dwarf_writer::{Expressions, FunctionDebug};
use ir_core::finished::{self, Scopes};
use ir_core::{Function, Locations, Module};
use rayon::iter::{ParallelBridge, ParallelIterator};
use value_tracking::{EntryValues, Vocabulary};

use crate::build::Given;
use crate::timings::Stopwatch;
use crate::{DwarfVersion, Error, ErrorKind, Options, Pass};

/// All that the writer needs.
pub(crate) struct Described {
    pub(crate) module: Module,
    pub(crate) functions: Vec<dwarf_writer::Function>,
    dwarf_version: Option<u16>,
    stopwatch: Stopwatch,
}

impl Described {
    pub(crate) fn write<T>(
        mut self,
        writer: impl FnOnce(
            &Module,
            &[dwarf_writer::Function],
            Option<u16>,
        ) -> Result<T, ir_core::Error>,
    ) -> Result<T, Error> {
        let written = writer(&self.module, &self.functions, self.dwarf_version);
        self.stopwatch.lap("write");
        // Nobody need wait for it to be freed.
        rayon::spawn(move || drop(self));
        written.map_err(Error::of(ErrorKind::Output))
    }
}

pub(crate) fn describe(module: crate::Module, options: &Options) -> Result<Described, Error> {
    describe_with(module, options, dwarf_writer::Function::condense)
}

/// `finish` gets each function as soon as it is described.
pub(crate) fn describe_with(
    module: crate::Module,
    options: &Options,
    finish: fn(&mut dwarf_writer::Function),
) -> Result<Described, Error> {
    let crate::Module {
        inner: mut module,
        given,
    } = module;
    let has_debug_info = options.debug_info && !module.source.units.is_empty();
    let functions = for_each_function(&mut module, options, |compiler, function| {
        let Function::Finished(code) = compiler.advance(function, Pass::Encode)? else {
            unreachable!("it was encoded")
        };
        let given = given.get(&code.header.symbol).cloned();
        let mut stopwatch = Stopwatch::start(options);
        let mut function = compiler.describe(code, given, has_debug_info)?;
        finish(&mut function);
        stopwatch.lap("track");
        Ok(function)
    })?;
    let version = match options.dwarf_version {
        Some(DwarfVersion::V4) => 4,
        Some(DwarfVersion::V5) => 5,
        None => module
            .source
            .dwarf_version
            .map_or(5, |asked| asked.clamp(4, 5)),
    };
    Ok(Described {
        module,
        functions,
        dwarf_version: has_debug_info.then_some(version),
        stopwatch: Stopwatch::start(options),
    })
}

#[cfg(feature = "text")]
pub(crate) fn run_until(
    mut module: Module,
    last: Pass,
    options: &Options,
) -> Result<Module, Error> {
    module.functions = for_each_function(&mut module, options, |compiler, function| {
        compiler.advance(function, last)
    })?;
    Ok(module)
}

struct Compiler<'a> {
    module: &'a Module,
    options: &'a Options,
    #[cfg(feature = "ssa")]
    runtime: codegen::Runtime,
}

impl Compiler<'_> {
    #[cfg_attr(not(feature = "ssa"), allow(unused_variables))]
    fn advance(&self, function: Function, last: Pass) -> Result<Function, ir_core::Error> {
        match function {
            #[cfg(feature = "ssa")]
            Function::Ssa(function) => self.generate(function, last),
            Function::Finished(code) => {
                finished::verify(&code, &self.module.target).map(|()| Function::Finished(code))
            }
            _ => Err(ir_core::Error::new(
                "allocated code is only printed, and cannot be compiled",
            )),
        }
    }

    /// Works out what the writer needs to know about finished code, unless the client has.
    fn describe(
        &self,
        code: finished::Function,
        given: Option<Given>,
        has_debug_info: bool,
    ) -> Result<dwarf_writer::Function, ir_core::Error> {
        let Module { target, source, .. } = self.module;
        let (locations, unwind) = match given {
            Some(Given { locations, unwind }) => (Some(locations), unwind),
            None => (None, frame_lowering::unwind_rows(&code, target)?),
        };
        let debug = code.header.entity.filter(|_| has_debug_info).map(|entity| {
            let scopes = Scopes::new(&code, entity, source);
            FunctionDebug {
                locations: locations.unwrap_or_else(|| self.locate(&code, &scopes)),
                scopes,
            }
        });
        Ok(dwarf_writer::Function {
            frame_base: frame_lowering::dwarf_frame_base(&code, &unwind, target),
            unwind,
            debug,
            code,
        })
    }

    fn locate(&self, code: &finished::Function, scopes: &Scopes) -> Locations {
        let Module { target, source, .. } = self.module;
        let Expressions {
            has_entry_values,
            has_operation,
        } = Expressions::of(&target.container);
        let entry_values = match (has_entry_values, self.options.inlined_entry_values) {
            (false, _) => EntryValues::Nowhere,
            (true, false) => EntryValues::OutsideInlinedCalls,
            (true, true) => EntryValues::Everywhere,
        };
        let vocabulary = Vocabulary {
            entry_values,
            has_operation,
        };
        let mut calls = has_entry_values.then(Vec::new);
        let locations =
            value_tracking::track(code, scopes, source, target, vocabulary, &mut |at| {
                if let Some(calls) = &mut calls {
                    calls.extend(call_site::describe(at));
                }
            });
        Locations { calls, ..locations }
    }
}

/// Checks the module, takes its functions and works on them in parallel. The results, and the first error, are in
/// the module's order.
fn for_each_function<T: Send>(
    module: &mut Module,
    options: &Options,
    work: impl Fn(&Compiler, Function) -> Result<T, ir_core::Error> + Sync,
) -> Result<Vec<T>, Error> {
    let mut stopwatch = Stopwatch::start(options);
    ir_core::verify_module(module).map_err(Error::of(ErrorKind::Module))?;
    stopwatch.lap("check");
    paths::replace_prefixes(module, &options.prefix_map);
    options
        .cpu
        .as_deref()
        .map_or(Ok(()), |cpu| module.target.set_cpu(cpu))
        .map_err(Error::of(ErrorKind::Target))?;
    // This reads the functions, and so comes before they are taken.
    #[cfg(feature = "ssa")]
    let runtime = codegen::Runtime::declare(module);
    let mut functions: Vec<_> = std::mem::take(&mut module.functions)
        .into_iter()
        .enumerate()
        .collect();
    // The largest start first, so that no thread is left working alone at the end.
    functions.sort_by_key(|(_, function)| {
        Reverse(if let Function::Ssa(function) = function {
            function.values.len()
        } else {
            0
        })
    });
    let compiler = Compiler {
        #[cfg(feature = "ssa")]
        runtime,
        module,
        options,
    };
    let run = |(index, function): (usize, Function)| {
        let (name, offset) = (
            &module.symbols[function.header().symbol].name,
            function.header().text_offset,
        );
        (
            index,
            work(&compiler, function).map_err(|error| Error::in_function(error, name, offset)),
        )
    };
    let mut results: Vec<_> = functions.into_iter().par_bridge().map(run).collect();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
