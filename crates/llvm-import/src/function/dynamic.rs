//! Saves the address and the lengths of a dynamic `alloca` in the frame.
//!
//! A debugger needs both to show a variable-length array, long after the code has last used them.
//! Debug information must not change the code, so they are saved even without it.

use ir_core::ssa::{Access, Opcode, Order};
use ir_core::{Op, Recipe, ValueId};

use super::Body;

/// The most values that are saved of the product that gives the number of elements.
const MAX_LENGTHS: usize = 7;

impl Body<'_, '_> {
    pub(super) fn save_allocation(&mut self, address: ValueId, count: ValueId) {
        // A GPU's debugger cannot follow a pointer into the frame.
        if self.context.target.features.has_kernels {
            return;
        }
        for length in self.lengths(count) {
            self.save(length);
        }
        self.save(address);
    }

    /// The number of elements and its factors, each of which may be the length of a dimension.
    fn lengths(&self, count: ValueId) -> Vec<ValueId> {
        let mut lengths = Vec::new();
        let mut pending = vec![count];
        while lengths.len() < MAX_LENGTHS
            && let Some(value) = pending.pop()
        {
            let recipe = self.values().recipe(value);
            if recipe.is_constant() || lengths.contains(&value) {
                continue;
            }
            lengths.push(value);
            match recipe {
                Recipe::Op(Op::Mul, [left, right, _]) => pending.extend([left, right]),
                Recipe::Op(Op::Shl, [left, ..]) => pending.push(left),
                _ => {}
            }
        }
        lengths
    }

    fn save(&mut self, value: ValueId) {
        let size = self.address_type.bytes();
        let slot = self.new_slot(size.into(), size);
        // No code reads the slot, so only a volatile store is sure to stay.
        let access = Access {
            order: Order::Volatile,
            ..Access::PLAIN
        };
        self.code.push(Opcode::Store(access), &[], &[value, slot]);
        self.notes.add_saved(self.point(), value, slot);
    }
}
