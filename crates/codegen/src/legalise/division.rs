//! Division by a constant as multiplication by its reciprocal, after Granlund and Montgomery
//! (1994).
//!
//! Throughout, `width` is the number of bits in the dividend, which is 32 or 64, and `log` is the
//! base-2 logarithm of the divisor's magnitude, rounded down. A reciprocal is scaled up by
//! `2^(width + log)`, so the quotient is the high half of the product, shifted right by `log`.

use ir_core::Op::{self, *};
use ir_core::{Type, ValueId};

use super::legaliser::Legaliser;

impl Legaliser<'_, '_> {
    /// Emits a quotient or a remainder. Returns `None` for a division by zero, which is left to
    /// trap.
    pub(super) fn divide_by_constant(
        &mut self,
        op: Op,
        dividend: ValueId,
        divisor: u64,
    ) -> Option<ValueId> {
        if divisor == 0 {
            return None;
        }
        let quotient = if op.is_signed() {
            let divisor = self.ty(dividend).signed(divisor);
            self.signed_quotient(dividend, divisor)
        } else {
            self.unsigned_quotient(dividend, divisor)
        };
        if matches!(op, UDiv | SDiv) {
            return Some(quotient);
        }
        let product = self.binary_with(Mul, quotient, divisor);
        Some(self.binary(Sub, dividend, product))
    }

    fn unsigned_quotient(&mut self, dividend: ValueId, divisor: u64) -> ValueId {
        let width = self.ty(dividend).bits();
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.binary_with(LShr, dividend, log.into());
        }
        let divisor = u128::from(divisor);
        let scale = 1u128 << (width + log);
        let reciprocal = scale.div_ceil(divisor);
        let rounding_error = reciprocal * divisor - scale;
        if rounding_error <= 1 << log {
            return self.unsigned_high_product(dividend, reciprocal as u64, log);
        }
        // An exact enough reciprocal has one more bit than a register. Its top bit is applied by
        // adding the dividend, in a way that cannot overflow.
        let low_bits = (((2 << log) - divisor) << width) / divisor + 1;
        let partial = self.unsigned_high_product(dividend, low_bits as u64, 0);
        let difference = self.binary(Sub, dividend, partial);
        let half_difference = self.binary_with(LShr, difference, 1);
        let average = self.binary(Add, partial, half_difference);
        self.binary_with(LShr, average, log.into())
    }

    /// The high half of the unsigned product, shifted right.
    fn unsigned_high_product(&mut self, value: ValueId, factor: u64, shift: u32) -> ValueId {
        if self.ty(value) == Type::I64 {
            let high = self.binary_with(UMulHigh, value, factor);
            return self.binary_with(LShr, high, shift.into());
        }
        let wide = self.compute(ZExt, Type::I64, &[value]);
        let product = self.binary_with(Mul, wide, factor);
        let high = self.binary_with(LShr, product, (32 + shift).into());
        self.truncate(high, Type::I32)
    }

    /// The quotient, rounded towards zero.
    fn signed_quotient(&mut self, dividend: ValueId, divisor: i64) -> ValueId {
        let ty = self.ty(dividend);
        let magnitude = divisor.unsigned_abs();
        let width = u64::from(ty.bits());
        let log = u64::from(magnitude.ilog2());
        // This is -1 for a negative dividend, and 0 for any other.
        let sign = self.binary_with(AShr, dividend, width - 1);
        let quotient = if magnitude == 1 {
            dividend
        } else if magnitude.is_power_of_two() {
            // A shift rounds down, so a negative dividend first gets `magnitude - 1` added.
            let top_bits = if log == 1 { dividend } else { sign };
            let bias = self.binary_with(LShr, top_bits, width - log);
            let biased = self.binary(Add, dividend, bias);
            self.binary_with(AShr, biased, log)
        } else {
            // A reciprocal with one bit fewer is cheaper to apply, and is often exact enough.
            let magnitude = u128::from(magnitude);
            let half_scale = 1u128 << (width + log - 1);
            let rounding_error = magnitude - half_scale % magnitude;
            let shift = if rounding_error <= 1 << log {
                log - 1
            } else {
                log
            };
            let reciprocal = (1u128 << (width + shift)) / magnitude + 1;
            let floor = self.signed_high_product(dividend, reciprocal as u64, shift);
            self.binary(Sub, floor, sign)
        };
        let zero = self.builder.constant(ty, 0);
        if divisor < 0 {
            self.binary(Sub, zero, quotient)
        } else {
            quotient
        }
    }

    /// The high half of the product of a signed value and an unsigned factor, shifted right.
    fn signed_high_product(&mut self, value: ValueId, factor: u64, shift: u64) -> ValueId {
        if self.ty(value) == Type::I64 {
            let mut high = self.binary_with(SMulHigh, value, factor);
            if factor.cast_signed() < 0 {
                // Read as signed, the factor is too small by 2^64. Adding the value makes up for that.
                high = self.binary(Add, high, value);
            }
            return self.binary_with(AShr, high, shift);
        }
        let wide = self.compute(SExt, Type::I64, &[value]);
        let product = self.binary_with(Mul, wide, factor);
        let high = self.binary_with(AShr, product, 32 + shift);
        self.truncate(high, Type::I32)
    }
}
