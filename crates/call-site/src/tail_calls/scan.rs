//! Finds a function's tail calls, and the symbols whose addresses it takes.

use ir_core::finished::{self, Call, Callee, Effect};
use ir_core::ssa::{self, Inst};
use ir_core::{Recipe, Relocation, RelocationTarget, SymbolId, Values};

/// What a tail call jumps to: a symbol, or `None` for an address that is computed.
pub(super) type Destination = Option<SymbolId>;

pub(super) fn destination(call: &Call) -> Destination {
    match call.callee {
        Callee::Symbol(symbol) => Some(symbol),
        Callee::Value(_) => None,
    }
}

pub(super) fn tail_calls(function: &finished::Function) -> impl Iterator<Item = Destination> {
    function.effects.iter().filter_map(|effect| match effect {
        Effect::Call(call) if call.is_tail => Some(destination(call)),
        _ => None,
    })
}

/// The calls that will probably become tail calls, once the code has been simplified.
pub(super) fn likely_tail_calls(function: &ssa::Function) -> impl Iterator<Item = Destination> {
    let values = &function.values;
    function.blocks.values().filter_map(|block| {
        let index = function.likely_tail_call(block)?;
        Some(ssa_destination(&block.insts[index], values))
    })
}

fn ssa_destination(call: &Inst, values: &Values) -> Destination {
    match values.recipe(*call.args().first()?) {
        Recipe::Symbol(symbol, 0) => Some(symbol),
        _ => None,
    }
}

/// The symbols that a function refers to other than by calling them.
pub(super) fn taken_addresses(function: &finished::Function) -> impl Iterator<Item = SymbolId> {
    let is_call_at = |offset: u64, symbol| {
        let steps = &function.steps;
        let index = steps.partition_point(|step| u64::from(step.code.end) <= offset);
        let mut effects = steps
            .get(index)
            .into_iter()
            .flat_map(|step| function.effects_of(step));
        effects.any(|it| matches!(it, Effect::Call(call) if destination(call) == Some(symbol)))
    };
    let in_code = function
        .code
        .relocations
        .iter()
        .filter_map(move |it| match it.target {
            RelocationTarget::Symbol(symbol) if !is_call_at(it.offset, symbol) => Some(symbol),
            _ => None,
        });
    in_code.chain(named_symbols(&function.pool.relocations))
}

pub(super) fn named_symbols(relocations: &[Relocation]) -> impl Iterator<Item = SymbolId> {
    relocations
        .iter()
        .filter_map(|relocation| match relocation.target {
            RelocationTarget::Symbol(symbol) => Some(symbol),
            RelocationTarget::Code | RelocationTarget::Pool => None,
        })
}
