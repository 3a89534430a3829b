//! A slot by which bits pass between kinds of register. Nothing stays in it from one operation to the next.

use ir_core::ssa::Builder;
use ir_core::target::Target;
use ir_core::{Recipe, Slot, SlotId, SlotRole, ValueId};

#[derive(Default)]
pub(super) struct Scratch(Option<SlotId>);

impl Scratch {
    pub(super) const CELL_SIZE: u32 = 16;

    /// The address of the cell with this index.
    pub(super) fn cell(&mut self, builder: &mut Builder, target: &Target, index: u32) -> ValueId {
        let slots = &mut builder.function.frame.slots;
        let id = *self
            .0
            .get_or_insert_with(|| slots.push(Slot::new(SlotRole::Local, 0, Self::CELL_SIZE)));
        slots[id].size = slots[id].size.max(((index + 1) * Self::CELL_SIZE).into());
        builder.function.values.intern(
            target.address_type(),
            Recipe::Slot(id, (index * Self::CELL_SIZE).into()),
        )
    }
}
