//! From the CFA down: the return address, the caller's frame pointer, the registers that the convention
//! spills, those that it preserves, the slots, and outgoing arguments. The red zone is not used.

use ir_core::Frame;
use ir_core::allocated::Simple;
use ir_core::target::Target;
use ir_core::target::x86_64::{RBP, RSP};

use super::{FrameInst, FrameLowering, grow_stack, on, reset_stack};
use crate::layout::Needs;
use crate::{FrameBase, UnwindRow};

pub(super) struct X86_64;

const WORD: u32 = 8;

impl FrameLowering for X86_64 {
    fn pointer_depth(&self) -> u32 {
        2 * WORD
    }

    fn save_area(&self, needs: &Needs) -> u32 {
        WORD * (1
            + u32::from(needs.frame_pointer)
            + (needs.spilled.len() + needs.saved.len()) as u32)
    }

    fn prologue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::new();
        if needs.frame_pointer {
            code.extend([on(Simple::Save, &[RBP]), on(Simple::SetFramePointer, &[])]);
        }
        code.extend(
            needs
                .spilled
                .iter()
                .map(|&register| on(Simple::Push, &[register])),
        );
        code.extend(
            needs
                .saved
                .iter()
                .map(|&register| on(Simple::Save, &[register])),
        );
        // A call touches the stack as it pushes its return address.
        code.extend(grow_stack(
            frame.stack_depth - self.save_area(needs),
            Frame::PAGE_SIZE,
            needs,
        ));
        code
    }

    fn epilogue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::from_iter(self.shrink_stack(frame, needs));
        code.extend(
            needs
                .saved
                .iter()
                .rev()
                .map(|&register| on(Simple::Restore, &[register])),
        );
        code.extend((!needs.spilled.is_empty()).then(|| reset_stack(0)));
        code.extend(needs.frame_pointer.then(|| on(Simple::Restore, &[RBP])));
        code
    }
}

/// `rbp` in a function that sets up a frame pointer, and `rsp` in any other.
pub(super) fn dwarf_frame_base(frame: &Frame, rows: &[UnwindRow], target: &Target) -> FrameBase {
    match frame.pointer_depth {
        Some(depth) => FrameBase::register_or_cfa(RBP, depth, rows, target),
        None => FrameBase::register_or_cfa(RSP, frame.stack_depth, rows, target),
    }
}
