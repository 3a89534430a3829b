//! Rotating, counting and swapping bits at widths that the machine has no instruction for.

use ir_core::Op::{self, *};
use ir_core::ValueId;

use super::Legaliser;

impl Legaliser<'_, '_> {
    pub(super) fn rotate(&mut self, value: ValueId, count: ValueId) -> ValueId {
        let ty = self.ty(value);
        let (value, count) = (self.promote(value, false), self.promote(count, false));
        let left = self.binary_with(URem, count, ty.bits().into());
        let width = self.builder.constant(self.ty(value), ty.bits().into());
        let right = self.binary(Sub, width, left);
        let (high, low) = (
            self.binary(Shl, value, left),
            self.binary(LShr, value, right),
        );
        let both = self.binary(Or, high, low);
        self.compute(Trunc, ty, &[both])
    }

    pub(super) fn rearrange_bits(&mut self, op: Op, value: ValueId) -> ValueId {
        let ty = self.ty(value);
        let mut wide = self.promote(value, false);
        let (wide_type, added) = (self.ty(wide), u64::from(self.ty(wide).bits() - ty.bits()));
        if op == TrailingZeros {
            wide = self.binary_with(Or, wide, !ty.mask());
        }
        let result = match (op, added) {
            (CountOnes, 0) => self.count_ones(wide),
            (SwapBytes, 0) => self.swap_bytes(wide),
            _ => self.compute(op, wide_type, &[wide]),
        };
        let result = match op {
            LeadingZeros => self.binary_with(Sub, result, added),
            SwapBytes => self.binary_with(LShr, result, added),
            _ => result,
        };
        self.compute(Trunc, ty, &[result])
    }

    /// Swaps neighbouring bytes, then pairs of them, and so on.
    fn swap_bytes(&mut self, mut value: ValueId) -> ValueId {
        for width in [8, 16, 32]
            .into_iter()
            .take(self.ty(value).bytes().ilog2() as usize)
        {
            let mask = u64::MAX / ((1 << width) + 1);
            let (lower, upper) = (
                self.binary_with(And, value, mask),
                self.binary_with(LShr, value, width),
            );
            let (raised, lowered) = (
                self.binary_with(Shl, lower, width),
                self.binary_with(And, upper, mask),
            );
            value = self.binary(Or, raised, lowered);
        }
        value
    }

    /// Sums neighbouring fields of 1, 2 and 4 bits, and then all the bytes with one multiplication.
    fn count_ones(&mut self, mut sums: ValueId) -> ValueId {
        for (width, mask) in [(1, u64::MAX / 3), (2, u64::MAX / 5), (4, u64::MAX / 17)] {
            let upper = self.binary_with(LShr, sums, width);
            let (upper, lower) = (
                self.binary_with(And, upper, mask),
                self.binary_with(And, sums, mask),
            );
            sums = self.binary(Add, upper, lower);
        }
        let total = self.binary_with(Mul, sums, u64::MAX / 255);
        self.binary_with(LShr, total, u64::from(self.ty(sums).bits()) - 8)
    }
}
