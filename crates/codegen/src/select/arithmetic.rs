//! Selects pure operations, and the conditions of selects and branches.

use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::{Op, Recipe, Type, ValueId};

use super::Selector;
use super::operands::small_offset;

/// A comparison that an instruction makes for itself.
pub(super) struct Condition {
    pub(super) op: Op,
    pub(super) ty: Type,
    pub(super) sides: [Operand; 2],
    /// The value is true when the comparison fails.
    pub(super) is_negated: bool,
}

impl Selector<'_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let Recipe::Op(op, [a, b, c]) = self.values.recipe(result) else {
            unreachable!("{result} has no recipe")
        };
        let ty = self.values.ty(a);
        match op {
            Op::Select => {
                let Condition {
                    op,
                    ty,
                    sides: [left, right],
                    is_negated,
                } = self.condition(a);
                let [then, otherwise] = if is_negated { [c, b] } else { [b, c] }
                    .map(|arm| Operand::Register(self.register(arm)));
                self.define(
                    Opcode::Select(op),
                    ty,
                    result,
                    &[left, right, then, otherwise],
                );
            }
            Op::Add if self.sum_as_address(result, a, b) => {}
            _ if op.is_comparison() => {
                let Condition { op, sides, .. } = self.comparison(op, a, b);
                self.define(Opcode::Compute(op), ty, result, &sides);
            }
            _ if op.arity() == 1 => {
                let operand = self.register_or_memory(op, a);
                self.define(Opcode::Compute(op), ty, result, &[operand]);
            }
            _ => {
                let (a, b) = if op.swapped() == Some(op) && self.is_better_last(a, b) {
                    (b, a)
                } else {
                    (a, b)
                };
                let operands = [
                    Operand::Register(self.register(a)),
                    self.last_operand(op, b),
                ];
                self.define(Opcode::Compute(op), ty, result, &operands);
            }
        }
    }

    /// The first operand may be overwritten, and only the last may be in memory.
    fn is_better_last(&self, a: ValueId, b: ValueId) -> bool {
        let lives_on = |value| self.is_needed(self.source(value));
        let is_good_last = self.values.recipe(b).is_constant() || self.foldable_load(b).is_some();
        !is_good_last && (self.foldable_load(a).is_some() || lives_on(a) && !lives_on(b))
    }

    /// Does a sum with a shift or a third term in one instruction, by the machine's address arithmetic.
    fn sum_as_address(&mut self, result: ValueId, a: ValueId, b: ValueId) -> bool {
        let is_used_once = |value| self.facts.get(value).uses == 1;
        let inner_sum = self.foldable(Op::Add, a).filter(|_| is_used_once(a));
        let address = match (inner_sum, self.values.as_signed(b).and_then(small_offset)) {
            (Some([x, y, _]), Some(offset)) => self.sum(x, y, offset),
            (_, None)
                if [a, b]
                    .into_iter()
                    .any(|term| is_used_once(term) && self.scaled(term).is_some()) =>
            {
                self.sum(a, b, 0)
            }
            _ => return false,
        };
        self.define(
            Opcode::Simple(Simple::Address),
            self.values.ty(result),
            result,
            &[Operand::Memory(address)],
        );
        true
    }

    /// Against an immediate, the first operand may be in memory.
    fn comparison(&mut self, op: Op, a: ValueId, b: ValueId) -> Condition {
        if let Some(mirrored) = op.swapped().filter(|_| self.backend.machine.mirrors(op)) {
            return self.comparison(mirrored, b, a);
        }
        let (ty, comparison) = (self.values.ty(a), if op == Op::And { Op::Ne } else { op });
        let sides = match self
            .immediate(Some(comparison), ty, b)
            .filter(|_| !ty.is_float())
        {
            Some(immediate) => [self.register_or_memory(comparison, a), immediate],
            None => [
                Operand::Register(self.register(a)),
                self.last_operand(comparison, b),
            ],
        };
        Condition {
            op,
            ty,
            sides,
            is_negated: false,
        }
    }

    pub(super) fn condition(&mut self, value: ValueId) -> Condition {
        let (op, a, b) = match self.values.recipe(value) {
            Recipe::Op(op, [a, b, _])
                if op.is_comparison() && self.is_worth_repeating(value, b) =>
            {
                (op, a, b)
            }
            _ => {
                let sides = [
                    Operand::Register(self.register(value)),
                    Operand::Immediate(1),
                ];
                return Condition {
                    op: Op::And,
                    ty: Type::I8,
                    sides,
                    is_negated: false,
                };
            }
        };
        let is_zero_test = matches!(op, Op::Eq | Op::Ne) && self.values.as_constant(b) == Some(0);
        match self
            .values
            .made_by(Op::And, a)
            .filter(|_| is_zero_test && self.facts.get(a).uses == 1)
        {
            Some([x, y, _]) => Condition {
                is_negated: op == Op::Eq,
                ..self.comparison(Op::And, x, y)
            },
            None => self.comparison(op, a, b),
        }
    }

    /// Comparing again is cheaper than keeping the outcome, unless that keeps two operands alive for long.
    fn is_worth_repeating(&self, comparison: ValueId, right: ValueId) -> bool {
        let definition = self.facts.get(comparison);
        definition.block == Some(self.block)
            || definition.uses == 1
            || self.values.as_constant(right).is_some()
    }

    /// Selects `*address = *address op x` as one instruction, if that is what storing `value` does.
    pub(super) fn update_in_place(&mut self, value: ValueId, address: ValueId) -> bool {
        let (ty, Recipe::Op(op, [a, b, _])) = (self.values.ty(value), self.values.recipe(value))
        else {
            return false;
        };
        if self.facts.get(value).uses > 1 || !self.backend.machine.updates_memory(op, ty) {
            return false;
        }
        let is_old = |operand| self.foldable_load(operand) == Some(address);
        let Some(other) = is_old(a)
            .then_some(b)
            .or((op.swapped() == Some(op) && is_old(b)).then_some(a))
        else {
            return false;
        };
        let other = self
            .immediate(Some(op), ty, other)
            .unwrap_or_else(|| Operand::Register(self.register(other)));
        let memory = Operand::Memory(self.address(address));
        self.emit(Opcode::Update(op), ty, &[memory, other]);
        true
    }
}
