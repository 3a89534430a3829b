//! Checks that the unwind rows, which follow from the frame effects, are true after each
//! instruction. That finds a stack move or a save whose effect is missing or has a wrong number.

use frame_lowering::UnwindRow;
use ir_core::finished::Effect;
use ir_core::target::RegSet;
use ir_core::{Error, Storage};

use super::{Subject, row_at};
use crate::frame::State;
use crate::instruction::{Cell, Instruction, Term};

pub(super) fn check(subject: &Subject, rows: &[UnwindRow]) -> Result<(), Error> {
    let Subject {
        outline,
        listing,
        frames,
        ..
    } = subject;
    let needs_saves = listing.has_return() && !outline.function.header.is_outermost;
    let set_aside = kept_outside_frame(subject);
    for (index, instruction, before) in frames.reached(listing) {
        let offset = instruction.code.start;
        let step = &outline.function.steps[outline.step_at(offset)];
        // If the row is wrong already, an earlier instruction is to blame.
        let row = row_at(rows, offset);
        if offset == step.code.start && cfa_mistake(subject, row, before).is_some() {
            continue;
        }
        let after = frames.rules.after(instruction, before);
        let lost = frames.rules.overwritten(before, &after) - set_aside;
        let needs_cfa = outline.needs_cfa() && !switches_stack(subject, instruction);
        for &next in &listing.successors[index] {
            let next = listing.instructions[next].code.start;
            // A step's effects hold only once all its instructions have run.
            if step.code.start < next && next < step.code.end {
                continue;
            }
            let row = row_at(rows, next);
            let mistake = cfa_mistake(subject, row, &after)
                .or_else(|| lost_cfa(subject, row, before, &after).filter(|_| needs_cfa))
                .or_else(|| misplaced_save(subject, row, &after))
                .or_else(|| missing_save(subject, row, lost).filter(|_| needs_saves));
            if let Some(message) = mistake {
                return Err(outline.error(offset, message));
            }
        }
    }
    Ok(())
}

/// The registers whose caller's value is copied to another register, or to memory elsewhere than in
/// the frame. No effect can describe such a save.
fn kept_outside_frame(subject: &Subject) -> RegSet {
    let rules = &subject.frames.rules;
    let mut kept = RegSet::EMPTY;
    for (_, instruction, state) in subject.frames.reached(subject.listing) {
        for write in &instruction.writes {
            let is_in_frame =
                matches!(write.to, Cell::Memory(memory) if rules.locate(memory, state).is_some());
            if !is_in_frame
                && let Some(register) = rules.intact_source(&write.from, state)
                && !state.saved.contains(register)
            {
                kept.insert(register);
            }
        }
    }
    kept
}

/// Whether an instruction loads another stack's pointer, and an effect says so. The rows then
/// describe the frame that lies there, as in a switch between coroutines.
fn switches_stack(subject: &Subject, instruction: &Instruction) -> bool {
    let stack_pointer = subject.target.stack_pointer;
    let is_loaded = instruction.written_to(stack_pointer).is_some_and(|value| {
        let base = value.as_sum().map(|(base, _)| base);
        matches!(value, Term::Read(_)) || base.is_some_and(|base| base != stack_pointer)
    });
    let step = subject.outline.step_at(instruction.code.start);
    let effects = subject.outline.effects(step).iter();
    let mut written = effects.filter_map(Effect::written);
    is_loaded && written.any(|place| place.storage == Storage::Register(stack_pointer))
}

fn cfa_mistake(subject: &Subject, row: &UnwindRow, state: &State) -> Option<String> {
    let depth = -subject.frames.rules.pointee(row.cfa_register, state)?;
    let declared = row.cfa_offset;
    (depth != declared.into()).then(|| {
        let name = &subject.target.registers[row.cfa_register].name;
        format!(
            "the instruction leaves `{name}` {depth} bytes below the CFA, and its effects leave it \
             {declared} bytes below"
        )
    })
}

/// Finds that the row counts from a register which no longer points to a known place.
fn lost_cfa(subject: &Subject, row: &UnwindRow, before: &State, after: &State) -> Option<String> {
    let rules = &subject.frames.rules;
    let register = row.cfa_register;
    let was_known = rules.pointee(register, before).or(before.stack_pointer);
    (was_known.is_some() && rules.pointee(register, after).is_none()).then(|| {
        let name = &subject.target.registers[register].name;
        format!(
            "after the instruction `{name}` lies at no fixed distance from the CFA, and its \
             effects still find the CFA from there"
        )
    })
}

fn misplaced_save(subject: &Subject, row: &UnwindRow, state: &State) -> Option<String> {
    row.saved.iter().find_map(|&(register, declared)| {
        let offset = state.stored_at(register).filter(|&at| at != declared)?;
        let name = &subject.target.registers[register].name;
        state.saved.contains(register).then(|| {
            format!("`{name}` is saved at {offset} from the CFA, and its effect says {declared}")
        })
    })
}

fn missing_save(subject: &Subject, row: &UnwindRow, overwritten: RegSet) -> Option<String> {
    let saved = row.saved.iter().map(|&(register, _)| register).collect();
    let lost = overwritten - saved;
    let name = &subject.target.registers[lost.iter().next()?].name;
    Some(format!(
        "the instruction overwrites the caller's `{name}`, and no effect has said where it is saved"
    ))
}
