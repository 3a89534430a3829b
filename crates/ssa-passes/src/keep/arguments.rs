//! Keeps the arguments of a function whose entry values a debugger cannot be relied on to find.
//!
//! This reads no bindings, so the code is the same without debug information.

use ir_core::ssa::{Block, Function, Inst, Opcode};
use ir_core::{BlockId, ValueId};

/// Any more arguments are seldom in registers, and those on the stack stay there anyway.
const MAX_KEPT: usize = 8;
/// A wider argument never has an entry value to lose.
const MAX_KEPT_BITS: u32 = 64;

/// Makes the arguments outlive each call, and each effect that leads up to a tail call.
pub fn keep_arguments(function: &mut Function) {
    let params = function.blocks[BlockId::ENTRY].params.iter().copied();
    let narrow = params.filter(|&param| function.values.ty(param).bits() <= MAX_KEPT_BITS);
    let kept: Vec<ValueId> = narrow.take(MAX_KEPT).collect();
    for id in function.blocks.keys() {
        let tail_call = function.likely_tail_call(&function.blocks[id]);
        let block = &mut function.blocks[id];
        let Some(index) = last_to_outlive(block, tail_call) else {
            continue;
        };
        let keep = |&param| Inst::new(Opcode::Keep, &[], &[param], None);
        block
            .insts
            .splice(index + 1..index + 1, kept.iter().map(keep));
    }
}

/// The index of the instruction in a block after which the arguments are to be alive.
fn last_to_outlive(block: &Block, tail_call: Option<usize>) -> Option<usize> {
    // Nothing may follow a call that has a landing pad.
    let is_plain_call =
        |inst: &Inst| matches!(inst.opcode, Opcode::Call(_)) && inst.handler().is_none();
    match tail_call {
        Some(index) => block.insts[..index].iter().rposition(Inst::has_effect),
        None => block.insts.iter().rposition(is_plain_call),
    }
}
