//! The frame on x86-64. From the CFA down it holds the return address, the caller's frame pointer,
//! the registers that the convention spills, those that it preserves, the slots, and outgoing
//! arguments. The red zone is not used.

use ir_core::Frame;
use ir_core::allocated::{Operand, Simple};
use ir_core::target::Target;
use ir_core::target::x86_64::{RBP, RSP};

use crate::needs::Needs;
use crate::prologue::{FrameInst, FrameLowering, grow_stack, shrink_stack};
use crate::{FrameBase, UnwindRow};

pub(super) struct X86_64;

/// How many bytes a push takes, and so does a return address.
const WORD_SIZE: u32 = 8;
/// A call touches the stack as it pushes its return address, so less than a page needs no probe.
const MAX_UNPROBED: u32 = Frame::PAGE_SIZE;

impl FrameLowering for X86_64 {
    /// The frame pointer points at the caller's, which lies below the return address.
    fn pointer_depth(&self) -> u32 {
        2 * WORD_SIZE
    }

    fn save_area(&self, needs: &Needs) -> u32 {
        let pushes = usize::from(needs.frame_pointer) + needs.spilled.len() + needs.saved.len();
        let return_address = WORD_SIZE;
        return_address + WORD_SIZE * pushes as u32
    }

    fn leaf_align(&self, _: &Target) -> u32 {
        WORD_SIZE
    }

    fn prologue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::new();
        if needs.frame_pointer {
            code.push(FrameInst::new(Simple::Save, &[RBP]));
            code.push(FrameInst::new(Simple::SetFramePointer, &[]));
        }
        for &register in &needs.spilled {
            code.push(FrameInst::new(Simple::Push, &[register]));
        }
        for &register in &needs.saved {
            code.push(FrameInst::new(Simple::Save, &[register]));
        }
        if let Some(filler) = needs.filler {
            code.push(FrameInst {
                opcode: Simple::Push,
                operands: vec![
                    Operand::Slot(filler.slot),
                    Operand::Register(filler.register),
                ],
            });
            return code;
        }
        let below_saves = frame.stack_depth - self.save_area(needs);
        grow_stack(&mut code, below_saves, MAX_UNPROBED, needs);
        code
    }

    fn epilogue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::new();
        shrink_stack(&mut code, self, frame, needs);
        for &register in needs.saved.iter().rev() {
            code.push(FrameInst::new(Simple::Restore, &[register]));
        }
        // Spilled registers are not restored, so the stack pointer skips them.
        if !needs.spilled.is_empty() {
            code.push(FrameInst::reset_stack(0));
        }
        if needs.frame_pointer {
            code.push(FrameInst::new(Simple::Restore, &[RBP]));
        }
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
