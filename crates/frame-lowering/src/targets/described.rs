//! A target that a client describes as data. The client writes its own prologues.

use ir_core::Frame;
use ir_core::target::Target;

use crate::{FrameBase, UnwindRow};

/// The frame pointer if the function sets one, and otherwise the stack pointer.
pub(super) fn dwarf_frame_base(frame: &Frame, rows: &[UnwindRow], target: &Target) -> FrameBase {
    let (register, depth) = frame.base(target);
    FrameBase::register_or_cfa(register, depth, rows, target)
}
