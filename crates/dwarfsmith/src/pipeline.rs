//! The way from text to an object.

use std::cmp::Reverse;

use codegen::{Route, Runtime};
use dwarf_writer::{Expressions, FunctionDebug};
use ir_core::finished::Scopes;
use ir_core::{Error, Function, Module, finished, ssa};
use rayon::iter::{ParallelBridge, ParallelIterator};
use value_tracking::{EntryValues, Vocabulary};

use crate::{DwarfVersion, Options, Pass};

pub(crate) fn read(text: &str) -> Result<Module, Error> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(';')).unwrap_or_default();
    let module = if first.starts_with("dsir") { ir_text::parse(text) } else { llvm_import::import(text) }?;
    ir_core::verify_module(&module)?;
    Ok(module)
}

pub(crate) fn compile(mut module: Module, options: &Options) -> Result<Vec<u8>, Error> {
    let has_debug_info = options.debug_info && !module.source.units.is_empty();
    let functions = for_each_function(&mut module, options, |compiler, function| {
        let Function::Finished(code) = compiler.generate(function, Pass::Encode)? else {
            unreachable!("it was encoded")
        };
        compiler.describe(code, has_debug_info)
    })?;
    let version = match options.dwarf_version {
        Some(DwarfVersion::V4) => 4,
        Some(DwarfVersion::V5) => 5,
        None => module.source.dwarf_version.map_or(5, |asked| asked.clamp(4, 5)),
    };
    dwarf_writer::write_object(&module, &functions, has_debug_info.then_some(version))
}

pub(crate) fn run_until(mut module: Module, last: Pass, options: &Options) -> Result<Module, Error> {
    module.functions = for_each_function(&mut module, options, |compiler, function| compiler.generate(function, last))?;
    Ok(module)
}

struct Compiler<'a> {
    module: &'a Module,
    runtime: &'a Runtime,
    options: &'a Options,
}

impl Compiler<'_> {
    /// Takes a function as far as `last`.
    fn generate(&self, function: Function, last: Pass) -> Result<Function, Error> {
        let target = &self.module.target;
        let mut function = match function {
            Function::Ssa(function) => function,
            Function::Finished(code) => return finished::verify(&code, target).map(|()| Function::Finished(code)),
            Function::Allocated(_) => return Err(Error::new("allocated code is only printed, and cannot be compiled")),
        };
        ssa::verify(&function, target)?;
        let route = Route::new(self.module, self.runtime)?;
        macro_rules! after {
            ($pass:ident, $stage:ident($function:ident)) => {
                if last == Pass::$pass {
                    return Ok(Function::$stage($function));
                }
            };
            ($pass:ident, $stage:ident($function:ident), $verify:path) => {
                if let Some(Err(error)) = self.options.verify.then(|| $verify(&$function, target)) {
                    panic!(
                        "after {}, in `{}`: {error}",
                        Pass::$pass.name(),
                        self.module.symbols[$function.header.symbol].name
                    );
                }
                after!($pass, $stage($function));
            };
        }

        after!(Import, Ssa(function));
        ssa_passes::combine(&mut function);
        after!(Combine, Ssa(function), ssa::verify);
        if self.options.keep_values {
            ssa_passes::keep_values(&mut function, &self.module.source);
        }
        after!(KeepValues, Ssa(function), ssa::verify);
        ssa_passes::remove_dead_code(&mut function);
        after!(DeadCode, Ssa(function), ssa::verify);
        let recipes = route.legalise(&mut function)?;
        after!(Legalise, Ssa(function), ssa::verify);
        let function = match route {
            Route::Registers(backend) => {
                let mut function = backend.allocate(function, recipes, self.options.verify);
                after!(Allocate, Allocated(function));
                frame_lowering::lower_frame(&mut function, target)?;
                after!(Frame, Allocated(function));
                backend.encode(function)
            }
            Route::Direct(backend) => {
                // A register machine leaves out what is dead as it selects instructions.
                ssa_passes::remove_dead_code(&mut function);
                after!(Allocate, Ssa(function));
                frame_lowering::lay_out_frame(&mut function.frame, target)?;
                after!(Frame, Ssa(function), ssa::verify);
                backend.generate(function, recipes)?
            }
        };
        after!(Encode, Finished(function), finished::verify);
        unreachable!("encoding is the last pass")
    }

    /// Works out all that the writer needs to know about finished code.
    fn describe(&self, code: finished::Function, has_debug_info: bool) -> Result<dwarf_writer::Function, Error> {
        let Module { target, source, .. } = self.module;
        let debug = code.header.entity.filter(|_| has_debug_info).map(|entity| {
            let scopes = Scopes::new(&code, entity, source);
            let Expressions { has_entry_values, has_operation } = Expressions::of(&target.container);
            let entry_values = if !has_entry_values {
                EntryValues::Nowhere
            } else if self.options.inlined_entry_values {
                EntryValues::Everywhere
            } else {
                EntryValues::OutsideInlinedCalls
            };
            let vocabulary = Vocabulary { entry_values, has_operation };
            let mut calls = Vec::new();
            let at_call = &mut |at: value_tracking::AtCall| {
                calls.extend(has_entry_values.then(|| call_site::describe(at)).flatten())
            };
            let mut locations = value_tracking::track(&code, &scopes, source, target, vocabulary, at_call);
            locations.calls = has_entry_values.then_some(calls);
            FunctionDebug { scopes, locations }
        });
        let unwind = frame_lowering::unwind_rows(&code, target)?;
        Ok(dwarf_writer::Function {
            frame_base: frame_lowering::dwarf_frame_base(&code.frame, target),
            unwind,
            debug,
            code,
        })
    }
}

/// Takes the module's functions and works on them in parallel. The results, and the first error, are in the
/// module's order.
fn for_each_function<T: Send>(
    module: &mut Module,
    options: &Options,
    work: impl Fn(&Compiler, Function) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    options.cpu.as_deref().map_or(Ok(()), |cpu| module.target.set_cpu(cpu))?;
    let runtime = Runtime::declare(module);
    let mut functions: Vec<_> = std::mem::take(&mut module.functions).into_iter().enumerate().collect();
    // The largest start first, so that no thread is left working alone at the end.
    functions.sort_by_key(|(_, function)| {
        Reverse(if let Function::Ssa(function) = function { function.values.len() } else { 0 })
    });
    let compiler = Compiler { module, runtime: &runtime, options };
    let run = |(index, function): (usize, Function)| {
        let (name, offset) = (&module.symbols[function.header().symbol].name, function.header().text_offset);
        (index, work(&compiler, function).map_err(|error| error.in_function(name, offset)))
    };
    let mut results: Vec<_> = functions.into_iter().par_bridge().map(run).collect();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
