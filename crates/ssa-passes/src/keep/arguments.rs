//! Keeps the arguments of a function whose entry values a debugger cannot be relied on to find.
//!
//! This reads no bindings, so the code is the same without debug information.

use ir_core::ssa::{Block, Function, Inst, Opcode, TailCall};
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
        let returns = function.returned_after(&function.blocks[id]).is_some();
        let block = &mut function.blocks[id];
        let Some(index) = last_to_outlive(block, returns) else {
            continue;
        };
        let keep = |&param| Inst::new(Opcode::Keep, &[], &[param], None);
        block
            .insts
            .splice(index + 1..index + 1, kept.iter().map(keep));
    }
}

/// The index of the instruction in a block after which the arguments are to be alive. `returns`
/// says whether the function returns straight after the block.
fn last_to_outlive(block: &Block, returns: bool) -> Option<usize> {
    let insts = block.insts.iter().enumerate().rev();
    let mut effects = insts.filter(|(_, inst)| inst.has_effect()).peekable();
    let may_jump = |(_, inst): &(usize, &Inst)| {
        let is_allowed = matches!(&inst.opcode, Opcode::Call(call) if call.tail != TailCall::Never);
        is_allowed && returns
    };
    let last = if effects.next_if(may_jump).is_some() {
        effects.next()
    } else {
        // Nothing may follow a call that has a landing pad.
        effects.find(|(_, inst)| matches!(inst.opcode, Opcode::Call(_)) && inst.handler().is_none())
    };
    last.map(|(index, _)| index)
}
