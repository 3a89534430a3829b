//! Each pure operation on wide integers, done on their halves.

use ir_core::Op::{self, *};
use ir_core::ssa::Access;
use ir_core::{Recipe, Slot, SlotRole, Type, ValueId};

use super::{Pair, Splitter, half_types, is_wide};
use crate::legalise::call_runtime;

const WORD: Type = Type::I64;

impl Splitter<'_, '_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let ty = self.builder.ty(result);
        let Recipe::Op(op, operands) = self.builder.function.values.recipe(result) else { return };
        if is_wide(ty) {
            let [low, high] = self.wide_result(op, ty, operands);
            let high = self.builder.resize(high, half_types(ty)[1], false);
            self.builder.function.values.set_recipe(result, Recipe::op(Concat, &[low, high]));
        } else {
            let narrow = self.narrow_result(op, ty, operands);
            self.builder.function.values.replace(result, narrow);
        }
    }

    /// Any integer, extended to two whole words.
    fn words(&mut self, value: ValueId, is_signed: bool) -> Pair {
        if is_wide(self.builder.ty(value)) {
            let [low, high] = self.halves(value);
            return [low, self.builder.resize(high, WORD, is_signed)];
        }
        let low = self.builder.resize(value, WORD, is_signed);
        [low, if is_signed { self.builder.binary_with(AShr, low, 63) } else { self.word(0) }]
    }

    fn word(&mut self, bits: u32) -> ValueId {
        self.builder.constant(WORD, bits.into())
    }

    /// Two words, of which the caller drops the bits beyond `ty`.
    fn wide_result(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> Pair {
        let float = if self.builder.ty(a) == Type::F32 { "sf" } else { "df" };
        match op {
            FloatToSInt => return self.runtime(&format!("__fix{float}ti"), &[a]),
            FloatToUInt => return self.runtime(&format!("__fixuns{float}ti"), &[a]),
            Bitcast => {
                let scratch = self.scratch();
                self.builder.store(a, scratch, 0, Access::PLAIN);
                return [0, 8].map(|offset| self.builder.load(WORD, scratch, offset, Access::PLAIN));
            }
            Select => {
                let (b, c) = (self.halves(b), self.halves(c));
                return self.select(a, b, c);
            }
            _ => {}
        }
        let (x, y, width) = (self.words(a, op.is_signed()), self.words(b, op.is_signed()), ty.bits());
        match op {
            Copy | Trunc | ZExt | SExt => x,
            And | Or | Xor => self.bitwise(op, x, y),
            Add | Sub => self.add(op, x, y),
            Mul => self.multiply(x, y),
            UMulHigh | SMulHigh => self.multiply_high(op, x, y, width),
            UDiv => self.runtime("__udivti3", &[x, y].concat()),
            SDiv => self.runtime("__divti3", &[x, y].concat()),
            URem => self.runtime("__umodti3", &[x, y].concat()),
            SRem => self.runtime("__modti3", &[x, y].concat()),
            Shl | LShr | AShr => self.shift(op, x, y[0]),
            Concat => {
                let boundary = self.word(self.builder.ty(a).bits());
                let above = self.shift(Shl, y, boundary);
                self.bitwise(Or, x, above)
            }
            RotateLeft => self.rotate(x, y, width),
            SwapBytes => {
                let (swapped, unused) = ([x[1], x[0]].map(|word| self.builder.unary(op, word)), self.word(128 - width));
                self.shift(LShr, swapped, unused)
            }
            CountOnes | LeadingZeros | TrailingZeros => [self.count(op, a), self.word(0)],
            _ => unreachable!("`{op}` makes no wide integer"),
        }
    }

    fn narrow_result(&mut self, op: Op, ty: Type, [a, b, _]: [ValueId; 3]) -> ValueId {
        let [x, y] = [a, b].map(|value| self.words(value, op.is_signed()));
        match op {
            Trunc => self.builder.resize(x[0], ty, false),
            Bitcast => {
                let scratch = self.scratch();
                self.builder.store(x[0], scratch, 0, Access::PLAIN);
                self.builder.store(x[1], scratch, 8, Access::PLAIN);
                self.builder.load(ty, scratch, 0, Access::PLAIN)
            }
            SIntToFloat | UIntToFloat => {
                let (sign, float) = (if op.is_signed() { "" } else { "un" }, if ty == Type::F32 { "sf" } else { "df" });
                call_runtime(self.builder, self.context, &format!("__float{sign}ti{float}"), &[ty], &x)[0]
            }
            Eq | Ne => {
                let [low, high] = self.bitwise(Xor, x, y);
                let differences = self.builder.binary(Or, low, high);
                self.builder.binary_with(op, differences, 0)
            }
            _ => {
                let unsigned = [(SLt, ULt), (SLe, ULe), (SGt, UGt), (SGe, UGe)].iter().find(|pair| pair.0 == op);
                let by_low = self.builder.binary(unsigned.map_or(op, |pair| pair.1), x[0], y[0]);
                let (by_high, is_tie) = (self.builder.binary(op, x[1], y[1]), self.builder.binary(Eq, x[1], y[1]));
                self.builder.select(is_tie, by_low, by_high)
            }
        }
    }

    fn runtime(&mut self, name: &str, args: &[ValueId]) -> Pair {
        let results = call_runtime(self.builder, self.context, name, &[WORD; 2], args);
        [results[0], results[1]]
    }

    /// The address of 16 bytes of the frame, by which bits pass between kinds of register.
    fn scratch(&mut self) -> ValueId {
        let slot = self.builder.function.frame.slots.push(Slot::new(SlotRole::Local, 16, 16));
        self.builder.function.values.intern(self.context.target.address_type(), Recipe::Slot(slot, 0))
    }

    fn select(&mut self, condition: ValueId, x: Pair, y: Pair) -> Pair {
        [0, 1].map(|half| self.builder.select(condition, x[half], y[half]))
    }

    fn bitwise(&mut self, op: Op, x: Pair, y: Pair) -> Pair {
        [0, 1].map(|half| self.builder.binary(op, x[half], y[half]))
    }

    fn add(&mut self, op: Op, x: Pair, y: Pair) -> Pair {
        let [low, high] = self.bitwise(op, x, y);
        let carry = self.builder.binary(ULt, if op == Add { low } else { x[0] }, y[0]);
        let carry = self.builder.resize(carry, WORD, false);
        [low, self.builder.binary(op, high, carry)]
    }

    fn multiply(&mut self, x: Pair, y: Pair) -> Pair {
        let mut high = self.builder.binary(UMulHigh, x[0], y[0]);
        for (a, b) in [(x[0], y[1]), (x[1], y[0])] {
            let cross = self.builder.binary(Mul, a, b);
            high = self.builder.binary(Add, high, cross);
        }
        [self.builder.binary(Mul, x[0], y[0]), high]
    }

    /// Long multiplication, with `x` moved to the top so that the upper two words are the result.
    fn multiply_high(&mut self, op: Op, x: Pair, y: Pair, width: u32) -> Pair {
        let (zero, unused) = (self.word(0), self.word(128 - width));
        let x = self.shift(Shl, x, unused);
        let mut step = |a, b, carry| {
            let product = self.multiply([a, zero], [b, zero]);
            self.add(Add, product, [carry, zero])
        };
        let lowest = step(x[0], y[0], zero);
        let first = step(x[1], y[0], lowest[1]);
        let second = step(x[0], y[1], first[0]);
        let top = step(x[1], y[1], first[1]);
        let mut high = self.add(Add, top, [second[1], zero]);
        for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| op.is_signed()) {
            let sign = self.builder.binary_with(AShr, factor[1], 63);
            let excess = self.bitwise(And, other, [sign, sign]);
            high = self.add(Sub, high, excess);
        }
        high
    }

    /// The count is below 128.
    fn shift(&mut self, op: Op, [low, high]: Pair, count: ValueId) -> Pair {
        // Bits leave the source word for the sink word.
        let (source, sink, along, against) = if op == Shl { (low, high, Shl, LShr) } else { (high, low, LShr, Shl) };
        let within = self.builder.binary_with(And, count, 63);
        let (moved, kept) = (self.builder.binary(op, source, within), self.builder.binary(along, sink, within));
        // In two steps, since shifting by 64 when `within` is 0 would be undefined.
        let (first, rest) = (self.builder.binary_with(against, source, 1), self.builder.binary_with(Xor, within, 63));
        let crossing = self.builder.binary(against, first, rest);
        let merged = self.builder.binary(Or, kept, crossing);
        let fill = if op == AShr { self.builder.binary_with(AShr, source, 63) } else { self.word(0) };
        let is_far = self.builder.binary_with(UGe, count, 64);
        let [source, sink] = self.select(is_far, [fill, moved], [moved, merged]);
        if op == Shl { [source, sink] } else { [sink, source] }
    }

    fn rotate(&mut self, x: Pair, count: Pair, width: u32) -> Pair {
        // (high * 2^64 + low) mod width, without a wide division.
        let [low, high] = count.map(|word| self.builder.binary_with(URem, word, width.into()));
        let high = self.builder.binary_with(Mul, high, ((1u128 << 64) % u128::from(width)) as i64);
        let sum = self.builder.binary(Add, low, high);
        let (left, whole) = (self.builder.binary_with(URem, sum, width.into()), self.word(width));
        let right = self.builder.binary(Sub, whole, left);
        let right = self.builder.binary_with(And, right, 127);
        let (upper, lower) = (self.shift(Shl, x, left), self.shift(LShr, x, right));
        self.bitwise(Or, upper, lower)
    }

    fn count(&mut self, op: Op, value: ValueId) -> ValueId {
        let halves = self.halves(value);
        let counts = halves.map(|half| {
            let count = self.builder.unary(op, half);
            self.builder.resize(count, WORD, false)
        });
        let sum = self.builder.binary(Add, counts[0], counts[1]);
        if op == CountOnes {
            return sum;
        }
        let first = usize::from(op == LeadingZeros);
        let is_empty = self.builder.binary_with(Eq, halves[first], 0);
        self.builder.select(is_empty, sum, counts[first])
    }
}
