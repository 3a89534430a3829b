//! Checks that the unwind rows, which follow from the frame effects, are true after each
//! instruction. That finds a stack move or a save whose effect is missing or has a wrong number.

use frame_lowering::UnwindRow;
use ir_core::Error;

use super::{Subject, row_at};
use crate::frame::State;

pub(super) fn check(subject: &Subject, rows: &[UnwindRow]) -> Result<(), Error> {
    let Subject {
        outline,
        listing,
        frames,
        ..
    } = subject;
    let needs_saves = listing.has_return() && !outline.function.header.is_outermost;
    for (index, instruction, before) in frames.reached(listing) {
        let offset = instruction.code.start;
        let step = &outline.function.steps[outline.step_at(offset)];
        // If the row is wrong already, an earlier instruction is to blame.
        let row = row_at(rows, offset);
        if offset == step.code.start && cfa_mistake(subject, row, before).is_some() {
            continue;
        }
        let after = frames.rules.after(instruction, before);
        for &next in &listing.successors[index] {
            let next = listing.instructions[next].code.start;
            // A step's effects hold only once all its instructions have run.
            if step.code.start < next && next < step.code.end {
                continue;
            }
            let row = row_at(rows, next);
            let mistake = cfa_mistake(subject, row, &after)
                .or_else(|| lost_cfa(subject, row, before, &after))
                .or_else(|| misplaced_save(subject, row, &after))
                .or_else(|| missing_save(subject, row, before, &after).filter(|_| needs_saves));
            if let Some(message) = mistake {
                return Err(outline.error(offset, message));
            }
        }
    }
    Ok(())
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

fn missing_save(
    subject: &Subject,
    row: &UnwindRow,
    before: &State,
    after: &State,
) -> Option<String> {
    let saved = row.saved.iter().map(|&(register, _)| register).collect();
    let lost = subject.frames.rules.overwritten(before, after) - saved;
    let name = &subject.target.registers[lost.iter().next()?].name;
    Some(format!(
        "the instruction overwrites the caller's `{name}`, and no effect has said where it is saved"
    ))
}
