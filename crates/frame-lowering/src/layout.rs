//! What a frame has to hold, and where each slot goes.
//!
//! Invariant: every slot lies at a fixed distance from the CFA. One that needs more alignment than the
//! stack has was padded earlier, and the code aligns its address.

use std::cmp::Reverse;

use ir_core::allocated::{Function, Opcode, Operand, Simple};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Error, Frame, Slot, SlotRole};

use crate::targets::FrameLowering;

pub(crate) struct Needs {
    pub(crate) frame_pointer: bool,
    /// Registers that the convention wants in the frame, and does not want back.
    pub(crate) spilled: Vec<Reg>,
    /// Preserved registers that the code overwrites, other than the frame pointer.
    pub(crate) saved: Vec<Reg>,
    /// The code allocates stack space as it runs.
    pub(crate) moves_stack: bool,
    pub(crate) makes_calls: bool,
    pub(crate) probes_stack: bool,
}

impl Needs {
    pub(crate) fn of(function: &Function, target: &Target) -> Self {
        let (mut written, mut makes_calls, moves_stack) =
            (RegSet::EMPTY, false, function.moves_stack());
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            match inst.opcode {
                Opcode::Call {
                    convention,
                    is_tail: false,
                    ..
                } => {
                    makes_calls = true;
                    written = written | target.clobbered_by(convention);
                }
                Opcode::Simple(Simple::Entry) => continue,
                _ => {}
            }
            for operand in function.operands(inst) {
                if let &Operand::Result(register, _) = operand {
                    written.insert(register);
                }
            }
        }
        let convention = &target.conventions[function.header.convention];
        let frame_pointer = function.header.wants_frame_pointer;
        let is_saved_apart = |register| frame_pointer && Some(register) == target.frame_pointer;
        let saved = (written & convention.preserved)
            .iter()
            .filter(|&register| !is_saved_apart(register))
            .collect();
        Self {
            frame_pointer,
            spilled: convention.spilled_on_entry.clone(),
            saved,
            moves_stack,
            makes_calls,
            probes_stack: function.header.probes_stack,
        }
    }

    /// Every register that the prologue stores. None may be touched before it has.
    pub(crate) fn save_set(&self, target: &Target) -> RegSet {
        let pointer = target.frame_pointer.filter(|_| self.frame_pointer);
        self.spilled
            .iter()
            .chain(&self.saved)
            .copied()
            .chain(pointer)
            .collect()
    }
}

pub(crate) fn place_slots(
    frame: &mut Frame,
    needs: &Needs,
    lowering: &dyn FrameLowering,
    target: &Target,
) -> Result<(), Error> {
    let outgoing = frame.outgoing_size();
    let is_placed = |role| matches!(role, SlotRole::Incoming | SlotRole::Outgoing);
    let mut slots: Vec<_> = frame
        .slots
        .values_mut()
        .filter(|slot| !is_placed(slot.role))
        .collect();
    // Small slots go next to the register that addresses them, where their offsets are short.
    slots.sort_by_key(|slot| Reverse((slot.size, slot.role == SlotRole::Reserved)));
    if needs.frame_pointer {
        slots.reverse();
    }
    // An overrun must reach the guard before it reaches a saved register or a spilled value.
    if slots.iter().any(|slot| slot.role == SlotRole::Guard) {
        slots.sort_by_key(|slot| {
            (
                slot.role != SlotRole::Guard,
                slot.role != SlotRole::Local,
                Reverse(slot.size),
            )
        });
    }
    let depth = stack(slots, lowering.save_area(needs).into())?;
    let align = if needs.makes_calls || needs.moves_stack {
        target.stack_align
    } else {
        lowering.leaf_align(target)
    };
    frame.stack_depth = within_limit((depth + outgoing).next_multiple_of(align.into()))? as u32;
    frame.pointer_depth = needs.frame_pointer.then(|| lowering.pointer_depth());
    Ok(())
}

/// For a frame that holds nothing but the program's own memory. The small slots go lowest.
pub(crate) fn place_memory(frame: &mut Frame, target: &Target) -> Result<(), Error> {
    let mut slots: Vec<_> = frame
        .slots
        .values_mut()
        .filter(|slot| matches!(slot.role, SlotRole::Local | SlotRole::Guard))
        .collect();
    slots.sort_by_key(|slot| (slot.role != SlotRole::Guard, Reverse(slot.size)));
    frame.stack_depth =
        within_limit(stack(slots, 0)?.next_multiple_of(target.stack_align.into()))? as u32;
    Ok(())
}

/// Puts the slots one below another, from `depth` below the CFA. Returns the depth of the last.
fn stack(slots: Vec<&mut Slot>, mut depth: u64) -> Result<u64, Error> {
    for slot in slots {
        depth = within_limit(depth.saturating_add(slot.size))?.next_multiple_of(slot.align.into());
        slot.offset = -(depth as i64);
    }
    Ok(depth)
}

fn within_limit(depth: u64) -> Result<u64, Error> {
    let too_large = || {
        Error::new(format!(
            "the stack frame is larger than {} bytes",
            Frame::MAX_SIZE
        ))
    };
    (depth <= Frame::MAX_SIZE)
        .then_some(depth)
        .ok_or_else(too_large)
}
