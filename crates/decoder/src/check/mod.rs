//! Compares what a client says of its code with what the bytes do, and reports the first mistake.
//!
//! A description may always say too much: an edge that is never taken, or a clobber of what is
//! kept, only hides values. So only what is missing is a mistake.

mod control;
mod memory;
mod platform;
mod ranges;
mod relocations;
mod unwinding;
mod writes;

use frame_lowering::UnwindRow;
use ir_core::Error;
use ir_core::finished::Function;
use ir_core::target::Target;

pub(crate) use control::end_at_last_calls;
pub(crate) use ranges::add_unseen_stack_moves;
pub use ranges::check_ranges;

use crate::frame::{Frames, Rules};
use crate::listing::{Listing, require_known};
use crate::machine::Machine;
use crate::outline::Outline;

/// A function's description, beside what its bytes do.
struct Subject<'a> {
    outline: &'a Outline<'a>,
    listing: &'a Listing,
    frames: &'a Frames<'a>,
    machine: Machine,
    target: &'a Target,
}

/// Checks the effects and edges of verified code, and the unwind rows that follow from them.
/// It does nothing on a target that has no decoder.
pub fn check_effects(
    function: &Function,
    rows: &[UnwindRow],
    target: &Target,
) -> Result<(), Error> {
    let Some(machine) = Machine::of(target) else {
        return Ok(());
    };
    let outline = Outline::new(function);
    let mut listing = Listing::new(&outline, machine, target)?;
    end_at_last_calls(&mut listing, &outline);
    let frames = Frames::new(&mut listing, Rules::new(function, machine, target));
    for (_, instruction, _) in frames.reached(&listing) {
        require_known(instruction, &outline)?;
    }
    let subject = Subject {
        outline: &outline,
        listing: &listing,
        frames: &frames,
        machine,
        target,
    };
    relocations::check_fields(&subject)?;
    relocations::check_types(&subject)?;
    platform::check(&subject)?;
    control::check(&subject)?;
    writes::check(&subject)?;
    memory::check(&subject)?;
    unwinding::check(&subject, rows)
}

/// The row that holds at an offset.
pub(crate) fn row_at(rows: &[UnwindRow], offset: u32) -> &UnwindRow {
    &rows[rows.partition_point(|row| row.offset <= offset) - 1]
}
