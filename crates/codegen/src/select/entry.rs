//! Selects the function's entry, where its parameters arrive by the calling convention.
//!
//! Invariant: the `entry` instruction names the place of every parameter that is passed directly,
//! even one that no code uses, so that the debugger can show it.

use ir_core::allocated::{Operand, Simple};
use ir_core::ssa::{Passing, Signature};
use ir_core::target::Reg;
use ir_core::{BlockId, Slot, SlotRole, ValueId};

use super::selector::Selector;
use crate::abi::{ArgumentPlace, Arguments};
use crate::machine::{ConstrainedOperand, OperandList};

/// Whether an argument is the address of memory that is copied onto the stack. Legalisation has
/// already made the copy, or found its address, so selection has nothing to pass.
pub(super) fn is_by_value(signature: &Signature, index: usize) -> bool {
    matches!(signature.passing(index), Some(Passing::ByValue { .. }))
}

impl Selector<'_> {
    /// Pins each parameter that arrives on the stack to the slot in which it arrives.
    pub(super) fn pin_stack_arguments(&mut self) {
        let params = &self.function.blocks[BlockId::ENTRY].params;
        let places = Arguments::of_entry(self.function, self.context.target).places;
        for (index, &param) in params.iter().enumerate() {
            let ArgumentPlace::Stack(offset) = places[index] else {
                continue;
            };
            if is_by_value(&self.function.signature, index) {
                continue;
            }
            let size = self.move_type(param).bytes();
            let slot = self.frame.slots.push(Slot {
                role: SlotRole::Incoming,
                size: size.into(),
                align: size,
                offset,
                risk: None,
            });
            self.pinned_slots[param] = Some(slot);
            self.facts.mark_stack_argument(param);
        }
    }

    /// Emits the instruction that defines the function's parameters.
    pub(super) fn entry(&mut self) {
        let params = &self.function.blocks[BlockId::ENTRY].params;
        let places = Arguments::of_entry(self.function, self.context.target).places;
        let mut operands = OperandList::new();
        for (&param, place) in params.iter().zip(places) {
            if let ArgumentPlace::Register(physical) = place {
                // Even an unused one gets a register, so that the allocator takes care of it.
                let result = Operand::Result(self.own_register(param), Some(param));
                operands.push(ConstrainedOperand::fixed(result, physical));
            } else if let Some(slot) = self.pinned_slots[param] {
                operands.push(ConstrainedOperand::new(Operand::Incoming(slot, param)));
            }
        }
        self.emit_pseudo(Simple::Entry, &operands);
    }

    /// The operand for a value that arrives in a physical register, such as a call's result.
    ///
    /// A value that no code needs gets no virtual register, but is still named for the debugger.
    pub(super) fn fixed_result(&mut self, value: ValueId, physical: Reg) -> ConstrainedOperand {
        let register = if self.is_needed(value) {
            self.own_register(value)
        } else {
            physical
        };
        ConstrainedOperand::fixed(Operand::Result(register, Some(value)), physical)
    }
}
