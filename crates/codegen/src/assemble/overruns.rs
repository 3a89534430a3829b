//! Says what a store overwrites if its address lies outside its own slot.
//!
//! Such a store is undefined, but it occurs: an optimiser may unroll a loop further than its array
//! allows, on a path that never runs. Its effects have to be true of its bytes all the same.

use ir_core::allocated::{Base, Inst, Opcode, Operand};
use ir_core::finished::Effect;
use ir_core::{Place, SlotRole, Storage};

use super::Assembler;

impl Assembler<'_> {
    /// Clobbers each of the compiler's own slots that a store reaches by mistake.
    pub(super) fn clobber_overrun_slots(&mut self, inst: &Inst, operands: &[Operand]) {
        let (Opcode::Store | Opcode::Update(_), &[Operand::Memory(address), ..]) =
            (inst.opcode, operands)
        else {
            return;
        };
        let (Base::Slot(own), None) = (address.base, address.index) else {
            return;
        };
        let frame = self.frame();
        let offset = i64::from(address.offset);
        let size = i64::from(inst.ty.bytes());
        if offset >= 0 && offset + size <= frame.slots[own].size as i64 {
            return;
        }

        let start = frame.offset_from_cfa(own) + offset;
        let mut overrun = Vec::new();
        for (id, slot) in &frame.slots {
            let base = frame.offset_from_cfa(id);
            let overlaps = start < base + slot.size as i64 && base < start + size;
            if overlaps && matches!(slot.role, SlotRole::Spill | SlotRole::Reserved) {
                overrun.push(Place::low(Storage::Slot(id), 8 * slot.size as u32));
            }
        }
        for place in overrun {
            self.effect(Effect::Clobber(place));
        }
    }
}
