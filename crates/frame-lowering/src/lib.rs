//! Internal: use it through `dwarfsmith`. Gives allocated code its stack frame, and says how to find that
//! frame again in finished code.

mod frame_base;
mod layout;
mod placement;
mod targets;
mod unwind;

pub use frame_base::{BaseLocation, FrameBase};
use ir_core::allocated::Function;
use ir_core::target::Target;
use ir_core::{Error, Frame};
pub use placement::save_point;
pub use targets::{WasmPrologue, dwarf_frame_base};
pub use unwind::{UnwindRow, unwind_rows};

/// Lays out the frame, and adds the prologue and epilogues.
pub fn lower_frame(function: &mut Function, target: &Target) -> Result<(), Error> {
    let lowering = targets::lowering(target).expect("only built-in targets have allocated code");
    let needs = layout::Needs::of(function, target);
    layout::place_slots(&mut function.frame, &needs, lowering, target)?;
    let (prologue, epilogue) = (
        lowering.prologue(&function.frame, &needs),
        lowering.epilogue(&function.frame, &needs),
    );
    placement::insert(function, target, &needs, &prologue, &epilogue);
    Ok(())
}

/// Lays out the frame of a machine without registers.
pub fn lay_out_frame(frame: &mut Frame, target: &Target) -> Result<(), Error> {
    layout::place_memory(frame, target)
}
