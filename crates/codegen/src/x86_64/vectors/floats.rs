//! Float arithmetic on each lane, and conversions.

use ir_core::Lane::{self, *};
use ir_core::Op::{self, *};
use ir_core::ValueId;
use ir_core::native::Native;
use ir_core::native::x86_64::*;
use ir_core::ssa::Math;

use super::{Sse, by_precision, sign_bit};
use crate::x86_64::math::rounding_control;

/// A float whose lowest significand bit is worth 1, so that an integer can be put straight in.
const SINGLE_UNITS: f32 = (1u32 << 23) as f32;
const DOUBLE_UNITS: f64 = (1u64 << 52) as f64;

/// The least number that is too large for an `i32`.
const PAST_I32: f64 = (1u64 << 31) as f64;

impl Sse<'_, '_> {
    pub(super) fn float_operation(
        &mut self,
        op: Op,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        let a = args[0];
        let native = match (op, lane) {
            (FAdd, _) => by_precision(lane, ADDPS, ADDPD),
            (FSub, _) => by_precision(lane, SUBPS, SUBPD),
            (FMul, _) => by_precision(lane, MULPS, MULPD),
            (FDiv, _) => by_precision(lane, DIVPS, DIVPD),
            (FSqrt, _) => by_precision(lane, SQRTPS, SQRTPD),
            (SIntToFloat, I32) => CVTDQ2PS,
            (FloatToSInt, F32) => CVTTPS2DQ,
            (FNeg, _) => return Some(self.binary_with(Xor, lane, a, sign_bit(lane))),
            (FAbs, _) => return Some(self.binary_with(And, lane, a, sign_bit(lane) - 1)),
            (UIntToFloat, I32 | I64) => return Some(self.unsigned_to_float(lane, a)),
            (FloatToUInt, F32) => return Some(self.float_to_unsigned(CVTTPS2DQ, lane, a)),
            _ => return None,
        };
        Some(self.native(native, args))
    }

    pub(super) fn math(&mut self, math: Math, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        match math {
            Math::Fma => self.try_native(by_precision(lane, VFMADD213PS, VFMADD213PD), args),
            Math::Round | Math::Lrint | Math::Min | Math::Max => None,
            _ => {
                let native = by_precision(lane, ROUNDPS, ROUNDPD);
                let control = rounding_control(math) as u8;
                self.has(native)
                    .then(|| self.native_with(native, args, control))
            }
        }
    }

    pub(super) fn convert_low(&mut self, op: Op, lane: Lane, a: ValueId) -> Option<ValueId> {
        let native = match op {
            FConvert => by_precision(lane, CVTPS2PD, CVTPD2PS),
            SIntToFloat => CVTDQ2PD,
            FloatToSInt => CVTTPD2DQ,
            FloatToUInt => return Some(self.float_to_unsigned(CVTTPD2DQ, lane, a)),
            _ => return None,
        };
        Some(self.native(native, &[a]))
    }

    /// Puts each half of an integer in the significand of a float, and adds the two once their
    /// exponents' worth is taken off. Only that last addition rounds.
    fn unsigned_to_float(&mut self, lane: Lane, a: ValueId) -> ValueId {
        let float = by_precision(lane, F32, F64);
        let half_bits = lane.bits() / 2;
        let low_unit = by_precision(lane, SINGLE_UNITS.into(), DOUBLE_UNITS);
        let high_unit = low_unit * 2f64.powi(half_bits as i32);

        let low = self.binary_with(And, lane, a, (1 << half_bits) - 1);
        let low = self.binary_with(Or, lane, low, float_bits(float, low_unit));
        let high = self.shift_by(LShr, lane, a, half_bits as u8);
        let high = self.binary_with(Or, lane, high, float_bits(float, high_unit));
        let high = self.binary_with(FSub, float, high, float_bits(float, high_unit + low_unit));
        self.binary(FAdd, float, high, low)
    }

    /// A signed conversion gives just the top bit for a number that is too large. Its other bits
    /// then come from converting what is left without that bit.
    fn float_to_unsigned(&mut self, convert: &'static Native, lane: Lane, a: ValueId) -> ValueId {
        let small = self.native(convert, &[a]);
        let rest = self.binary_with(FSub, lane, a, float_bits(lane, PAST_I32));
        let rest = self.native(convert, &[rest]);
        let is_large = self.shift_by(AShr, I32, small, 31);
        let rest = self.native(PAND, &[rest, is_large]);
        self.native(POR, &[small, rest])
    }
}

fn float_bits(lane: Lane, number: f64) -> u64 {
    by_precision(lane, (number as f32).to_bits().into(), number.to_bits())
}
