//! Internal: use it through `dwarfsmith`. Finds where each variable is at each instruction of
//! finished code, or says why it is nowhere. LLVM's counterpart is `LiveDebugValues` with
//! instruction references.
//!
//! The input binds a variable to a *value*, never to a register. So there are two independent
//! questions: which value does the variable have here, and how can a debugger get that value here?
//!
//! # Terms
//!
//! - A *value* is an SSA value. Its *recipe* is the operation that gives it from other values. The
//!   result of a load or a call has no recipe, and is *opaque*.
//! - A *place* is a run of bits in a register, a frame slot, a local or an operand-stack entry.
//! - A *holding* is the fact that a place holds the low bits of a value.
//! - A *step* is a machine instruction with its *effects*, which we lower to simpler *actions*.
//! - A *binding* gives a variable, or some of its bits, a value or an address in memory.
//! - A value *moves* when it gains or loses a place, or an equation.
//! - A *reading* is an operand that means "whatever this place holds now". Its *name* is the opaque
//!   value that we make to stand for it.
//! - A block's *premise* is a condition that is true whenever the block is entered. Its *rank* is
//!   its index in reverse postorder.
//! - An *entry value* is what a register held when the function was entered. A debugger recovers
//!   it from the caller's call site, and so can show it after the register is overwritten.
//! - A *part* is a run of a variable's bits that no binding divides. Most variables have one.
//! - An *expression* computes a value from constants and from what places hold. Expressions are
//!   the output, and have a table of their own.
//!
//! # Stages
//!
//! 1. `lower` builds a `Program`, in which effects are actions and equal values have one number.
//!    `numbering` gives the numbers. If the code has readings, `readings` runs `flow` an extra time
//!    to resolve them. `slots` says which slots alias, and `stack` which of them a pop gives up.
//! 2. `variables` answers the first question, by SSA construction over the `parts`. Where paths
//!    bring a part different values, it adds a block parameter, just as if the code had had one.
//! 3. `equalities` notes what the branches that lead to a block imply about values.
//!    `decisions` says which of them tell how a join was reached.
//! 4. `flow` finds the holdings that are true on entry to each block.
//!    `holdings` is its transfer function, and `states` stores its results. `memory` does the same for
//!    the values that are in the program's memory.
//! 5. `walk` goes through the code in address order. Whenever a part is bound anew or its value
//!    moves, `search` answers the second question, and `ranges` records the answer.
//!    `pointees` then describes what implicit pointers lead to.
//! 6. On request, `failure_log` records why searches failed, and `gaps` turns that into reasons for
//!    a user.
//!
//! In an extreme function, the bounds in `budget` trade locations for linear time.
//!
//! This crate has no rules about calls. It asks its client for them, through [`CallRules`].
//!
//! # Example
//!
//! ```text
//! code                       holdings after it     location of `x`
//! bind x = %a                rdi: %a               rdi
//! rbx = %b = add %a, 6       rdi: %a, rbx: %b      rdi
//! call f                     rbx: %b               rbx - 6, by inverting the addition
//! rbx = %c = load            rbx: %c               the entry value of rdi
//! ```
//!
//! # Invariant
//!
//! A place is said to hold a value only if it does so on every path. In doubt we report nothing:
//! "optimized out" is honest, and a stale number is not.
//!
//! In a loop, a value means the result of the latest run of its definition, so a copy from the
//! previous iteration is stale once the definition runs again. No action has to remove that copy.
//! On the path that first reaches the definition no place holds the value, and `flow` keeps only
//! what all paths agree on. So the copy is already forgotten at the loop's header.

mod aliases;
mod budget;
mod call_effects;
mod calls;
mod decisions;
mod equalities;
mod failure_log;
mod flow;
mod gaps;
mod holdings;
mod lower;
mod memory;
mod numbering;
mod parts;
mod pointees;
mod program;
mod ranges;
mod readings;
mod search;
mod slots;
mod stack;
mod states;
mod variables;
mod walk;

use ir_core::finished::{Function, Scopes};
use ir_core::graph::Dominators;
use ir_core::source::Source;
use ir_core::target::Target;
use ir_core::{Locations, Op, PrimaryMap, SecondaryMap, Symbol, SymbolId, Type};

pub use call_effects::{CalleeStart, Clobbers};
pub use calls::{AtCall, CallRules};
pub use gaps::{Gap, GapRange, VariableGaps};
pub use holdings::is_exposed;
pub use memory::MemoryGap;
pub use search::Limits;

use equalities::Equalities;
use failure_log::FailureLog;
use memory::Memory;
use search::Search;
use variables::Variables;
use walk::Walk;

/// Says whether the output can express an operation, given the types of its result and of its
/// first operand.
pub type HasOperation = fn(Op, Type, Type) -> bool;

/// A verified function that has debug information, and what is wanted for it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub function: &'a Function,
    pub scopes: &'a Scopes,
    pub source: &'a Source,
    pub symbols: &'a PrimaryMap<SymbolId, Symbol>,
    pub target: &'a Target,
    pub has_operation: HasOperation,
    /// Whether the output can name each symbol's address. If not, that is looked for in places.
    pub can_name: &'a SecondaryMap<SymbolId, bool>,
    /// Whether to say why variables are missing. That costs the number of variables times the
    /// number of steps, so it is not for compiling.
    pub wants_gaps: bool,
}

/// What [`track`] found.
pub struct Tracked {
    /// Its `calls` are left for the client to fill in.
    pub locations: Locations,
    /// One for each of `locations.variables` if gaps were wanted, and otherwise empty.
    pub gaps: Vec<VariableGaps>,
}

/// Finds the ranges of a function's variables and the offsets of its labels.
pub fn track(request: Request, rules: &mut dyn CallRules) -> Tracked {
    let cfg = request.function.cfg();
    let dominators = Dominators::new(&cfg);
    let mut program = lower::lower(request, &cfg, rules);

    // These two add values to the program, so they come before all that is indexed by value.
    let variables = Variables::new(&mut program, &cfg, &dominators, request);
    let equalities = Equalities::new(&mut program, &cfg, &dominators);

    let at_entry = flow::holdings_at_entry(&program, &cfg);
    let mut memory = Memory::new(&program, &cfg, &at_entry.edges);
    if request.wants_gaps {
        memory.note_losses();
    }
    let has_entry_value = |place| rules.has_entry_value(place);
    let search = Search::new(&program, equalities, memory, request, has_entry_value);
    let walk = Walk::new(&program, &variables, search, rules);
    if !request.wants_gaps {
        let mut locations = walk.run(&at_entry, None);
        pointees::describe(&mut locations, request, rules);
        let gaps = Vec::new();
        return Tracked { locations, gaps };
    }

    let mut failures = FailureLog::new(&program, &cfg);
    let mut locations = walk.run(&at_entry, Some(&mut failures));
    pointees::describe(&mut locations, request, rules);
    let gaps = gaps::find(&program, &cfg, &variables, &locations, &failures);
    Tracked { locations, gaps }
}
