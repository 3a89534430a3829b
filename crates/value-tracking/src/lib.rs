//! Internal: use it through `dwarfsmith`. Finds where each variable is at each instruction of finished code.
//!
//! 1. `numbering` gives equal values one number, and turns each step's effects into plain actions.
//! 2. `variables` finds which value each part of a variable has in each block. Where paths bring different
//!    values it adds a block parameter, just as if the code had had one.
//! 3. `flow` finds which places hold which values on entry to each block, and `premises` what the branches
//!    taken say about values.
//! 4. `ranges` walks the code once, and has `search` describe a variable anew whenever its value changes or
//!    moves.
//!
//! Invariant: a value's number always means its latest instance, and a place is said to hold it only if it
//! does so on every path. No place holds a value on the path that first reaches its definition, so copies
//! from an earlier run of a loop are never mistaken for it. In doubt we report nothing: "optimized out" is
//! honest, and a stale number is not.

mod flow;
mod holdings;
mod numbering;
mod premises;
mod ranges;
mod search;
mod variables;

use ir_core::finished::{Function, Scopes};
use ir_core::graph::Dominators;
use ir_core::source::Source;
use ir_core::target::Target;
use ir_core::{Locations, Op, Type};
pub use ranges::AtCall;
pub use search::MAX_EXPRESSION_SIZE;

/// Where an expression may speak of what a register held on entry to the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryValues {
    Nowhere,
    /// gdb takes the frame around an inlined call for the caller, and works out the argument from that frame's
    /// registers. So it shows a wrong number for an entry value in an inlined variable or call site.
    OutsideInlinedCalls,
    Everywhere,
}

/// What the container's expressions can say.
#[derive(Clone, Copy)]
pub struct Vocabulary {
    pub entry_values: EntryValues,
    /// Whether an operation with this result and first operand can be written.
    pub has_operation: fn(Op, Type, Type) -> bool,
}

/// Tracks a function that has debug information. `at_call` may look at the state in which each callee starts.
pub fn track(
    function: &Function,
    scopes: &Scopes,
    source: &Source,
    target: &Target,
    vocabulary: Vocabulary,
    at_call: &mut dyn FnMut(AtCall),
) -> Locations {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let mut program = numbering::Program::new(function, &cfg, target);
    let variables = variables::Variables::new(&mut program, &cfg, &dominators, scopes, source);
    let premises = premises::Premises::new(&mut program, &cfg, &dominators);
    let at_entry = flow::holdings_at_entry(&program, &cfg);
    let search = search::Search::new(&program, premises, vocabulary);
    ranges::walk(
        &program, &variables, &at_entry, scopes, source, search, at_call,
    )
}
