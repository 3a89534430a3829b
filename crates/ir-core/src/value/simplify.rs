//! Algebraic simplification of one operation at a time, for code and debug expressions alike.
//!
//! Each rule returns `None` if it does not apply.
//!
//! Invariant: a rule adds no value but a constant, and names only operands and their operands. So
//! what it returns is available wherever the original was.

use smallvec::SmallVec;

use super::Op::{self, *};
use super::{Recipe, ValueId, Values, evaluate};
use crate::{Place, Type};

/// What an operation simplifies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simplified {
    /// An existing value or a constant.
    Value(ValueId),
    /// An operation that still has to be done. A constant operand comes last where it can.
    Recipe(Recipe),
}

/// Chains of rules are short in real code. The bound keeps a contrived one from taking long.
const MAX_REWRITES: usize = 8;

impl Values {
    /// The simplest form of an operation. A conversion to the operand's own type is allowed, and
    /// does nothing.
    pub fn simplify(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Simplified {
        let mut recipe = Recipe::op(op, operands).map_operands(|operand| self.resolve(operand));
        for _ in 0..MAX_REWRITES {
            let Recipe::Op(op, operands) = recipe else {
                break;
            };
            let step = if ty.is_vector() || self.ty(operands[0]).is_vector() {
                self.simplify_vector(op, ty, operands)
            } else {
                let folded = self.fold(op, ty, &operands[..op.arity()]);
                folded.or_else(|| self.rewrite(op, ty, operands))
            };
            match step {
                Some(Simplified::Value(value)) => return Simplified::Value(self.resolve(value)),
                Some(Simplified::Recipe(simpler)) => {
                    recipe = simpler.map_operands(|operand| self.resolve(operand))
                }
                None => break,
            }
        }
        Simplified::Recipe(recipe)
    }

    /// Evaluates an operation whose operands are all constants.
    fn fold(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Option<Simplified> {
        let mut constants: SmallVec<[(Type, u64); 3]> = SmallVec::new();
        for &operand in operands {
            let bits = self.as_constant(operand)?;
            constants.push((self.ty(operand), bits));
        }
        // A constant is stored zero-extended, so this also works for types too wide to evaluate.
        if let (ZExt, &[(_, bits)]) = (op, &constants[..]) {
            return self.number(ty, bits);
        }
        let bits = evaluate(op, ty, &constants)?;
        self.number(ty, bits)
    }

    /// Applies one rule to an operation that cannot be folded.
    fn rewrite(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> Option<Simplified> {
        match op {
            Copy => same(a),
            Trunc | ZExt | SExt | Bitcast | FConvert => self.simplify_conversion(op, ty, a),
            Select => self.simplify_select(ty, a, b, c),
            FNeg => self.made_by(FNeg, a).and_then(|[inner, ..]| same(inner)),
            Concat if self.as_constant(b) == Some(0) => apply(ZExt, &[a]),
            Concat => self.rejoin(ty, a, b),
            _ if op.arity() == 1 => None,
            // The rules below expect a constant on the right.
            _ if self.as_constant(a).is_some() && self.as_constant(b).is_none() => {
                apply(op.swapped()?, &[b, a])
            }
            _ if op.is_floating() => None,
            _ => match self.as_constant(b) {
                Some(constant) => self.simplify_with_constant(op, ty, a, constant),
                None => self.cancel(op, ty, a, b),
            },
        }
    }

    /// Simplifies a conversion of a constant, of a place or of another conversion.
    fn simplify_conversion(&mut self, op: Op, ty: Type, a: ValueId) -> Option<Simplified> {
        if self.ty(a) == ty {
            return same(a);
        }
        match (op, self.recipe(a)) {
            (Trunc | Bitcast, Recipe::Undefined) => same(self.undefined(ty)),
            (Trunc, Recipe::Const(bits)) => self.number(ty, bits),
            (Trunc, Recipe::Held(place)) => {
                let bits = ty.bits() as u16;
                let low_part = Recipe::Held(Place { bits, ..place });
                same(self.intern(ty, low_part))
            }
            (Trunc, Recipe::Op(Select, _)) if ty == Type::BOOL => {
                self.test_choice(a, |bits| Some(bits & 1))
            }
            // Extending with zeros is often free, because most instructions leave them anyway.
            (SExt, _) if self.is_known_non_negative(a) => apply(ZExt, &[a]),
            (_, Recipe::Op(first, [inner, ..])) => match (first, op) {
                (Trunc, Trunc) | (Bitcast, Bitcast) | (SExt, SExt) | (ZExt, ZExt | SExt) => {
                    self.convert(first, ty, inner)
                }
                // The truncation removes all the bits that were added, or only some of them.
                (ZExt | SExt | Concat, Trunc) if ty.bits() <= self.ty(inner).bits() => {
                    self.convert(Trunc, ty, inner)
                }
                (ZExt | SExt, Trunc) => apply(first, &[inner]),
                _ => None,
            },
            _ => None,
        }
    }

    /// Simplifies a test of a choice between two constants, which is how Rust decodes a niche.
    fn test_choice(
        &mut self,
        choice: ValueId,
        test: impl Fn(u64) -> Option<u64>,
    ) -> Option<Simplified> {
        let [condition, a, b] = self.made_by(Select, choice)?;
        match (test(self.as_constant(a)?)?, test(self.as_constant(b)?)?) {
            (1, 0) => same(condition),
            (0, 1) => self.apply_with(Xor, condition, 1),
            (either, _) => self.number(Type::BOOL, either),
        }
    }

    fn is_known_non_negative(&self, value: ValueId) -> bool {
        match self.recipe(value) {
            Recipe::Op(And, [_, mask, _]) => self.as_signed(mask).is_some_and(|mask| mask >= 0),
            Recipe::Op(LShr, [_, count, _]) => {
                self.as_constant(count).is_some_and(|count| count > 0)
            }
            _ => false,
        }
    }

    /// Makes a rule's result a conversion of `a`, or `a` itself if it has that type already.
    fn convert(&self, op: Op, ty: Type, a: ValueId) -> Option<Simplified> {
        if self.ty(a) == ty {
            same(a)
        } else {
            apply(op, &[a])
        }
    }

    /// Simplifies the concatenation of two adjacent parts of one value.
    fn rejoin(&self, ty: Type, low: ValueId, high: ValueId) -> Option<Simplified> {
        let [whole, ..] = self.made_by(Trunc, low)?;
        let [shifted, ..] = self.made_by(Trunc, high)?;
        let [same_whole, count, _] = self.made_by(LShr, shifted)?;
        let are_adjacent =
            same_whole == whole && self.as_constant(count)? == self.ty(low).bits().into();
        if !are_adjacent || ty.bits() > self.ty(whole).bits() {
            return None;
        }
        self.convert(Trunc, ty, whole)
    }

    /// Simplifies `if condition { a } else { b }`.
    fn simplify_select(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> Option<Simplified> {
        if let Some(holds) = self.as_constant(condition) {
            return same(if holds == 1 { a } else { b });
        }
        if a == b {
            return same(a);
        }
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(1), Some(0)) if !ty.is_float() => self.convert(ZExt, ty, condition),
            (Some(1), _) if ty == Type::BOOL => apply(Or, &[condition, b]),
            (_, Some(0)) if ty == Type::BOOL => apply(And, &[condition, a]),
            _ => None,
        }
    }

    /// Simplifies `a op constant` by identities and strength reduction.
    fn simplify_with_constant(
        &mut self,
        op: Op,
        ty: Type,
        a: ValueId,
        constant: u64,
    ) -> Option<Simplified> {
        let operand_type = self.ty(a);
        let is_power_of_two = constant.is_power_of_two();
        match (op, constant) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotateLeft, 0) | (Mul | UDiv, 1) => same(a),
            (Mul | And, 0) | (UMulHigh, 0 | 1) => self.number(ty, 0),
            (Mul, _) if is_power_of_two => self.apply_with(Shl, a, constant.ilog2().into()),
            (UDiv, _) if is_power_of_two => self.apply_with(LShr, a, constant.ilog2().into()),
            (URem, _) if is_power_of_two => self.apply_with(And, a, constant - 1),
            // The remaining rules compute in 64 bits.
            _ if operand_type.bits() > 64 => None,
            (And, _) if constant == ty.mask() => same(a),
            (Or, _) if constant == ty.mask() => self.number(ty, constant),
            (Sub, _) => self.apply_with(Add, a, constant.wrapping_neg()),
            (Ne, 0) | (Eq, 1) if operand_type == Type::BOOL => same(a),
            (Eq, 0) | (Ne, 1) if operand_type == Type::BOOL => self.apply_with(Xor, a, 1),
            _ => self.reassociate(op, ty, a, constant),
        }
    }

    /// Simplifies `a op constant` by merging the constant into the recipe of `a`.
    fn reassociate(&mut self, op: Op, ty: Type, a: ValueId, constant: u64) -> Option<Simplified> {
        let displace = |offset: i64| ty.signed((offset as u64).wrapping_add(constant));
        match (op, self.recipe(a)) {
            (Add, Recipe::Symbol(symbol, offset)) => {
                same(self.intern(ty, Recipe::Symbol(symbol, displace(offset))))
            }
            (Add, Recipe::Slot(slot, offset)) => {
                same(self.intern(ty, Recipe::Slot(slot, displace(offset))))
            }
            // The constant is an `i1` and is not 0, so this negates the comparison.
            (Xor, Recipe::Op(first, [x, y, _])) if first.is_comparison() => {
                apply(first.negated()?, &[x, y])
            }
            (Add | Mul | And | Or | Xor, Recipe::Op(first, [inner, other, _])) if first == op => {
                let inner_constant = self.as_constant(other)?;
                let merged = evaluate(op, ty, &[(ty, inner_constant), (ty, constant)])?;
                self.apply_with(op, inner, merged)
            }
            (Eq | Ne, Recipe::Slot(_, 0)) if constant == 0 => self.number(ty, (op == Ne).into()),
            (_, Recipe::Op(Select, _)) if op.is_comparison() => {
                let compared = self.ty(a);
                self.test_choice(a, |bits| {
                    evaluate(op, ty, &[(compared, bits), (compared, constant)])
                })
            }
            // C widens what it compares, and `bool` above all.
            (Eq | Ne, Recipe::Op(ZExt, [narrow, ..])) if constant <= self.ty(narrow).mask() => {
                self.apply_with(op, narrow, constant)
            }
            (Eq | Ne, Recipe::Op(SExt, [narrow, ..]))
                if constant <= self.ty(narrow).mask() >> 1 =>
            {
                self.apply_with(op, narrow, constant)
            }
            (And, Recipe::Op(ZExt, [narrow, ..])) if self.ty(narrow).mask() & !constant == 0 => {
                same(a)
            }
            (LShr, Recipe::Op(Concat, [low, high, _]))
                if constant == self.ty(low).bits().into() =>
            {
                apply(ZExt, &[high])
            }
            _ => None,
        }
    }

    /// Simplifies an operation in which one value appears twice, as in `x ^ x` or `(x + y) - y`.
    fn cancel(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> Option<Simplified> {
        let remaining = match op {
            Sub | Xor if a == b => return self.number(ty, 0),
            Eq | ULe | UGe | SLe | SGe if a == b => return self.number(ty, 1),
            Ne | ULt | UGt | SLt | SGt if a == b => return self.number(ty, 0),
            And | Or if a == b => Some(a),
            Sub => self.other_operand(Add, a, b),
            Xor => self
                .other_operand(Xor, a, b)
                .or_else(|| self.other_operand(Xor, b, a)),
            Add => self.minuend(a, b).or_else(|| self.minuend(b, a)),
            _ => None,
        };
        remaining.map(Simplified::Value)
    }

    /// Returns `x` if `difference` is `x - subtrahend`.
    fn minuend(&self, difference: ValueId, subtrahend: ValueId) -> Option<ValueId> {
        let [x, y, _] = self.made_by(Sub, difference)?;
        (y == subtrahend).then_some(x)
    }

    /// Returns `x` if `value` is `x op known` or `known op x`.
    fn other_operand(&self, op: Op, value: ValueId, known: ValueId) -> Option<ValueId> {
        match self.made_by(op, value)? {
            [first, other, _] if first == known => Some(other),
            [other, second, _] if second == known => Some(other),
            _ => None,
        }
    }

    /// The operands of `value`, if `op` makes it.
    pub fn made_by(&self, op: Op, value: ValueId) -> Option<[ValueId; 3]> {
        match self.recipe(value) {
            Recipe::Op(made_by, operands) if made_by == op => Some(operands),
            _ => None,
        }
    }

    /// Makes a rule's result a constant.
    fn number(&mut self, ty: Type, bits: u64) -> Option<Simplified> {
        same(self.constant(ty, bits))
    }

    /// Makes a rule's result `a op constant`.
    fn apply_with(&mut self, op: Op, a: ValueId, constant: u64) -> Option<Simplified> {
        let b = self.constant(self.ty(a), constant);
        apply(op, &[a, b])
    }
}

/// Makes a rule's result an existing value.
pub(super) fn same(value: ValueId) -> Option<Simplified> {
    Some(Simplified::Value(value))
}

/// Makes a rule's result another operation.
pub(super) fn apply(op: Op, operands: &[ValueId]) -> Option<Simplified> {
    Some(Simplified::Recipe(Recipe::op(op, operands)))
}
