//! Arithmetic, shifts and bit counts that the target lacks, made from other vector operations.

use ir_core::Op::{self, *};
use ir_core::{Lane, Type, ValueId};

use crate::legalise::vectors::ValueList;
use crate::legalise::vectors::emitter::{Emitter, integer_lane, narrower, sign_bit};
use crate::legalise::vectors::lowering::{Half, Sign, VectorCode, VectorOp};

impl Emitter<'_, '_, '_> {
    /// Returns `None` if scalars are the better way.
    pub(super) fn expand_arithmetic(
        &mut self,
        op: Op,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        let a = args[0];
        let b = args[args.len() - 1];
        Some(match op {
            Select => {
                let integer = lane.as_int();
                let chosen = self.binary(And, integer, args[1], a);
                let other = self.emit(VectorOp::AndNot, integer, &[b, a]);
                self.binary(Or, integer, chosen, other)
            }
            FNeg => self.binary_with(Xor, lane.as_int(), a, sign_bit(lane)),
            FAbs => self.binary_with(And, lane.as_int(), a, !sign_bit(lane)),
            UMin | UMax
                if let Some(excess) = self.ask_target(VectorOp::Lanewise(USubSat), lane, args) =>
            {
                match op {
                    UMin => self.binary(Sub, lane, a, excess),
                    _ => self.binary(Add, lane, b, excess),
                }
            }
            UMin => self.choose_by(ULt, lane, a, b),
            UMax => self.choose_by(UGt, lane, a, b),
            SMin => self.choose_by(SLt, lane, a, b),
            SMax => self.choose_by(SGt, lane, a, b),
            UAddSat => {
                let sum = self.binary(Add, lane, a, b);
                let overflowed = self.binary(UGt, lane, a, sum);
                self.binary(Or, lane, sum, overflowed)
            }
            USubSat => {
                let difference = self.binary(Sub, lane, a, b);
                let is_positive = self.binary(UGt, lane, a, b);
                self.binary(And, lane, difference, is_positive)
            }
            SAddSat => self.saturate_signed(Add, lane, a, b),
            SSubSat => self.saturate_signed(Sub, lane, a, b),
            UAverage => {
                let either = self.binary(Or, lane, a, b);
                let different = self.binary(Xor, lane, a, b);
                let halved = self.shift_by(LShr, lane, different, 1);
                self.binary(Sub, lane, either, halved)
            }
            Abs => {
                let sign = self.shift_by(AShr, lane, a, lane.bits() - 1);
                let flipped = self.binary(Xor, lane, a, sign);
                self.binary(Sub, lane, flipped, sign)
            }
            Mul if lane == Lane::I8 => self.multiply_bytes(a, b),
            UMulHigh if lane != Lane::I64 => self.multiply_high(Sign::Unsigned, lane, a, b),
            SMulHigh if lane != Lane::I64 => self.multiply_high(Sign::Signed, lane, a, b),
            Shl if lane != Lane::I64 => {
                let counts = self.as_constant(b)?;
                let power = |index| 1 << ((counts >> (index * lane.bits())) as u32 % lane.bits());
                let factors = self.constant_of(lane, (0..lane.per_register().into()).map(power));
                self.binary(Mul, lane, a, factors)
            }
            RotateLeft => {
                let max_count = u64::from(lane.bits() - 1);
                let zero = self.constant(0);
                let negated = self.binary(Sub, lane, zero, b);
                let left_count = self.binary_with(And, lane, b, max_count);
                let right_count = self.binary_with(And, lane, negated, max_count);
                let left = self.ask_target(VectorOp::Lanewise(Shl), lane, &[a, left_count])?;
                let right = self.binary(LShr, lane, a, right_count);
                self.binary(Or, lane, left, right)
            }
            CountOnes => self.count_ones(lane, a),
            TrailingZeros => {
                let below = self.binary_with(Add, lane, a, u64::MAX);
                let zeros = self.emit(VectorOp::AndNot, lane, &[below, a]);
                self.unary(CountOnes, lane, zeros)
            }
            LeadingZeros if lane != Lane::I64 => {
                let mut smeared = a;
                for step in 0..lane.bits().ilog2() {
                    let shifted = self.shift_by(LShr, lane, smeared, 1 << step);
                    smeared = self.binary(Or, lane, smeared, shifted);
                }
                let zeros = self.not(lane, smeared);
                self.unary(CountOnes, lane, zeros)
            }
            SwapBytes => self.swap_bytes(lane, a),
            UIntToFloat if lane == Lane::I32 => {
                // Both halves convert exactly, so only the sum is rounded.
                let high = self.shift_by(LShr, lane, a, 16);
                let high = self.unary(SIntToFloat, lane, high);
                let high = self.binary_with(FMul, Lane::F32, high, 65536f32.to_bits().into());
                let low = self.binary_with(And, lane, a, 0xffff);
                let low = self.unary(SIntToFloat, lane, low);
                self.binary(FAdd, Lane::F32, high, low)
            }
            _ => return None,
        })
    }

    fn saturate_signed(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        let wrapped = self.binary(op, lane, a, b);
        let went_down = self.binary(SLt, lane, wrapped, a);
        let should_go_down = self.binary_with(if op == Add { SLt } else { SGt }, lane, b, 0);
        let overflowed = self.binary(Xor, lane, went_down, should_go_down);
        let limit = self.binary_with(Xor, lane, should_go_down, !sign_bit(lane));
        self.select(lane, overflowed, limit, wrapped)
    }

    /// Multiplies the even bytes and the odd ones apart, in lanes of 16 bits.
    fn multiply_bytes(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let lane = Lane::I16;
        let even = self.binary(Mul, lane, a, b);
        let even = self.binary_with(And, lane, even, 0x00ff);
        let odd_a = self.shift_by(LShr, lane, a, 8);
        let odd_b = self.binary_with(And, lane, b, 0xff00);
        let odd = self.binary(Mul, lane, odd_a, odd_b);
        self.binary(Or, lane, even, odd)
    }

    fn multiply_high(&mut self, sign: Sign, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        let low = self.emit(VectorOp::MultiplyWide(Half::Low, sign), lane, &[a, b]);
        let high = self.emit(VectorOp::MultiplyWide(Half::High, sign), lane, &[a, b]);
        self.pick(lane, low, high, |index| Some(2 * index + 1))
    }

    fn count_ones(&mut self, lane: Lane, a: ValueId) -> ValueId {
        if lane != Lane::I8 {
            let halves = self.unary(CountOnes, narrower(lane), a);
            return self.emit(
                VectorOp::AddPairs(Sign::Unsigned),
                narrower(lane),
                &[halves],
            );
        }
        // The masks also clear the bits that a shift of wider lanes brings in.
        let mut counts = a;
        for (distance, mask) in [(1, 0x55), (2, 0x33), (4, 0x0f)] {
            let upper = self.shift_by(LShr, Lane::I16, counts, distance);
            let upper = self.binary_with(And, lane, upper, mask);
            let lower = self.binary_with(And, lane, counts, mask);
            counts = self.binary(Add, lane, lower, upper);
        }
        counts
    }

    fn swap_bytes(&mut self, lane: Lane, a: ValueId) -> ValueId {
        let size = lane.ty().bytes() as u8;
        if let Some(swapped) = self.ask_to_pick(Lane::I8, a, a, |index| Some(index ^ (size - 1))) {
            return swapped;
        }
        let up = self.shift_by(Shl, Lane::I16, a, 8);
        let down = self.shift_by(LShr, Lane::I16, a, 8);
        let pairs = self.binary(Or, Lane::I16, up, down);
        self.pick(Lane::I16, pairs, pairs, |index| {
            Some(index ^ (size / 2 - 1))
        })
    }

    /// Shifts every lane by one `i32`.
    pub(super) fn expand_shift(
        &mut self,
        op: Op,
        lane: Lane,
        a: ValueId,
        count: ValueId,
    ) -> ValueId {
        let known = self.scalar_constant(count);
        let lane_count = self.builder.resize(count, lane.ty(), false);
        match (op, lane) {
            (Shl, _) if known == Some(1) => return self.binary(Add, lane, a, a),
            (AShr, Lane::I8) if known == Some(7) => return self.binary_with(SLt, lane, a, 0),
            (AShr, Lane::I64) if known == Some(63) => {
                let signs = self.shift_by(AShr, Lane::I32, a, 31);
                return self.pick(Lane::I32, signs, signs, |index| Some(index | 1));
            }
            _ => {}
        }
        let counts = self.splat(lane, lane_count);
        if let Some(shifted) = self.ask_target(VectorOp::Lanewise(op), lane, &[a, counts]) {
            return shifted;
        }
        match (op, lane) {
            (AShr, _) => {
                // Flipping the shifted sign bit and subtracting it extends it.
                let sign = self.shifted_constant(LShr, lane, sign_bit(lane), count);
                let shifted = self.emit(VectorOp::Shift(LShr), lane, &[a, count]);
                let flipped = self.binary(Xor, lane, shifted, sign);
                self.binary(Sub, lane, flipped, sign)
            }
            (_, Lane::I8) => {
                let kept = self.shifted_constant(op, lane, 0xff, count);
                let shifted = self.emit(VectorOp::Shift(op), Lane::I16, &[a, count]);
                self.binary(And, lane, shifted, kept)
            }
            _ => {
                let lanes = self.extract_lanes(lane, a, lane.per_register());
                let shift = |&scalar| self.builder.binary(op, scalar, lane_count);
                let shifted: ValueList = lanes.iter().map(shift).collect();
                self.build(lane, &shifted)
            }
        }
    }

    /// A register that has `bits` shifted by an `i32` in each lane.
    fn shifted_constant(&mut self, op: Op, lane: Lane, bits: u64, count: ValueId) -> ValueId {
        let word: Type = integer_lane(lane.bits().max(32)).ty();
        let bits = self.builder.constant(word, bits);
        let count = self.builder.resize(count, word, false);
        let shifted = self.builder.binary(op, bits, count);
        let scalar = self.builder.resize(shifted, lane.ty(), false);
        self.splat(lane, scalar)
    }

    pub(in crate::legalise::vectors) fn splat(&mut self, lane: Lane, scalar: ValueId) -> ValueId {
        match self.scalar_constant(scalar) {
            Some(bits) => self.splat_constant(lane, bits),
            None => self.emit(VectorOp::Splat, lane, &[scalar]),
        }
    }
}
