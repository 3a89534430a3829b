//! A slot through which bits pass from one kind of register to another.
//!
//! Invariant: nothing stays in it from one operation to the next, so one slot serves a whole pass.

use ir_core::ssa::Builder;
use ir_core::target::Target;
use ir_core::{Recipe, Slot, SlotId, SlotRole, ValueId};

/// An array of cells, which is added to the frame on first use and grows as needed.
#[derive(Default)]
pub(super) struct Scratch {
    slot: Option<SlotId>,
}

impl Scratch {
    /// The size and alignment of a cell, which holds any one float.
    pub(super) const CELL_SIZE: u32 = 16;

    /// The address of the cell with this index.
    pub(super) fn cell(&mut self, builder: &mut Builder, target: &Target, index: u32) -> ValueId {
        let slots = &mut builder.function.frame.slots;
        let add_slot = || slots.push(Slot::new(SlotRole::Local, 0, Self::CELL_SIZE));
        let id = *self.slot.get_or_insert_with(add_slot);

        let offset = index * Self::CELL_SIZE;
        let end = u64::from(offset + Self::CELL_SIZE);
        slots[id].size = slots[id].size.max(end);
        let address = Recipe::Slot(id, offset.into());
        builder
            .function
            .values
            .intern(target.address_type(), address)
    }
}
