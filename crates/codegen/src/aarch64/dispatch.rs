//! Sends each opcode to the method that encodes it.

use ir_core::allocated::{Base, Opcode, Operand, Simple};
use ir_core::target::aarch64::{FP, SP};
use ir_core::{Op, Type};

use super::emit::{Emitter, TEMP, register};
use super::words::{self, ConditionalBranch, Size, Transfer};
use crate::assemble::callee_operand;

// The immediates of `brk` that LLVM uses for `llvm.trap` and `llvm.debugtrap`.
const BRK_TRAP: u16 = 1;
const BRK_DEBUG_TRAP: u16 = 0xf000;

impl Emitter<'_, '_> {
    /// Encodes one instruction. For a branch, returns the branch that takes its first edge.
    pub(super) fn instruction(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
    ) -> Option<ConditionalBranch> {
        let result_type = self.assembler.result_type(operands).unwrap_or(ty);
        // A constant or a symbol's address is built up in its result register. Everything else
        // keeps its intermediate results in the scratch registers.
        if !matches!(opcode, Opcode::Simple(Simple::Constant | Simple::Address)) {
            self.assembler.writes_results_last();
        }
        match (opcode, operands) {
            (Opcode::Compute(op), _) => self.compute(op, ty, result_type, operands),
            (Opcode::Math(math), _) => self.math(math, ty, operands),
            (Opcode::Native(native), _) => self.native(native, operands),
            (Opcode::Load, &[to, Operand::Memory(address)]) => {
                self.transfer(Transfer::load(ty), to, address);
            }
            (Opcode::Store, &[Operand::Memory(address), value]) => {
                self.transfer(Transfer::store(ty), value, address);
            }
            (Opcode::Select(op), &[to, a, b, if_true, if_false]) => {
                let condition = self.compare(op, ty, a, b);
                let registers = [to, if_true, if_false].map(register);
                self.select(result_type, condition, registers);
            }
            (Opcode::Branch(op), &[a, b]) => return Some(self.branch(op, ty, a, b)),
            (Opcode::Atomic(_, order), []) => self.fence(order),
            (Opcode::Atomic(atomic, order), _) => self.atomic(atomic, order, ty, operands),
            (Opcode::Call { is_tail, .. }, _) => self.call(callee_operand(operands), is_tail),
            (Opcode::Simple(simple), _) => self.simple(simple, ty, operands),
            _ => unreachable!("{opcode:?} does not take {operands:?}"),
        }
        None
    }

    fn compute(&mut self, op: Op, ty: Type, result_type: Type, operands: &[Operand]) {
        let to = register(operands[0]);
        match operands[1..] {
            [a, b] if op.is_comparison() => {
                let condition = self.compare(op, ty, a, b);
                self.emit(words::conditional_set(to, condition));
            }
            [a, b] if op.is_floating() => self.float_binary(op, ty, [to, register(a), register(b)]),
            [a, b] => self.integer_binary(op, Size::of(ty), to, register(a), b),
            [a] if op.is_floating() || op == Op::Bitcast => {
                self.float_unary(op, ty, result_type, to, register(a));
            }
            // The only load that selection folds is that of a sign-extension.
            [Operand::Memory(address)] => {
                let load = Transfer::load_signed(ty, Size::of(result_type));
                self.transfer(load, operands[0], address);
            }
            [a] => self.integer_unary(op, ty, result_type, to, register(a)),
            _ => unreachable!("`{op}` does not take {operands:?}"),
        }
    }

    fn simple(&mut self, opcode: Simple, ty: Type, operands: &[Operand]) {
        use Operand::{Immediate, Memory, Register, Result, Symbol};
        match (opcode, operands) {
            (Simple::Move, &[to, from]) => self.copy(ty, to, from),
            (Simple::Constant, &[Result(to, _), Operand::Vector(halves)]) => {
                self.vector_constant(to, halves);
            }
            (Simple::Constant, &[Result(to, _), Immediate(bits)]) if ty.is_float() => {
                self.float_constant(ty, to, bits as u64);
            }
            (Simple::Constant, &[Result(to, _), Immediate(bits)]) => self.constant(to, bits as u64),
            (Simple::Address, &[Result(to, _), Symbol(symbol)]) => self.far_address(to, symbol),
            (Simple::Address, &[Result(to, _), Memory(address)]) => {
                self.address(Size::of(ty), to, address);
            }

            (Simple::SignedLoad, &[to, Memory(address)]) => {
                self.transfer(Transfer::load_signed(ty, Size::X), to, address);
            }
            (Simple::AcquireLoad, &[Result(to, _), Memory(address)]) => {
                self.load_acquire(ty, to, address);
            }
            (Simple::ReleaseStore | Simple::SequentialStore, &[Memory(address), value]) => {
                self.store_release(ty, value, address);
            }
            (Simple::ThreadPointer, &[Result(to, _)]) => self.thread_pointer(to),
            (Simple::ThreadOffset, &[Result(to, _), Symbol(symbol)]) => {
                self.thread_offset(to, symbol);
            }

            (Simple::Trap | Simple::Unreachable, _) => self.emit(words::brk(BRK_TRAP)),
            (Simple::Breakpoint, _) => self.emit(words::brk(BRK_DEBUG_TRAP)),
            (Simple::Nop, _) => self.emit(words::NOP),
            (Simple::CallTarget, _) => self.emit(words::BTI_C),
            (Simple::JumpTarget, _) => self.emit(words::BTI_J),
            (Simple::Sign, _) => self.sign(),
            (Simple::Authenticate, _) => self.authenticate(),
            (Simple::Pause, _) => self.emit(words::ISB),
            (Simple::Hint, &[Immediate(number)]) => self.emit(words::hint(number as u32)),
            (Simple::Prefetch, &[Memory(address), Immediate(locality), Immediate(is_write)])
                if let Base::Register(base) = address.base =>
            {
                self.emit(words::prefetch(base, locality as u32, is_write != 0));
            }
            (Simple::StoreFloatControl, &[Memory(address)]) => {
                self.emit(words::with_registers(words::MRS_FPCR, [TEMP]));
                self.transfer(Transfer::store(ty), Register(TEMP), address);
            }
            (Simple::Return, _) => self.emit(words::RET),
            (Simple::Indirect, &[Register(address)]) => self.emit(words::br(address)),
            (Simple::Table, &[Register(index), ref edges @ ..]) => self.jump_by_table(index, edges),

            (Simple::Allocate, &[Result(to, _), Register(size)]) => self.allocate(to, size),
            (Simple::SaveStack, &[Result(to, _)]) => self.add_constant(Size::X, to, SP, 0),
            (Simple::RestoreStack, &[Register(saved)]) => self.add_constant(Size::X, SP, saved, 0),
            (Simple::FrameAddress, &[to]) => self.copy(ty, to, Register(FP)),
            (Simple::ReturnAddress, &[to]) => self.return_address(ty, to),
            (Simple::ReturnAddress, &[to, Register(frame)]) => {
                self.stripped_return_address(ty, to, frame)
            }
            (Simple::Probe, _) => self.probe(ty),
            (Simple::ProbePages, &[Immediate(count)]) => self.probe_pages(count),
            (Simple::Push, _) => self.push(operands),
            (Simple::Save, _) => self.save(operands),
            (Simple::Restore, _) => self.restore(operands),
            (Simple::SetFramePointer, []) => self.set_frame_pointer(),
            (Simple::MoveStack, &[Immediate(bytes)]) => self.move_stack(bytes),
            (Simple::ResetStack, &[Immediate(offset)]) => self.reset_stack(offset),
            _ => unreachable!("`{opcode}` does not take {operands:?}"),
        }
    }
}
