//! Takes their own lines from the instructions that LLVM has speculated into a condition.
//!
//! LLVM mostly drops the position of an instruction that it hoists above a branch. But when it
//! rotates a loop, it moves the increment at the loop's end above the last test and keeps the
//! position. A debugger would then stop for that statement on the pass that leaves the loop.

use ir_core::source::{PositionId, Source};
use ir_core::ssa::{Block, Function, Opcode, Terminator};

/// An increment and its conversions take no more instructions than this.
const MAX_SPECULATED: usize = 4;

/// Moves the computations between a branch and its own condition to the condition's position. The
/// function must not have its bindings yet.
pub(super) fn disown(function: &mut Function, source: &Source) {
    for block in function.blocks.values_mut() {
        if let Some(index) = early_condition(block, source) {
            let position = block.insts[index].position;
            for inst in &mut block.insts[index + 1..] {
                inst.position = position;
            }
        }
    }
}

/// The index of a branch's condition, if that is on the branch's line and only computations follow.
fn early_condition(block: &Block, source: &Source) -> Option<usize> {
    let Terminator::Branch(condition) = block.terminator else {
        return None;
    };
    let backwards = block
        .insts
        .iter()
        .enumerate()
        .rev()
        .take(MAX_SPECULATED + 1);
    let (index, inst) = backwards
        .take_while(|(_, inst)| inst.opcode == Opcode::Compute)
        .find(|(_, inst)| inst.results() == [condition])?;
    let line = |id: PositionId| {
        let position = &source.positions[id];
        (position.file, position.line, position.inlined_at)
    };
    let is_early = index + 1 < block.insts.len();
    (is_early && line(inst.position?) == line(block.terminator_position?)).then_some(index)
}
