//! Multiplies and divides a vector of integers by a constant. No target divides such lanes, and
//! most multiply them slowly.

use ir_core::Op::{self, *};
use ir_core::{Lane, ValueId};

use super::Registers;
use super::emitter::{Emitter, sign_bit};

impl Emitter<'_, '_, '_> {
    /// Multiplies by the same constant in each lane, if that is next to a power of two.
    pub(super) fn multiply_by_constant(&mut self, a: ValueId, b: ValueId) -> Option<Registers> {
        // Every target multiplies lanes of 16 bits quickly.
        let lane = Lane::of(self.ty(a).lane()).filter(|&it| it != Lane::I16 && it != Lane::Bool)?;
        let factor = self
            .values()
            .as_splat(b)
            .filter(|&it| it < sign_bit(lane) && it > 0)?;
        let (op, power) = match factor {
            _ if (factor - 1).is_power_of_two() => (Add, factor - 1),
            _ if (factor + 1).is_power_of_two() => (Sub, factor + 1),
            _ => return None,
        };
        let mut list = self.registers(a);
        for register in &mut list {
            let shifted = self.shift_by(Shl, lane, *register, power.ilog2());
            *register = self.binary(op, lane, shifted, *register);
        }
        Some(Registers { lane, list })
    }

    /// Divides by the same constant in each lane, with Granlund and Montgomery's multiplication.
    pub(super) fn divide_by_constant(
        &mut self,
        op: Op,
        a: ValueId,
        b: ValueId,
    ) -> Option<Registers> {
        let lane = Lane::of(self.ty(a).lane()).filter(|lane| (8..=32).contains(&lane.bits()))?;
        let divisor = self
            .values()
            .as_splat(b)
            .filter(|&it| it > 1 && it < sign_bit(lane))?;
        let mut list = self.registers(a);
        for register in &mut list {
            let dividend = *register;
            *register = match op {
                UDiv | URem => self.unsigned_quotient(lane, dividend, divisor),
                _ => self.signed_quotient(lane, dividend, divisor),
            };
            if matches!(op, URem | SRem) {
                let multiple = self.binary_with(Mul, lane, *register, divisor);
                *register = self.binary(Sub, lane, dividend, multiple);
            }
        }
        Some(Registers { lane, list })
    }

    fn unsigned_quotient(&mut self, lane: Lane, dividend: ValueId, divisor: u64) -> ValueId {
        let shift = divisor.next_power_of_two().ilog2();
        let short_factor = (1u64 << (lane.bits() + shift - 1)).div_ceil(divisor);
        let error = short_factor * divisor - (1 << (lane.bits() + shift - 1));
        if error <= 1 << (shift - 1) {
            let product = self.binary_with(UMulHigh, lane, dividend, short_factor);
            return self.shift_by(LShr, lane, product, shift - 1);
        }

        // The factor needs one bit more than a lane has.
        let factor = (((1 << shift) - divisor) << lane.bits()) / divisor + 1;
        let estimate = self.binary_with(UMulHigh, lane, dividend, factor);
        let rest = self.binary(Sub, lane, dividend, estimate);
        let halved = self.shift_by(LShr, lane, rest, 1);
        let sum = self.binary(Add, lane, halved, estimate);
        self.shift_by(LShr, lane, sum, shift - 1)
    }

    fn signed_quotient(&mut self, lane: Lane, dividend: ValueId, divisor: u64) -> ValueId {
        let shift = divisor.next_power_of_two().ilog2();
        let sign = self.shift_by(AShr, lane, dividend, lane.bits() - 1);
        if divisor.is_power_of_two() {
            let bias = self.binary_with(And, lane, sign, divisor - 1);
            let biased = self.binary(Add, lane, dividend, bias);
            return self.shift_by(AShr, lane, biased, shift);
        }
        let factor = (1 << (lane.bits() + shift - 1)) / divisor + 1;
        let estimate = self.binary_with(SMulHigh, lane, dividend, factor);
        let sum = self.binary(Add, lane, estimate, dividend);
        let floor = self.shift_by(AShr, lane, sum, shift - 1);
        self.binary(Sub, lane, floor, sign)
    }
}
