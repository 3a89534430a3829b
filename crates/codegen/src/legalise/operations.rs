//! Expands the pure operations that the machine lacks. Most are just done at a wider type.

use ir_core::Op::{self, *};
use ir_core::{Type, ValueId};

use super::legaliser::Legaliser;

/// The two halves of an integer, each zero-extended to the integer's type.
#[derive(Clone, Copy)]
struct Halves {
    low: ValueId,
    high: ValueId,
}

impl Legaliser<'_, '_> {
    /// Chooses the expansion for an operation whose result has type `ty`.
    pub(super) fn expand_unsupported(
        &mut self,
        op: Op,
        ty: Type,
        operands: [ValueId; 3],
    ) -> ValueId {
        let [a, b, c] = operands;
        match op {
            Copy => a,
            Concat => self.concatenate(ty, a, b),
            Select => self.select_float(ty, a, b, c),
            UMulHigh | SMulHigh if matches!(ty, Type::I32 | Type::I64) => {
                self.multiply_high_by_halves(op, a, b)
            }
            UMulHigh | SMulHigh => self.multiply_high_narrow(op, a, b),
            RotateLeft => self.rotate(a, b),
            CountOnes | LeadingZeros | TrailingZeros | SwapBytes => self.count_or_swap(op, a),
            _ if op.is_floating() => self.float_operation(op, ty, a, b),
            _ => self.compute_promoted(op, ty, a, b),
        }
    }

    fn concatenate(&mut self, ty: Type, low: ValueId, high: ValueId) -> ValueId {
        let low_bits = self.ty(low).bits();
        let low = self.compute(ZExt, ty, &[low]);
        let high = self.compute(ZExt, ty, &[high]);
        let shifted = self.binary_with(Shl, high, low_bits.into());
        self.binary(Or, low, shifted)
    }

    /// Does a binary operation at 32 or 64 bits, and truncates the result.
    fn compute_promoted(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        let a = self.promote(a, op.is_signed());
        // A shift count is never negative, so either extension serves for it.
        let b = self.promote(b, op.is_signed());
        let result = self.binary(op, a, b);
        self.truncate(result, ty)
    }

    /// The high half of a product by long multiplication, in which no partial sum overflows.
    fn multiply_high_by_halves(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let half_bits = u64::from(self.ty(a).bits() / 2);
        let x = self.halves(a, half_bits);
        let y = self.halves(b, half_bits);

        let lowest = self.binary(Mul, x.low, y.low);
        let carry = self.binary_with(LShr, lowest, half_bits);
        let first_cross = self.multiply_add(x.high, y.low, carry);
        let first_cross = self.halves(first_cross, half_bits);
        let second_cross = self.multiply_add(x.low, y.high, first_cross.low);
        let highest = self.multiply_add(x.high, y.high, first_cross.high);
        let carry = self.binary_with(LShr, second_cross, half_bits);
        let mut high = self.binary(Add, highest, carry);

        if op.is_signed() {
            // Reading a negative factor as unsigned has added the other factor to the high half.
            for (factor, other) in [(a, b), (b, a)] {
                let sign = self.binary_with(AShr, factor, 2 * half_bits - 1);
                let excess = self.binary(And, other, sign);
                high = self.binary(Sub, high, excess);
            }
        }
        high
    }

    fn halves(&mut self, value: ValueId, half_bits: u64) -> Halves {
        let low = self.binary_with(And, value, (1 << half_bits) - 1);
        let high = self.binary_with(LShr, value, half_bits);
        Halves { low, high }
    }

    fn multiply_add(&mut self, a: ValueId, b: ValueId, addend: ValueId) -> ValueId {
        let product = self.binary(Mul, a, b);
        self.binary(Add, product, addend)
    }

    /// Moves the first operand to the top of a wider type. The high half of the product is then the
    /// same number as at the narrow type.
    fn multiply_high_narrow(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = self.ty(a);
        let a = self.promote(a, false);
        let b = self.promote(b, op.is_signed());
        let added_bits = self.ty(a).bits() - ty.bits();
        let raised = self.binary_with(Shl, a, added_bits.into());
        let high = self.binary(op, raised, b);
        self.truncate(high, ty)
    }
}
