//! What frame lowering asks of each target.

mod aarch64;
mod described;
mod nvptx;
mod wasm32;
mod x86_64;

use ir_core::allocated::{Operand, Simple};
use ir_core::target::{Isa, Reg, Target};
use ir_core::{Frame, finished};
pub use wasm32::WasmPrologue;

use crate::layout::Needs;
use crate::{FrameBase, UnwindRow};

/// An instruction of a prologue or epilogue.
pub(crate) type FrameInst = (Simple, Vec<Operand>);

fn on(opcode: Simple, registers: &[Reg]) -> FrameInst {
    (
        opcode,
        registers.iter().copied().map(Operand::Register).collect(),
    )
}

fn move_stack(bytes: i64) -> Option<FrameInst> {
    (bytes != 0).then(|| (Simple::MoveStack, vec![Operand::Immediate(bytes)]))
}

/// Moves the stack pointer down. Probes leave at most `unprobed` bytes at the bottom untouched.
fn grow_stack(bytes: u32, unprobed: u32, needs: &Needs) -> Vec<FrameInst> {
    let step = |bytes: u32, is_probed: bool| {
        move_stack(-i64::from(bytes))
            .into_iter()
            .chain(is_probed.then(|| on(Simple::Probe, &[])))
    };
    if !needs.probes_stack {
        return step(bytes, false).collect();
    }
    let (pages, rest) = (bytes / Frame::PAGE_SIZE, bytes % Frame::PAGE_SIZE);
    let unrolled = if needs.frame_pointer && pages > 2 {
        1
    } else {
        pages
    };
    let mut code: Vec<_> = (0..unrolled)
        .flat_map(|_| step(Frame::PAGE_SIZE, true))
        .collect();
    code.extend((pages > unrolled).then(|| {
        (
            Simple::ProbePages,
            vec![Operand::Immediate((pages - unrolled).into())],
        )
    }));
    code.extend(step(rest, rest > unprobed));
    code
}

fn reset_stack(offset: i64) -> FrameInst {
    (Simple::ResetStack, vec![Operand::Immediate(offset)])
}

pub(crate) trait FrameLowering {
    /// How far below the CFA the frame pointer lies, when there is one.
    fn pointer_depth(&self) -> u32;

    /// How many bytes below the CFA the return address and the saved registers take.
    fn save_area(&self, needs: &Needs) -> u32;

    /// The alignment that the stack pointer keeps even in a function that makes no calls.
    fn leaf_align(&self, target: &Target) -> u32 {
        target.address_type().bytes()
    }

    fn prologue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst>;

    fn epilogue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst>;

    /// Brings the stack pointer back up to the saved registers.
    fn shrink_stack(&self, frame: &Frame, needs: &Needs) -> Option<FrameInst> {
        let save_area = i64::from(self.save_area(needs));
        if needs.moves_stack {
            Some(reset_stack(i64::from(self.pointer_depth()) - save_area))
        } else {
            move_stack(i64::from(frame.stack_depth) - save_area)
        }
    }
}

/// That of a register machine.
pub(crate) fn lowering(target: &Target) -> Option<&'static dyn FrameLowering> {
    match target.isa? {
        Isa::X86_64 => Some(&x86_64::X86_64),
        Isa::Aarch64 => Some(&aarch64::Aarch64),
        // ptxas makes the prologue, and only it knows the stack pointer. So the base is the CFA.
        Isa::Nvptx => None,
        Isa::Wasm32 => None,
    }
}

/// A function's `DW_AT_frame_base`, and where that holds. LLVM calls this `getDwarfFrameBase`.
pub fn dwarf_frame_base(
    function: &finished::Function,
    rows: &[UnwindRow],
    target: &Target,
) -> FrameBase {
    match target.isa {
        Some(Isa::X86_64) => x86_64::dwarf_frame_base(&function.frame, rows, target),
        Some(Isa::Aarch64) => aarch64::dwarf_frame_base(&function.frame, rows, target),
        Some(Isa::Wasm32) => wasm32::dwarf_frame_base(function),
        Some(Isa::Nvptx) => nvptx::dwarf_frame_base(function, rows, target),
        None => described::dwarf_frame_base(&function.frame, rows, target),
    }
}
