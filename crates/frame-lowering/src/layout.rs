//! Gives each slot its offset, and the frame its size.
//!
//! Invariant: every slot lies at a fixed distance from the CFA. One that needs more alignment than
//! the stack has was padded earlier, and the code aligns its address.

use std::cmp::Reverse;

use ir_core::target::Target;
use ir_core::{Error, Frame, Slot, SlotRole};

use crate::needs::Needs;
use crate::prologue::FrameLowering;

/// Lays out a register machine's frame: the save area, then the slots, then outgoing arguments.
pub(crate) fn place_all_slots(
    frame: &mut Frame,
    needs: &Needs,
    lowering: &dyn FrameLowering,
    target: &Target,
) -> Result<(), Error> {
    let outgoing_size = frame.outgoing_size();
    // The calling convention has placed the arguments already.
    let is_movable =
        |slot: &&mut Slot| !matches!(slot.role, SlotRole::Incoming | SlotRole::Outgoing);
    let mut slots: Vec<_> = frame.slots.values_mut().filter(is_movable).collect();
    sort_from_the_top(&mut slots, needs);
    let depth = place_downwards(slots, lowering.save_area(needs).into())?;

    let is_leaf = !needs.makes_calls && !needs.moves_stack;
    let align = if is_leaf {
        lowering.leaf_align(target)
    } else {
        target.stack_align
    };
    frame.stack_depth = aligned_depth(depth + outgoing_size, align)?;
    frame.pointer_depth = needs.frame_pointer.then(|| lowering.pointer_depth());
    Ok(())
}

/// Puts slots in the order in which they lie from the CFA down.
fn sort_from_the_top(slots: &mut [&mut Slot], needs: &Needs) {
    // Small slots go next to the register that addresses them, where their offsets are short. That
    // is the stack pointer at the bottom, or else the frame pointer at the top.
    slots.sort_by_key(|slot| Reverse((slot.size, slot.role == SlotRole::Reserved)));
    if needs.frame_pointer {
        slots.reverse();
    }
    sort_below_guard(slots);
}

/// An overrun must reach the guard before it reaches anything else that matters. So the guard goes
/// on top, then the program's memory from the likeliest to be overrun, and then mirrors and spills.
fn sort_below_guard(slots: &mut [&mut Slot]) {
    if !slots.iter().any(|slot| slot.role == SlotRole::Guard) {
        return;
    }
    slots.sort_by_key(|slot| {
        let is_guard = slot.role == SlotRole::Guard;
        let is_local = slot.role == SlotRole::Local;
        Reverse((is_guard, is_local, slot.risk, slot.size))
    });
}

/// Lays out a frame that holds nothing but the program's own memory. The guard goes on top, and the
/// small slots go lowest.
pub(crate) fn place_local_slots(frame: &mut Frame, target: &Target) -> Result<(), Error> {
    let is_memory = |slot: &&mut Slot| {
        matches!(
            slot.role,
            SlotRole::Local | SlotRole::Mirror | SlotRole::Guard
        )
    };
    let mut slots: Vec<_> = frame.slots.values_mut().filter(is_memory).collect();
    slots.sort_by_key(|slot| Reverse(slot.size));
    sort_below_guard(&mut slots);
    let depth = place_downwards(slots, 0)?;
    frame.stack_depth = aligned_depth(depth, target.stack_align)?;
    Ok(())
}

/// Puts the slots one below another, from `depth` below the CFA. Returns the depth of the last.
fn place_downwards(slots: Vec<&mut Slot>, mut depth: u64) -> Result<u64, Error> {
    for slot in slots {
        depth = depth.saturating_add(slot.size);
        check_depth(depth)?;
        depth = depth.next_multiple_of(slot.align.into());
        slot.offset = -(depth as i64);
    }
    Ok(depth)
}

/// The depth of a stack pointer that lies below `depth` bytes and has this alignment.
fn aligned_depth(depth: u64, align: u32) -> Result<u32, Error> {
    let aligned = depth.next_multiple_of(align.into());
    check_depth(aligned)?;
    Ok(aligned as u32)
}

fn check_depth(depth: u64) -> Result<(), Error> {
    let limit = Frame::MAX_SIZE;
    if depth > limit {
        let message = format!("the stack frame is larger than {limit} bytes");
        return Err(Error::new(message));
    }
    Ok(())
}
