//! From the CFA down: the frame record of `x29` and `x30`, the registers that the convention spills, those
//! that it preserves, the slots, and outgoing arguments.
//!
//! Invariant: the stack pointer is a multiple of 16 at every instruction, since the machine checks that. So
//! registers are pushed in pairs, of which the first goes to the lower address.

use ir_core::Frame;
use ir_core::allocated::{Operand, Simple};
use ir_core::target::aarch64::{FP, LR, SP, bits};
use ir_core::target::{Reg, Target};

use super::{FrameInst, FrameLowering, grow_stack, on, reset_stack};
use crate::layout::Needs;
use crate::{FrameBase, UnwindRow};

pub(super) struct Aarch64;

const PUSH: u32 = 16;

/// Groups registers into pushes: two of a kind where they fit, and otherwise one.
fn pushes(registers: &[Reg]) -> Vec<Vec<Reg>> {
    let can_pair = |&a: &Reg, &b: &Reg| (a < SP) == (b < SP) && bits(a) + bits(b) == 128;
    registers
        .chunk_by(can_pair)
        .flat_map(|run| run.chunks(2))
        .map(<[Reg]>::to_vec)
        .collect()
}

/// The pushes that the epilogue undoes, other than the frame record.
fn saves(needs: &Needs) -> Vec<Vec<Reg>> {
    let link = (needs.makes_calls && !needs.frame_pointer).then_some(LR);
    pushes(
        &link
            .into_iter()
            .chain(needs.saved.iter().copied())
            .collect::<Vec<_>>(),
    )
}

impl FrameLowering for Aarch64 {
    fn pointer_depth(&self) -> u32 {
        PUSH
    }

    fn save_area(&self, needs: &Needs) -> u32 {
        PUSH * (usize::from(needs.frame_pointer)
            + pushes(&needs.spilled).len()
            + saves(needs).len()) as u32
    }

    fn leaf_align(&self, target: &Target) -> u32 {
        target.stack_align
    }

    fn prologue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::new();
        if needs.frame_pointer {
            code.extend([
                on(Simple::Save, &[FP, LR]),
                on(Simple::SetFramePointer, &[]),
            ]);
        }
        // The convention lists them from the top down, so one that is left over fills both halves of its push.
        code.extend(pushes(&needs.spilled).iter().map(|push| match push[..] {
            [upper, lower] => on(Simple::Push, &[lower, upper]),
            [only] if bits(only) == 64 => (Simple::Push, vec![Operand::Register(only); 2]),
            _ => on(Simple::Push, push),
        }));
        code.extend(saves(needs).iter().map(|push| on(Simple::Save, push)));
        // A callee may assume that the stack was touched within this many bytes.
        code.extend(grow_stack(
            frame.stack_depth - self.save_area(needs),
            1024,
            needs,
        ));
        code
    }

    fn epilogue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::from_iter(self.shrink_stack(frame, needs));
        code.extend(
            saves(needs)
                .iter()
                .rev()
                .map(|push| on(Simple::Restore, push)),
        );
        code.extend((!needs.spilled.is_empty()).then(|| reset_stack(0)));
        code.extend(needs.frame_pointer.then(|| on(Simple::Restore, &[FP, LR])));
        code
    }
}

/// `x29` in a function that sets up a frame pointer, and `sp` in any other.
pub(super) fn dwarf_frame_base(frame: &Frame, rows: &[UnwindRow], target: &Target) -> FrameBase {
    match frame.pointer_depth {
        Some(depth) => FrameBase::register_or_cfa(FP, depth, rows, target),
        None => FrameBase::register_or_cfa(SP, frame.stack_depth, rows, target),
    }
}
