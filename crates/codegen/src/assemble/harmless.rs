//! Records what is needed to choose the stops of rearranged code: the operations that took no
//! instruction, and the instructions that their statements may borrow to stop at.
//!
//! Only an allocated instruction's first step is harmless, because a later one may be skipped or
//! repeated. Of a branch's two jumps, likewise, only the first always runs.

use ir_core::allocated::{Base, Opcode, Operand, Simple};
use ir_core::finished::Effect;

use super::Assembler;

impl Assembler<'_> {
    /// Notes whether the instruction about to be encoded is harmless. Only rearranged code asks.
    pub(super) fn expect_harmless(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.is_next_harmless = self.function.header.is_rearranged && is_harmless(opcode, operands);
    }

    /// Adds an empty step for the current operation, if it has a position and has got no step.
    pub(super) fn note_if_deleted(&mut self) {
        let has_no_step = self.function.steps.len() == self.first_step;
        if self.function.header.is_rearranged && has_no_step && self.position.is_some() {
            self.add_step(0);
        }
    }

    /// Marks the step that was just added, if it was expected to be harmless.
    pub(super) fn mark_if_harmless(&mut self) {
        if std::mem::take(&mut self.is_next_harmless) {
            self.effect(Effect::Harmless);
        }
    }
}

fn is_harmless(opcode: Opcode, operands: &[Operand]) -> bool {
    use Simple::*;
    match opcode {
        Opcode::Compute(op) if op.is_division() => false,
        Opcode::Compute(_) | Opcode::Load | Opcode::Select(_) | Opcode::Branch(_) => {
            !operands.iter().any(may_fault)
        }
        Opcode::Simple(simple) => matches!(simple, Move | Constant | Address | Jump | Restore),
        _ => false,
    }
}

/// Only the frame is sure to be readable.
fn may_fault(operand: &Operand) -> bool {
    let Operand::Memory(address) = operand else {
        return false;
    };
    !matches!(address.base, Base::Slot(_)) || address.index.is_some()
}
