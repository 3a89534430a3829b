//! Each pure operation on wide integers, done on their limbs.

use ir_core::Op::{self, *};
use ir_core::ssa::Access;
use ir_core::{Recipe, Type, ValueId};
use smallvec::smallvec;

use super::words::{self, WORD};
use super::{Limbs, Splitter, is_wide, limb_types, set_limbs};
use crate::legalise::call_runtime;
use crate::runtime::mode;

impl Splitter<'_, '_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let ty = self.builder.ty(result);
        let Recipe::Op(op, operands) = self.builder.function.values.recipe(result) else {
            return;
        };
        if is_wide(ty) {
            let words = self
                .wide_result(op, ty, operands)
                .into_iter()
                .zip(limb_types(ty));
            let limbs: Limbs = words
                .map(|(word, ty)| self.builder.resize(word, ty, false))
                .collect();
            set_limbs(&mut self.builder.function.values, result, &limbs);
        } else {
            let narrow = self.narrow_result(op, ty, operands);
            self.builder.function.values.replace(result, narrow);
        }
    }

    /// Any integer, truncated or extended to so many whole words.
    fn words(&mut self, value: ValueId, count: usize, is_signed: bool) -> Limbs {
        let mut words: Limbs = self
            .limbs(value)
            .iter()
            .map(|&limb| self.builder.resize(limb, WORD, is_signed))
            .collect();
        let fill = if is_signed && words.len() < count {
            words::sign(self.builder, &words)
        } else {
            self.word(0)
        };
        words.resize(count, fill);
        words
    }

    fn word(&mut self, bits: u32) -> ValueId {
        self.builder.constant(WORD, bits.into())
    }

    /// Whole words, of which the caller drops the bits beyond `ty`.
    fn wide_result(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> Limbs {
        let (operand, count, width) = (self.builder.ty(a), limb_types(ty).count(), ty.bits());
        match op {
            FloatToSInt => return self.runtime(&format!("__fix{}ti", mode(operand)), &[a]),
            FloatToUInt => return self.runtime(&format!("__fixuns{}ti", mode(operand)), &[a]),
            Bitcast => {
                let cell = self.scratch.cell(self.builder, self.context.target, 0);
                self.builder.store(a, cell, 0, Access::PLAIN);
                return [0, 8]
                    .iter()
                    .map(|&offset| self.builder.load(WORD, cell, offset, Access::PLAIN))
                    .collect();
            }
            Select => {
                let (b, c) = (self.limbs(b), self.limbs(c));
                return words::select(self.builder, a, &b, &c);
            }
            _ => {}
        }
        let length = if matches!(op, UMulHigh | SMulHigh) {
            2 * count
        } else {
            count
        };
        let [x, y] = [a, b].map(|value| self.words(value, length, op.is_signed()));
        match op {
            Copy | Trunc | ZExt | SExt => x,
            And | Or | Xor => words::each(self.builder, op, &x, &y),
            Add | Sub => words::add(self.builder, op, &x, &y),
            Mul => words::multiply(self.builder, &x, &y),
            UMulHigh | SMulHigh => {
                let product = words::multiply(self.builder, &x, &y);
                self.shift_by(LShr, &product, width)
            }
            UDiv | SDiv | URem | SRem if count > 2 => words::divide(self.builder, op, &x, &y),
            UDiv => self.runtime("__udivti3", &[x, y].concat()),
            SDiv => self.runtime("__divti3", &[x, y].concat()),
            URem => self.runtime("__umodti3", &[x, y].concat()),
            SRem => self.runtime("__modti3", &[x, y].concat()),
            Shl | LShr | AShr => words::shift(self.builder, op, &x, y[0]),
            Concat => {
                let above = self.shift_by(Shl, &y, operand.bits());
                words::each(self.builder, Or, &x, &above)
            }
            RotateLeft => self.rotate(&x, &y, width),
            SwapBytes => {
                let swapped: Limbs = x
                    .iter()
                    .rev()
                    .map(|&word| self.builder.unary(op, word))
                    .collect();
                self.shift_by(LShr, &swapped, width.next_multiple_of(64) - width)
            }
            CountOnes | LeadingZeros | TrailingZeros => {
                let mut words: Limbs = smallvec![self.word(0); count];
                words[0] = self.count(op, a);
                words
            }
            _ => unreachable!("`{op}` makes no wide integer"),
        }
    }

    fn narrow_result(&mut self, op: Op, ty: Type, [a, b, _]: [ValueId; 3]) -> ValueId {
        let count = limb_types(self.builder.ty(a)).count();
        let [x, y] = [a, b].map(|value| self.words(value, count, op.is_signed()));
        match op {
            Trunc => self.builder.resize(x[0], ty, false),
            Bitcast => {
                let cell = self.scratch.cell(self.builder, self.context.target, 0);
                self.builder.store(x[0], cell, 0, Access::PLAIN);
                self.builder.store(x[1], cell, 8, Access::PLAIN);
                self.builder.load(ty, cell, 0, Access::PLAIN)
            }
            SIntToFloat | UIntToFloat => {
                let name = format!(
                    "__float{}ti{}",
                    if op.is_signed() { "" } else { "un" },
                    mode(ty)
                );
                call_runtime(self.builder, self.context, &name, &[ty], &x)[0]
            }
            _ => words::compare(self.builder, op, &x, &y),
        }
    }

    fn runtime(&mut self, name: &str, args: &[ValueId]) -> Limbs {
        call_runtime(self.builder, self.context, name, &[WORD; 2], args)
            .into_iter()
            .collect()
    }

    fn shift_by(&mut self, op: Op, x: &[ValueId], count: u32) -> Limbs {
        let count = self.word(count);
        words::shift(self.builder, op, x, count)
    }

    fn rotate(&mut self, x: &[ValueId], count: &[ValueId], width: u32) -> Limbs {
        // The count modulo the width, by Horner's rule and so without a wide division.
        let mut left = self.word(0);
        for &word in count.iter().rev() {
            let carried =
                self.builder
                    .binary_with(Mul, left, ((1u128 << 64) % u128::from(width)) as i64);
            let digit = self.builder.binary_with(URem, word, width.into());
            let sum = self.builder.binary(Add, carried, digit);
            left = self.builder.binary_with(URem, sum, width.into());
        }
        let whole = self.word(width);
        let right = self.builder.binary(Sub, whole, left);
        let (upper, lower) = (
            words::shift(self.builder, Shl, x, left),
            words::shift(self.builder, LShr, x, right),
        );
        words::each(self.builder, Or, &upper, &lower)
    }

    /// Works towards the end that zeros are counted from. What lies behind a limb counts only if that is empty.
    fn count(&mut self, op: Op, value: ValueId) -> ValueId {
        let (mut limbs, zero) = (self.limbs(value), self.word(0));
        if op == TrailingZeros {
            limbs.reverse();
        }
        limbs.into_iter().fold(zero, |mut behind, limb| {
            if op != CountOnes {
                let is_empty = self.builder.binary_with(Eq, limb, 0);
                behind = self.builder.select(is_empty, behind, zero);
            }
            let count = self.builder.unary(op, limb);
            let count = self.builder.resize(count, WORD, false);
            self.builder.binary(Add, count, behind)
        })
    }
}
