//! Quotients and remainders. `DW_OP_div` is signed, so an unsigned word takes more steps.

use gimli::{
    DW_OP_and, DW_OP_div, DW_OP_dup, DW_OP_minus, DW_OP_mod, DW_OP_mul, DW_OP_over, DW_OP_rot,
    DW_OP_shl, DW_OP_shr, DW_OP_swap,
};
use ir_core::{Op, Type, ValueId};

use super::UpperBits;
use crate::expression::Encoder;

impl Encoder<'_> {
    /// Pushes a quotient or a remainder, signed or unsigned.
    pub(super) fn push_division(
        &mut self,
        op: Op,
        ty: Type,
        dividend: ValueId,
        divisor: ValueId,
    ) -> Option<UpperBits> {
        let extension = UpperBits::for_operands_of(op);
        self.push(dividend, extension)?;
        self.push(divisor, extension)?;
        // A narrow unsigned number is also a positive signed one.
        let is_narrow = ty.bits() < self.generic_bits;
        if op == Op::URem && is_narrow {
            self.emit([DW_OP_mod]);
            return Some(extension);
        }

        // Any other remainder is `a - b * (a / b)`.
        let is_remainder = matches!(op, Op::URem | Op::SRem);
        if is_remainder {
            self.emit([DW_OP_over, DW_OP_over]);
        }
        if op.is_signed() || is_narrow {
            self.emit([DW_OP_div]);
        } else {
            let constant = self.values.as_signed(divisor);
            self.divide_unsigned_words(constant.is_some_and(|divisor| divisor > 0));
        }
        if is_remainder {
            self.emit([DW_OP_mul, DW_OP_minus]);
        }

        // Dividing the least number by -1 gives one that does not fit.
        if op == Op::SDiv {
            return Some(UpperBits::UNKNOWN);
        }
        Some(extension)
    }

    /// Replaces `a b` with their unsigned quotient.
    ///
    /// Half of `a` can be divided as a signed number, and twice that quotient is an estimate that
    /// is at most one too small.
    fn divide_unsigned_words(&mut self, is_divisor_positive: bool) {
        // This leaves `a b estimate`.
        self.emit([DW_OP_over]);
        self.apply_constant(DW_OP_shr, 1u8);
        self.emit([DW_OP_over, DW_OP_div]);
        self.apply_constant(DW_OP_shl, 1u8);
        if !is_divisor_positive {
            // A divisor with its top bit set fits once or not at all, so the estimate is then zero.
            self.emit([DW_OP_over]);
            self.take_top_bit();
            self.add_constant(-1);
            self.emit([DW_OP_and]);
        }
        // This leaves `estimate a b product`, and then `estimate remainder b`.
        self.emit([DW_OP_rot, DW_OP_dup]);
        self.output.op_pick(3);
        self.emit([DW_OP_mul]);
        self.emit([DW_OP_rot, DW_OP_rot, DW_OP_swap, DW_OP_minus, DW_OP_swap]);
        // The quotient is `estimate - (remainder < b) + 1`.
        let is_signed = false;
        self.compare_words(is_signed);
        self.emit([DW_OP_minus]);
        self.add_constant(1);
    }
}
