//! Expands the pure operations that the machine lacks. Most are just done at a wider type.

use ir_core::Op::{self, *};
use ir_core::ssa::{Inst, Opcode};
use ir_core::{EntityRef, Recipe, Simplified, Type, ValueId};

use super::Legaliser;

impl Legaliser<'_, '_> {
    pub(super) fn compute_inst(&mut self, inst: Inst) {
        let result = inst.results()[0];
        let (ty, recipe) = (self.ty(result), self.builder.function.values.recipe(result));
        match self.expand(ty, recipe) {
            Some(expansion) => self.builder.function.values.replace(result, expansion),
            None => self.builder.append(inst),
        }
    }

    pub(super) fn ty(&self, value: ValueId) -> Type {
        self.builder.ty(value)
    }

    pub(super) fn compute(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        match self.builder.function.values.simplify(op, ty, operands) {
            Simplified::Value(value) => value,
            Simplified::Recipe(recipe) => self.expand(ty, recipe).unwrap_or_else(|| {
                let result = self.builder.function.values.add(ty, recipe);
                self.builder.push(Opcode::Compute, &[result], &[]);
                result
            }),
        }
    }

    pub(super) fn binary(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        self.compute(
            op,
            if op.is_comparison() {
                Type::BOOL
            } else {
                self.ty(a)
            },
            &[a, b],
        )
    }

    pub(super) fn binary_with(&mut self, op: Op, a: ValueId, bits: u64) -> ValueId {
        let b = self.builder.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    /// Code that gives what the recipe does, or `None` if one instruction does that well.
    fn expand(&mut self, ty: Type, recipe: Recipe) -> Option<ValueId> {
        let Recipe::Op(op, operands @ [a, b, _]) = recipe else {
            return None;
        };
        let first_new = self.builder.function.values.len();
        let result = if !self.context.machine.supports(op, ty, self.ty(a)) {
            self.replace_unsupported(op, ty, operands)
        } else if op.is_division() && self.context.machine.expands_constant_division() {
            self.divide_by_constant(op, a, self.builder.function.values.as_constant(b)?)?
        } else {
            return None;
        };
        // A truncation or extension may be no instruction at all, and then only its own recipe finds it.
        let is_computed = matches!(self.builder.function.values.recipe(result), Recipe::Op(op, _) if op != Trunc && op != ZExt);
        if is_computed && result.index() >= first_new {
            self.recipes.0.push((result, recipe));
        }
        Some(result)
    }

    fn replace_unsupported(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> ValueId {
        match op {
            Copy => a,
            Concat => {
                let (low, high) = (self.compute(ZExt, ty, &[a]), self.compute(ZExt, ty, &[b]));
                let high = self.binary_with(Shl, high, self.ty(a).bits().into());
                self.binary(Or, low, high)
            }
            Select => self.select_float(ty, a, b, c),
            UMulHigh | SMulHigh if matches!(ty, Type::I32 | Type::I64) => {
                self.multiply_high_by_halves(op, a, b)
            }
            UMulHigh | SMulHigh => self.multiply_high_narrow(op, a, b),
            RotateLeft => self.rotate(a, b),
            CountOnes | LeadingZeros | TrailingZeros | SwapBytes => self.rearrange_bits(op, a),
            _ if op.is_floating() => self.float_operation(op, ty, a, b),
            _ => {
                // A shift count is never negative, so either extension serves for it.
                let (a, b) = (
                    self.promote(a, op.is_signed()),
                    self.promote(b, op.is_signed()),
                );
                let result = self.binary(op, a, b);
                self.compute(Trunc, ty, &[result])
            }
        }
    }

    /// Extends an integer to 32 or 64 bits.
    pub(super) fn promote(&mut self, value: ValueId, is_signed: bool) -> ValueId {
        let ty = if self.ty(value).bits() <= 32 {
            Type::I32
        } else {
            Type::I64
        };
        self.builder.resize(value, ty, is_signed)
    }

    /// Long multiplication, in which no partial sum overflows.
    fn multiply_high_by_halves(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let half = u64::from(self.ty(a).bits() / 2);
        let split = |this: &mut Self, value| {
            [
                this.binary_with(And, value, (1 << half) - 1),
                this.binary_with(LShr, value, half),
            ]
        };
        let step = |this: &mut Self, a, b, carry| {
            let product = this.binary(Mul, a, b);
            this.binary(Add, product, carry)
        };
        let (x, y) = (split(self, a), split(self, b));
        let lowest = self.binary(Mul, x[0], y[0]);
        let carry = self.binary_with(LShr, lowest, half);
        let first = step(self, x[1], y[0], carry);
        let first = split(self, first);
        let second = step(self, x[0], y[1], first[0]);
        let (top, carry) = (
            step(self, x[1], y[1], first[1]),
            self.binary_with(LShr, second, half),
        );
        let mut high = self.binary(Add, top, carry);
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| op.is_signed()) {
            let sign = self.binary_with(AShr, factor, 2 * half - 1);
            let excess = self.binary(And, other, sign);
            high = self.binary(Sub, high, excess);
        }
        high
    }

    /// Moves the first operand to the top of a wider type, where the high half is the same but for its width.
    fn multiply_high_narrow(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = self.ty(a);
        let (a, b) = (self.promote(a, false), self.promote(b, op.is_signed()));
        let a = self.binary_with(Shl, a, (self.ty(a).bits() - ty.bits()).into());
        let high = self.binary(op, a, b);
        self.compute(Trunc, ty, &[high])
    }
}
