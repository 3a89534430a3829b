//! Sends each opcode to the method that encodes it.

use iced_x86::Code;
use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::{Op, Type};

use super::avx::Direction;
use super::conditions::ConditionCode;
use super::emit::Emitter;
use super::forms::Size;
use super::frame::{FRAME_POINTER, STACK_POINTER};
use crate::assemble::{Condition, callee_operand};

/// The prefetch for each locality. Only an extension has one for writing.
const PREFETCHES: [Code; 4] = [
    Code::Prefetchnta_m8,
    Code::Prefetcht2_m8,
    Code::Prefetcht1_m8,
    Code::Prefetcht0_m8,
];

impl Emitter<'_, '_> {
    /// Encodes one instruction. For a branch, returns the condition of its first edge.
    pub(super) fn instruction(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
    ) -> Option<Condition> {
        let result_type = self.assembler.result_type(operands).unwrap_or(ty);
        match (opcode, operands) {
            (Opcode::Compute(op), &[result, a, b]) if op.is_comparison() => {
                self.compare(op, ty, a, b);
                self.set_if(op, result);
            }
            (Opcode::Compute(op), &[result, .., last]) if op.is_floating() || op == Op::Bitcast => {
                self.float_operation(op, ty, result_type, result, last);
            }
            (Opcode::Compute(op), _) if op.arity() == 1 => {
                self.integer_unary(op, ty, result_type, operands);
            }
            (Opcode::Compute(op), &[result, a, b, ..]) => self.integer_binary(op, ty, result, a, b),
            (Opcode::Math(math), _) => self.math(math, ty, result_type, operands),
            (Opcode::Native(native), _) => self.native(native, operands),
            (Opcode::Load, &[result, memory]) => self.load(ty, result, memory),
            (Opcode::Store, &[memory, value]) => self.copy(ty, memory, value),
            (Opcode::Update(op), &[memory, value]) => {
                self.two_address(op, Size::of(ty), memory, value);
            }
            // The result is tied to the value for a false condition.
            (Opcode::Select(op), &[result, a, b, if_true, _if_false]) => {
                self.compare(op, ty, a, b);
                self.move_if(op, Size::promoted(result_type), result, if_true);
            }
            (Opcode::Branch(op), &[a, b]) => {
                self.compare(op, ty, a, b);
                return Some(Condition(ConditionCode::of(op).number.into()));
            }
            (Opcode::Atomic(_, order), []) => self.fence(order),
            (Opcode::Atomic(atomic, _), &[_result, memory, .., value]) => {
                self.atomic(atomic, ty, memory, value);
            }
            (
                Opcode::Call {
                    is_tail,
                    is_untracked,
                    ..
                },
                _,
            ) => self.call(callee_operand(operands), is_tail, is_untracked),
            (Opcode::Simple(simple), _) => self.simple(simple, ty, operands),
            _ => unreachable!("{opcode:?} does not take {operands:?}"),
        }
        None
    }

    fn simple(&mut self, opcode: Simple, ty: Type, operands: &[Operand]) {
        use Operand::{Immediate, Register, Result, Symbol};
        match (opcode, operands) {
            (Simple::Move, &[to, from]) => self.copy(ty, to, from),
            (Simple::Constant, &[to, Operand::Vector(halves)]) => self.vector_constant(to, halves),
            (Simple::Constant, &[to, bits]) if ty.is_float() => self.float_move(ty, to, bits),
            (Simple::Constant, &[to, Immediate(bits)]) => self.integer_constant(to, bits),
            (Simple::Address, &[to, Symbol(symbol)]) => self.far_address(to, symbol),
            (Simple::Address, &[to, memory]) => self.lea(Size::promoted(ty), to, memory),
            (Simple::SignedLoad, &[to, memory]) => self.sign_extend(ty, Size::Quad, to, memory),
            (Simple::X87, &[Immediate(number), memory]) => self.x87(number as usize, memory),
            (Simple::LoadUpper, &[Immediate(vector), Immediate(count), Register(address)]) => {
                self.move_upper(Direction::Load, vector as u8, count as u8, address);
            }
            (Simple::StoreUpper, &[Immediate(vector), Immediate(count), Register(address)]) => {
                self.move_upper(Direction::Store, vector as u8, count as u8, address);
            }
            (Simple::ClearUpper, _) => self.clear_upper(),

            // On x86-64 every load acquires and every store releases.
            (Simple::AcquireLoad, &[to, memory]) => self.load(ty, to, memory),
            (Simple::ReleaseStore, &[memory, value]) => self.copy(ty, memory, value),
            (Simple::SequentialStore, &[memory, value]) => {
                self.copy(ty, memory, value);
                self.emit(Code::Mfence, &[]);
            }
            (Simple::SegmentGuard, &[to]) => self.segment_guard(to),
            (Simple::ThreadPointer, &[to]) => self.thread_pointer(to),
            (Simple::ThreadOffset, &[Result(to, _), Symbol(symbol)]) => {
                self.thread_offset(to, symbol);
            }

            (Simple::Trap | Simple::Unreachable, _) => self.emit(Code::Ud2, &[]),
            (Simple::Breakpoint, _) => self.emit(Code::Int3, &[]),
            (Simple::Nop, _) => self.emit(Code::Nopd, &[]),
            (Simple::CallTarget | Simple::JumpTarget, _) => self.emit(Code::Endbr64, &[]),
            (Simple::Pause, _) => self.emit(Code::Pause, &[]),
            (Simple::Prefetch, &[memory, Immediate(locality), _]) => {
                self.emit_sized(PREFETCHES[locality as usize], Size::Quad, &[memory]);
            }
            (Simple::StoreFloatControl, _) => {
                self.emit_sized(Code::Stmxcsr_m32, Size::Quad, operands)
            }
            (Simple::Return, _) => self.emit(Code::Retnq, &[]),
            (Simple::Indirect, &[address]) => self.jump_indirect(address),
            (Simple::Table, &[Register(index), ref edges @ .., Result(table, _), target]) => {
                self.jump_by_table(index, edges, table, target);
            }

            (Simple::Allocate, &[to, size]) => self.allocate(to, size),
            (Simple::SaveStack, &[to]) => self.copy(ty, to, STACK_POINTER),
            (Simple::RestoreStack, &[saved]) => self.copy(ty, STACK_POINTER, saved),
            (Simple::FrameAddress, &[to]) => self.copy(ty, to, FRAME_POINTER),
            (Simple::ReturnAddress, &[to]) => self.return_address(ty, to),
            (Simple::ReturnAddress, &[to, Register(frame)]) => {
                self.outer_return_address(ty, to, frame)
            }
            (Simple::Probe, _) => self.probe(),
            (Simple::ProbePages, &[Immediate(count)]) => self.probe_pages(count),
            (Simple::Push, &[.., Register(register)]) => self.push(register),
            (Simple::Save, &[Register(register)]) => self.save(register),
            (Simple::Restore, &[Register(register)]) => self.restore(register),
            (Simple::SetFramePointer, []) => self.set_frame_pointer(),
            (Simple::MoveStack, &[Immediate(bytes)]) => self.move_stack(bytes),
            (Simple::ResetStack, &[Immediate(offset)]) => self.reset_stack(offset),
            _ => unreachable!("`{opcode}` does not take {operands:?}"),
        }
    }

    /// Loads a float, or an integer that it zero-extends to the whole register.
    fn load(&mut self, ty: Type, result: Operand, memory: Operand) {
        if ty.is_float() {
            self.float_move(ty, result, memory);
        } else {
            self.zero_extend(ty, result, memory);
        }
    }

    /// Moves exactly the bytes of a type, between registers and memory.
    fn copy(&mut self, ty: Type, to: Operand, from: Operand) {
        if ty.is_float() {
            self.float_move(ty, to, from);
        } else {
            self.mov(Size::of(ty), to, from);
        }
    }
}
