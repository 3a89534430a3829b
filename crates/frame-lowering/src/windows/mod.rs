//! The unwind table of Windows, made from the same rows as the call frame information.
//!
//! An *entry* of that table describes one prologue, and takes the frame that it builds to hold for
//! the rest of its code, the *body*, apart from epilogues of certain forms. Rows can say more. So a
//! function is cut into *runs*: each stretch that is neither body nor such an epilogue gets an entry
//! of its own, which states its row outright. Most functions are one run.
//!
//! Invariant: at each instruction the table finds what the row does, or the function is refused.

mod aarch64;
mod point;
mod runs;
mod x86_64;

use ir_core::finished::Function;
use ir_core::target::{Isa, Target};
use ir_core::{Error, WindowsUnwindEntry};

pub use self::point::{Observed, Reach};
use self::point::{Point, Subject, has_personality, row_at};
use crate::UnwindRow;

/// The entries of a function, given its rows and all its instructions in order.
pub fn windows_unwind_entries(
    function: &Function,
    rows: &[UnwindRow],
    instructions: &[Observed],
    target: &Target,
) -> Result<Vec<WindowsUnwindEntry>, Error> {
    if function.header.is_outermost {
        return Err(Error::new(
            "Windows' unwind table cannot say that a function is outermost. Describe its frame as \
             any other, and start a stack of your own with a return address of zero",
        ));
    }
    // Each such change takes an entry, which a function with a personality cannot spare.
    let rows = if has_personality(function) {
        rows.to_vec()
    } else {
        without_released_saves(rows, instructions)
    };
    let subject = Subject::new(function, &rows, instructions, target);
    if subject.points.is_empty() {
        return Ok(Vec::new());
    }
    check_return_addresses(&subject)?;
    match target.isa {
        Some(Isa::X86_64) => x86_64::entries(&subject),
        _ => aarch64::entries(&subject),
    }
}

/// Rows may go on naming a register's slot after it is restored and the stack pointer has passed
/// that slot, as Cranelift's do. But Windows handles an exception in the memory there.
fn without_released_saves(rows: &[UnwindRow], instructions: &[Observed]) -> Vec<UnwindRow> {
    let mut refined = Vec::<UnwindRow>::new();
    for instruction in instructions {
        let offset = instruction.code.start;
        let mut row = row_at(rows, offset).clone();
        row.offset = offset;
        if let Some(depth) = instruction.stack_depth {
            let intact = instruction.intact;
            row.saved
                .retain(|&mut (register, at)| at >= -depth || !intact.contains(register));
        }
        if refined.last().is_none_or(|last| !last.has_same_rules(&row)) {
            refined.push(row);
        }
    }
    refined
}

/// Windows looks a caller up at its return address, and not at the call. The two differ after a
/// call that never returns, or whose callee pops its arguments.
fn check_return_addresses(subject: &Subject) -> Result<(), Error> {
    for (index, call) in subject.calls() {
        let has_same_frame = |next: &Point| next.is_dead() || next.row.has_same_rules(call.row);
        if !subject.points.get(index + 1).is_some_and(has_same_frame) {
            return Err(subject.error(
                call,
                "Windows finds a caller's frame at the return address, where this call's frame has \
                 ended. If the call never returns, put a trap after it. If its callee pops \
                 arguments, set a frame pointer",
            ));
        }
    }
    Ok(())
}
