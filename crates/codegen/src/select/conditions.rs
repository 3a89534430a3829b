//! Selects comparisons, and folds them into the branches and selects that use them.
//!
//! Invariant: each instruction that needs a condition includes the comparison. Only the assembler
//! leaves one out, where it finds that the flags hold the outcome already.

use ir_core::allocated::Operand;
use ir_core::{Op, Recipe, Type, ValueId};

use super::selector::Selector;

/// A comparison that is part of an instruction.
pub(super) struct Condition {
    /// A comparison, or [`Op::And`] to test whether the sides share a set bit.
    pub(super) op: Op,
    /// The type of the sides.
    pub(super) ty: Type,
    pub(super) sides: [Operand; 2],
    /// The value that it stands for is true when the comparison fails.
    pub(super) is_negated: bool,
}

impl Selector<'_> {
    /// The condition under which a boolean value is true.
    pub(super) fn condition(&mut self, value: ValueId) -> Condition {
        let Recipe::Op(op, [a, b, _]) = self.values.recipe(value) else {
            return self.test_boolean(value);
        };
        if !op.is_comparison() || !self.is_worth_repeating(value, b) {
            return self.test_boolean(value);
        }
        // `(x & y) == 0` and `(x & y) != 0` are each one bit test.
        let compares_with_zero =
            matches!(op, Op::Eq | Op::Ne) && self.values.as_constant(b) == Some(0);
        if compares_with_zero
            && let Some([x, y, _]) = self.values.made_by(Op::And, a)
            && self.facts.is_used_once(a)
        {
            let mut test = self.comparison(Op::And, x, y);
            test.is_negated = op == Op::Eq;
            return test;
        }
        self.comparison(op, a, b)
    }

    /// Tests the lowest bit of a boolean in a register. Its other bits may be anything.
    fn test_boolean(&mut self, value: ValueId) -> Condition {
        Condition {
            op: Op::And,
            ty: Type::I8,
            sides: [self.register_operand(value), Operand::Immediate(1)],
            is_negated: false,
        }
    }

    /// Whether to compare again at a use. That is cheaper than keeping the outcome in a register,
    /// unless it keeps two operands live for a long way.
    fn is_worth_repeating(&self, comparison: ValueId, right_side: ValueId) -> bool {
        let definition = self.facts.get(comparison);
        definition.block == Some(self.block)
            || definition.uses == 1
            || self.values.as_constant(right_side).is_some()
    }

    /// Whether `a` is a load that the comparison could perform if its sides were swapped.
    fn is_better_on_the_right(&self, op: Op, a: ValueId, b: ValueId) -> bool {
        self.context.machine.accepts_memory(op, self.values.ty(a))
            && self.values.as_constant(b).is_none()
            && self.foldable_load(a).is_some()
            && self.foldable_load(b).is_none()
    }

    /// Selects the operands of `a op b`. One side may be in memory: the first if the second is an
    /// integer immediate, and otherwise the second.
    pub(super) fn comparison(&mut self, op: Op, a: ValueId, b: ValueId) -> Condition {
        if let Some(swapped) = op.swapped()
            && self.context.machine.swaps_comparison(op)
        {
            return self.comparison(swapped, b, a);
        }
        let ty = self.values.ty(a);
        if !ty.is_float()
            && self.is_better_on_the_right(op, a, b)
            && let Some(swapped) = op.swapped()
        {
            return self.comparison(swapped, b, a);
        }
        // A bit test takes the same operands as a comparison, not those of the `and` instruction.
        let form = if op == Op::And { Op::Ne } else { op };
        let sides = match self.immediate(form, ty, b) {
            Some(immediate) if !ty.is_float() => [self.register_or_memory(form, a), immediate],
            _ => [self.register_operand(a), self.last_operand(form, b)],
        };
        Condition {
            op,
            ty,
            sides,
            is_negated: false,
        }
    }
}
