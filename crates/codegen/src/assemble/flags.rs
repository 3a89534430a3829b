//! Remembers what the processor's flags say, so that an encoder can leave out a comparison.
//!
//! Invariant: no instruction relies on this. One that needs a comparison makes it, unless the flags
//! are known to hold its outcome already.

use ir_core::allocated::{Inst, Opcode, Operand, Simple};
use ir_core::target::Reg;
use ir_core::{Op, Type};

use super::Assembler;

/// The flags are as a comparison of these two would leave them.
#[derive(Clone, Copy)]
pub(super) struct Flags {
    ty: Type,
    left: Reg,
    /// A register or an immediate.
    right: Operand,
    /// Only the flag for equality is so.
    tells_only_equality: bool,
    /// The instruction being encoded has set them, or has used them and left them as they were.
    is_current: bool,
}

impl Assembler<'_> {
    /// Whether the flags tell the outcome of `a op b`. If not, the encoder has to compare the two
    /// next. Either way, the rest of the instruction must leave the flags alone.
    pub(crate) fn has_compared(&mut self, op: Op, ty: Type, a: Operand, b: Operand) -> bool {
        let known = self.flags.take();
        let (Operand::Register(left), Operand::Register(_) | Operand::Immediate(_)) = (a, b) else {
            return false;
        };
        if op == Op::And {
            return false;
        }
        let reusable = known.filter(|flags| {
            let is_same = flags.ty == ty && flags.left == left && flags.right == b;
            is_same && (!flags.tells_only_equality || matches!(op, Op::Eq | Op::Ne))
        });
        self.flags = Some(Flags {
            ty,
            left,
            right: b,
            tells_only_equality: reusable.is_some_and(|flags| flags.tells_only_equality),
            is_current: true,
        });
        reusable.is_some()
    }

    /// Notes that the last step has set the flag for equality by whether its result is zero.
    pub(crate) fn has_tested_result(&mut self, ty: Type, result: Reg) {
        self.flags = Some(Flags {
            ty,
            left: result,
            right: Operand::Immediate(0),
            tells_only_equality: true,
            is_current: true,
        });
    }

    /// Forgets the flags if an instruction that has just been encoded may have changed them, or a
    /// register that they are about.
    pub(super) fn update_flags(&mut self, inst: &Inst, operands: &[Operand]) {
        let Some(flags) = &mut self.flags else {
            return;
        };
        let is_current = std::mem::take(&mut flags.is_current);
        let is_arithmetic = matches!(inst.opcode, Opcode::Compute(op) if !op.is_comparison());
        if is_current && is_arithmetic {
            return;
        }
        let is_move = matches!(
            inst.opcode,
            Opcode::Load
                | Opcode::Store
                | Opcode::Simple(Simple::Move | Simple::Address | Simple::SignedLoad)
        );
        let overwrites_side = operands.iter().any(|&operand| match operand {
            Operand::Result(to, _) => to == flags.left || Operand::Register(to) == flags.right,
            _ => false,
        });
        if overwrites_side || !(is_current || is_move) {
            self.flags = None;
        }
    }
}
