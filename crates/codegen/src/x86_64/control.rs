//! Sends each opcode to its encoding, and encodes calls, jumps and changes to the stack.

use iced_x86::Code::*;
use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::finished::{Effect, FrameEffect};
use ir_core::target::Reg;
use ir_core::target::x86_64::{RBP, RSP};
use ir_core::{Frame, Op, Relocation, RelocationKind, RelocationTarget, Type};

use super::emit::{Emitter, Size};
use super::integers::condition_code;
use crate::assemble::Jump;

const STACK: Operand = Operand::Register(RSP);
const FRAME: Operand = Operand::Register(RBP);

fn at(base: Reg, offset: i64) -> Operand {
    Operand::Memory(Address::new(Base::Register(base), offset as i32))
}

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
        match (opcode, operands) {
            (Opcode::Compute(op), &[result, a, b]) if op.is_comparison() => {
                self.compare(op, ty, a, b);
                self.set_if(op, result);
            }
            (Opcode::Compute(op), &[result, .., last]) if op.is_floating() || op == Op::Bitcast => {
                self.float_operation(op, ty, result_type, result, last);
            }
            (Opcode::Compute(op), _) => self.integer_operation(op, ty, result_type, operands),
            (Opcode::Load, &[result, memory]) if !ty.is_float() => {
                self.extend(false, ty, Size::Quad, result, memory)
            }
            (Opcode::Load | Opcode::Store, &[to, from]) => self.copy(ty, to, from),
            (Opcode::Update(op), &[memory, other]) => {
                self.two_operands(op, Size::of(ty), memory, other)
            }
            (Opcode::Select(op), &[result, a, b, then, _]) => {
                self.compare(op, ty, a, b);
                self.move_if(op, Size::computing(result_type), result, then);
            }
            (Opcode::Branch(op), &[a, b]) => {
                self.compare(op, ty, a, b);
                return Some(Jump::If(condition_code(op).into()));
            }
            (Opcode::Atomic(atomic, order), _) => self.atomic(atomic, order, ty, operands),
            (Opcode::Call { is_tail, .. }, _) => self.call(is_tail, operands),
            (Opcode::Simple(simple), _) => self.simple(simple, ty, operands),
            _ => unreachable!("{opcode:?} does not take {operands:?}"),
        }
        None
    }

    fn copy(&mut self, ty: Type, to: Operand, from: Operand) {
        if ty.is_float() {
            self.float_move(ty, to, from)
        } else {
            self.two_operands(Op::Copy, Size::of(ty), to, from)
        }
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
                let relocation = Relocation {
                    offset: 1,
                    kind: RelocationKind::Call,
                    target: RelocationTarget::Symbol(symbol),
                    addend: -4,
                };
                self.assembler.instruction(
                    &[if is_tail { 0xe9 } else { 0xe8 }, 0, 0, 0, 0],
                    Some(relocation),
                );
            }
            address => self.sized(
                if is_tail { Jmp_rm64 } else { Call_rm64 },
                Size::Quad,
                &[address],
            ),
        }
    }

    fn simple(&mut self, opcode: Simple, ty: Type, operands: &[Operand]) {
        use Simple::*;
        match (opcode, operands) {
            (Move, &[to, from]) => self.copy(ty, to, from),
            (Constant, &[result, bits]) if ty.is_float() => self.float_move(ty, result, bits),
            (Constant, &[result, Operand::Immediate(bits)]) => self.integer_constant(result, bits),
            (Address, &[result, Operand::Symbol(symbol)]) => {
                self.emit(
                    Mov_r64_rm64,
                    &[self.arg(result, Size::Quad), Self::table_entry(symbol)],
                );
            }
            (Address, _) => self.sized(
                Size::computing(ty).pick(Lea_r32_m, Lea_r64_m),
                Size::computing(ty),
                operands,
            ),
            (AcquireLoad, _) => _ = self.instruction(Opcode::Load, ty, operands),
            (ReleaseStore, &[memory, value]) => self.copy(ty, memory, value),
            (SequentialStore, &[memory, value]) => {
                self.copy(ty, memory, value);
                self.emit(Mfence, &[]);
            }
            (Allocate, &[result, size]) => {
                self.two_operands(Op::Sub, Size::Quad, STACK, size);
                self.sized(
                    Lea_r64_m,
                    Size::Quad,
                    &[
                        result,
                        at(RSP, self.assembler.frame().outgoing_size() as i64),
                    ],
                );
            }
            (SaveStack, &[result]) => self.copy(ty, result, STACK),
            (RestoreStack, &[saved]) => self.copy(ty, STACK, saved),
            (FrameAddress, &[result]) => self.copy(ty, result, FRAME),
            (ReturnAddress, &[result]) => {
                let (base, depth) = self.assembler.frame().base(self.assembler.backend.target);
                self.copy(ty, result, at(base, i64::from(depth) - 8));
            }
            (Trap | Unreachable, _) => self.emit(Ud2, &[]),
            (Breakpoint, _) => self.emit(Int3, &[]),
            (Nop, _) => self.emit(Nopd, &[]),
            (Simple::Pause, _) => self.emit(iced_x86::Code::Pause, &[]),
            (ThreadPointer, &[result]) => self.thread_pointer(result),
            (ThreadOffset, &[result, Operand::Symbol(symbol)]) => {
                self.thread_offset(result, symbol)
            }
            (X87, &[Operand::Immediate(number), memory]) => self.x87(number as usize, memory),
            (Probe, _) => self.sized(Test_rm64_r64, Size::Quad, &[at(RSP, 0), STACK]),
            (ProbePages, &[Operand::Immediate(count)]) => self.probe_pages(count),
            (Table, &[Operand::Register(index), ref edges @ .., table, target]) => {
                self.jump_by_table(index, edges, table, target)
            }
            (Indirect, _) => self.sized(Jmp_rm64, Size::Quad, operands),
            (Return, _) => self.emit(Retnq, &[]),
            _ => self.frame_instruction(opcode, operands),
        }
    }

    fn jump_by_table(&mut self, index: Reg, edges: &[Operand], table: Operand, target: Operand) {
        let Operand::Result(base, _) = table else {
            unreachable!("a table has scratch registers")
        };
        let start = Self::pool(self.assembler.jump_table(edges, RelocationKind::Relative32));
        self.emit(Lea_r64_m, &[self.arg(table, Size::Quad), start]);
        let entry = Address {
            base: Base::Register(base),
            index: Some(index),
            shift: 2,
            offset: 0,
        };
        self.extend(true, Type::I32, Size::Quad, target, Operand::Memory(entry));
        self.two_operands(Op::Add, Size::Quad, target, table);
        self.sized(Jmp_rm64, Size::Quad, &[target]);
    }

    /// Any register may be in use where a prologue stands, so the counter is kept in the frame.
    fn probe_pages(&mut self, count: i64) {
        let (counter, page) = (
            at(RBP, -8 * i64::from(self.state.pushed)),
            i64::from(Frame::PAGE_SIZE),
        );
        self.two_operands(Op::Copy, Size::Long, counter, Operand::Immediate(count));
        let start = self.assembler.size();
        self.two_operands(Op::Sub, Size::Quad, STACK, Operand::Immediate(page));
        self.simple(Simple::Probe, Type::I64, &[]);
        self.sized(Dec_rm32, Size::Long, &[counter]);
        let back = start.wrapping_sub(self.assembler.size() + 2);
        self.assembler
            .instruction(&[0x70 | condition_code(Op::Ne), back as u8], None);
        self.assembler.effect(Effect::Frame(FrameEffect::MoveStack(
            -(count * page) as i32,
        )));
    }

    fn frame_instruction(&mut self, opcode: Simple, operands: &[Operand]) {
        let effects = match (opcode, operands) {
            (Simple::Save | Simple::Push, &[Operand::Register(register)]) => {
                self.sized(Push_r64, Size::Quad, operands);
                self.state.pushed += 1;
                let saved = FrameEffect::Save(register, -8 * (self.state.pushed + 1));
                [
                    Some(FrameEffect::MoveStack(-8)),
                    (opcode == Simple::Save).then_some(saved),
                ]
            }
            (Simple::Restore, &[Operand::Register(register)]) => {
                self.sized(Pop_r64, Size::Quad, operands);
                [
                    Some(FrameEffect::MoveStack(8)),
                    Some(FrameEffect::Restore(register)),
                ]
            }
            (Simple::SetFramePointer, []) => {
                self.copy(Type::I64, FRAME, STACK);
                [Some(FrameEffect::SetFramePointer(0)), None]
            }
            (Simple::MoveStack, &[Operand::Immediate(bytes)]) => {
                self.two_operands(
                    if bytes < 0 { Op::Sub } else { Op::Add },
                    Size::Quad,
                    STACK,
                    Operand::Immediate(bytes.abs()),
                );
                [Some(FrameEffect::MoveStack(bytes as i32)), None]
            }
            (Simple::ResetStack, &[Operand::Immediate(offset)]) => {
                self.sized(Lea_r64_m, Size::Quad, &[STACK, at(RBP, offset)]);
                [Some(FrameEffect::ResetStack(offset as i32)), None]
            }
            _ => unreachable!("`{opcode}` does not take {operands:?}"),
        };
        effects
            .into_iter()
            .flatten()
            .for_each(|effect| self.assembler.effect(Effect::Frame(effect)));
    }
}
