//! Rotates, counts bits and swaps bytes at widths that the machine has no instruction for.

use ir_core::Op::{self, *};
use ir_core::ValueId;

use super::legaliser::Legaliser;

/// Multiplying a byte by this repeats it in every byte of a word.
pub(super) const ONE_IN_EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// The mask of every other field of `width` bits, from the lowest on: `0x5555…` for 1,
/// `0x3333…` for 2, and so on.
fn alternate_fields(width: u64) -> u64 {
    u64::MAX / ((1 << width) + 1)
}

impl Legaliser<'_, '_> {
    /// Rotates left by two shifts at the promoted type.
    pub(super) fn rotate(&mut self, value: ValueId, count: ValueId) -> ValueId {
        let ty = self.ty(value);
        let value = self.promote(value, false);
        let count = self.promote(count, false);
        let left_count = self.binary_with(URem, count, ty.bits().into());
        let width = self.builder.constant(self.ty(value), ty.bits().into());
        let right_count = self.binary(Sub, width, left_count);
        let high = self.binary(Shl, value, left_count);
        let low = self.binary(LShr, value, right_count);
        let rotated = self.binary(Or, high, low);
        self.truncate(rotated, ty)
    }

    /// Counts bits or swaps bytes at the promoted type, and corrects for the bits that promotion
    /// has added.
    pub(super) fn count_or_swap(&mut self, op: Op, value: ValueId) -> ValueId {
        let ty = self.ty(value);
        let mut wide = self.promote(value, false);
        let wide_type = self.ty(wide);
        let added_bits = u64::from(wide_type.bits() - ty.bits());
        if op == TrailingZeros {
            // Ones above the value stop the count at its own width.
            wide = self.binary_with(Or, wide, !ty.mask());
        }
        // If promotion added nothing, the machine lacks the operation even at that type.
        let result = match op {
            CountOnes if added_bits == 0 => self.count_ones(wide),
            SwapBytes if added_bits == 0 => self.swap_bytes(wide),
            _ => self.compute(op, wide_type, &[wide]),
        };
        let corrected = match op {
            LeadingZeros => self.binary_with(Sub, result, added_bits),
            SwapBytes => self.binary_with(LShr, result, added_bits),
            _ => result,
        };
        self.truncate(corrected, ty)
    }

    /// Swaps neighbouring bytes, then pairs of them, and so on.
    fn swap_bytes(&mut self, mut value: ValueId) -> ValueId {
        let rounds = self.ty(value).bytes().ilog2();
        for round in 0..rounds {
            let width = 8 << round;
            let mask = alternate_fields(width);
            let lower = self.binary_with(And, value, mask);
            let upper = self.binary_with(LShr, value, width);
            let raised = self.binary_with(Shl, lower, width);
            let lowered = self.binary_with(And, upper, mask);
            value = self.binary(Or, raised, lowered);
        }
        value
    }

    /// Sums neighbouring fields of 1, 2 and 4 bits, and then all the bytes with one multiplication.
    fn count_ones(&mut self, value: ValueId) -> ValueId {
        let mut sums = value;
        for width in [1, 2, 4] {
            let mask = alternate_fields(width);
            let shifted = self.binary_with(LShr, sums, width);
            let upper = self.binary_with(And, shifted, mask);
            let lower = self.binary_with(And, sums, mask);
            sums = self.binary(Add, upper, lower);
        }
        let total_in_top_byte = self.binary_with(Mul, sums, ONE_IN_EACH_BYTE);
        let top_byte = u64::from(self.ty(sums).bits()) - 8;
        self.binary_with(LShr, total_in_top_byte, top_byte)
    }
}
