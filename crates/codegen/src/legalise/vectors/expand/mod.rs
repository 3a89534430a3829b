//! Makes an operation that the target lacks from others, or else from its lanes.
//!
//! Invariant: the expansions end. Where two operations can each be made from the other, one of the
//! two ways uses `ask_target`, which never expands.

mod arithmetic;
mod comparisons;
mod shuffles;
mod widths;

use ir_core::Op::{self, *};
use ir_core::ssa::Opcode;
use ir_core::{Lane, Type, ValueId};
use smallvec::SmallVec;

use super::ValueList;
use super::emitter::{Emitter, wider};
use super::lanes::{LaneCode, lane_of_each};
use super::lowering::{Half, Narrowing, Sign, VectorCode, VectorOp};

impl Emitter<'_, '_, '_> {
    pub(super) fn expand(&mut self, op: VectorOp, lane: Lane, args: &[ValueId]) -> ValueId {
        if let VectorOp::Constant(bits) = op {
            let words =
                [bits, bits >> 64].map(|word| self.builder.constant(Type::I64, word as u64));
            let low = self.emit(VectorOp::Splat, Lane::I64, &words[..1]);
            return self.emit(VectorOp::Insert(1), Lane::I64, &[low, words[1]]);
        }
        let a = args[0];
        let b = args[args.len() - 1];
        match op {
            VectorOp::Constant(_) | VectorOp::Shuffle(_) | VectorOp::FromScalars => {
                unreachable!("{op:?} is handled before")
            }
            VectorOp::Lanewise(op) => {
                let expanded = if op.is_comparison() {
                    self.expand_comparison(op, lane, a, b)
                } else {
                    self.expand_arithmetic(op, lane, args)
                };
                expanded.unwrap_or_else(|| self.each_lane(op, lane, args))
            }
            VectorOp::Math(math) => {
                let operands = self.extract_each(lane, args);
                let mut lanes = ValueList::new();
                for index in 0..lane.per_register().into() {
                    let scalars = lane_of_each(&operands, index);
                    lanes.push(
                        self.builder
                            .produce(Opcode::Math(math), lane.ty(), &scalars),
                    );
                }
                self.build(lane, &lanes)
            }
            VectorOp::Not => self.binary_with(Xor, lane.as_int(), a, u64::MAX),
            VectorOp::AndNot => {
                let inverse = self.not(lane, b);
                self.binary(And, lane.as_int(), a, inverse)
            }
            VectorOp::Shift(op) => self.expand_shift(op, lane, a, b),
            VectorOp::LesserOrSecond => self.choose_by(FOLt, lane, a, b),
            VectorOp::GreaterOrSecond => self.choose_by(FOGt, lane, a, b),
            VectorOp::AbsoluteDifference(sign) => {
                let [max, min] = match sign {
                    Sign::Signed => [SMax, SMin],
                    Sign::Unsigned => [UMax, UMin],
                };
                let greater = self.binary(max, lane, a, b);
                let lesser = self.binary(min, lane, a, b);
                self.binary(Sub, lane, greater, lesser)
            }
            VectorOp::Splat => {
                let widened = self.widened_scalar(lane, a);
                let doubled = self.builder.binary_with(Mul, widened, 1 << lane.bits() | 1);
                self.emit(op, wider(lane), &[doubled])
            }
            VectorOp::FromScalar if lane.bits() < 32 => {
                let widened = self.builder.resize(a, Type::I32, false);
                self.emit(op, Lane::I32, &[widened])
            }
            VectorOp::FromScalar => self.emit(VectorOp::Splat, lane, args),
            VectorOp::Extract(index) => {
                let pair = self.emit(VectorOp::Extract(index / 2), wider(lane), args);
                self.builder
                    .cut(pair, u32::from(index % 2) * lane.bits(), lane.ty())
            }
            VectorOp::Insert(index) => {
                let mut pair = [b, b];
                pair[usize::from(!index & 1)] = self.emit(VectorOp::Extract(index ^ 1), lane, &[a]);
                let joined = self.builder.join(&pair);
                self.emit(VectorOp::Insert(index / 2), wider(lane), &[a, joined])
            }
            VectorOp::Widen(half, sign) => self.expand_widen(half, sign, lane, a),
            VectorOp::Narrow(Narrowing::Wrap) => self.expand_wrap(lane, a, b),
            VectorOp::Narrow(Narrowing::Saturate(sign)) => self.expand_saturate(sign, lane, a, b),
            VectorOp::ConvertLow(op) => self.expand_convert_low(op, lane, a),
            VectorOp::MultiplyWide(half, sign) => self.expand_multiply_wide(half, sign, lane, a, b),
            VectorOp::MultiplyLowHalves(sign) => {
                let narrow = VectorOp::Narrow(Narrowing::Wrap);
                let halves = [a, b].map(|factor| self.emit(narrow, lane, &[factor, factor]));
                self.emit(VectorOp::MultiplyWide(Half::Low, sign), Lane::I32, &halves)
            }
            VectorOp::AddPairs(sign) => self.expand_add_pairs(sign, lane, a),
            VectorOp::MultiplyAddPairs => self.expand_multiply_add_pairs(a, b),
            VectorOp::SumOfDifferences => {
                let mut sums = self.emit(VectorOp::AbsoluteDifference(Sign::Unsigned), lane, args);
                for lane in [Lane::I8, Lane::I16, Lane::I32] {
                    sums = self.emit(VectorOp::AddPairs(Sign::Unsigned), lane, &[sums]);
                }
                sums
            }
            VectorOp::SignBits => self.expand_sign_bits(lane, a),
            VectorOp::AnyTrue => {
                let bits = self.emit(VectorOp::SignBits, Lane::I8, args);
                self.builder.binary_with(Ne, bits, 0)
            }
            VectorOp::AllTrue => {
                let bits = self.emit(VectorOp::SignBits, Lane::I8, args);
                self.builder.binary_with(Eq, bits, 0xffff)
            }
            VectorOp::Reduce(op) => self.reduce_low_lanes(op, lane, a, lane.per_register()),
        }
    }

    fn widened_scalar(&mut self, lane: Lane, scalar: ValueId) -> ValueId {
        self.builder.resize(scalar, wider(lane).ty(), false)
    }

    /// Emits `if a comparison b { a } else { b }`.
    fn choose_by(&mut self, comparison: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        let holds = self.binary(comparison, lane, a, b);
        self.select(lane, holds, a, b)
    }

    /// The scalars in the first `count` lanes of a register.
    pub(super) fn extract_lanes(&mut self, lane: Lane, register: ValueId, count: u8) -> ValueList {
        (0..count)
            .map(|index| self.extract(lane, register, index))
            .collect()
    }

    pub(super) fn extract(&mut self, lane: Lane, register: ValueId, index: u8) -> ValueId {
        match self.as_constant(register) {
            Some(bits) => {
                let bits = bits >> (u32::from(index) * lane.bits());
                self.builder.constant(lane.ty(), bits as u64)
            }
            None => self.emit(VectorOp::Extract(index), lane, &[register]),
        }
    }

    fn extract_each(&mut self, lane: Lane, registers: &[ValueId]) -> SmallVec<[ValueList; 3]> {
        let lanes = |&register| self.extract_lanes(lane, register, lane.per_register());
        registers.iter().map(lanes).collect()
    }

    /// Computes a lanewise operation with scalars.
    fn each_lane(&mut self, op: Op, lane: Lane, args: &[ValueId]) -> ValueId {
        let result = match op {
            SIntToFloat | UIntToFloat if lane == Lane::I32 => Lane::F32,
            SIntToFloat | UIntToFloat => Lane::F64,
            FloatToSInt | FloatToUInt => lane.as_int(),
            _ if op.is_comparison() => Lane::Bool,
            _ => lane,
        };
        let operands = self.extract_each(lane, args);
        let ty = Type::Vector(result, lane.per_register().into());
        let lanes = self.builder.by_lanes(op, ty, &operands);
        self.build(
            if op.is_comparison() {
                lane.as_int()
            } else {
                result
            },
            &lanes,
        )
    }

    /// A register whose first lanes are these scalars. An `i1` becomes a lane of a mask.
    pub(super) fn build(&mut self, lane: Lane, scalars: &[ValueId]) -> ValueId {
        let mut lanes = ValueList::new();
        for &scalar in scalars {
            let is_extended = self.builder.ty(scalar) == Type::BOOL && !self.is_undefined(scalar);
            lanes.push(if is_extended {
                self.builder.resize(scalar, lane.ty(), true)
            } else {
                scalar
            });
        }
        let is_variable =
            |&it: &ValueId| !self.is_undefined(it) && self.scalar_constant(it).is_none();
        let variables: SmallVec<[(u8, ValueId); 16]> = (0..)
            .zip(lanes.iter().copied())
            .filter(|(_, it)| is_variable(it))
            .collect();
        let constants: SmallVec<[Option<u64>; 16]> =
            lanes.iter().map(|&it| self.scalar_constant(it)).collect();

        let lanes_differ = variables.windows(2).any(|pair| pair[0].1 != pair[1].1);
        if lanes_differ && let Some(built) = self.ask_target(VectorOp::FromScalars, lane, &lanes) {
            return built;
        }

        let (mut register, inserted) = match &variables[..] {
            _ if constants.iter().any(Option::is_some) => {
                let bits = constants.iter().map(|bits| bits.unwrap_or(0));
                (self.constant_of(lane, bits), &variables[..])
            }
            [] => return self.undefined(),
            [(0, first), rest @ ..]
                if rest.is_empty() || rest.iter().any(|(_, it)| it != first) =>
            {
                (self.emit(VectorOp::FromScalar, lane, &[*first]), rest)
            }
            [(_, first), rest @ ..] if rest.iter().all(|(_, it)| it == first) => {
                return self.emit(VectorOp::Splat, lane, &[*first]);
            }
            [(_, first), rest @ ..] => (self.emit(VectorOp::Splat, lane, &[*first]), rest),
        };
        for &(index, scalar) in inserted {
            let op = VectorOp::Insert(index);
            register = match self.ask_target(op, lane, &[register, scalar]) {
                Some(register) => register,
                // Inserting pairs takes far less than inserting each byte into its pair.
                None if variables.len() == scalars.len() && lanes.len().is_multiple_of(2) => {
                    let pairs: ValueList =
                        lanes.chunks(2).map(|it| self.builder.join(it)).collect();
                    return self.build(wider(lane), &pairs);
                }
                None => self.expand(op, lane, &[register, scalar]),
            };
        }
        register
    }

    /// Combines the first `count` lanes, which is a power of two, by folding the register in half.
    pub(super) fn reduce_low_lanes(
        &mut self,
        op: Op,
        lane: Lane,
        mut register: ValueId,
        mut count: u8,
    ) -> ValueId {
        if op == Add && lane == Lane::I8 && count >= 8 {
            let zero = self.constant(0);
            if let Some(sums) = self.ask_target(VectorOp::SumOfDifferences, lane, &[register, zero])
            {
                let sum = self.reduce_low_lanes(op, Lane::I64, sums, count / 8);
                return self.builder.resize(sum, lane.ty(), false);
            }
        }
        while count > 1 {
            count /= 2;
            let upper = match u32::from(count) * lane.bits() {
                bits @ ..32 => self.shift_by(LShr, Lane::I32, register, bits),
                _ => self.pick(lane, register, register, |it| {
                    (it < count).then_some(it + count)
                }),
            };
            register = self.binary(op, lane, register, upper);
        }
        self.extract(lane, register, 0)
    }

    fn expand_sign_bits(&mut self, lane: Lane, a: ValueId) -> ValueId {
        if lane == Lane::I16 {
            let zero = self.constant(0);
            let narrow = VectorOp::Narrow(Narrowing::Saturate(Sign::Signed));
            let bytes = self.emit(narrow, lane, &[a, zero]);
            return self.emit(VectorOp::SignBits, Lane::I8, &[bytes]);
        }
        let mut signs = self.extract_lanes(lane.as_int(), a, lane.per_register());
        for sign in &mut signs {
            *sign = self.builder.binary_with(SLt, *sign, 0);
        }
        let bits = self.builder.join(&signs);
        self.builder.resize(bits, Type::I32, false)
    }
}
