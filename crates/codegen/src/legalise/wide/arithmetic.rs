//! Does each pure operation that takes or gives a wide integer on its limbs.
//!
//! The operands are first extended to whole words, so that [`words`] need not know about a short
//! last limb. The result is cut back to its type at the end.

use ir_core::Op::{self, *};
use ir_core::ssa::{Access, Builder};
use ir_core::{Recipe, Type, ValueId};
use smallvec::smallvec;

use super::limbs::{Limbs, WORD, WORD_BITS, WORD_BYTES, is_wide, limb_types, limbs_of, set_limbs};
use super::words;
use crate::context::Context;
use crate::legalise::edit::call_runtime;
use crate::legalise::scratch::Scratch;
use crate::legalise::self_calls;
use crate::runtime::{integer_to_float_name, mode};

/// The runtime computes with integers of this many words.
const RUNTIME_WORDS: usize = 2;

pub(super) struct Arithmetic<'a, 'f> {
    pub(super) builder: &'a mut Builder<'f>,
    pub(super) context: Context<'a>,
    pub(super) scratch: &'a mut Scratch,
}

impl Arithmetic<'_, '_> {
    /// Emits code for a value's recipe, and gives the value its limbs or its replacement.
    pub(super) fn compute(&mut self, result: ValueId) {
        let ty = self.builder.ty(result);
        let Recipe::Op(op, operands) = self.builder.function.values.recipe(result) else {
            return;
        };
        if !is_wide(ty) {
            let narrow = self.narrow_result(op, ty, operands);
            return self.builder.function.values.replace(result, narrow);
        }
        let words = self.wide_result(op, ty, operands);
        let mut limbs = Limbs::new();
        for (word, limb_type) in words.into_iter().zip(limb_types(ty)) {
            limbs.push(self.builder.resize(word, limb_type, false));
        }
        set_limbs(&mut self.builder.function.values, result, &limbs);
    }

    fn limbs(&mut self, value: ValueId) -> Limbs {
        limbs_of(&mut self.builder.function.values, value)
    }

    /// Truncates or extends any integer to `count` whole words.
    fn words(&mut self, value: ValueId, count: usize, is_signed: bool) -> Limbs {
        let mut words = self.limbs(value);
        for word in &mut words {
            *word = self.builder.resize(*word, WORD, is_signed);
        }
        let extension = if is_signed && words.len() < count {
            words::sign(self.builder, &words)
        } else {
            self.constant_word(0)
        };
        words.resize(count, extension);
        words
    }

    fn constant_word(&mut self, number: u32) -> ValueId {
        self.builder.constant(WORD, number.into())
    }

    /// Computes a wide result as whole words, of which the caller drops the bits beyond `ty`.
    fn wide_result(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> Limbs {
        let from = self.builder.ty(a);
        match op {
            FloatToSInt => self.call(&format!("__fix{}ti", mode(from)), &[a]),
            FloatToUInt => self.call(&format!("__fixuns{}ti", mode(from)), &[a]),
            Bitcast => self.f128_to_words(a),
            Select => {
                let then = self.limbs(b);
                let otherwise = self.limbs(c);
                words::select(self.builder, a, &then, &otherwise)
            }
            _ => self.integer_operation(op, ty, a, b),
        }
    }

    fn integer_operation(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> Limbs {
        let width = ty.bits();
        let mut count = limb_types(ty).count();
        if matches!(op, UMulHigh | SMulHigh) {
            // The whole product is computed.
            count *= 2;
        }
        let x = self.words(a, count, op.is_signed());
        let y = self.words(b, count, op.is_signed());
        match op {
            Copy | Trunc | ZExt | SExt => x,
            And | Or | Xor => words::bitwise(self.builder, op, &x, &y),
            Add | Sub => words::add_or_subtract(self.builder, op, &x, &y),
            Mul => words::multiply(self.builder, &x, &y),
            UMulHigh | SMulHigh => {
                let product = words::multiply(self.builder, &x, &y);
                self.shift_by_constant(LShr, &product, width)
            }
            UDiv | SDiv | URem | SRem if count > RUNTIME_WORDS || self.is_runtime_division() => {
                words::divide(self.builder, op, &x, &y)
            }
            UDiv => self.call("__udivti3", &[x, y].concat()),
            SDiv => self.call("__divti3", &[x, y].concat()),
            URem => self.call("__umodti3", &[x, y].concat()),
            SRem => self.call("__modti3", &[x, y].concat()),
            Shl | LShr | AShr => words::shift(self.builder, op, &x, y[0]),
            Concat => {
                let low_bits = self.builder.ty(a).bits();
                let high = self.shift_by_constant(Shl, &y, low_bits);
                words::bitwise(self.builder, Or, &x, &high)
            }
            RotateLeft => self.rotate(&x, &y, width),
            SwapBytes => self.swap_bytes(&x, width),
            CountOnes | LeadingZeros | TrailingZeros => {
                let mut words: Limbs = smallvec![self.constant_word(0); count];
                words[0] = self.count_bits(op, a);
                words
            }
            _ => unreachable!("`{op}` makes no wide integer"),
        }
    }

    /// Whether this function is itself one of those that divide, which may call each other.
    fn is_runtime_division(&self) -> bool {
        let names = ["__udivti3", "__divti3", "__umodti3", "__modti3"];
        self_calls::implements(self.builder.function, self.context, &names)
    }

    /// Computes an operation on wide operands whose result is no wide integer.
    fn narrow_result(&mut self, op: Op, ty: Type, [a, b, _]: [ValueId; 3]) -> ValueId {
        let count = limb_types(self.builder.ty(a)).count();
        let x = self.words(a, count, op.is_signed());
        let y = self.words(b, count, op.is_signed());
        match op {
            Trunc => self.builder.resize(x[0], ty, false),
            Bitcast => self.words_to_f128(&x, ty),
            SIntToFloat | UIntToFloat => {
                let name = integer_to_float_name(op.is_signed(), ty);
                call_runtime(self.builder, self.context, &name, &[ty], &x)[0]
            }
            _ => words::compare(self.builder, op, &x, &y),
        }
    }

    /// Moves the bits of a vector register to two integer registers, through memory.
    fn f128_to_words(&mut self, float: ValueId) -> Limbs {
        let cell = self.scratch.cell(self.builder, self.context.target, 0);
        self.builder.store(float, cell, 0, Access::PLAIN);
        let low = self.builder.load(WORD, cell, 0, Access::PLAIN);
        let high = self.builder.load(WORD, cell, WORD_BYTES, Access::PLAIN);
        smallvec![low, high]
    }

    fn words_to_f128(&mut self, words: &[ValueId], ty: Type) -> ValueId {
        let cell = self.scratch.cell(self.builder, self.context.target, 0);
        self.builder.store(words[0], cell, 0, Access::PLAIN);
        self.builder
            .store(words[1], cell, WORD_BYTES, Access::PLAIN);
        self.builder.load(ty, cell, 0, Access::PLAIN)
    }

    /// Calls a function of the runtime that returns a 128-bit integer.
    fn call(&mut self, name: &str, args: &[ValueId]) -> Limbs {
        let result_types = [WORD; RUNTIME_WORDS];
        let results = call_runtime(self.builder, self.context, name, &result_types, args);
        Limbs::from_slice(&results)
    }

    fn shift_by_constant(&mut self, op: Op, x: &[ValueId], count: u32) -> Limbs {
        let count = self.constant_word(count);
        words::shift(self.builder, op, x, count)
    }

    fn swap_bytes(&mut self, x: &[ValueId], width: u32) -> Limbs {
        let swap_word = |&word| self.builder.unary(SwapBytes, word);
        let swapped: Limbs = x.iter().rev().map(swap_word).collect();
        // The bytes that filled up the last word have come to the bottom.
        let padding = width.next_multiple_of(WORD_BITS) - width;
        self.shift_by_constant(LShr, &swapped, padding)
    }

    fn rotate(&mut self, x: &[ValueId], count: &[ValueId], width: u32) -> Limbs {
        let left_count = self.remainder(count, width);
        let whole_width = self.constant_word(width);
        let right_count = self.builder.binary(Sub, whole_width, left_count);
        let high = words::shift(self.builder, Shl, x, left_count);
        let low = words::shift(self.builder, LShr, x, right_count);
        words::bitwise(self.builder, Or, &high, &low)
    }

    /// A wide number modulo a small constant, by Horner's rule and so without a wide division.
    fn remainder(&mut self, x: &[ValueId], modulus: u32) -> ValueId {
        let radix = ((1u128 << WORD_BITS) % u128::from(modulus)) as i64;
        let mut remainder = self.constant_word(0);
        for &word in x.iter().rev() {
            let carried = self.builder.binary_with(Mul, remainder, radix);
            let digit = self.builder.binary_with(URem, word, modulus.into());
            let sum = self.builder.binary(Add, carried, digit);
            remainder = self.builder.binary_with(URem, sum, modulus.into());
        }
        remainder
    }

    /// Counts ones, leading zeros or trailing zeros. It works towards the end that zeros are
    /// counted from, so that a limb that is not zero can discard the count so far.
    fn count_bits(&mut self, op: Op, value: ValueId) -> ValueId {
        let mut limbs = self.limbs(value);
        if op == TrailingZeros {
            limbs.reverse();
        }
        let zero = self.constant_word(0);
        let mut total = zero;
        for limb in limbs {
            if op != CountOnes {
                let is_zero = self.builder.binary_with(Eq, limb, 0);
                total = self.builder.select(is_zero, total, zero);
            }
            let count = self.builder.unary(op, limb);
            let count = self.builder.resize(count, WORD, false);
            total = self.builder.binary(Add, count, total);
        }
        total
    }
}
