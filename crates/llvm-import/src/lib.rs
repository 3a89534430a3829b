//! Internal: use it through `dwarfsmith`. Translates LLVM IR text to SSA.
//!
//! One quick pass finds the top-level items and numbers them. After that each item can be read on
//! its own, so metadata, data and functions are parsed in parallel, straight into `ir-core`'s
//! tables. There is no token stream and no syntax tree.
//!
//! Throughout the crate, a cursor that is called `at` or `start` says where an error would point.
//!
//! Invariant: the module, or the error, is the same at any thread count.

mod assembly;
mod associated;
mod attributes;
mod comdats;
mod command_lines;
mod constant;
mod data;
mod debug;
mod effects;
mod extensions;
mod features;
mod function;
mod harmless;
mod protection;
mod reserved;
mod restrictions;
mod section_pragmas;
mod string_attributes;
mod symbols;
mod syntax;
mod types;
mod wasm;

use ir_core::target::Target;
use ir_core::{BodyKind, Error, Function, Module};

use crate::attributes::AttributeGroups;
use crate::debug::Metadata;
use crate::function::TrapFunctions;
use crate::string_attributes::GroupTexts;
use crate::symbols::Symbols;
use crate::syntax::Outline;
use crate::types::Types;

type Result<T> = std::result::Result<T, Error>;

/// The target of a module that names none.
const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// Everything that initialisers and function bodies may refer to. Threads share it read-only.
struct Context<'a> {
    target: Target,
    types: Types<'a>,
    groups: AttributeGroups<'a>,
    trap_functions: TrapFunctions<'a>,
    group_texts: GroupTexts<'a>,
    protection: protection::Request,
    symbols: Symbols<'a>,
    metadata: Metadata<'a>,
}

impl<'a> Context<'a> {
    fn new(text: &'a str, outline: &Outline<'a>) -> Result<Self> {
        let mut target = read_target(outline)?;
        let types = Types::new(outline, &target)?;
        let groups = AttributeGroups::new(outline)?;
        let (metadata, symbols) = ir_core::parallel::join(
            || Metadata::new(text, outline),
            || Symbols::new(outline, &types, &groups, &target),
        );
        let mut symbols = symbols?;
        let group_texts = GroupTexts::new(outline)?;
        wasm::describe_functions(&group_texts, &mut symbols, &mut target)?;
        string_attributes::mark_callees(&group_texts, &mut symbols)?;
        let metadata = metadata?;
        target.abi.stack_guard = metadata.stack_guard(&target)?;
        symbols.mark_kernels(metadata.annotated_kernels()?, &types)?;
        symbols.choose_thread_local_models(metadata.is_executable()?);
        restrictions::apply(outline, &symbols, &metadata, &mut target)?;
        Ok(Self {
            target,
            types,
            groups,
            trap_functions: TrapFunctions::new(outline)?,
            group_texts,
            protection: protection::Request::of_module(&metadata)?,
            symbols,
            metadata,
        })
    }
}

/// Reads a module. An error holds the byte offset of the construct at fault.
pub fn import(text: &str) -> Result<Module> {
    let outline = Outline::new(text)?;
    let context = Context::new(text, &outline)?;
    data::check_total_size(&context)?;
    let variables = in_parallel(&context.symbols.variables, |variable| {
        data::read(&context, variable)
    })?;
    let unlinked_functions = in_parallel(&context.symbols.definitions, |definition| {
        match function::read(&context, definition) {
            // Calls can do without a body that serves only for inlining.
            Err(_) if definition.kind == BodyKind::InlineOnly => Ok(None),
            read => read.map(Some),
        }
    })?;

    let associations = associated::read_all(&context, &variables)?;
    let claims = protection::claims(&context.metadata)?;

    // The remaining steps change the symbol table, so they run on one thread.
    let mut symbols = context.symbols;
    let link = |function: function::UnlinkedFunction| Function::Ssa(function.link(&mut symbols));
    let functions = unlinked_functions.into_iter().flatten().map(link).collect();
    let command_lines = context.metadata.command_lines()?;
    comdats::assign(&outline, &variables, &mut symbols, &context.target)?;
    for (symbol, other) in associations {
        symbols.table[symbol].associated = Some(other);
    }
    if context.metadata.may_be_library()? {
        symbols.bind_definitions_locally(&context.target);
    }
    let source = context.metadata.finish(&variables, &mut symbols)?;
    let name = match outline.source_filename {
        Some(mut cursor) => cursor.text()?,
        None => String::new(),
    };
    let mut module = Module {
        name,
        target: context.target,
        claims,
        symbols: symbols.table,
        data: variables.into_iter().map(|it| it.data).collect(),
        functions,
        assembly: Default::default(),
        source,
    };
    assembly::add_pieces(&outline, &mut module)?;
    reserved::apply_lists(&mut module);
    command_lines::record(&mut module, &command_lines);
    Ok(module)
}

/// The target that the module's triple names, with its processor if the target has a choice.
fn read_target(outline: &Outline<'_>) -> Result<Target> {
    let mut target = match outline.triple {
        Some(at) => {
            let mut cursor = at;
            let triple = cursor.text()?;
            let at_triple = |error: Error| at.error(&error.message);
            let target = Target::from_triple(&triple).map_err(at_triple)?;
            target.require_code_generator().map_err(at_triple)?;
            target
        }
        None => Target::from_triple(DEFAULT_TRIPLE)?,
    };
    if target.cpu().is_some()
        && let Some(cpu) = attributes::target_cpu(outline)?
    {
        target.set_cpu(&cpu)?;
    }
    Ok(target)
}

/// Converts each item, or returns the error of the first one that fails.
fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    convert: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    // An `Option` is seldom larger than its content, so the results are unwrapped where they lie.
    // The error of an item is found by converting it again.
    let converted = ir_core::parallel::map(items, |item| convert(item).ok());
    let pairs = converted.into_iter().zip(items);
    let unwrap = |(result, item): (Option<U>, &T)| result.map_or_else(|| convert(item), Ok);
    pairs.map(unwrap).collect()
}
