//! Integers of more than 128 bits, which clang makes of long runs of bit-fields.
//!
//! Such an integer is a list of *limbs*: 64 bits each from the low end, and a last one with what is left.

use ir_core::{Op, Type, ValueId};
use smallvec::smallvec;

use super::{Body, Scalars};
use crate::Result;
use crate::types::{Shape, Ty, scalar_types};

impl Body<'_, '_> {
    /// Reads the two operands of arithmetic or a comparison on `ty`.
    pub(super) fn wide_binary(&mut self, op: Op, ty: &Ty) -> Result<Scalars> {
        use Op::*;
        let left = self.value(ty)?;
        self.cursor.expect(b',')?;
        let right = self.value(ty)?;
        let pairs = left.iter().copied().zip(right.iter().copied());
        match op {
            And | Or | Xor => Ok(pairs.map(|(a, b)| self.code.binary(op, a, b)).collect()),
            Add | Sub => Ok(self.carry_through(op, pairs)),
            Shl | LShr | AShr if let Some(count) = self.code.function.values.as_constant(right[0]) => {
                let count = i64::from(count as u32);
                let types: Vec<_> = left.iter().map(|&limb| self.code.ty(limb)).collect();
                Ok(self.window(&left, if op == Shl { -count } else { count }, op == AShr, &types))
            }
            _ if op.is_comparison() && !op.is_floating() => Ok(smallvec![self.compare_limbs(op, &left, &right)]),
            Shl | LShr | AShr => Err(self.start.unsupported("a variable shift of an integer wider than 128 bits")),
            _ => Err(self.start.unsupported(format_args!("`{op}` on an integer wider than 128 bits"))),
        }
    }

    /// Truncates or extends, from or to a wide integer.
    pub(super) fn wide_convert(&mut self, op: Op, from: &Ty, scalars: &[ValueId], to: &Ty) -> Result<Scalars> {
        let is_integer = |ty: &Ty| matches!(ty.shape, Shape::Wide(_) | Shape::Scalar(Type::Int(_)));
        if !(matches!(op, Op::Trunc | Op::ZExt | Op::SExt) && is_integer(from) && is_integer(to)) {
            return Err(self.start.unsupported("this conversion of an integer wider than 128 bits"));
        }
        let limbs = match *scalars {
            [whole] if let bits @ 65.. = self.code.ty(whole).bits() => {
                let upper = self.code.binary_with(Op::LShr, whole, 64);
                &[
                    self.code.resize(whole, Type::I64, false),
                    self.code.resize(upper, Type::Int(bits as u16 - 64), false),
                ]
            }
            _ => scalars,
        };
        if let Shape::Scalar(ty @ Type::Int(bits @ 65..)) = to.shape {
            let halves = self.window(limbs, 0, false, &[Type::I64, Type::Int(bits - 64)]);
            return Ok(smallvec![self.code.compute(Op::Concat, ty, &halves)]);
        }
        let types: Vec<_> = scalar_types(&to.leaves(&self.start)?).collect();
        Ok(self.window(limbs, 0, op == Op::SExt, &types))
    }

    /// Limbs of the given types, cut from bit `start` on of a number that has zeros below it and is extended above.
    fn window(&mut self, limbs: &[ValueId], start: i64, is_signed: bool, types: &[Type]) -> Scalars {
        let words: Scalars = limbs.iter().map(|&limb| self.code.resize(limb, Type::I64, is_signed)).collect();
        let zero = self.code.constant(Type::I64, 0);
        let above = if is_signed { self.code.binary_with(Op::AShr, words[words.len() - 1], 63) } else { zero };
        let word = |index: i64| usize::try_from(index).map_or(zero, |index| words.get(index).copied().unwrap_or(above));
        let shift = start.rem_euclid(64);
        let cut = |(index, &ty): (i64, &Type)| {
            let mut bits = self.code.binary_with(Op::LShr, word(index), shift);
            if shift + i64::from(ty.bits()) > 64 {
                let upper = self.code.binary_with(Op::Shl, word(index + 1), 64 - shift);
                bits = self.code.binary(Op::Or, bits, upper);
            }
            self.code.resize(bits, ty, false)
        };
        (start.div_euclid(64)..).zip(types).map(cut).collect()
    }

    fn carry_through(&mut self, op: Op, pairs: impl Iterator<Item = (ValueId, ValueId)>) -> Scalars {
        let mut carry = self.code.constant(Type::BOOL, 0);
        let wrapped = if op == Op::Add { Op::ULt } else { Op::UGt };
        let step = |(a, b)| {
            let (partial, incoming) = (self.code.binary(op, a, b), self.code.resize(carry, self.code.ty(a), false));
            let limb = self.code.binary(op, partial, incoming);
            let (first, second) = (self.code.binary(wrapped, partial, a), self.code.binary(wrapped, limb, partial));
            carry = self.code.binary(Op::Or, first, second);
            limb
        };
        pairs.map(step).collect()
    }

    /// The highest limbs that differ decide, and only the last has a sign.
    fn compare_limbs(&mut self, op: Op, left: &[ValueId], right: &[ValueId]) -> ValueId {
        let unsigned = match op {
            Op::SLt => Op::ULt,
            Op::SLe => Op::ULe,
            Op::SGt => Op::UGt,
            Op::SGe => Op::UGe,
            _ => op,
        };
        let mut holds = self.code.binary(unsigned, left[0], right[0]);
        for index in 1..left.len() {
            let (a, b, op) = (left[index], right[index], if index + 1 == left.len() { op } else { unsigned });
            let (is_tied, decision) = (self.code.binary(Op::Eq, a, b), self.code.binary(op, a, b));
            holds = self.code.select(is_tied, holds, decision);
        }
        holds
    }
}
