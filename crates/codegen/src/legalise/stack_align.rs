//! Stack space that needs more alignment than the stack has.
//!
//! The stack is never realigned for it. The space is padded instead, and its address is rounded up.
//! A debugger does the same arithmetic, from the same recipe.

use std::mem;

use ir_core::ssa::{Builder, Function, Intrinsic, Opcode};
use ir_core::target::Target;
use ir_core::{BlockId, Op, Recipe, Slot, SlotId, SlotRole, ValueId};

use super::edit::{add_slot, insert_at_start};
use super::legaliser::Legaliser;

/// A value that is an address within an over-aligned slot. The order of the fields sorts these by
/// slot and offset, so that the code does not depend on the numbers of values.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SlotAddress {
    /// An index into the list of over-aligned slots.
    slot_index: usize,
    offset: i64,
    value: ValueId,
}

/// Replaces each over-aligned slot with a padded one, and computes its addresses on entry.
pub(super) fn align_slots(function: &mut Function, target: &Target) {
    let mut over_aligned = Vec::new();
    for (id, slot) in function.frame.slots.iter() {
        let is_memory = matches!(slot.role, SlotRole::Local | SlotRole::Mirror);
        if is_memory && slot.align > target.stack_align {
            over_aligned.push(id);
        }
    }
    if over_aligned.is_empty() {
        return;
    }
    let addresses = addresses_within(function, &over_aligned);
    insert_at_start(function, BlockId::ENTRY, |builder| {
        let pad = |&slot| pad_slot(builder, slot, target);
        let starts: Vec<_> = over_aligned.iter().map(pad).collect();
        // An address that only a binding names costs nothing: selection skips what no code needs.
        for address in addresses {
            let start = starts[address.slot_index];
            let aligned = builder.binary_with(Op::Add, start, address.offset);
            builder.function.values.replace(address.value, aligned);
        }
    });
}

/// All addresses within some slots, which are given in order.
fn addresses_within(function: &Function, slots: &[SlotId]) -> Vec<SlotAddress> {
    let mut addresses = Vec::new();
    for value in function.values.ids() {
        if let Recipe::Slot(slot, offset) = function.values.recipe(value)
            && let Ok(slot_index) = slots.binary_search(&slot)
        {
            addresses.push(SlotAddress {
                slot_index,
                offset,
                value,
            });
        }
    }
    addresses.sort_unstable();
    addresses
}

/// Empties a slot, and adds a padded one in its stead. Returns the aligned address within that.
fn pad_slot(builder: &mut Builder, id: SlotId, target: &Target) -> ValueId {
    let empty = Slot::new(SlotRole::Local, 0, 1);
    let original = mem::replace(&mut builder.function.frame.slots[id], empty);
    let padding = original.align - target.stack_align;
    let size = original.size.saturating_add(padding.into());
    let padded = Slot {
        risk: original.risk,
        ..Slot::new(SlotRole::Local, size, target.stack_align)
    };
    let start = add_slot(builder.function, padded, target.address_type());
    round_up(builder, start, original.align.into())
}

/// Allocates stack space at run time. The `Allocate` that is left moves the stack pointer by a
/// multiple of the stack's alignment, and asks for no more alignment than that.
pub(super) fn allocate_aligned(legaliser: &mut Legaliser, size: ValueId, align: u64) -> ValueId {
    let stack_align = u64::from(legaliser.context.target.stack_align);
    let ty = legaliser.ty(size);
    let padded = legaliser.binary_with(Op::Add, size, align.saturating_sub(stack_align));
    let builder = &mut *legaliser.builder;
    let rounded = round_up(builder, padded, stack_align);
    let args = [rounded, builder.constant(ty, stack_align)];
    let space = builder.produce(Opcode::Intrinsic(Intrinsic::Allocate), ty, &args);
    if align <= stack_align {
        return space;
    }
    round_up(builder, space, align)
}

fn round_up(builder: &mut Builder, value: ValueId, align: u64) -> ValueId {
    let raised = builder.binary_with(Op::Add, value, align as i64 - 1);
    builder.binary_with(Op::And, raised, -(align as i64))
}
