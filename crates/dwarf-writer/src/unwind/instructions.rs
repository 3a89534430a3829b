//! Turns unwind rows into call frame instructions, each of which says how a row differs from the
//! one before it.

use frame_lowering::UnwindRow;
use gimli::Register;
use gimli::write::CallFrameInstruction::{
    self, Cfa, CfaOffset, CfaRegister, NegateRaState, Offset, RememberState, Restore, RestoreState,
};
use gimli::write::FrameDescriptionEntry;
use ir_core::target::{Reg, Target};
use smallvec::{SmallVec, smallvec};

/// We look this many rows back for a state to remember. An epilogue is never longer.
const LOOK_BACK: usize = 64;

/// The instructions that lead to one row.
type Change = SmallVec<[CallFrameInstruction; 2]>;

/// Adds the instructions for a function's rows, of which there must be at least one.
pub(super) fn add_instructions(
    fde: &mut FrameDescriptionEntry,
    target: &Target,
    rows: &[UnwindRow],
) {
    // The CIE has set the first row's CFA, and saved no register.
    let initial = UnwindRow {
        saved: SmallVec::new(),
        is_signed: false,
        ..rows[0]
    };
    let mut changes = Vec::with_capacity(rows.len());
    let mut previous = &initial;
    for row in rows {
        changes.push(difference(target, previous, row));
        previous = row;
    }
    restore_remembered_states(target, rows, &mut changes);
    for (row, change) in rows.iter().zip(changes) {
        for instruction in change {
            fde.add_instruction(row.offset, instruction);
        }
    }
}

/// Code after an epilogue returns to the state before that epilogue. Where that takes several
/// instructions, it is shorter to remember the state and restore it.
///
/// These pairs never overlap, so an unwinder needs room for only one remembered state.
fn restore_remembered_states(target: &Target, rows: &[UnwindRow], changes: &mut [Change]) {
    let mut last_restored = 0;
    for index in 1..rows.len() {
        if changes[index].len() <= 1 {
            continue;
        }
        let earliest = last_restored.max(index.saturating_sub(LOOK_BACK));
        let is_same = |&other: &usize| difference(target, &rows[other], &rows[index]).is_empty();
        let Some(same) = (earliest..index - 1).rfind(is_same) else {
            continue;
        };
        // The state of row `same` is remembered just before the next row changes it.
        changes[same + 1].insert(0, RememberState);
        changes[index] = smallvec![RestoreState];
        last_restored = index;
    }
}

/// The instructions that turn the state of one row into that of another.
fn difference(target: &Target, from: &UnwindRow, to: &UnwindRow) -> Change {
    let mut change = Change::new();
    let has_new_register = from.cfa_register != to.cfa_register;
    let has_new_offset = from.cfa_offset != to.cfa_offset;
    if has_new_register && has_new_offset {
        change.push(Cfa(column(target, to.cfa_register), to.cfa_offset));
    } else if has_new_register {
        change.push(CfaRegister(column(target, to.cfa_register)));
    } else if has_new_offset {
        change.push(CfaOffset(to.cfa_offset));
    }
    if from.is_signed != to.is_signed {
        change.push(NegateRaState);
    }
    for &(register, offset) in &to.saved {
        if !from.saved.contains(&(register, offset)) {
            change.push(Offset(column(target, register), offset));
        }
    }
    for &(register, _) in &from.saved {
        let is_still_saved = to.saved.iter().any(|&(other, _)| other == register);
        if !is_still_saved {
            change.push(Restore(column(target, register)));
        }
    }
    change
}

/// A register's column in the unwind table, which is its DWARF number.
pub(super) fn column(target: &Target, register: Reg) -> Register {
    Register(target.registers[register].dwarf)
}
