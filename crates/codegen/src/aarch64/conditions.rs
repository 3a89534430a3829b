//! Encodes comparisons, and the selects and branches that depend on them.

use ir_core::Op::{self, *};
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::target::Reg;

use super::emit::{Emitter, register};
use super::words::{self, ANDS, ConditionCode, ConditionalBranch, SUBS, Size, ZERO};

/// The condition that holds after [`Emitter::compare`] if `op` is true. After `fcmp`, unordered
/// operands set the carry and overflow flags.
fn condition_code(op: Op) -> ConditionCode {
    match op {
        Eq | FOEq => ConditionCode::Eq,
        Ne | FUNe | And => ConditionCode::Ne,
        UGe => ConditionCode::Hs,
        ULt => ConditionCode::Lo,
        FOLt => ConditionCode::Mi,
        FUGe => ConditionCode::Pl,
        FUnordered => ConditionCode::Vs,
        FOrdered => ConditionCode::Vc,
        UGt | FUGt => ConditionCode::Hi,
        ULe | FOLe => ConditionCode::Ls,
        SGe | FOGe => ConditionCode::Ge,
        SLt | FULt => ConditionCode::Lt,
        SGt | FOGt => ConditionCode::Gt,
        SLe | FULe => ConditionCode::Le,
        _ => unreachable!("no single condition code tests `{op}`"),
    }
}

impl Emitter<'_, '_> {
    /// Sets the flags for `a op b`, where [`Op::And`] is a bit test. Returns the condition code
    /// that then holds if the comparison is true.
    pub(super) fn compare(&mut self, op: Op, ty: Type, a: Operand, b: Operand) -> ConditionCode {
        if self.assembler.has_compared(op, ty, a, b) {
            return condition_code(op);
        }
        let a = register(a);
        if ty.is_float() {
            self.float_compare(ty, a, b);
        } else {
            let opcode = if op == And { ANDS } else { SUBS };
            self.emit_with_operand(opcode, Size::of(ty), ZERO, a, b);
        }
        condition_code(op)
    }

    /// Emits a select. The registers are the result, its value if true, and its value if false.
    pub(super) fn select(&mut self, ty: Type, condition: ConditionCode, registers: [Reg; 3]) {
        if ty.is_float() {
            self.float_select(ty, condition, registers);
        } else {
            let size = Size::of(ty);
            self.emit(words::conditional_select(size, condition, registers));
        }
    }

    /// Returns a branch that is taken if `a op b`, after emitting any comparison that it needs.
    /// A test for zero, or of a single bit such as the sign, is part of the branch itself.
    pub(super) fn branch(&mut self, op: Op, ty: Type, a: Operand, b: Operand) -> ConditionalBranch {
        let value = register(a);
        let if_clear = |bit| ConditionalBranch::if_bit_clear(value, bit);
        let sign_bit = ty.bits() - 1;
        match (op, b) {
            (Eq | Ne, Operand::Immediate(0)) => {
                ConditionalBranch::if_zero(Size::of(ty), value).inverted_if(op == Ne)
            }
            (SGe, Operand::Immediate(0)) | (SGt, Operand::Immediate(-1)) => if_clear(sign_bit),
            (SLt, Operand::Immediate(0)) | (SLe, Operand::Immediate(-1)) => {
                if_clear(sign_bit).inverted()
            }
            (And, Operand::Immediate(mask)) if (mask as u64 & ty.mask()).is_power_of_two() => {
                if_clear(mask.trailing_zeros()).inverted()
            }
            _ => ConditionalBranch::on_flags(self.compare(op, ty, a, b)),
        }
    }

    /// Closes a loop that began at offset `start`, within the current allocated instruction.
    pub(super) fn branch_back(&mut self, branch: ConditionalBranch, start: u32) {
        let distance = i64::from(start) - i64::from(self.assembler.offset());
        self.emit(branch.word(distance).expect("the loop is short"));
    }
}
