//! Decodes x86-64 with iced-x86.
//!
//! iced lists the registers and the memory that any instruction writes. We begin with that list,
//! and then say what is written for the instructions that we can follow.

use iced_x86::{
    Code, CodeSize, Decoder, DecoderOptions, FlowControl, InstructionInfo, InstructionInfoFactory,
    Mnemonic::*, OpAccess, OpKind, Register, UsedMemory,
};
use ir_core::target::Reg;
use ir_core::target::x86_64::{RAX, RBP, RSP, r, xmm};
use ir_core::{Op, Place, Storage};

use crate::instruction::{Cell, Destination, Flow, Instruction, Memory, Term};

/// The target describes the low 128 bits of this many vector registers.
const VECTOR_REGISTERS: u32 = 16;

pub(crate) fn decode(bytes: &[u8], offset: u32) -> Option<Instruction> {
    let raw = Decoder::with_ip(64, bytes, offset.into(), DecoderOptions::NONE).decode();
    if raw.is_invalid() {
        return None;
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(&raw);
    let mut lifter = Lifter {
        raw: &raw,
        info,
        lifted: Instruction::new(offset..raw.next_ip32()),
    };
    lifter.lifted.flow = lifter.flow();
    lifter.lifted.is_padding = raw.mnemonic() == Nop;
    let is_transfer = matches!(lifter.lifted.flow, Flow::Call(_) | Flow::Return);
    if !is_transfer && !lifter.changes_nothing() {
        lifter.add_accesses();
        lifter.add_values();
    }
    Some(lifter.lifted)
}

struct Lifter<'a> {
    raw: &'a iced_x86::Instruction,
    info: &'a InstructionInfo,
    lifted: Instruction,
}

impl Lifter<'_> {
    fn flow(&self) -> Flow {
        match (self.raw.mnemonic(), self.raw.flow_control()) {
            (Call, _) => Flow::Call(self.destination()),
            (Jmp, _) => Flow::Jump(self.destination()),
            // A transaction that aborts resumes at the operand of `xbegin`.
            (Xbegin, _) | (_, FlowControl::ConditionalBranch) => Flow::Branch(self.destination()),
            (_, FlowControl::Return) => Flow::Return,
            (_, FlowControl::Exception) => Flow::Stop,
            (Int3 | Int1 | Hlt, _) => Flow::Trap,
            _ => Flow::Next,
        }
    }

    fn destination(&self) -> Destination {
        match self.raw.op0_kind() {
            OpKind::NearBranch64 => Destination::Offset(self.raw.near_branch64() as i64),
            OpKind::Register if let Some(register) = whole(self.raw.op0_register()) => {
                Destination::Register(register)
            }
            _ => Destination::Computed,
        }
    }

    /// Whether iced lists a write, though all that the target describes stays as it was.
    fn changes_nothing(&self) -> bool {
        let raw = self.raw;
        match raw.mnemonic() {
            Vzeroupper => true,
            Vinsertf128 | Vinserti128 => {
                raw.op0_register() == raw.op1_register() && raw.immediate8() & 1 == 1
            }
            // This serves as a fence, and as a stack probe.
            Or | Add => raw.op0_kind() == OpKind::Memory && matches!(raw.try_immediate(1), Ok(0)),
            _ => false,
        }
    }

    /// Adds all that is read and written, but not what with.
    fn add_accesses(&mut self) {
        for used in self.info.used_registers() {
            if is_written(used.access())
                && let Some(cell) = cell_of(used.register())
            {
                self.lifted.write(cell, Term::Unknown);
            }
        }
        for index in 0..self.raw.op_count() {
            let is_register = self.raw.op_kind(index) == OpKind::Register;
            if is_register && self.info.op_access(index) != OpAccess::Write {
                self.add_input(self.raw.op_register(index));
            }
        }
        for used in self.info.used_memory() {
            let memory = self.memory(used);
            if memory.base.is_none() {
                self.add_input(used.base());
                self.add_input(used.index());
            }
            if is_written(used.access()) {
                self.lifted.write(Cell::Memory(memory), Term::Unknown);
            }
            if used.access() != OpAccess::Write {
                self.lifted.loads.push(memory);
            }
        }
        match self.raw.mnemonic() {
            Lea => {
                self.add_input(self.raw.memory_base());
                self.add_input(self.raw.memory_index());
            }
            // The kernel leaves a result, and may write through its arguments.
            Syscall | Int => {
                self.lifted.is_system_call = true;
                self.lifted.write(Cell::register(RAX, 64), Term::Unknown);
                let memory = Cell::Memory(Memory::ANYWHERE);
                self.lifted.write(memory, Term::Unknown);
            }
            Fxrstor | Fxrstor64 | Xrstor | Xrstor64 | Xrstors | Xrstors64 => {
                for number in 0..VECTOR_REGISTERS {
                    let cell = Cell::register(xmm(number), 128);
                    self.lifted.write(cell, Term::Unknown);
                }
            }
            _ => {}
        }
    }

    fn add_input(&mut self, register: Register) {
        if let Some(register) = whole(register) {
            self.lifted.inputs.insert(register);
        }
    }

    fn memory(&self, used: &UsedMemory) -> Memory {
        let size = used.memory_size().size() as u16;
        // The number of the bit may lead out of the operand.
        let is_bit_string = matches!(self.raw.mnemonic(), Bts | Btr | Btc)
            && self.raw.op1_kind() == OpKind::Register;
        let is_plain = used.index() == Register::None
            && used.address_size() == CodeSize::Code64
            && !matches!(used.segment(), Register::FS | Register::GS);
        Memory {
            base: whole(used.base()).filter(|_| is_plain && size > 0 && !is_bit_string),
            offset: used.displacement() as i64,
            size,
        }
    }

    /// Says what the writes are, where we can.
    fn add_values(&mut self) {
        let stack_move = self.raw.stack_pointer_increment();
        if stack_move != 0 {
            self.lifted.write_sum(RSP, RSP, stack_move.into());
        }
        match self.raw.mnemonic() {
            Enter
                if self.raw.code() == Code::Enterq_imm16_imm8 && self.raw.immediate8_2nd() == 0 =>
            {
                self.lifted.write_sum(RBP, RSP, -8);
                self.push(Term::Read(Cell::register(RBP, 64)));
            }
            Leave => {
                self.lifted.write_sum(RSP, RBP, 8);
                let saved = Term::Read(Cell::word_at(RBP, 0));
                self.lifted.write(Cell::register(RBP, 64), saved);
            }
            Push if stack_move == -8 && self.raw.op0_kind() != OpKind::Memory => {
                self.push(self.operand(0, 64));
            }
            Pop if stack_move == 8 && self.raw.op0_kind() == OpKind::Register => {
                self.set_operand(0, Term::Read(Cell::word_at(RSP, 0)));
            }
            Xchg => {
                self.set_operand(0, self.operand(1, 0));
                self.set_operand(1, self.operand(0, 0));
            }
            Cdqe => {
                let eax = Term::Read(Cell::register(RAX, 32));
                let widened = eax.extend(Op::SExt, 64);
                self.lifted.write(Cell::register(RAX, 64), widened);
            }
            _ if self.raw.op_mask() == Register::None
                && let Some(cell) = self.cell(0)
                && let Some(result) = self.result(cell.bits()) =>
            {
                self.set_operand(0, result);
            }
            _ => {}
        }
    }

    /// Adds the write of a word just below the stack pointer.
    fn push(&mut self, value: Term) {
        self.lifted.write(Cell::word_at(RSP, -8), value);
    }

    /// What the instruction leaves in its first operand, which has this many bits.
    fn result(&self, bits: u16) -> Option<Term> {
        let operand = |index| self.operand(index, bits);
        let last = operand(self.raw.op_count() - 1);
        let binary = |op| operand(0).with(op, operand(1));
        let shift = |op| {
            let count = self.raw.try_immediate(1).ok()?;
            (count < bits.into()).then(|| operand(0).with_constant(op, count))
        };
        Some(match self.raw.mnemonic() {
            Mov | Movaps | Movapd | Movups | Movupd | Movdqa | Movdqu => last,
            Vmovaps | Vmovapd | Vmovups | Vmovupd | Vmovdqa | Vmovdqu => last,
            Movss | Movd | Vmovss | Vmovd => last.low(32),
            Movsd | Movq | Vmovsd | Vmovq => last.low(64),
            // A write to 32 bits of a register clears the rest anyway.
            Movzx if bits >= 32 => last,
            Movzx => last.extend(Op::ZExt, bits),
            Movsx | Movsxd => last.extend(Op::SExt, bits),
            Lea => self.address(bits)?,
            Add => binary(Op::Add),
            Sub => binary(Op::Sub),
            And => binary(Op::And),
            Or => binary(Op::Or),
            Xor => binary(Op::Xor),
            Imul if self.raw.op_count() > 1 => operand(self.raw.op_count() - 2).with(Op::Mul, last),
            Inc => last.with_constant(Op::Add, 1),
            Dec => last.with_constant(Op::Sub, 1),
            Not => last.with_constant(Op::Xor, u64::MAX),
            Neg => Term::constant(bits, 0).with(Op::Sub, last),
            Shl | Sal => shift(Op::Shl)?,
            Shr => shift(Op::LShr)?,
            Sar => shift(Op::AShr)?,
            _ => return None,
        })
    }

    /// The low bits of the address that `lea` computes.
    fn address(&self, bits: u16) -> Option<Term> {
        let raw = self.raw;
        if raw.is_ip_rel_memory_operand() {
            return (bits == 64).then_some(Term::Relative);
        }
        let read = |register| Some(Term::Read(cell_of(register)?).low(bits));
        let scale = raw.memory_index_scale().ilog2().into();
        let index = read(raw.memory_index()).map(|it| it.with_constant(Op::Shl, scale));
        let sum = match (read(raw.memory_base()), index) {
            (Some(base), Some(index)) => base.with(Op::Add, index),
            (base, index) => base.or(index)?,
        };
        Some(sum.with_constant(Op::Add, raw.memory_displacement64()))
    }

    /// The register or the memory that an operand names.
    fn cell(&self, index: u32) -> Option<Cell> {
        if index >= self.raw.op_count() {
            return None;
        }
        match (self.raw.op_kind(index), self.info.used_memory()) {
            (OpKind::Register, _) => cell_of(self.raw.op_register(index)),
            (OpKind::Memory, [used]) => Some(Cell::Memory(self.memory(used))),
            _ => None,
        }
    }

    /// The value of an operand. An immediate gets this many bits.
    fn operand(&self, index: u32, bits: u16) -> Term {
        match (self.cell(index), self.raw.try_immediate(index)) {
            (Some(cell), _) => Term::Read(cell),
            (None, Ok(number)) => Term::constant(bits, number),
            (None, Err(_)) => Term::Unknown,
        }
    }

    fn set_operand(&mut self, index: u32, value: Term) {
        let cell = match self.cell(index) {
            Some(Cell::Register(place)) if place.bits == 32 => {
                Cell::Register(Place { bits: 64, ..place })
            }
            Some(cell) => cell,
            None => return,
        };
        self.lifted.write(cell, value);
    }
}

fn is_written(access: OpAccess) -> bool {
    matches!(
        access,
        OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite
    )
}

/// The target's register that one of iced's is, or overlaps.
fn whole(register: Register) -> Option<Reg> {
    let number = register.full_register().number() as u32;
    if register.is_gpr() {
        Some(r(number))
    } else if register.is_vector_register() && number < VECTOR_REGISTERS {
        Some(xmm(number))
    } else {
        None
    }
}

fn cell_of(register: Register) -> Option<Cell> {
    let is_high_byte = (Register::AH..=Register::BH).contains(&register);
    Some(Cell::Register(Place {
        storage: Storage::Register(whole(register)?),
        offset: if is_high_byte { 8 } else { 0 },
        bits: (8 * register.size() as u16).min(128),
    }))
}
