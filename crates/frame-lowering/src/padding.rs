//! Finds an argument to keep in a frame's padding.
//!
//! Where a frame has one word below its saved registers, a push allocates that word in fewer bytes
//! than a subtraction does. Any register will do, so we push an argument that the code keeps nowhere
//! else, and a backtrace can show it.

use ir_core::allocated::{Function, Opcode, Operand, Simple};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{BlockId, Slot, SlotId, SlotRole};

use crate::needs::Needs;

/// An argument's register, and the slot that pushing it fills.
#[derive(Clone, Copy)]
pub(crate) struct Filler {
    pub(crate) register: Reg,
    pub(crate) slot: SlotId,
}

/// The filler for a frame that has been laid out, whose saved registers take `save_area` bytes.
pub(crate) fn filler(
    function: &mut Function,
    needs: &Needs,
    save_area: u32,
    target: &Target,
) -> Option<Filler> {
    let word = target.address_type().bytes();
    let depth = function.frame.stack_depth;
    if !needs.makes_calls || depth != save_area + word {
        return None;
    }
    let register = argument_to_keep(function, target)?;
    let slots = &mut function.frame.slots;
    let occupant = slots
        .iter()
        .find(|(_, slot)| slot.role != SlotRole::Incoming);
    let slot = match occupant {
        Some((id, slot)) if slot.role == SlotRole::Spill => id,
        Some(_) => return None,
        None => slots.push(Slot {
            offset: -i64::from(depth),
            ..Slot::new(SlotRole::Spill, word.into(), word)
        }),
    };
    Some(Filler { register, slot })
}

/// An integer argument that no move copies to a place that survives calls. The first is left to its
/// entry value, since it tends to be an object that the caller holds on to. Failing that, one that
/// is kept anyway still makes for a shorter prologue.
fn argument_to_keep(function: &Function, target: &Target) -> Option<Reg> {
    let mut insts = function.blocks[BlockId::ENTRY].insts.iter();
    let entry = insts.find(|inst| inst.opcode == Opcode::Simple(Simple::Entry))?;
    let arguments = function
        .operands(entry)
        .iter()
        .filter_map(|operand| match *operand {
            Operand::Result(register, Some(value)) if !function.values.ty(value).is_float() => {
                Some(register)
            }
            _ => None,
        });
    let arguments: Vec<Reg> = arguments.collect();
    let kept = kept_arguments(function, target);
    let is_kept = |register: &&Reg| kept.contains(**register);
    let lost = arguments.iter().skip(1).find(|register| !is_kept(register));
    lost.or(arguments.iter().find(is_kept)).copied()
}

/// The registers that are copied to a slot or a preserved register ahead of the first call, in
/// the order of the code.
fn kept_arguments(function: &Function, target: &Target) -> RegSet {
    let preserved = target.conventions[function.header.convention].preserved;
    let is_lasting = |place| match place {
        Operand::Result(register, _) => preserved.contains(register),
        _ => true,
    };
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    let before_call =
        insts.take_while(|inst| !matches!(inst.opcode, Opcode::Call { is_tail: false, .. }));
    let moves = before_call.filter(|inst| inst.opcode == Opcode::Simple(Simple::Move));
    let kept = moves.filter_map(|inst| match *function.operands(inst) {
        [to, Operand::Register(from)] if is_lasting(to) => Some(from),
        _ => None,
    });
    kept.collect()
}
