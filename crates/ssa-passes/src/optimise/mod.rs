//! The optimiser behind `-Og`, for code as a front end makes it.
//!
//! It may fold, share, hoist or delete any pure value, because a value keeps its recipe. It never
//! reorders, merges or copies statements, never deletes or moves a store that a debugger could
//! read, and never moves what can trap out of its statement.
//!
//! Functions are optimised bottom-up, so that a callee is small before it is inlined.

mod compact;
mod conditions;
mod constants;
mod control_flow;
mod copier;
mod declarations;
mod faults;
mod hoist;
mod inline;
mod live_outs;
mod memory;
mod numbering;
mod slots;
mod statements;
mod threading;
mod unused;

use constants::ConstantData;
use inline::{CallGraph, Inliner};
use ir_core::source::{Source, SystemCode};
use ir_core::ssa::{self, Function};
use ir_core::target::Target;
use ir_core::{Module, PrimaryMap, Symbol, SymbolId, parallel};

use crate::{keep, remove_dead_code};

/// Each round promotes the slots whose addresses the round before took out of memory.
const MAX_PROMOTION_ROUNDS: usize = 6;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub system: &'a SystemCode,
    /// Every variable of the user's stays readable for as long as it is in scope.
    pub keeps_values: bool,
    /// Runs the verifier after each pass, and panics if it fails.
    pub verifies: bool,
}

/// What the passes over one function know about its module.
#[derive(Clone, Copy)]
struct Context<'a> {
    settings: Settings<'a>,
    target: &'a Target,
    symbols: &'a PrimaryMap<SymbolId, Symbol>,
    source: &'a Source,
    constants: &'a ConstantData<'a>,
}

/// Optimises a module whose functions have passed the verifier.
pub fn optimise(module: &mut Module, settings: Settings) {
    let mut functions: Vec<&mut Function> = Vec::new();
    for function in &mut module.functions {
        if let ir_core::Function::Ssa(function) = function {
            functions.push(function);
        }
    }
    let source = &module.source;
    let target = &module.target;
    parallel::for_each(&mut functions, |function| {
        prepare(function, source, target, settings)
    });

    let constants = ConstantData::new(&module.data, &module.symbols);
    let graph = CallGraph::new(&functions, &module.symbols);
    let mut inliner = Inliner::new(&module.symbols, settings.system, &functions);
    for mut level in graph.levels(functions) {
        for function in &mut level {
            inliner.inline_calls(function, &mut module.source);
        }
        let context = Context {
            settings,
            target: &module.target,
            symbols: &module.symbols,
            source: &module.source,
            constants: &constants,
        };
        parallel::for_each(&mut level, |function| optimise_function(function, context));
        for function in level {
            inliner.offer(function, &module.source);
        }
    }
    let inlined = inliner.finish();
    unused::remove_unused_functions(module, &inlined);
    faults::pad_inlined_calls(module);
}

/// Records in the code itself what the debugger is owed, before anything moves.
fn prepare(function: &mut Function, source: &Source, target: &Target, settings: Settings) {
    function.end_blocks_at_invokes();
    statements::mark_statements(function, source, settings.system);
    keep::forbid_tail_calls(function);
    if settings.keeps_values {
        declarations::hide_until_declared(function, source);
        keep::mirror_variables(
            function,
            source,
            settings.system,
            target,
            keep::Stores::AtOnce,
        );
    }
}

/// The pipeline.
fn optimise_function(function: &mut Function, context: Context) {
    // After a second return from `setjmp`, only memory holds what the program last wrote.
    if function.header.is_unoptimised || function.calls_setjmp() {
        return;
    }
    let check = |function: &Function, pass: &str| context.check(function, pass);
    check(function, "inlining");
    for _ in 0..MAX_PROMOTION_ROUNDS {
        constants::propagate_constants(function, context);
        remove_dead_code(function);
        check(function, "propagating constants");
        if !slots::promote_slots(function, context) {
            break;
        }
        check(function, "promoting slots");
    }
    control_flow::simplify_control_flow(function);
    check(function, "simplifying control flow");
    let has_decided = numbering::number_values(function, context);
    check(function, "numbering values");
    constants::propagate_constants(function, context);
    remove_dead_code(function);
    if has_decided {
        control_flow::simplify_control_flow(function);
        check(function, "simplifying control flow again");
    }
    hoist::hoist_from_loops(function, context);
    check(function, "hoisting");
    compact::compact(function);
    check(function, "compacting");
}

impl Context<'_> {
    fn check(&self, function: &Function, pass: &str) {
        if self.settings.verifies
            && let Err(error) = ssa::verify(function, self.target)
        {
            let name = &self.symbols[function.header.symbol].name;
            panic!("after {pass}, in `{name}`: {error}");
        }
    }
}
