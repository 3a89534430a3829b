//! Internal: use it through `dwarfsmith`. Turns LLVM IR text into SSA.
//!
//! One quick pass finds the top-level items and numbers them. After that every item can be read alone,
//! so metadata, data and functions are parsed in parallel, straight into `ir-core`'s tables.
//!
//! Invariant: the module, or the error, is the same at any thread count.

mod attributes;
mod comdats;
mod constant;
mod data;
mod debug;
mod function;
mod harmless;
mod reserved;
mod symbols;
mod syntax;
mod types;
mod wasm;

use ir_core::target::{Container, Target};
use ir_core::{Error, Function, Module};
use rayon::prelude::*;

use crate::attributes::Groups;
use crate::debug::Metadata;
use crate::symbols::Symbols;
use crate::syntax::Outline;
use crate::types::Types;

type Result<T> = std::result::Result<T, Error>;

const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// What data and functions may refer to.
struct Context<'a> {
    target: Target,
    types: Types<'a>,
    groups: Groups<'a>,
    symbols: Symbols<'a>,
    metadata: Metadata<'a>,
}

/// Reads a module. An error holds the byte offset of the construct at fault.
pub fn import(text: &str) -> Result<Module> {
    let outline = Outline::new(text)?;
    let mut target = match outline.triple {
        Some(triple) => {
            Target::from_triple(&{ triple }.text()?).map_err(|error| triple.error(error.message))?
        }
        None => Target::from_triple(DEFAULT_TRIPLE)?,
    };
    if target.cpu().is_some()
        && let Some(cpu) = attributes::target_cpu(&outline)?
    {
        target.set_cpu(&cpu)?;
    }
    let types = Types::new(&outline, &target)?;
    let groups = Groups::new(&outline)?;
    let mut symbols = Symbols::new(&outline, &types, &groups, &target)?;
    if target.container == Container::Wasm {
        wasm::describe_functions(&outline, &mut symbols, &target)?;
    }
    let metadata = Metadata::new(text, &outline)?;
    symbols.mark_kernels(metadata.annotated_kernels()?, &types)?;
    symbols.choose_thread_models(metadata.is_executable()?);
    let context = Context {
        target,
        types,
        groups,
        symbols,
        metadata,
    };

    data::check_total_size(&context)?;
    let variables = in_parallel(&context.symbols.variables, |variable| {
        data::read(&context, variable)
    })?;
    let definitions = in_parallel(&context.symbols.definitions, |definition| {
        function::read(&context, definition)
    })?;

    let Context {
        target,
        mut symbols,
        metadata,
        ..
    } = context;
    let functions = definitions
        .into_iter()
        .map(|lowered| Function::Ssa(lowered.link(&mut symbols)))
        .collect();
    comdats::assign(&outline, &variables, &mut symbols)?;
    let source = metadata.finish(&variables, &mut symbols)?;
    let data = variables
        .into_iter()
        .map(|variable| variable.data)
        .collect();
    let name = outline
        .source_filename
        .map(|mut name| name.text())
        .transpose()?
        .unwrap_or_default();
    let mut module = Module {
        name,
        target,
        symbols: symbols.table,
        data,
        functions,
        source,
    };
    reserved::apply_lists(&mut module);
    Ok(module)
}

/// Converts each item, or gives the error of the first that fails.
fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    convert: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let all: Result<Vec<U>> = items.par_iter().map(&convert).collect();
    all.map_err(|any| {
        items
            .par_iter()
            .find_map_first(|item| convert(item).err())
            .unwrap_or(any)
    })
}
