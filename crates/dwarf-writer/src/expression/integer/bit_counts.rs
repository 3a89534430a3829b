//! The operations that look at each bit or byte of their one operand. Counting takes a loop.

use gimli::{
    DW_OP_and, DW_OP_drop, DW_OP_dup, DW_OP_neg, DW_OP_not, DW_OP_or, DW_OP_over, DW_OP_shl,
    DW_OP_shr, DW_OP_swap,
};
use ir_core::{Op, Type, ValueId};

use super::UpperBits;
use crate::expression::Encoder;

impl Encoder<'_> {
    /// Pushes a count of bits, or a byte swap. Any other unary operation gives `None`.
    pub(super) fn push_bit_count(&mut self, op: Op, ty: Type, value: ValueId) -> Option<UpperBits> {
        self.push(value, UpperBits::ZERO)?;
        match op {
            Op::CountOnes => self.count_steps_to_zero(Self::clear_lowest_one),
            Op::LeadingZeros => {
                self.count_significant_bits();
                self.emit([DW_OP_neg]);
                self.add_constant(ty.bits().into());
            }
            Op::TrailingZeros => {
                // `!x & (x - 1)` has ones just where `x` has its trailing zeros.
                self.emit([DW_OP_dup, DW_OP_not, DW_OP_swap]);
                self.add_constant(-1);
                self.emit([DW_OP_and]);
                self.extend(ty, UpperBits::UNKNOWN, UpperBits::ZERO);
                self.count_significant_bits();
            }
            Op::SwapBytes => self.swap_bytes(ty),
            _ => return None,
        }
        Some(UpperBits::ZERO)
    }

    /// Replaces `x` with `x & (x - 1)`.
    fn clear_lowest_one(&mut self) {
        self.emit([DW_OP_dup]);
        self.add_constant(-1);
        self.emit([DW_OP_and]);
    }

    /// Replaces a number with how many bits it has up to its highest one.
    fn count_significant_bits(&mut self) {
        self.count_steps_to_zero(|this| this.apply_constant(DW_OP_shr, 1u8));
    }

    /// Replaces a number with how many times `step` must change it to leave zero.
    fn count_steps_to_zero(&mut self, step: impl FnOnce(&mut Self)) {
        // Throughout the loop the stack is `count number`.
        self.push_number(0);
        self.emit([DW_OP_swap]);
        let to_test = self.output.op_skip();

        let body = self.output.next_index();
        step(self);
        self.emit([DW_OP_swap]);
        self.add_constant(1);
        self.emit([DW_OP_swap]);

        self.jump_here(to_test);
        self.emit([DW_OP_dup]);
        let to_body = self.output.op_bra();
        self.output.set_target(to_body, body);
        self.emit([DW_OP_drop]);
    }

    fn swap_bytes(&mut self, ty: Type) {
        // The stack is `number result`, and each byte of the number is shifted into the result.
        self.push_number(0);
        for byte in 0..ty.bytes() {
            self.apply_constant(DW_OP_shl, 8u8);
            self.emit([DW_OP_over]);
            self.apply_constant(DW_OP_shr, byte * 8);
            self.apply_constant(DW_OP_and, 0xffu8);
            self.emit([DW_OP_or]);
        }
        self.emit([DW_OP_swap, DW_OP_drop]);
    }
}
