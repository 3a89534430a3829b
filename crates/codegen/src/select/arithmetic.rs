//! Selects pure operations. Legalisation has left only those that the machine supports.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::ssa::Math;
use ir_core::{Op, Recipe, ValueId};

use super::selector::Selector;

/// `(whole >> shift) & mask`.
struct Field {
    whole: ValueId,
    shift: i64,
    mask: i64,
}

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
        } else if op == Op::Mul
            && let Some(factor @ (3 | 5 | 9)) = self.values.as_constant(b)
        {
            self.multiply_by_address(result, a, factor);
        } else if op == Op::Shl
            && let Some(field) = self.scaled_field(a, b)
        {
            self.extract_field(result, field);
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

    /// Multiplies by one more than a power of two, as the address `a + (a << shift)`.
    fn multiply_by_address(&mut self, result: ValueId, a: ValueId, factor: u64) {
        let register = self.register(a);
        let address = Address {
            index: Some(register),
            shift: factor.ilog2() as u8,
            ..Address::new(Base::Register(register), 0)
        };
        let opcode = Opcode::Simple(Simple::Address);
        self.define(
            opcode,
            self.values.ty(a),
            result,
            &[Operand::Memory(address)],
        );
    }

    /// Matches `((x >> right) & mask) << left`, which scales a bit field and needs only one shift.
    fn scaled_field(&self, field: ValueId, left: ValueId) -> Option<Field> {
        let only_use = |op, value| {
            self.foldable(op, value)
                .filter(|_| self.facts.is_used_once(value))
        };
        let narrow = only_use(Op::ZExt, field).map_or(field, |[narrow, ..]| narrow);
        let [shifted, mask, _] = only_use(Op::And, narrow)?;
        let [whole, right, _] = only_use(Op::LShr, shifted)?;
        let ty = self.values.ty(narrow);
        let left = self.values.as_constant(left)?;
        let count = self.values.as_constant(right)?.checked_sub(left)?;
        let mask = u128::from(self.values.as_constant(mask)?) << left.min(63);
        let mask = i64::from(i32::try_from(mask).ok()?);
        let is_possible = count > 0 && self.context.machine.accepts_immediate(Op::And, ty, mask);
        is_possible.then_some(Field {
            whole,
            shift: count as i64,
            mask,
        })
    }

    fn extract_field(&mut self, result: ValueId, field: Field) {
        let ty = self.values.ty(field.whole);
        let inputs = [
            self.register_operand(field.whole),
            Operand::Immediate(field.shift),
        ];
        let shifted = self.output.new_register(ty);
        let temporary = Operand::Result(shifted, None);
        self.emit_with_result(Opcode::Compute(Op::LShr), ty, temporary, &inputs);
        let inputs = [Operand::Register(shifted), Operand::Immediate(field.mask)];
        self.define(Opcode::Compute(Op::And), ty, result, &inputs);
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
