//! What a machine with registers must say about its frames, and the instruction sequences that the
//! prologues and epilogues of such machines share.

use ir_core::Frame;
use ir_core::allocated::{Operand, Simple};
use ir_core::target::{Reg, Target};

use crate::needs::Needs;

/// A frame that is probed takes a loop, and not an instruction pair for each page, if it has more
/// pages than this.
const MAX_UNROLLED_PAGES: u32 = 2;

/// A register machine's part in frame lowering. No method has a default, so that a new target has
/// to answer each question.
pub(crate) trait FrameLowering {
    /// How far below the CFA the frame pointer lies, when there is one.
    fn pointer_depth(&self) -> u32;

    /// How many bytes below the CFA the return address and the saved registers take.
    fn save_area(&self, needs: &Needs) -> u32;

    /// The alignment that the stack pointer keeps even in a function that makes no calls.
    fn leaf_align(&self, target: &Target) -> u32;

    /// The instructions that set up a frame that has been laid out.
    fn prologue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst>;

    /// The instructions that undo the prologue. The return is not among them.
    fn epilogue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst>;
}

/// An instruction of a prologue or epilogue, before it is put in a function.
pub(crate) struct FrameInst {
    pub(crate) opcode: Simple,
    pub(crate) operands: Vec<Operand>,
}

impl FrameInst {
    pub(crate) fn new(opcode: Simple, registers: &[Reg]) -> Self {
        let operands = registers.iter().copied().map(Operand::Register).collect();
        Self { opcode, operands }
    }

    fn with_immediate(opcode: Simple, immediate: i64) -> Self {
        let operands = vec![Operand::Immediate(immediate)];
        Self { opcode, operands }
    }

    /// Sets the stack pointer to the frame pointer plus `offset`.
    pub(crate) fn reset_stack(offset: i64) -> Self {
        Self::with_immediate(Simple::ResetStack, offset)
    }
}

fn move_stack(code: &mut Vec<FrameInst>, bytes: i64) {
    if bytes != 0 {
        code.push(FrameInst::with_immediate(Simple::MoveStack, bytes));
    }
}

/// Moves the stack pointer down by `bytes`. If the stack is probed, at most `max_unprobed` bytes at
/// the bottom are left untouched.
pub(crate) fn grow_stack(code: &mut Vec<FrameInst>, bytes: u32, max_unprobed: u32, needs: &Needs) {
    if !needs.probes_stack {
        move_stack(code, -i64::from(bytes));
        return;
    }
    let pages = bytes / Frame::PAGE_SIZE;
    let rest = bytes % Frame::PAGE_SIZE;

    // The loop needs a frame pointer to unwind by. It may also overwrite the word below the saved
    // registers, so the first page is allocated ahead of it.
    let uses_loop = needs.frame_pointer && pages > MAX_UNROLLED_PAGES;
    let unrolled = if uses_loop { 1 } else { pages };
    for _ in 0..unrolled {
        move_stack(code, -i64::from(Frame::PAGE_SIZE));
        code.push(FrameInst::new(Simple::Probe, &[]));
    }
    if uses_loop {
        let remaining = i64::from(pages - unrolled);
        code.push(FrameInst::with_immediate(Simple::ProbePages, remaining));
    }
    move_stack(code, -i64::from(rest));
    if rest > max_unprobed {
        code.push(FrameInst::new(Simple::Probe, &[]));
    }
}

/// Brings the stack pointer back up to the saved registers.
pub(crate) fn shrink_stack(
    code: &mut Vec<FrameInst>,
    lowering: &impl FrameLowering,
    frame: &Frame,
    needs: &Needs,
) {
    let save_area = i64::from(lowering.save_area(needs));
    if needs.moves_stack {
        // How far the stack has grown is not known, so we go by the frame pointer.
        let offset = i64::from(lowering.pointer_depth()) - save_area;
        code.push(FrameInst::reset_stack(offset));
    } else {
        move_stack(code, i64::from(frame.stack_depth) - save_area);
    }
}
