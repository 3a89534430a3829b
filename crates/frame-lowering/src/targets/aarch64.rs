//! The frame on AArch64. From the CFA down it holds the frame record of `x29` and `x30`, the
//! registers that the convention spills, those that it preserves, the slots, and outgoing
//! arguments.
//!
//! Invariant: the stack pointer is a multiple of 16 at every instruction, since the machine checks
//! that. So registers are pushed in pairs, of which the first goes to the lower address.

use ir_core::Frame;
use ir_core::allocated::Simple;
use ir_core::target::aarch64::{FP, LR, SP, bits};
use ir_core::target::{Reg, Target};

use crate::needs::Needs;
use crate::prologue::{FrameInst, FrameLowering, grow_stack, shrink_stack};
use crate::{FrameBase, UnwindRow};

pub(super) struct Aarch64;

/// How many bytes a push takes, whether of one register or of two.
const PUSH_SIZE: u32 = 16;
/// A callee may assume that the stack was touched within this many bytes of the stack pointer.
const MAX_UNPROBED: u32 = 1024;

/// The one or two registers that one instruction stores.
type Push = Vec<Reg>;

impl FrameLowering for Aarch64 {
    /// The frame pointer points at the frame record, which is the first push.
    fn pointer_depth(&self) -> u32 {
        PUSH_SIZE
    }

    fn save_area(&self, needs: &Needs) -> u32 {
        let frame_records = usize::from(needs.frame_pointer);
        let pushes = frame_records + pair_up(&needs.spilled).len() + saves(needs).len();
        PUSH_SIZE * pushes as u32
    }

    fn leaf_align(&self, target: &Target) -> u32 {
        target.stack_align
    }

    fn prologue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::new();
        // The signature depends on the stack pointer, which is the CFA here and after the epilogue.
        if needs.signs {
            code.push(FrameInst::new(Simple::Sign, &[]));
        }
        if needs.frame_pointer {
            code.push(FrameInst::new(Simple::Save, &[FP, LR]));
            code.push(FrameInst::new(Simple::SetFramePointer, &[]));
        }
        for push in pair_up(&needs.spilled) {
            code.push(spill(&push));
        }
        for push in saves(needs) {
            code.push(FrameInst::new(Simple::Save, &push));
        }
        let below_saves = frame.stack_depth - self.save_area(needs);
        grow_stack(&mut code, below_saves, MAX_UNPROBED, needs);
        code
    }

    fn epilogue(&self, frame: &Frame, needs: &Needs) -> Vec<FrameInst> {
        let mut code = Vec::new();
        shrink_stack(&mut code, self, frame, needs);
        for push in saves(needs).iter().rev() {
            code.push(FrameInst::new(Simple::Restore, push));
        }
        // Spilled registers are not restored, so the stack pointer skips them.
        if !needs.spilled.is_empty() {
            code.push(FrameInst::reset_stack(0));
        }
        if needs.frame_pointer {
            code.push(FrameInst::new(Simple::Restore, &[FP, LR]));
        }
        if needs.signs {
            code.push(FrameInst::new(Simple::Authenticate, &[]));
        }
        code
    }
}

/// Whether the part of a register that is saved fills only half of a push.
fn is_half(register: Reg) -> bool {
    u32::from(bits(register)) == PUSH_SIZE * 8 / 2
}

/// Groups registers into pushes: two neighbours of one class where they fit, and otherwise one.
fn pair_up(registers: &[Reg]) -> Vec<Push> {
    let is_integer = |register: Reg| register < SP;
    let can_pair = |&a: &Reg, &b: &Reg| is_integer(a) == is_integer(b) && is_half(a) && is_half(b);
    let runs = registers.chunk_by(can_pair);
    runs.flat_map(|run| run.chunks(2)).map(Push::from).collect()
}

/// The pushes that the epilogue undoes, other than the frame record.
fn saves(needs: &Needs) -> Vec<Push> {
    let mut registers = Vec::new();
    // A call overwrites the link register, and without a frame record nothing else saves it.
    if needs.makes_calls && !needs.frame_pointer {
        registers.push(LR);
    }
    registers.extend(&needs.saved);
    pair_up(&registers)
}

/// Stores registers that the convention wants in the frame. It lists them from the top down, so a
/// pair is swapped, and one that is left over fills both halves of its push.
fn spill(push: &[Reg]) -> FrameInst {
    match *push {
        [upper, lower] => FrameInst::new(Simple::Push, &[lower, upper]),
        [only] if is_half(only) => FrameInst::new(Simple::Push, &[only, only]),
        _ => FrameInst::new(Simple::Push, push),
    }
}

/// `x29` in a function that sets up a frame pointer, and `sp` in any other.
pub(super) fn dwarf_frame_base(frame: &Frame, rows: &[UnwindRow], target: &Target) -> FrameBase {
    match frame.pointer_depth {
        Some(depth) => FrameBase::register_or_cfa(FP, depth, rows, target),
        None => FrameBase::register_or_cfa(SP, frame.stack_depth, rows, target),
    }
}
