//! Turns the changes that instructions make to the frame into frame effects.

use ir_core::Error;
use ir_core::finished::FrameEffect;
use ir_core::target::{RegSet, Target};

use crate::frame::{Frames, Rules, State};
use crate::instruction::{Instruction, Signing};
use crate::listing::Listing;
use crate::machine::Machine;
use crate::outline::Outline;

/// Finds the frame at each instruction, and fails unless unwind rows can describe it.
pub(super) fn follow_frame<'a>(
    listing: &mut Listing,
    outline: &Outline,
    machine: Machine,
    target: &'a Target,
) -> Result<Frames<'a>, Error> {
    let mut rules = Rules::new(outline.function, machine, target);
    let mut frames = Frames::new(listing, rules);
    if !has_true_frame_pointer(&frames, listing) {
        rules.frame_pointer = None;
        frames = Frames::new(listing, rules);
    }

    let needs_saves = listing.has_return() && !outline.function.header.is_outermost;
    for (index, instruction, before) in frames.reached(listing) {
        let fail = |message: String| Err(outline.error(instruction.code.start, message));
        // An earlier instruction is to blame.
        if !before.finds_cfa() {
            continue;
        }
        let after = rules.after(instruction, before);
        if !after.finds_cfa() && !outline.needs_cfa() {
            continue;
        }
        if !after.finds_cfa() {
            let message = "after the instruction the stack pointer lies at no fixed distance from \
                           the CFA, and there is no frame pointer";
            return fail(message.into());
        }
        let lost = rules.overwritten(before, &after) - after.saved;
        if let Some(register) = lost.iter().find(|_| needs_saves) {
            let name = &target.registers[register].name;
            return fail(format!(
                "the instruction overwrites the caller's `{name}`, which is not saved in the frame"
            ));
        }
        for &next in &listing.successors[index] {
            let joined = frames.before[next]
                .as_ref()
                .expect("it follows one that runs");
            if !joined.finds_cfa() || joined.saved != after.saved {
                let offset = listing.instructions[next].code.start;
                return fail(format!(
                    "paths reach {offset:#x} with different stack frames"
                ));
            }
        }
    }
    Ok(frames)
}

/// Whether the frame pointer's register serves as one. A compiler that omits the frame pointer may
/// keep the address of a variable there, for as long as it likes.
fn has_true_frame_pointer(frames: &Frames, listing: &Listing) -> bool {
    let Some(register) = frames.rules.frame_pointer else {
        return false;
    };
    let mut is_needed = false;
    let mut points_at_record = true;
    for (index, instruction, before) in frames.reached(listing) {
        let after = frames.rules.after(instruction, before);
        let is_dropped = before.frame_pointer.is_some() && after.frame_pointer.is_none();
        let successors = listing.successors[index].iter();
        let mut joined = successors.filter_map(|&next| frames.before[next].as_ref());
        if (is_dropped && !after.intact.contains(register))
            || joined.any(|state| state.frame_pointer != after.frame_pointer)
        {
            return false;
        }
        is_needed |= after.stack_pointer.is_none();
        let record = after.stored_at(register).map(i64::from);
        points_at_record &= after.frame_pointer.is_none() || after.frame_pointer == record;
    }
    is_needed || points_at_record
}

/// The effects that take the unwind rows from the state before an instruction to that after it.
pub(super) fn frame_effects(
    instruction: &Instruction,
    before: &State,
    after: &State,
    target: &Target,
) -> Vec<FrameEffect> {
    let mut effects = Vec::new();
    let distance = |from: Option<i64>, to: Option<i64>| Some((to? - from?) as i32);
    if let Some(value) = instruction.written_to(target.stack_pointer) {
        let base = value.as_sum().map(|(base, _)| base);
        effects.extend(if base == Some(target.stack_pointer) {
            distance(before.stack_pointer, after.stack_pointer).map(FrameEffect::MoveStack)
        } else {
            distance(before.frame_pointer, after.stack_pointer).map(FrameEffect::ResetStack)
        });
    }

    let mut restored = before.saved - after.saved;
    if after.frame_pointer != before.frame_pointer {
        match distance(after.stack_pointer, after.frame_pointer) {
            Some(offset) => effects.push(FrameEffect::SetFramePointer(offset)),
            None => restored = restored | target.frame_pointer.into_iter().collect::<RegSet>(),
        }
    }
    effects.extend(restored.iter().map(FrameEffect::Restore));
    for register in (after.saved - before.saved).iter() {
        let offset = after.stored_at(register).expect("what is saved is stored");
        effects.push(FrameEffect::Save(register, offset));
    }
    effects.extend(instruction.signing.map(|signing| match signing {
        Signing::Sign(_) => FrameEffect::Sign,
        Signing::Authenticate => FrameEffect::Authenticate,
    }));
    effects
}
