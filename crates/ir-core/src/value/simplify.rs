//! Algebra on one operation at a time, for code and debug expressions alike.
//!
//! Invariant: a rule adds no value but a constant, and names only operands and their operands. So what
//! it returns is available wherever the original was.

use smallvec::SmallVec;

use super::Op::{self, *};
use super::{Recipe, ValueId, Values, evaluate};
use crate::Type;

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
    /// The simplest form of an operation. A conversion to the operand's own type is allowed, and does nothing.
    pub fn simplify(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Simplified {
        let mut recipe = Recipe::op(op, operands).map_operands(|operand| self.resolve(operand));
        for _ in 0..MAX_REWRITES {
            let Recipe::Op(op, operands) = recipe else {
                break;
            };
            match self
                .fold(op, ty, &operands[..op.arity()])
                .or_else(|| self.rewrite(op, ty, operands))
            {
                Some(Simplified::Value(value)) => return Simplified::Value(self.resolve(value)),
                Some(Simplified::Recipe(simpler)) => {
                    recipe = simpler.map_operands(|operand| self.resolve(operand))
                }
                None => break,
            }
        }
        Simplified::Recipe(recipe)
    }

    fn fold(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Option<Simplified> {
        let known = operands
            .iter()
            .map(|&operand| Some((self.ty(operand), self.as_constant(operand)?)));
        let known: SmallVec<[_; 3]> = known.collect::<Option<_>>()?;
        let bits = if op == ZExt {
            known[0].1
        } else {
            evaluate(op, ty, &known)?
        };
        self.number(ty, bits)
    }

    fn rewrite(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> Option<Simplified> {
        match op {
            Copy => same(a),
            Trunc | ZExt | SExt | Bitcast | FConvert => self.conversion(op, ty, a),
            Select => self.select(ty, a, b, c),
            FNeg => self.made_by(FNeg, a).and_then(|[inner, ..]| same(inner)),
            Concat if self.as_constant(b) == Some(0) => apply(ZExt, &[a]),
            _ if op.arity() == 1 => None,
            _ if self.as_constant(a).is_some() && self.as_constant(b).is_none() => {
                apply(op.swapped()?, &[b, a])
            }
            _ if op.is_floating() || op == Concat => None,
            _ => match self.as_constant(b) {
                Some(constant) => self.with_constant(op, ty, a, constant),
                None => self.cancel(op, ty, a, b),
            },
        }
    }

    fn conversion(&mut self, op: Op, ty: Type, a: ValueId) -> Option<Simplified> {
        if self.ty(a) == ty {
            return same(a);
        }
        match (op, self.recipe(a)) {
            (Trunc | Bitcast, Recipe::Undefined) => same(self.undefined(ty)),
            (Trunc, Recipe::Const(bits)) => self.number(ty, bits),
            (Trunc, Recipe::Held(place)) => same(self.intern(
                ty,
                Recipe::Held(crate::Place {
                    bits: ty.bits() as u16,
                    ..place
                }),
            )),
            (_, Recipe::Op(first, [inner, ..])) => match (first, op) {
                (Trunc, Trunc) | (Bitcast, Bitcast) | (SExt, SExt) | (ZExt, ZExt | SExt) => {
                    self.convert(first, ty, inner)
                }
                (ZExt | SExt | Concat, Trunc) if ty.bits() <= self.ty(inner).bits() => {
                    self.convert(Trunc, ty, inner)
                }
                (ZExt | SExt, Trunc) => apply(first, &[inner]),
                _ => None,
            },
            _ => None,
        }
    }

    fn convert(&self, op: Op, ty: Type, a: ValueId) -> Option<Simplified> {
        if self.ty(a) == ty {
            same(a)
        } else {
            apply(op, &[a])
        }
    }

    fn select(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> Option<Simplified> {
        match (
            self.as_constant(condition),
            self.as_constant(a),
            self.as_constant(b),
        ) {
            (Some(holds), ..) => same(if holds == 1 { a } else { b }),
            _ if a == b => same(a),
            (_, Some(1), Some(0)) if !ty.is_float() => self.convert(ZExt, ty, condition),
            (_, Some(1), _) if ty == Type::BOOL => apply(Or, &[condition, b]),
            (_, _, Some(0)) if ty == Type::BOOL => apply(And, &[condition, a]),
            _ => None,
        }
    }

    /// Rules for `a op constant`.
    fn with_constant(&mut self, op: Op, ty: Type, a: ValueId, constant: u64) -> Option<Simplified> {
        let operand_type = self.ty(a);
        match (op, constant) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotateLeft, 0) | (Mul | UDiv, 1) => {
                return same(a);
            }
            (Mul | And, 0) => return self.number(ty, 0),
            (Mul, _) if constant.is_power_of_two() => {
                return self.with(Shl, a, constant.ilog2().into());
            }
            (UDiv, _) if constant.is_power_of_two() => {
                return self.with(LShr, a, constant.ilog2().into());
            }
            (URem, _) if constant.is_power_of_two() => return self.with(And, a, constant - 1),
            _ if operand_type.bits() > 64 => return None,
            (And, _) if constant == ty.mask() => return same(a),
            (Or, _) if constant == ty.mask() => return self.number(ty, constant),
            (Sub, _) => return self.with(Add, a, constant.wrapping_neg()),
            (Ne, 0) | (Eq, 1) if operand_type == Type::BOOL => return same(a),
            (Eq, 0) | (Ne, 1) if operand_type == Type::BOOL => return self.with(Xor, a, 1),
            _ => {}
        }
        let displace = |offset: i64| ty.signed((offset as u64).wrapping_add(constant));
        match (op, self.recipe(a)) {
            (Add, Recipe::Symbol(symbol, offset)) => {
                same(self.intern(ty, Recipe::Symbol(symbol, displace(offset))))
            }
            (Add, Recipe::Slot(slot, offset)) => {
                same(self.intern(ty, Recipe::Slot(slot, displace(offset))))
            }
            (Xor, Recipe::Op(first, [x, y, _])) if first.is_comparison() => {
                apply(first.negated()?, &[x, y])
            }
            (Add | Mul | And | Or | Xor, Recipe::Op(first, [inner, other, _])) if first == op => {
                let both = evaluate(op, ty, &[(ty, self.as_constant(other)?), (ty, constant)])?;
                self.with(op, inner, both)
            }
            _ => None,
        }
    }

    /// Rules in which an operand meets itself.
    fn cancel(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> Option<Simplified> {
        match op {
            Sub | Xor if a == b => self.number(ty, 0),
            And | Or if a == b => same(a),
            Sub => same(self.other_operand(Add, a, b)?),
            Xor => same(
                self.other_operand(Xor, a, b)
                    .or_else(|| self.other_operand(Xor, b, a))?,
            ),
            Add => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(difference, addend)| {
                    let [minuend, subtrahend, _] = self.made_by(Sub, difference)?;
                    (subtrahend == addend).then_some(Simplified::Value(minuend))
                }),
            _ => None,
        }
    }

    /// If `value` is `op` of `known` and something else, that something.
    fn other_operand(&self, op: Op, value: ValueId, known: ValueId) -> Option<ValueId> {
        let [x, y, _] = self.made_by(op, value)?;
        (x == known).then_some(y).or((y == known).then_some(x))
    }

    /// The operands of `value`, if `op` makes it.
    pub fn made_by(&self, op: Op, value: ValueId) -> Option<[ValueId; 3]> {
        match self.recipe(value) {
            Recipe::Op(made_by, operands) if made_by == op => Some(operands),
            _ => None,
        }
    }

    fn number(&mut self, ty: Type, bits: u64) -> Option<Simplified> {
        same(self.constant(ty, bits))
    }

    fn with(&mut self, op: Op, a: ValueId, constant: u64) -> Option<Simplified> {
        apply(op, &[a, self.constant(self.ty(a), constant)])
    }
}

fn same(value: ValueId) -> Option<Simplified> {
    Some(Simplified::Value(value))
}

fn apply(op: Op, operands: &[ValueId]) -> Option<Simplified> {
    Some(Simplified::Recipe(Recipe::op(op, operands)))
}
