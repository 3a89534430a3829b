//! Recognises the sequences in which LLVM's IR spells what a processor does in one instruction.
//!
//! Most widen their operands, compute, and narrow the result again. Each method returns `None` if
//! its pattern does not match.

use ir_core::Op::{self, *};
use ir_core::{Lane, Recipe, Type, ValueId};

use super::emitter::{Emitter, narrower, wider};
use super::lowering::{Narrowing, Sign, VectorCode, VectorOp};
use super::registers::natural_lane;
use super::{Registers, ValueList};

const SIGNS: [Sign; 2] = [Sign::Unsigned, Sign::Signed];

impl Emitter<'_, '_, '_> {
    pub(super) fn compute_idiom(
        &mut self,
        op: Op,
        ty: Type,
        operands: &[ValueId],
    ) -> Option<Registers> {
        match (op, operands) {
            (Trunc, &[wide]) if ty.lane() != Type::BOOL => {
                let lane = natural_lane(ty);
                self.average(wide, lane)
                    .or_else(|| self.high_product(wide, lane))
                    .or_else(|| self.saturating_arithmetic(wide, lane))
                    .or_else(|| self.saturating_truncation(wide, lane))
            }
            (Mul, &[a, b]) => self
                .wide_product(a, b)
                .or_else(|| self.product_of_low_halves(a, b))
                .or_else(|| self.multiply_by_constant(a, b)),
            (Abs, &[difference]) => {
                let (sign, [a, b]) = self.narrow_difference(difference)?;
                let lane = natural_lane(self.ty(a));
                let narrow = self.map(VectorOp::AbsoluteDifference(sign), lane, &[a, b]);
                Some(self.widen(narrow, natural_lane(ty), Sign::Unsigned, ty.lane_count()))
            }
            (Xor, &[a, b]) if self.is_all_ones(b) => {
                Some(self.map(VectorOp::Not, self.common_lane(ty, &[a]), &[a]))
            }
            (And, &[a, b]) => {
                let operands = match (self.inverse_of(a), self.inverse_of(b)) {
                    (_, Some(inverse)) => [a, inverse],
                    (inverse, None) => [b, inverse?],
                };
                Some(self.map(VectorOp::AndNot, self.common_lane(ty, &operands), &operands))
            }
            (Select, &[condition, a, b]) => self.choice_of_compared(condition, a, b),
            (UDiv | URem | SDiv | SRem, &[a, b]) => self.divide_by_constant(op, a, b),
            _ => None,
        }
    }

    fn is_all_ones(&self, vector: ValueId) -> bool {
        self.values().as_splat(vector) == Some(self.ty(vector).lane().mask())
    }

    fn inverse_of(&self, vector: ValueId) -> Option<ValueId> {
        let [inverse, ones, _] = self.values().made_by(Xor, vector)?;
        self.is_all_ones(ones).then_some(inverse)
    }

    /// The operand of `op`, and the constant that is in each lane of its other operand.
    pub(super) fn with_constant(&self, op: Op, vector: ValueId) -> Option<(ValueId, u64)> {
        let [operand, constant, _] = self.values().made_by(op, vector)?;
        Some((operand, self.values().as_splat(constant)?))
    }

    /// The vector of which a mask says which lanes are negative.
    pub(super) fn tested_for_sign(&self, mask: ValueId) -> Option<ValueId> {
        let (vector, bound) = self.with_constant(SLt, mask)?;
        (bound == 0 && self.ty(vector).lane() != Type::BOOL).then_some(vector)
    }

    /// The vector with lanes of at most `lane`'s width that `wide` is an extension of.
    fn before_extension(&mut self, wide: ValueId, sign: Sign, lane: Lane) -> Option<ValueId> {
        let ty = self.ty(wide);
        if let Some(lanes) = self.values().as_lanes(wide) {
            let extended = |bits: u64| match sign {
                Sign::Signed => lane.ty().signed(bits) as u64 & ty.lane().mask(),
                Sign::Unsigned => bits & lane.ty().mask(),
            };
            let fits = lanes.iter().all(|&bits| extended(bits) == bits);
            let narrow = ty.with_lane(lane.ty()).filter(|_| fits)?;
            return Some(self.builder.function.values.constant_vector(narrow, lanes));
        }
        let (narrow, is_signed) = match self.values().recipe(wide) {
            Recipe::Op(op @ (ZExt | SExt), [narrow, ..]) => (narrow, op == SExt),
            _ => return None,
        };
        let bits = self.ty(narrow).lane().bits();
        let has_sign = is_signed == (sign == Sign::Signed);
        // A number without a sign is also a signed one of a greater width.
        let fits =
            (has_sign && bits == lane.bits()) || ((has_sign || !is_signed) && bits < lane.bits());
        (fits && bits > 1).then_some(narrow)
    }

    /// The registers of `wide` in the narrower `lane`, if it is an extension of such lanes.
    fn unextended(&mut self, wide: ValueId, sign: Sign, lane: Lane) -> Option<ValueList> {
        let narrow = self.before_extension(wide, sign, lane)?;
        let own_sign = match self.values().made_by(SExt, wide) {
            Some(_) => Sign::Signed,
            None => Sign::Unsigned,
        };
        let held = self.held(narrow);
        let count = self.ty(wide).lane_count();
        Some(self.widen(held, lane, own_sign, count).list)
    }

    /// Applies `op` in the narrower `lane` to two vectors that are extensions of such lanes.
    fn on_unextended(
        &mut self,
        op: Op,
        sign: Sign,
        lane: Lane,
        [a, b]: [ValueId; 2],
    ) -> Option<Registers> {
        let a = self.unextended(a, sign, lane)?;
        let b = self.unextended(b, sign, lane)?;
        let list = a
            .into_iter()
            .zip(b)
            .map(|(a, b)| self.binary(op, lane, a, b))
            .collect();
        Some(Registers { lane, list })
    }

    /// `trunc((zext a + zext b + 1) >> 1)`, with the additions in any order.
    fn average(&mut self, wide: ValueId, lane: Lane) -> Option<Registers> {
        let (sum, 1) = self.with_constant(LShr, wide)? else {
            return None;
        };
        let [left, right, _] = self.values().made_by(Add, sum)?;
        let mut terms = match (
            self.values().made_by(Add, left),
            self.values().made_by(Add, right),
        ) {
            (Some([a, b, _]), _) => [a, b, right],
            (None, inner) => inner.map(|[a, b, _]| [a, b, left])?,
        };
        let one = terms
            .iter()
            .position(|&term| self.values().as_splat(term) == Some(1))?;
        terms.swap(one, 2);
        self.on_unextended(UAverage, Sign::Unsigned, lane, [terms[0], terms[1]])
    }

    /// `trunc((ext a * ext b) >> width)`.
    fn high_product(&mut self, wide: ValueId, lane: Lane) -> Option<Registers> {
        let (product, count) = self
            .with_constant(LShr, wide)
            .or(self.with_constant(AShr, wide))?;
        let [a, b, _] = self.values().made_by(Mul, product)?;
        if count != lane.bits().into() {
            return None;
        }
        self.on_unextended(UMulHigh, Sign::Unsigned, lane, [a, b])
            .or_else(|| self.on_unextended(SMulHigh, Sign::Signed, lane, [a, b]))
    }

    /// The vector that `wide` clamps to the range of `lane`, and the sign of that range. The vector
    /// is read as signed.
    fn before_clamping(&self, wide: ValueId, lane: Lane) -> Option<(ValueId, Sign)> {
        let ty = self.ty(wide).lane();
        let mut source = wide;
        let mut min = None;
        let mut max = None;
        while let Recipe::Op(op @ (SMin | SMax | UMin), [inner, bound, _]) =
            self.values().recipe(source)
            && let Some(bound) = self.values().as_splat(bound)
        {
            let limit = if op == SMax { &mut min } else { &mut max };
            if limit.is_some() || (op == UMin && !self.is_never_negative(inner)) {
                break;
            }
            *limit = Some(ty.signed(bound));
            source = inner;
        }
        // A bound that the lanes cannot pass is left out.
        let unsigned_max = lane.ty().mask() as i64;
        let min = min.or(self.is_never_negative(source).then_some(0))?;
        let max = max.or(self
            .is_difference_within(source, lane)
            .then_some(unsigned_max))?;
        if min == 0 && max == unsigned_max {
            return Some((source, Sign::Unsigned));
        }
        (min == !max && max == unsigned_max / 2).then_some((source, Sign::Signed))
    }

    /// Whether a vector is `a - b`, where both are unsigned numbers that fit in `lane`.
    fn is_difference_within(&self, vector: ValueId, lane: Lane) -> bool {
        let fits = |operand| self.upper_bound(operand) <= lane.ty().mask();
        let operands = self.values().made_by(Sub, vector);
        operands.is_some_and(|[a, b, _]| fits(a) && fits(b))
    }

    /// `trunc(clamp(ext a + ext b))`, or the same with a difference.
    fn saturating_arithmetic(&mut self, wide: ValueId, lane: Lane) -> Option<Registers> {
        let (source, sign) = self.before_clamping(wide, lane)?;
        let Recipe::Op(op, [a, b, _]) = self.values().recipe(source) else {
            return None;
        };
        let op = match (op, sign) {
            (Add, Sign::Unsigned) => UAddSat,
            (Add, Sign::Signed) => SAddSat,
            (Sub, Sign::Unsigned) => USubSat,
            (Sub, Sign::Signed) => SSubSat,
            _ => return None,
        };
        self.on_unextended(op, sign, lane, [a, b])
    }

    /// `trunc(clamp(a))`.
    fn saturating_truncation(&mut self, wide: ValueId, lane: Lane) -> Option<Registers> {
        let (source, sign) = self.before_clamping(wide, lane)?;
        let held = self.held(source);
        (held.lane != Lane::I64).then(|| self.narrow(held, lane, Narrowing::Saturate(sign)))
    }

    /// `ext a * ext b`, which is done in the narrowest lanes that hold both factors.
    fn wide_product(&mut self, a: ValueId, b: ValueId) -> Option<Registers> {
        let ty = self.ty(a);
        let to = Lane::of(ty.lane()).filter(|lane| lane.bits() >= 16)?;
        let lane = narrower(to);
        SIGNS.into_iter().find_map(|sign| {
            self.before_extension(b, sign, lane)?;
            let a = self.unextended(a, sign, lane)?;
            let b = self.unextended(b, sign, lane)?;
            Some(self.widen_once(lane, ty.lane_count(), |code, half, index| {
                code.emit(
                    VectorOp::MultiplyWide(half, sign),
                    lane,
                    &[a[index], b[index]],
                )
            }))
        })
    }

    /// The operands of `ext a - ext b`, if they have one type.
    fn narrow_difference(&self, difference: ValueId) -> Option<(Sign, [ValueId; 2])> {
        let [a, b, _] = self.values().made_by(Sub, difference)?;
        let extensions = [(ZExt, Sign::Unsigned), (SExt, Sign::Signed)];
        extensions.into_iter().find_map(|(op, sign)| {
            let [a, ..] = self.values().made_by(op, a)?;
            let [b, ..] = self.values().made_by(op, b)?;
            (self.ty(a) == self.ty(b) && self.ty(a).lane() != Type::BOOL).then_some((sign, [a, b]))
        })
    }

    /// `if a < b { a } else { b }`, and the like.
    fn choice_of_compared(
        &mut self,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> Option<Registers> {
        let Recipe::Op(comparison, [left, right, _]) = self.values().recipe(condition) else {
            return None;
        };
        let comparison = match [left, right] {
            _ if !comparison.is_comparison() || self.ty(a).lane() == Type::BOOL => return None,
            compared if compared == [a, b] => comparison,
            compared if compared == [b, a] => comparison.swapped()?,
            _ => return None,
        };
        let (op, operands) = match comparison {
            FOLt => (VectorOp::LesserOrSecond, [a, b]),
            FOGt => (VectorOp::GreaterOrSecond, [a, b]),
            FULe => (VectorOp::LesserOrSecond, [b, a]),
            FUGe => (VectorOp::GreaterOrSecond, [b, a]),
            ULt | ULe => (VectorOp::Lanewise(UMin), [a, b]),
            UGt | UGe => (VectorOp::Lanewise(UMax), [a, b]),
            SLt | SLe => (VectorOp::Lanewise(SMin), [a, b]),
            SGt | SGe => (VectorOp::Lanewise(SMax), [a, b]),
            _ => return None,
        };
        Some(self.map(op, natural_lane(self.ty(a)), &operands))
    }

    /// The sum of all lanes of an extension, a product or a difference of narrow vectors. Which
    /// lane each term is added to does not matter, so neighbours are added first.
    pub(super) fn sum_idiom(&mut self, vector: ValueId) -> Option<ValueId> {
        let ty = self.ty(vector);
        let count = ty.lane_count();
        let fills_registers = |lane: Lane| count.is_multiple_of(lane.per_register().into());
        let (op, lane, operands) = match self.values().recipe(vector) {
            Recipe::Op(Abs, [difference, ..]) if fills_registers(Lane::I8) => {
                let (Sign::Unsigned, [a, b]) = self.narrow_difference(difference)? else {
                    return None;
                };
                if self.ty(a).lane() != Type::I8 {
                    return None;
                }
                let operands = [self.registers(a), self.registers(b)];
                (VectorOp::SumOfDifferences, Lane::I8, operands)
            }
            Recipe::Op(Mul, [a, b, _]) if ty.lane() == Type::I32 && fills_registers(Lane::I16) => {
                let a = self.unextended(a, Sign::Signed, Lane::I16)?;
                let b = self.unextended(b, Sign::Signed, Lane::I16)?;
                (VectorOp::MultiplyAddPairs, Lane::I16, [a, b])
            }
            _ => return None,
        };
        let sums_lane = if lane == Lane::I8 {
            Lane::I64
        } else {
            wider(lane)
        };
        let [a, b] = operands;
        let list = a
            .into_iter()
            .zip(b)
            .map(|(a, b)| self.emit(op, lane, &[a, b]))
            .collect();
        let partial_sums = Registers {
            lane: sums_lane,
            list,
        };
        let sums = self.combine_registers(Add, partial_sums, count);
        let sum = self.emit(VectorOp::Reduce(Add), sums_lane, &[sums]);
        Some(self.builder.resize(sum, ty.lane(), false))
    }
}
