//! Sends each opcode to its encoding, and encodes calls, jumps and changes to the stack.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::finished::{Effect, FrameEffect};
use ir_core::target::Reg;
use ir_core::target::aarch64::{FP, SP, bits};
use ir_core::{Frame, Op, RelocationKind, RelocationTarget, Type};

use super::emit::{CONSTANT, Emitter, PARTIAL, register};
use super::words::{self, ADD, B, BL, CSEL, CSINC, RET, SUB, Size, Transfer, ZERO};
use crate::assemble::Jump;

impl Emitter<'_, '_> {
    pub(super) fn instruction(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
    ) -> Option<Jump> {
        let result_type = match operands.first() {
            Some(&Operand::Result(_, Some(value))) => self.assembler.type_of(value),
            _ => ty,
        };
        // A constant or a symbol's address is built up in its own register.
        if !matches!(opcode, Opcode::Simple(Simple::Constant | Simple::Address)) {
            self.assembler.writes_results_last();
        }
        match (opcode, operands) {
            (Opcode::Compute(op), &[Operand::Result(to, _), a, b]) if op.is_comparison() => {
                let opposite = self.compare(op, ty, a, b) ^ 1;
                self.sized(CSINC | opposite << 12, Size::W, [to, ZERO, ZERO]);
            }
            (Opcode::Compute(op), &[to, a, b]) if op.is_floating() => {
                self.float_binary(op, ty, [to, a, b].map(register))
            }
            (Opcode::Compute(op), &[to, a]) if op.is_floating() || op == Op::Bitcast => {
                self.float_unary(op, ty, result_type, register(to), register(a))
            }
            (Opcode::Compute(op), &[to, a, b]) => {
                self.integer_binary(op, Size::of(ty), register(to), register(a), b)
            }
            (Opcode::Compute(op), &[to, a]) => {
                self.integer_unary(op, ty, result_type, register(to), a)
            }
            (Opcode::Load, &[to, Operand::Memory(address)]) => {
                self.transfer(Transfer::load(ty), to, address)
            }
            (Opcode::Store, &[Operand::Memory(address), from]) => {
                self.transfer(Transfer::store(ty), from, address)
            }
            (Opcode::Select(op), &[to, a, b, then, otherwise]) => {
                let (condition, registers) = (
                    self.compare(op, ty, a, b),
                    [to, then, otherwise].map(register),
                );
                if result_type.is_float() {
                    self.float_select(result_type, condition, registers);
                } else {
                    self.sized(CSEL | condition << 12, Size::of(result_type), registers);
                }
            }
            (Opcode::Branch(op), &[a, b]) => return Some(self.branch(op, ty, a, b)),
            (Opcode::Atomic(atomic, order), _) => self.atomic(atomic, order, ty, operands),
            (Opcode::Call { is_tail, .. }, _) => self.call(is_tail, operands),
            (Opcode::Simple(simple), _) => self.simple(simple, ty, operands),
            _ => unreachable!("{opcode:?} does not take {operands:?}"),
        }
        None
    }

    fn call(&mut self, is_tail: bool, operands: &[Operand]) {
        match *operands
            .iter()
            .find(|operand| !matches!(operand, Operand::Result(..)))
            .expect("a call has a callee")
        {
            Operand::Symbol(symbol) if self.assembler.is_thread_local(symbol) => {
                self.call_descriptor(symbol)
            }
            Operand::Symbol(symbol) => {
                let (word, kind) = if is_tail {
                    (B, RelocationKind::Jump)
                } else {
                    (BL, RelocationKind::Call)
                };
                self.relocated(word, kind, RelocationTarget::Symbol(symbol), 0);
            }
            address => self.emit(words::branch_to_register(!is_tail, register(address))),
        }
    }

    fn simple(&mut self, opcode: Simple, ty: Type, operands: &[Operand]) {
        use Operand::{Immediate, Memory, Register, Result};
        match (opcode, operands) {
            (Simple::Move, &[to, from]) => self.copy(ty, to, from),
            (Simple::Constant, &[Result(to, _), Immediate(bits)]) if ty.is_float() => {
                self.float_constant(ty, to, bits as u64)
            }
            (Simple::Constant, &[Result(to, _), Immediate(bits)]) => self.constant(to, bits as u64),
            (Simple::Address, &[Result(to, _), Operand::Symbol(symbol)]) => {
                self.far_address(to, symbol)
            }
            (Simple::Address, &[Result(to, _), Memory(address)]) => {
                self.address(Size::of(ty), to, address)
            }
            (Simple::AcquireLoad, &[to, Memory(address)]) => {
                self.ordered_transfer(true, ty, to, address)
            }
            (Simple::ReleaseStore | Simple::SequentialStore, &[Memory(address), from]) => {
                self.ordered_transfer(false, ty, from, address)
            }
            (Simple::Allocate, &[Result(to, _), Register(size)]) => {
                self.emit(words::add_extended(SUB, Size::X, [SP, SP, size], 0));
                self.add_constant(
                    Size::X,
                    to,
                    SP,
                    self.assembler.frame().outgoing_size() as i64,
                );
            }
            (Simple::SaveStack, &[Result(to, _)]) => self.add_constant(Size::X, to, SP, 0),
            (Simple::RestoreStack, &[Register(saved)]) => self.add_constant(Size::X, SP, saved, 0),
            (Simple::FrameAddress, &[to]) => self.copy(ty, to, Register(FP)),
            (Simple::ReturnAddress, &[to]) => {
                self.transfer(Transfer::load(ty), to, Address::new(Base::Register(FP), 8))
            }
            // The comments are those that LLVM gives `llvm.trap` and `llvm.debugtrap`.
            (Simple::Trap | Simple::Unreachable, _) => self.emit(words::brk(1)),
            (Simple::Breakpoint, _) => self.emit(words::brk(0xf000)),
            (Simple::Nop, _) => self.emit(words::NOP),
            (Simple::Pause, _) => self.emit(words::ISB),
            (Simple::ThreadPointer, &[Result(to, _)]) => {
                self.emit(words::with(words::MRS_TPIDR_EL0, [to]))
            }
            (Simple::ThreadOffset, &[Result(to, _), Operand::Symbol(symbol)]) => {
                self.thread_offset(to, symbol)
            }
            (Simple::Probe, _) => self.transfer(
                Transfer::load(ty),
                Register(ZERO),
                Address::new(Base::Register(SP), 0),
            ),
            (Simple::ProbePages, &[Immediate(count)]) => self.probe_pages(count),
            (Simple::Table, &[Register(index), ref edges @ ..]) => self.jump_by_table(index, edges),
            (Simple::Indirect, &[Register(address)]) => {
                self.emit(words::branch_to_register(false, address))
            }
            (Simple::Return, _) => self.emit(RET),
            (Simple::Save | Simple::Push | Simple::Restore, _) => {
                self.push_or_pop(opcode, operands)
            }
            (Simple::SetFramePointer, []) => {
                self.add_constant(Size::X, FP, SP, 0);
                self.frame_effect(FrameEffect::SetFramePointer(0));
            }
            // However many words these take, the stack pointer changes once, at the last.
            (Simple::MoveStack, &[Immediate(bytes)]) => {
                self.add_constant(Size::X, SP, SP, bytes);
                self.frame_effect(FrameEffect::MoveStack(bytes as i32));
            }
            (Simple::ResetStack, &[Immediate(offset)]) => {
                self.add_constant(Size::X, SP, FP, offset);
                self.frame_effect(FrameEffect::ResetStack(offset as i32));
            }
            _ => unreachable!("`{opcode}` does not take {operands:?}"),
        }
    }

    fn jump_by_table(&mut self, index: Reg, edges: &[Operand]) {
        let start = self.assembler.jump_table(edges, RelocationKind::Relative32);
        self.near_address(PARTIAL, RelocationTarget::Pool, start.into());
        let entry = Address {
            base: Base::Register(PARTIAL),
            index: Some(index),
            shift: 2,
            offset: 0,
        };
        self.transfer(
            Transfer::load_signed(Type::I32, Size::X),
            Operand::Register(CONSTANT),
            entry,
        );
        self.sized(ADD, Size::X, [PARTIAL, PARTIAL, CONSTANT]);
        self.emit(words::branch_to_register(false, PARTIAL));
    }

    fn probe_pages(&mut self, count: i64) {
        let page = i64::from(Frame::PAGE_SIZE);
        self.constant(CONSTANT, count as u64);
        self.add_constant(Size::X, SP, SP, -page);
        self.simple(Simple::Probe, Type::I64, &[]);
        self.emit(words::add_immediate(Size::X, true, CONSTANT, CONSTANT, -1).expect("one fits"));
        self.emit(
            words::Test::flags(words::NOT_EQUAL)
                .branch(-12)
                .expect("the loop is short"),
        );
        self.frame_effect(FrameEffect::MoveStack(-(count * page) as i32));
    }

    fn push_or_pop(&mut self, opcode: Simple, operands: &[Operand]) {
        let (first, is_pop) = (register(operands[0]), opcode == Simple::Restore);
        let ty = if first > SP {
            Type::Float(bits(first))
        } else {
            Type::I64
        };
        self.emit(words::push_or_pop(
            is_pop,
            ty,
            first,
            operands.get(1).copied().map(register),
        ));
        self.frame_effect(FrameEffect::MoveStack(if is_pop { 16 } else { -16 }));
        self.state.pushed += if is_pop { 0 } else { 16 };
        for (&operand, offset) in operands.iter().zip([0, 8]) {
            match opcode {
                Simple::Save => self.frame_effect(FrameEffect::Save(
                    register(operand),
                    offset - self.state.pushed,
                )),
                Simple::Restore => self.frame_effect(FrameEffect::Restore(register(operand))),
                _ => {}
            }
        }
    }

    fn frame_effect(&mut self, effect: FrameEffect) {
        self.assembler.effect(Effect::Frame(effect));
    }
}
