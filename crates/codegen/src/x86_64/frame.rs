//! Encodes prologues, epilogues and the other instructions that work on the stack.
//!
//! Invariant: in a function without a frame pointer, each change to the stack pointer has a frame
//! effect on the very instruction that makes it, so the unwind rows are exact everywhere.

use iced_x86::Code::{Dec_rm32, Pop_r64, Push_r64, Test_rm64_r64};
use ir_core::allocated::{Address, Base, Operand};
use ir_core::finished::FrameEffect;
use ir_core::target::Reg;
use ir_core::target::x86_64::{RBP, RSP};
use ir_core::{Frame, Op, Type};

use super::conditions::{ConditionCode, JCC_SHORT, SHORT_JUMP_SIZE};
use super::emit::Emitter;
use super::forms::Size;

pub(super) const STACK_POINTER: Operand = Operand::Register(RSP);
pub(super) const FRAME_POINTER: Operand = Operand::Register(RBP);

/// The size of a pushed register, and of the return address just below the CFA.
const WORD_SIZE: i32 = 8;

/// The memory at an offset from a register.
fn memory_at(base: Reg, offset: i32) -> Operand {
    Operand::Memory(Address::new(Base::Register(base), offset))
}

impl Emitter<'_, '_> {
    pub(super) fn push(&mut self, register: Reg) {
        self.emit_sized(Push_r64, Size::Quad, &[Operand::Register(register)]);
        self.state.pushed_bytes += WORD_SIZE;
        self.frame_effect(FrameEffect::MoveStack(-WORD_SIZE));
    }

    /// Pushes a callee-saved register, and tells the unwinder where it is.
    pub(super) fn save(&mut self, register: Reg) {
        self.push(register);
        let offset_from_cfa = -WORD_SIZE - self.state.pushed_bytes;
        self.frame_effect(FrameEffect::Save(register, offset_from_cfa));
    }

    pub(super) fn restore(&mut self, register: Reg) {
        self.emit_sized(Pop_r64, Size::Quad, &[Operand::Register(register)]);
        self.frame_effect(FrameEffect::MoveStack(WORD_SIZE));
        self.frame_effect(FrameEffect::Restore(register));
    }

    pub(super) fn set_frame_pointer(&mut self) {
        self.mov(Size::Quad, FRAME_POINTER, STACK_POINTER);
        self.frame_effect(FrameEffect::SetFramePointer(0));
    }

    /// Adds `bytes` to the stack pointer.
    pub(super) fn move_stack(&mut self, bytes: i64) {
        let op = if bytes < 0 { Op::Sub } else { Op::Add };
        let amount = Operand::Immediate(bytes.abs());
        self.two_address(op, Size::Quad, STACK_POINTER, amount);
        self.frame_effect(FrameEffect::MoveStack(bytes as i32));
    }

    /// Sets the stack pointer to the frame pointer plus `offset`.
    pub(super) fn reset_stack(&mut self, offset: i64) {
        let offset = offset as i32;
        self.lea(Size::Quad, STACK_POINTER, memory_at(RBP, offset));
        self.frame_effect(FrameEffect::ResetStack(offset));
    }

    /// Allocates stack space at run time. The new space lies above the outgoing arguments.
    pub(super) fn allocate(&mut self, result: Operand, size: Operand) {
        self.two_address(Op::Sub, Size::Quad, STACK_POINTER, size);
        let outgoing_size = self.assembler.frame().outgoing_size() as i32;
        self.lea(Size::Quad, result, memory_at(RSP, outgoing_size));
    }

    pub(super) fn return_address(&mut self, ty: Type, result: Operand) {
        let (base, depth) = self.assembler.frame().base(self.assembler.target());
        let address = memory_at(base, depth as i32 - WORD_SIZE);
        self.mov(Size::of(ty), result, address);
    }

    /// Loads the return address that lies above the saved frame pointer at `frame`.
    pub(super) fn outer_return_address(&mut self, ty: Type, result: Operand, frame: Reg) {
        self.mov(Size::of(ty), result, memory_at(frame, WORD_SIZE));
    }

    /// Reads the top of the stack, so that a guard page there faults.
    pub(super) fn probe(&mut self) {
        let operands = [memory_at(RSP, 0), STACK_POINTER];
        self.emit_sized(Test_rm64_r64, Size::Quad, &operands);
    }

    /// Moves the stack pointer down by `count` pages in a loop, probing each page.
    pub(super) fn probe_pages(&mut self, count: i64) {
        // Any register may be live at a shrink-wrapped prologue, so the loop counter is kept in
        // the word below the saved registers.
        let counter = memory_at(RBP, -self.state.pushed_bytes);
        let page_size = i64::from(Frame::PAGE_SIZE);
        self.mov(Size::Long, counter, Operand::Immediate(count));

        let loop_start = self.assembler.offset();
        let page = Operand::Immediate(page_size);
        self.two_address(Op::Sub, Size::Quad, STACK_POINTER, page);
        self.probe();
        self.emit_sized(Dec_rm32, Size::Long, &[counter]);
        let loop_end = self.assembler.offset() + SHORT_JUMP_SIZE;
        let jne = JCC_SHORT | ConditionCode::of(Op::Ne).number;
        let displacement = loop_start.wrapping_sub(loop_end) as u8;
        self.assembler.instruction(&[jne, displacement], None);
        self.frame_effect(FrameEffect::MoveStack(-(count * page_size) as i32));
    }

    fn frame_effect(&mut self, effect: FrameEffect) {
        self.assembler.frame_effect(effect);
    }
}
