//! Operations that change the width of lanes, where the target lacks them.

use ir_core::Op::{self, *};
use ir_core::{Lane, ValueId};

use crate::legalise::vectors::emitter::{Emitter, narrower, sign_bit, wider};
use crate::legalise::vectors::lowering::{Half, Narrowing, Selection, Sign, VectorCode, VectorOp};

impl Emitter<'_, '_, '_> {
    pub(super) fn expand_widen(
        &mut self,
        half: Half,
        sign: Sign,
        lane: Lane,
        a: ValueId,
    ) -> ValueId {
        let extension = match sign {
            Sign::Unsigned => self.constant(0),
            Sign::Signed => self.binary_with(SLt, lane, a, 0),
        };
        self.interleave(half, lane, a, extension)
    }

    /// Keeps the low half of each lane.
    pub(super) fn expand_wrap(&mut self, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        let half = narrower(lane);
        if lane != Lane::I64 {
            for sign in [Sign::Unsigned, Sign::Signed] {
                let low = self.extend_low_halves(sign, lane, a);
                let high = if a == b {
                    low
                } else {
                    self.extend_low_halves(sign, lane, b)
                };
                let op = VectorOp::Narrow(Narrowing::Saturate(sign));
                if let Some(narrowed) = self.ask_target(op, lane, &[low, high]) {
                    return narrowed;
                }
            }
        }
        let even = |index| Some(2 * index);
        self.ask_to_pick(half, a, b, even).unwrap_or_else(|| {
            let selection = Selection::new((0..half.per_register()).map(even));
            self.shuffle_scalars(half, selection, a, b)
        })
    }

    /// Extends the low half of each lane over the whole lane.
    fn extend_low_halves(&mut self, sign: Sign, lane: Lane, a: ValueId) -> ValueId {
        let half = narrower(lane);
        if sign == Sign::Unsigned {
            return self.binary_with(And, lane, a, half.ty().mask());
        }
        let raised = self.shift_by(Shl, lane, a, half.bits());
        self.shift_by(AShr, lane, raised, half.bits())
    }

    /// Extends the high half of each lane over the whole lane.
    fn extend_high_halves(&mut self, sign: Sign, lane: Lane, a: ValueId) -> ValueId {
        let shift = if sign == Sign::Signed { AShr } else { LShr };
        self.shift_by(shift, lane, a, lane.bits() / 2)
    }

    pub(super) fn expand_saturate(
        &mut self,
        sign: Sign,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let half = narrower(lane);
        let [min, max] = match sign {
            Sign::Signed => [sign_bit(half).wrapping_neg(), sign_bit(half) - 1],
            Sign::Unsigned => [0, half.ty().mask()],
        };
        let clamped = [a, b].map(|register| {
            let raised = self.binary_with(SMax, lane, register, min);
            self.binary_with(SMin, lane, raised, max)
        });
        self.emit(VectorOp::Narrow(Narrowing::Wrap), lane, &clamped)
    }

    pub(super) fn expand_convert_low(&mut self, op: Op, lane: Lane, a: ValueId) -> ValueId {
        /// As the high half of an `f64`, it makes the low half count in ones from 2 to the 52.
        const EXPONENT: u64 = 0x4330_0000;
        if op == UIntToFloat {
            let exponents = self.splat_constant(lane, EXPONENT);
            let biased = self.interleave(Half::Low, lane, a, exponents);
            return self.binary_with(FSub, Lane::F64, biased, EXPONENT << 32);
        }
        let result = match (op, lane) {
            (FConvert, Lane::F64) => Lane::F32,
            (_, Lane::F64) => Lane::I32,
            _ => Lane::F64,
        };
        let mut lanes = self.extract_lanes(lane, a, 2);
        for scalar in &mut lanes {
            *scalar = self.builder.compute(op, result.ty(), &[*scalar]);
        }
        self.build(result, &lanes)
    }

    pub(super) fn expand_multiply_wide(
        &mut self,
        half: Half,
        sign: Sign,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let high_product = if sign == Sign::Signed {
            SMulHigh
        } else {
            UMulHigh
        };
        // No processor multiplies bytes unless it widens them.
        if lane != Lane::I8
            && let Some(high) = self.ask_target(VectorOp::Lanewise(high_product), lane, &[a, b])
        {
            let low = self.binary(Mul, lane, a, b);
            return self.interleave(half, lane, low, high);
        }
        let a = self.emit(VectorOp::Widen(half, sign), lane, &[a]);
        let b = self.emit(VectorOp::Widen(half, sign), lane, &[b]);
        self.binary(Mul, wider(lane), a, b)
    }

    pub(super) fn expand_add_pairs(&mut self, sign: Sign, lane: Lane, a: ValueId) -> ValueId {
        let even = self.extend_low_halves(sign, wider(lane), a);
        let odd = self.extend_high_halves(sign, wider(lane), a);
        self.binary(Add, wider(lane), even, odd)
    }

    pub(super) fn expand_multiply_add_pairs(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let products = |half| VectorOp::MultiplyWide(half, Sign::Signed);
        let low = self.emit(products(Half::Low), Lane::I16, &[a, b]);
        let high = self.emit(products(Half::High), Lane::I16, &[a, b]);
        let even = self.pick(Lane::I32, low, high, |index| Some(2 * index));
        let odd = self.pick(Lane::I32, low, high, |index| Some(2 * index + 1));
        self.binary(Add, Lane::I32, even, odd)
    }
}
