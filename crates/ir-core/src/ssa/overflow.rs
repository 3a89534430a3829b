//! Integer arithmetic that also tells whether it overflowed, for integers of any width.

use super::{Builder, ScalarCode};
use crate::Op::{self, *};
use crate::{Type, ValueId};

/// The result of an operation that may overflow.
pub struct Overflowing {
    pub wrapped: ValueId,
    pub overflowed: ValueId,
}

impl Builder<'_> {
    /// Adds, subtracts or multiplies two integers of one type.
    pub fn with_overflow(
        &mut self,
        op: Op,
        is_signed: bool,
        a: ValueId,
        b: ValueId,
    ) -> Overflowing {
        let wrapped = self.binary(op, a, b);
        let overflowed = match op {
            Add | Sub => self.sum_overflowed(op, is_signed, [a, b], wrapped),
            Mul => self.product_overflowed(is_signed, a, b, wrapped),
            _ => unreachable!("`{op}` has no check for overflow"),
        };
        Overflowing {
            wrapped,
            overflowed,
        }
    }

    /// Returns all ones for a negative number, and zero for any other.
    pub fn sign_mask(&mut self, value: ValueId) -> ValueId {
        let sign_position = i64::from(self.ty(value).bits()) - 1;
        self.binary_with(AShr, value, sign_position)
    }

    fn product_overflowed(
        &mut self,
        is_signed: bool,
        a: ValueId,
        b: ValueId,
        wrapped: ValueId,
    ) -> ValueId {
        if self.ty(a).bits() <= 32 {
            let a = self.resize(a, Type::I64, is_signed);
            let b = self.resize(b, Type::I64, is_signed);
            let wrapped = self.resize(wrapped, Type::I64, is_signed);
            let exact = self.binary(Mul, a, b);
            self.binary(Ne, exact, wrapped)
        } else if is_signed {
            let high = self.binary(SMulHigh, a, b);
            let sign = self.sign_mask(wrapped);
            self.binary(Ne, high, sign)
        } else {
            let high = self.binary(UMulHigh, a, b);
            self.binary_with(Ne, high, 0)
        }
    }
}
