//! Division by a constant as multiplication by its reciprocal, after Granlund and Montgomery (1994).

use ir_core::Op::{self, *};
use ir_core::{Type, ValueId};

use super::Legaliser;

impl Legaliser<'_, '_> {
    /// The dividend has 32 or 64 bits. Division by zero is left to trap.
    pub(super) fn divide_by_constant(
        &mut self,
        op: Op,
        dividend: ValueId,
        divisor: u64,
    ) -> Option<ValueId> {
        let quotient = match op.is_signed() {
            _ if divisor == 0 => return None,
            true => self.signed_quotient(dividend, self.ty(dividend).signed(divisor)),
            false => self.unsigned_quotient(dividend, divisor),
        };
        if matches!(op, UDiv | SDiv) {
            return Some(quotient);
        }
        let product = self.binary_with(Mul, quotient, divisor);
        Some(self.binary(Sub, dividend, product))
    }

    fn unsigned_quotient(&mut self, dividend: ValueId, divisor: u64) -> ValueId {
        let (width, log) = (self.ty(dividend).bits(), divisor.ilog2());
        if divisor.is_power_of_two() {
            return self.binary_with(LShr, dividend, log.into());
        }
        let (divisor, scale) = (u128::from(divisor), 1u128 << (width + log));
        let reciprocal = scale.div_ceil(divisor);
        if reciprocal * divisor - scale <= 1 << log {
            return self.scaled_product(dividend, reciprocal as u64, log);
        }
        // The reciprocal needs one more bit than a register has, so its top bit is added separately.
        let reciprocal = (((2 << log) - divisor) << width) / divisor + 1;
        let partial = self.scaled_product(dividend, reciprocal as u64, 0);
        let rest = self.binary(Sub, dividend, partial);
        let rest = self.binary_with(LShr, rest, 1);
        let sum = self.binary(Add, partial, rest);
        self.binary_with(LShr, sum, log.into())
    }

    /// The high half of the unsigned product, shifted right.
    fn scaled_product(&mut self, value: ValueId, factor: u64, shift: u32) -> ValueId {
        if self.ty(value) == Type::I64 {
            let high = self.binary_with(UMulHigh, value, factor);
            return self.binary_with(LShr, high, shift.into());
        }
        let wide = self.compute(ZExt, Type::I64, &[value]);
        let product = self.binary_with(Mul, wide, factor);
        let high = self.binary_with(LShr, product, (32 + shift).into());
        self.compute(Trunc, Type::I32, &[high])
    }

    fn signed_quotient(&mut self, dividend: ValueId, divisor: i64) -> ValueId {
        let (ty, magnitude) = (self.ty(dividend), divisor.unsigned_abs());
        let (width, log) = (u64::from(ty.bits()), u64::from(magnitude.ilog2()));
        let sign = self.binary_with(AShr, dividend, width - 1);
        let quotient = if magnitude == 1 {
            dividend
        } else if magnitude.is_power_of_two() {
            let bias = self.binary_with(LShr, sign, width - log);
            let biased = self.binary(Add, dividend, bias);
            self.binary_with(AShr, biased, log)
        } else {
            let reciprocal = ((1u128 << (width + log)) / u128::from(magnitude) + 1) as u64;
            let floor = if ty == Type::I64 {
                // As a signed factor the reciprocal is too small by 2^64, which adding the dividend makes up for.
                let high = self.binary_with(SMulHigh, dividend, reciprocal);
                let high = self.binary(Add, high, dividend);
                self.binary_with(AShr, high, log)
            } else {
                let wide = self.compute(SExt, Type::I64, &[dividend]);
                let product = self.binary_with(Mul, wide, reciprocal);
                let high = self.binary_with(AShr, product, width + log);
                self.compute(Trunc, ty, &[high])
            };
            self.binary(Sub, floor, sign)
        };
        let zero = self.builder.constant(ty, 0);
        if divisor < 0 {
            self.binary(Sub, zero, quotient)
        } else {
            quotient
        }
    }
}
