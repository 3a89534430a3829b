//! Keeps a function of the runtime from being lowered to a call of itself, which would never end.
//!
//! Block moves and division have expansions that need no call, and those are used instead. Any
//! other such function is refused.

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{Error, Origin, Recipe, SymbolId};

use super::edit::all_insts;
use crate::context::Context;

/// The functions whose calls of themselves end: they are made only when something goes wrong.
const MAY_RECURSE: [&str; 2] = ["__stack_chk_fail", "_Unwind_Resume"];

fn names_function(symbol: SymbolId, function: &Function, context: Context) -> bool {
    context.symbols[symbol].alias_of.unwrap_or(symbol) == function.header.symbol
}

/// Whether the function is the runtime's under one of these names.
pub(super) fn implements(function: &Function, context: Context, names: &[&str]) -> bool {
    let mut symbols = names.iter().map(|name| context.runtime.symbol(name));
    symbols.any(|symbol| names_function(symbol, function, context))
}

/// Where each of the function's calls of itself came from.
pub(super) fn origins(function: &Function, context: Context) -> Vec<Origin> {
    let is_self_call = |inst: &&Inst| {
        let (Opcode::Call(_), &[callee, ..]) = (&inst.opcode, inst.args()) else {
            return false;
        };
        match function.values.recipe(function.values.resolve(callee)) {
            Recipe::Symbol(symbol, 0) => names_function(symbol, function, context),
            _ => false,
        }
    };
    let calls = all_insts(function).filter(is_self_call);
    calls.map(|call| call.origin).collect()
}

/// Fails if the function now calls itself more often than the input did.
pub(super) fn refuse_new(
    function: &Function,
    context: Context,
    in_input: &[Origin],
) -> Result<(), Error> {
    let calls = origins(function, context);
    if calls.len() <= in_input.len() || implements(function, context, &MAY_RECURSE) {
        return Ok(());
    }
    let added = calls.into_iter().find(|call| !in_input.contains(call));
    let message = "an operation that is lowered to a call of this very function is not supported";
    Err(added.unwrap_or(Origin::NONE).error(message))
}
