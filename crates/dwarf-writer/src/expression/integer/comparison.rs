//! Integer comparisons. Debuggers disagree on the signedness of DWARF's own ordering operations,
//! so an order is computed from the top bit of a difference.

use gimli::{
    DW_OP_and, DW_OP_eq, DW_OP_minus, DW_OP_ne, DW_OP_or, DW_OP_over, DW_OP_rot, DW_OP_swap,
    DW_OP_xor, DwOp,
};
use ir_core::{Op, ValueId};

use super::UpperBits;
use crate::expression::Encoder;

impl Encoder<'_> {
    /// Pushes 1 or 0. Every ordering is rewritten in terms of "less than".
    pub(super) fn push_comparison(&mut self, op: Op, a: ValueId, b: ValueId) -> Option<UpperBits> {
        match op {
            Op::Eq => self.push_equality(DW_OP_eq, a, b)?,
            Op::Ne => self.push_equality(DW_OP_ne, a, b)?,
            Op::ULt | Op::SLt | Op::UGe | Op::SGe => self.push_less_than(op, a, b)?,
            _ => self.push_less_than(op, b, a)?,
        }
        // `a >= b` is the negation of `a < b`, and `a <= b` is that of `b < a`.
        if matches!(op, Op::UGe | Op::SGe | Op::ULe | Op::SLe) {
            self.apply_constant(DW_OP_xor, 1u8);
        }
        Some(UpperBits::ZERO)
    }

    fn push_equality(&mut self, operation: DwOp, a: ValueId, b: ValueId) -> Option<()> {
        self.push_binary(operation, a, b, UpperBits::ZERO)?;
        // lldb's truth values are 32 bits wide until they meet something wider.
        self.apply_constant(DW_OP_or, 0u8);
        Some(())
    }

    /// Pushes `a < b`, with the signedness of `op`.
    fn push_less_than(&mut self, op: Op, a: ValueId, b: ValueId) -> Option<()> {
        let wanted = UpperBits::for_operands_of(op);
        self.push(a, wanted)?;
        if op.is_signed() && self.values.as_constant(b) == Some(0) {
            self.take_top_bit();
            return Some(());
        }
        self.push(b, wanted)?;
        if self.values.ty(a).bits() < self.generic_bits {
            // The difference of narrow numbers cannot overflow.
            self.emit([DW_OP_minus]);
            self.take_top_bit();
        } else {
            self.compare_words(op.is_signed());
        }
        Some(())
    }

    /// Replaces `a b` with `a < b`, for numbers that fill their entries.
    ///
    /// The answer is the top bit of their difference `d`, unless their own top bits differ. Then
    /// it is the top bit of `x`, which is `a` for signed numbers and `b` for unsigned ones.
    pub(super) fn compare_words(&mut self, is_signed: bool) {
        // This leaves `d x y`, where `y` is the other operand.
        self.emit([DW_OP_over, DW_OP_over, DW_OP_minus, DW_OP_rot]);
        if !is_signed {
            self.emit([DW_OP_swap]);
        }
        // This leaves `d (x ^ y) x d`.
        self.emit([DW_OP_over, DW_OP_xor, DW_OP_swap]);
        self.output.op_pick(2);
        // `d ^ ((x ^ y) & (x ^ d))` has the bits of `x` where the operands differ.
        self.emit([DW_OP_xor, DW_OP_and, DW_OP_xor]);
        self.take_top_bit();
    }
}
