//! Rewrites operations that a register machine has into cheaper ones. Unlike simplification, a rule
//! here may add values.

use ir_core::Op::{self, *};
use ir_core::{Type, ValueId};

use super::legaliser::Legaliser;

impl Legaliser<'_, '_> {
    /// Emits `a op constant` in a cheaper way, if there is one.
    pub(super) fn cheaper(&mut self, op: Op, a: ValueId, constant: u64) -> Option<ValueId> {
        let ty = self.ty(a);
        match op {
            Mul => self.scale_in_two_steps(a, constant),
            // A mask of 32 bits may not fit an immediate that is sign-extended to 64.
            And if ty == Type::I64 && constant >> 31 == 1 => {
                let low_half = self.truncate(a, Type::I32);
                let masked = self.binary_with(And, low_half, constant);
                Some(self.compute(ZExt, ty, &[masked]))
            }
            AShr => self.extend_and_shift(a, constant),
            _ => None,
        }
    }

    /// Splits a factor such as 24 into 3 and 8, each of which an address can apply.
    fn scale_in_two_steps(&mut self, a: ValueId, factor: u64) -> Option<ValueId> {
        let shift @ 1..=3 = factor.trailing_zeros() else {
            return None;
        };
        let odd @ (3 | 5 | 9) = factor >> shift else {
            return None;
        };
        if self.ty(a) != self.context.target.address_type() {
            return None;
        }
        let product = self.binary_with(Mul, a, odd);
        Some(self.binary_with(Shl, product, shift.into()))
    }

    /// Turns `(x << left) >> right` into a sign extension of the bits that remain, which is how
    /// LLVM writes that of a truncation.
    fn extend_and_shift(&mut self, shifted: ValueId, right: u64) -> Option<ValueId> {
        let ty = self.ty(shifted);
        let [whole, left, _] = self.values().made_by(Shl, shifted)?;
        let left = self.values().as_constant(left)?;
        let kept @ (8 | 16 | 32) = u64::from(ty.bits()).checked_sub(left)? else {
            return None;
        };
        let net_left = left.checked_sub(right).filter(|_| left > 0)?;
        let narrow = self.truncate(whole, Type::Int(kept as u16));
        let extended = self.compute(SExt, ty, &[narrow]);
        Some(self.binary_with(Shl, extended, net_left))
    }
}
