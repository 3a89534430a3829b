//! Finds a function's tail calls, and the symbols whose addresses it takes.

use ir_core::finished::{self, Call, Callee, Effect};
use ir_core::ssa::{self, Block, Inst, Opcode, TailCall};
use ir_core::{Op, Recipe, Relocation, RelocationTarget, SymbolId, ValueId, Values};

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
        let index = likely_tail_call(block, function)?;
        Some(ssa_destination(&block.insts[index], values))
    })
}

/// The index of such a call in a block. The block need not have been verified.
fn likely_tail_call(block: &Block, function: &ssa::Function) -> Option<usize> {
    let returned = function.returned_after(block)?;
    let values = &function.values;
    let index = block.insts.iter().rposition(Inst::has_effect)?;
    let last = &block.insts[index];
    let may_jump = matches!(&last.opcode, Opcode::Call(call) if call.tail != TailCall::Never);
    let is_result_or_copy = |value: &ValueId| match values.recipe(*value) {
        Recipe::Op(Op::Copy | Op::Trunc | Op::Bitcast, [original, ..]) => {
            last.results().contains(&original)
        }
        _ => last.results().contains(value),
    };
    (may_jump && returned.iter().all(is_result_or_copy)).then_some(index)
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
