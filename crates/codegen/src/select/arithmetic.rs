//! Selects pure operations. Legalisation has left only those that the machine supports.

use ir_core::allocated::{Address, Opcode, Operand, Simple};
use ir_core::ssa::Math;
use ir_core::{Op, Recipe, ValueId};

use super::selector::Selector;

impl Selector<'_> {
    /// Selects the instruction that computes `result` by its recipe.
    pub(super) fn compute(&mut self, result: ValueId) {
        let Recipe::Op(op, [a, b, c]) = self.values.recipe(result) else {
            unreachable!("{result} has no recipe")
        };
        let ty = self.values.ty(a);
        if op == Op::Select {
            self.conditional_move(result, a, b, c);
        } else if op == Op::Add
            && let Some(address) = self.sum_as_address(a, b)
        {
            let opcode = Opcode::Simple(Simple::Address);
            self.define(opcode, ty, result, &[Operand::Memory(address)]);
        } else if op.is_comparison() {
            let comparison = self.comparison(op, a, b);
            let opcode = Opcode::Compute(comparison.op);
            self.define(opcode, ty, result, &comparison.sides);
        } else if op.arity() == 1 {
            let operand = self.register_or_memory(op, a);
            self.define(Opcode::Compute(op), ty, result, &[operand]);
        } else {
            self.binary(op, result, a, b);
        }
    }

    pub(super) fn math(&mut self, math: Math, result: ValueId, args: &[ValueId]) {
        let inputs: Vec<_> = args.iter().map(|&arg| self.register_operand(arg)).collect();
        self.define(Opcode::Math(math), self.values.ty(args[0]), result, &inputs);
    }

    fn conditional_move(
        &mut self,
        result: ValueId,
        condition: ValueId,
        mut if_true: ValueId,
        mut if_false: ValueId,
    ) {
        let condition = self.condition(condition);
        if condition.is_negated {
            std::mem::swap(&mut if_true, &mut if_false);
        }
        let [left, right] = condition.sides;
        let if_true = self.register_operand(if_true);
        let if_false = self.register_operand(if_false);
        let inputs = [left, right, if_true, if_false];
        self.define(Opcode::Select(condition.op), condition.ty, result, &inputs);
    }

    fn binary(&mut self, op: Op, result: ValueId, mut a: ValueId, mut b: ValueId) {
        let ty = self.values.ty(a);
        let is_commutative = op.swapped() == Some(op);
        if is_commutative && self.is_better_swapped(a, b) {
            std::mem::swap(&mut a, &mut b);
        }
        let first = self.register_operand(a);
        let last = self.last_operand(op, b);
        self.define(Opcode::Compute(op), ty, result, &[first, last]);
    }

    /// Whether a commutative operation is cheaper as `b op a`. Only the last operand can be a
    /// constant or in memory, and a two-address instruction overwrites the first.
    fn is_better_swapped(&self, a: ValueId, b: ValueId) -> bool {
        if self.values.recipe(b).is_constant() || self.foldable_load(b).is_some() {
            return false;
        }
        let is_live_after = |value| self.is_needed(self.skip_free_casts(value));
        self.foldable_load(a).is_some() || (is_live_after(a) && !is_live_after(b))
    }

    /// The address `a + b`, if address arithmetic saves an instruction by folding in a third term
    /// or a shift.
    fn sum_as_address(&mut self, a: ValueId, b: ValueId) -> Option<Address> {
        let constant = self.values.as_signed(b);
        if let Some(offset) = constant.and_then(|constant| self.address_limits.offset(constant)) {
            let [x, y, _] = self.foldable(Op::Add, a)?;
            if !self.facts.is_used_once(a) {
                return None;
            }
            return Some(self.address_of_sum(x, y, offset));
        }
        let is_foldable_shift =
            |term| self.facts.is_used_once(term) && self.scaled_index(term).is_some();
        if !is_foldable_shift(a) && !is_foldable_shift(b) {
            return None;
        }
        Some(self.address_of_sum(a, b, 0))
    }
}
