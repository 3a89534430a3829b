//! Takes their own lines from the instructions that LLVM has speculated into a condition.
//!
//! LLVM mostly drops the position of an instruction that it hoists above a branch. But when it
//! rotates a loop, it moves the increment at the loop's end above the last test and keeps the
//! position. A debugger would then stop for that statement on the pass that leaves the loop.

use ir_core::Values;
use ir_core::source::Source;
use ir_core::ssa::{Function, Inst, Opcode};

use super::conditions::Condition;

/// An increment and its conversions take no more instructions than this.
const MAX_SPECULATED: usize = 4;

/// Moves the computations between a branch and its own condition to the condition's position. The
/// function must not have its bindings yet.
pub(super) fn disown(function: &mut Function, source: &Source) {
    let values = &function.values;
    for block in function.blocks.values_mut() {
        let Some(condition) = Condition::of(block, source) else {
            continue;
        };
        let position = block.insts[condition.index].position;
        let between = &mut block.insts[condition.index + 1..];
        if between.len() <= MAX_SPECULATED && between.iter().all(|it| cannot_fault(it, values)) {
            for inst in between {
                inst.position = position;
            }
        }
    }
}

/// An instruction that can fault keeps its line, which a crash has to show.
fn cannot_fault(inst: &Inst, values: &Values) -> bool {
    let may_trap = |&value| values.may_trap(value);
    inst.opcode == Opcode::Compute && !inst.results().iter().any(may_trap)
}
