//! Encodes prologues, epilogues and the other instructions that work on the stack.
//!
//! Invariant: however many instructions an adjustment takes, only the last changes the stack
//! pointer, and that one has the frame effect. The probe loop is the exception, and runs only once
//! the frame pointer is set.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::finished::FrameEffect;
use ir_core::target::Reg;
use ir_core::target::aarch64::{self, FP, LR, SP};
use ir_core::{Frame, SigningKey, Type};

use super::emit::{CONSTANT_TEMP, Emitter, register};
use super::words::{self, ConditionCode, ConditionalBranch, PUSH_SIZE, SUB, Size, Transfer, ZERO};

/// The size of a saved register. A frame record is two of them: `x29` and then `x30`.
const REGISTER_SIZE: i32 = 8;

/// The type at which a register is saved.
fn saved_type(register: Reg) -> Type {
    let is_vector = register > SP;
    if is_vector {
        Type::Float(aarch64::bits(register))
    } else {
        Type::I64
    }
}

impl Emitter<'_, '_> {
    /// Pushes one register or a pair.
    pub(super) fn push(&mut self, registers: &[Operand]) {
        let first = register(registers[0]);
        let second = registers.get(1).copied().map(register);
        self.emit(words::push(saved_type(first), first, second));
        self.state.pushed_bytes += PUSH_SIZE;
        self.frame_effect(FrameEffect::MoveStack(-PUSH_SIZE));
    }

    /// Pushes one callee-saved register or a pair, and tells the unwinder where they are.
    pub(super) fn save(&mut self, registers: &[Operand]) {
        self.push(registers);
        let mut offset_from_cfa = -self.state.pushed_bytes;
        for &saved in registers {
            self.frame_effect(FrameEffect::Save(register(saved), offset_from_cfa));
            offset_from_cfa += REGISTER_SIZE;
        }
    }

    /// Pops one callee-saved register or a pair.
    pub(super) fn restore(&mut self, registers: &[Operand]) {
        let first = register(registers[0]);
        let second = registers.get(1).copied().map(register);
        self.emit(words::pop(saved_type(first), first, second));
        self.frame_effect(FrameEffect::MoveStack(PUSH_SIZE));
        for &restored in registers {
            self.frame_effect(FrameEffect::Restore(register(restored)));
        }
    }

    pub(super) fn set_frame_pointer(&mut self) {
        self.add_constant(Size::X, FP, SP, 0);
        self.frame_effect(FrameEffect::SetFramePointer(0));
    }

    /// Adds `bytes` to the stack pointer.
    pub(super) fn move_stack(&mut self, bytes: i64) {
        self.add_constant(Size::X, SP, SP, bytes);
        self.frame_effect(FrameEffect::MoveStack(bytes as i32));
    }

    /// Sets the stack pointer to the frame pointer plus `offset`.
    pub(super) fn reset_stack(&mut self, offset: i64) {
        self.add_constant(Size::X, SP, FP, offset);
        self.frame_effect(FrameEffect::ResetStack(offset as i32));
    }

    /// Allocates stack space at run time. The new space lies above the outgoing arguments.
    pub(super) fn allocate(&mut self, result: Reg, size: Reg) {
        self.emit(words::add_extended(SUB, Size::X, [SP, SP, size], 0));
        let outgoing_size = self.assembler.frame().outgoing_size() as i64;
        self.add_constant(Size::X, result, SP, outgoing_size);
    }

    /// Loads the saved link register from the frame record.
    pub(super) fn return_address(&mut self, ty: Type, result: Operand) {
        if self.assembler.protection().signing_key.is_some() {
            self.stripped_return_address(ty, result, FP);
            return;
        }
        let address = Address::new(Base::Register(FP), REGISTER_SIZE);
        self.transfer(Transfer::load(ty), result, address);
    }

    pub(super) fn sign(&mut self) {
        self.emit(match self.signing_key() {
            SigningKey::A => words::PACIASP,
            SigningKey::B => words::PACIBSP,
        });
        self.frame_effect(FrameEffect::Sign);
    }

    pub(super) fn authenticate(&mut self) {
        self.emit(match self.signing_key() {
            SigningKey::A => words::AUTIASP,
            SigningKey::B => words::AUTIBSP,
        });
        self.frame_effect(FrameEffect::Authenticate);
    }

    fn signing_key(&self) -> SigningKey {
        let key = self.assembler.protection().signing_key;
        key.expect("only a function with a key signs")
    }

    /// Loads the link register that the frame record at `frame` holds. Its function may have
    /// signed it, and only the link register itself can be stripped on every processor.
    pub(super) fn stripped_return_address(&mut self, ty: Type, result: Operand, frame: Reg) {
        let link = Operand::Register(LR);
        let address = Address::new(Base::Register(frame), REGISTER_SIZE);
        self.transfer(Transfer::load(ty), link, address);
        self.assembler.clobber(LR);
        self.emit(words::XPACLRI);
        self.copy(ty, result, link);
    }

    /// Reads the top of the stack, so that a guard page there faults.
    pub(super) fn probe(&mut self, ty: Type) {
        let top = Address::new(Base::Register(SP), 0);
        self.transfer(Transfer::load(ty), Operand::Register(ZERO), top);
    }

    /// Moves the stack pointer down by `count` pages in a loop, probing each page.
    pub(super) fn probe_pages(&mut self, count: i64) {
        let page_size = i64::from(Frame::PAGE_SIZE);
        let counter = CONSTANT_TEMP;
        self.constant(counter, count as u64);

        let loop_start = self.assembler.offset();
        self.add_constant(Size::X, SP, SP, -page_size);
        self.probe(Type::I64);
        let decrement = words::subs_immediate(Size::X, counter, counter, 1);
        self.emit(decrement.expect("1 fits"));
        self.branch_back(ConditionalBranch::on_flags(ConditionCode::Ne), loop_start);
        self.frame_effect(FrameEffect::MoveStack(-(count * page_size) as i32));
    }

    fn frame_effect(&mut self, effect: FrameEffect) {
        self.assembler.frame_effect(effect);
    }
}
