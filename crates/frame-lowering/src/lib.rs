//! Internal: use it through `dwarfsmith`. Gives allocated code its stack frame, and says how to
//! find that frame again in finished code.
//!
//! Before encoding, [`lower_frame`] finds what the frame has to hold (`needs`), gives each slot its
//! offset (`layout`), and inserts the target's prologue and epilogues (`shrink_wrap`).
//!
//! After encoding, [`unwind_rows`] and [`dwarf_frame_base`] read only the finished code. So they
//! serve a client's own code as well as ours. [`windows_unwind_entries`] restates the rows for Windows.
//!
//! The *CFA*, or canonical frame address, is the stack pointer's value just before the call. A
//! *depth* is a distance below it, in bytes.

mod frame_base;
mod layout;
mod needs;
mod padding;
mod prologue;
mod shrink_wrap;
mod targets;
mod unwind;
mod windows;

use ir_core::allocated::Function;
use ir_core::target::Target;
use ir_core::{Error, Frame};

pub use frame_base::{BaseLocation, FrameBase};
pub use shrink_wrap::save_point;
pub use targets::{WasmPrologue, dwarf_frame_base};
pub use unwind::{UnwindRow, unwind_rows};
pub use windows::{Observed, Reach, windows_unwind_entries};

use needs::Needs;

/// Lays out the frame of a machine with registers, and adds the prologue and epilogues.
pub fn lower_frame(function: &mut Function, target: &Target) -> Result<(), Error> {
    let lowering = targets::lowering(target).expect("only built-in targets have allocated code");
    let mut needs = Needs::of(function, target);
    layout::place_all_slots(&mut function.frame, &needs, lowering, target)?;
    needs.filler = padding::filler(function, &needs, lowering.save_area(&needs), target);
    let prologue = lowering.prologue(&function.frame, &needs);
    let epilogue = lowering.epilogue(&function.frame, &needs);
    shrink_wrap::insert(function, target, &needs, &prologue, &epilogue);
    Ok(())
}

/// Lays out the frame of a machine without registers, whose code generator writes the prologue.
pub fn lay_out_frame(frame: &mut Frame, target: &Target) -> Result<(), Error> {
    layout::place_local_slots(frame, target)
}
