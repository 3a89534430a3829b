//! Decides which loads become operands of their users, and keeps the lines of those that may fault.
//!
//! An instruction that faults has to be on the line of the load. So a load that may fault is folded
//! only into the instruction that comes next, which can then take the load's place in the source
//! with no other line running out of order. A mark at the load tells the assembler to do that.

use ir_core::allocated::{Opcode, Operand};
use ir_core::source::PositionId;
use ir_core::ssa::{self, Inst};
use ir_core::{Linkage, Recipe, Type, ValueId};

use super::selector::Selector;

impl Selector<'_> {
    /// The address of the load that defines the value, if the current instruction is its only user
    /// and can read the memory itself.
    pub(super) fn foldable_load(&self, value: ValueId) -> Option<ValueId> {
        let load = self.facts.get(value);
        let address = load.loaded_from?;
        let sees_same_memory = load.block == Some(self.block) && load.epoch == self.epoch;
        if load.uses != 1 || !sees_same_memory || self.is_needed(value) {
            return None;
        }
        let may_move = !self.may_fault(address) || self.adjacent_load(value).is_some();
        may_move.then_some(address)
    }

    /// The memory operand that stands for a foldable load.
    pub(super) fn fold_load(&mut self, value: ValueId, address: ValueId) -> Operand {
        if self.may_fault(address)
            && let Some(load) = self.adjacent_load(value)
            && self.is_on_another_line(load.position)
        {
            self.load_to_mark = Some(value);
        }
        let promise = self.facts.get(value).promise;
        self.output.folded_load = self.regions.load(value, address, promise, self.values);
        self.memory_operand(address)
    }

    /// Marks where a load stood, if a later line's instruction has taken it in.
    pub(super) fn mark_if_folded(&mut self, inst: &Inst) {
        if self
            .load_to_mark
            .take_if(|load| inst.results() == [*load])
            .is_some()
        {
            self.position = inst.position;
            self.emit_hidden(Opcode::Load, Type::I64, &[]);
            self.output.end_group();
        }
    }

    /// Only the frame and the symbols that must exist are sure to be readable.
    fn may_fault(&self, address: ValueId) -> bool {
        match self.values.recipe(address) {
            Recipe::Slot(..) => false,
            Recipe::Symbol(symbol, _) => self.context.symbols[symbol].linkage == Linkage::Weak,
            _ => true,
        }
    }

    /// The load of a value, if all code between it and the current instruction only carries the
    /// value there, and so is being folded too.
    fn adjacent_load(&self, value: ValueId) -> Option<&Inst> {
        /// The longest such chain is the `and` and the comparison of a bit test.
        const MAX_CARRIERS: usize = 2;
        let mut code = self
            .earlier
            .iter()
            .rev()
            .filter(|inst| self.makes_code(inst));
        let mut user = code.next()?;
        for _ in 0..MAX_CARRIERS {
            if user.results() == [value] {
                break;
            }
            let before = code.next()?;
            let (&[carried], &[carrier]) = (before.results(), user.results()) else {
                return None;
            };
            let is_folded = self.facts.is_used_once(carrier) && !self.is_needed(carrier);
            if !is_folded || !user.uses(self.values).contains(&carried) {
                return None;
            }
            user = before;
        }
        (user.results() == [value]).then_some(user)
    }

    fn makes_code(&self, inst: &Inst) -> bool {
        if !inst.is_removable() {
            return !inst.is_debug() && inst.opcode != ssa::Opcode::Keep;
        }
        let result = inst.results()[0];
        self.facts.get(result).uses > 0 && self.skip_free_casts(result) == result
    }

    /// Whether a position has a line, which is not that of the current instruction.
    fn is_on_another_line(&self, position: Option<PositionId>) -> bool {
        let line_of = |id: PositionId| {
            let position = &self.context.positions[id];
            (position.line != 0).then_some((position.file, position.line, position.inlined_at))
        };
        let line = position.and_then(line_of);
        line.is_some() && line != self.position.and_then(line_of)
    }
}
