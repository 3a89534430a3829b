//! Which values code can use at the end of the block that is being rebuilt.

use ir_core::graph::Dominators;
use ir_core::ssa::{Builder, Function, Opcode};
use ir_core::{BlockId, Op, Recipe, SecondaryMap, ValueId, Values};
use smallvec::SmallVec;

/// How many operations of a binding's expression are looked through, or computed again.
pub(super) const MAX_OPERATIONS: usize = 64;

/// Follows a walk in reverse postorder.
pub(super) struct Available {
    dominators: Dominators,
    /// The blocks of the values whose definitions the walk has passed.
    definitions: SecondaryMap<ValueId, Option<BlockId>>,
}

impl Available {
    pub(super) fn new(function: &Function, dominators: Dominators) -> Self {
        Self {
            dominators,
            definitions: SecondaryMap::with_capacity(function.values.len()),
        }
    }

    pub(super) fn define(&mut self, values: &[ValueId], block: BlockId) {
        for &value in values {
            self.definitions[value] = Some(block);
        }
    }

    /// Whether a value is a constant, or an instruction or parameter that dominates has defined it.
    pub(super) fn has(&self, value: ValueId, block: BlockId, values: &Values) -> bool {
        match self.definitions[value] {
            Some(defining) => self.dominators.dominates(defining, block),
            None => {
                let recipe = values.recipe(value);
                recipe.is_constant() && recipe != Recipe::Undefined
            }
        }
    }

    /// Keeps alive until here what a debugger needs to work out a value.
    pub(super) fn keep(&self, builder: &mut Builder, value: ValueId) {
        let mut pending: SmallVec<[ValueId; 4]> = SmallVec::from_slice(&[value]);
        for _ in 0..MAX_OPERATIONS {
            let Some(value) = pending.pop() else { break };
            let values = &builder.function.values;
            if self.definitions[value].is_some() && self.has(value, builder.block, values) {
                builder.push(Opcode::Keep, &[], &[value]);
            } else {
                pending.extend_from_slice(values.operands(value));
            }
        }
    }

    /// Schedules whatever a value's recipe needs, unless that might trap. If it fails, dead-code
    /// removal drops what it has scheduled.
    pub(super) fn compute(&self, builder: &mut Builder, value: ValueId) -> Option<ValueId> {
        let mut budget = MAX_OPERATIONS;
        self.compute_within(builder, value, &mut budget)
    }

    fn compute_within(
        &self,
        builder: &mut Builder,
        value: ValueId,
        budget: &mut usize,
    ) -> Option<ValueId> {
        let values = &builder.function.values;
        let value = values.resolve(value);
        if self.has(value, builder.block, values) {
            return Some(value);
        }
        let recipe = values.recipe(value);
        let Recipe::Op(op, _) = recipe else {
            return None;
        };
        if matches!(op, Op::Read | Op::AddressOf) || values.may_trap(value) {
            return None;
        }
        *budget = budget.checked_sub(1)?;
        let mut operands = SmallVec::<[ValueId; 3]>::new();
        for &operand in recipe.operands() {
            operands.push(self.compute_within(builder, operand, budget)?);
        }
        Some(builder.compute(op, builder.ty(value), &operands))
    }
}
