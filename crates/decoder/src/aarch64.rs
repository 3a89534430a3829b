//! Decodes AArch64 with yaxpeax-arm.
//!
//! yaxpeax gives an opcode and operands, and does not say which are written. Nearly every
//! instruction writes its first operand and nothing else, so we list the exceptions.

use ir_core::target::Reg;
use ir_core::target::aarch64::{self, LR, SP, v, x};
use ir_core::{Op, SigningKey};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::Opcode::{self, *};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand, SIMDSizeCode, ShiftStyle, SizeCode};

use crate::instruction::{Cell, Destination, Flow, Instruction, Memory, Signing, Term};

const INSTRUCTION_SIZE: u32 = 4;
/// As an operand this number is the zero register, unless the operand may be the stack pointer.
const ZERO: u16 = 31;
/// The two conditions from this one on are always true.
const ALWAYS: u8 = 14;

pub(crate) fn decode(bytes: &[u8], offset: u32) -> Option<Instruction> {
    let word = bytes.get(..INSTRUCTION_SIZE as usize)?;
    let raw = InstDecoder::default().decode(&mut U8Reader::new(word));
    let raw = raw.ok().filter(|raw| raw.opcode != Invalid)?;
    let mut lifter = Lifter {
        opcode: raw.opcode,
        operands: raw.operands,
        lifted: Instruction::new(offset..offset + INSTRUCTION_SIZE),
    };
    lifter.lift();
    Some(lifter.lifted)
}

struct Lifter {
    opcode: Opcode,
    operands: [Operand; 4],
    lifted: Instruction,
}

impl Lifter {
    fn lift(&mut self) {
        self.lifted.flow = self.flow();
        self.lifted.is_padding = self.opcode == HINT;
        if let Flow::Call(_) = self.lifted.flow {
            self.clobber(LR);
        }
        if self.lifted.flow != Flow::Next {
            return;
        }
        // Other results may count as inputs too, but these restore the frame pointer.
        let is_load = matches!(self.opcode, LDR | LDUR | LDP);
        for operand in self.operands.into_iter().filter(|_| !is_load) {
            if let Operand::RegShift(.., number) = operand {
                self.add_input(Operand::Register(SizeCode::X, number));
            }
            self.add_input(operand);
        }
        match self.address() {
            Some(memory) => self.lift_transfer(memory),
            None => self.lift_computation(),
        }
    }

    fn flow(&self) -> Flow {
        match self.opcode {
            BL | BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(self.destination()),
            B | BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(self.destination()),
            Bcc(ALWAYS..) | BCcc(ALWAYS..) => Flow::Jump(self.destination()),
            Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Flow::Branch(self.destination()),
            RET | RETAA | RETAB | ERET | ERETAA | ERETAB => Flow::Return,
            RETAASPPC | RETABSPPC | RETAASPPCR | RETABSPPCR => Flow::Return,
            BRK | HLT => Flow::Trap,
            UDF => Flow::Stop,
            _ => Flow::Next,
        }
    }

    fn destination(&self) -> Destination {
        for operand in self.operands {
            if let Operand::PCOffset(distance) = operand {
                return Destination::Offset(i64::from(self.lifted.code.start) + distance);
            }
        }
        match (self.opcode, register_of(self.operands[0])) {
            (BR | BLR, Some(register)) => Destination::Register(register),
            _ => Destination::Computed,
        }
    }

    fn add_input(&mut self, operand: Operand) {
        if let Some(register) = register_of(operand) {
            self.lifted.inputs.insert(register);
        }
    }

    /// The memory that an operand names, with no size yet. Also adds the write to its base.
    fn address(&mut self) -> Option<Memory> {
        let at = |base: u16, offset: i32| Memory {
            base: Some(x(base.into())),
            offset: offset.into(),
            size: 0,
        };
        for operand in self.operands {
            return Some(match operand {
                Operand::RegPreIndex(base, offset, false) => at(base, offset),
                Operand::RegPreIndex(base, offset, true) => {
                    self.advance(x(base.into()), offset);
                    at(base, offset)
                }
                Operand::RegPostIndex(base, offset) => {
                    self.advance(x(base.into()), offset);
                    at(base, 0)
                }
                Operand::RegPostIndexReg(base, _) => {
                    self.clobber(x(base.into()));
                    at(base, 0)
                }
                Operand::RegRegOffset(base, index, ..) => {
                    self.add_input(Operand::Register(SizeCode::X, index));
                    self.vague(at(base, 0))
                }
                _ => continue,
            });
        }
        None
    }

    fn advance(&mut self, base: Reg, offset: i32) {
        self.lifted.write_sum(base, base, offset.into());
    }

    /// Gives up on an address, whose base thereby becomes an input.
    fn vague(&mut self, memory: Memory) -> Memory {
        if let Some(base) = memory.base {
            self.lifted.inputs.insert(base);
        }
        Memory::ANYWHERE
    }

    /// Lifts an instruction that has an operand in memory.
    fn lift_transfer(&mut self, memory: Memory) {
        let [first, second, ..] = self.operands;
        let size = bytes_in(first);
        let sized = |size| Memory { size, ..memory };
        let after = |size: u16| Memory {
            offset: memory.offset + i64::from(size),
            ..sized(size)
        };
        match self.opcode {
            PRFM | PRFUM => {}
            STR | STUR | STTR | STLR | STLLR | STLUR => self.store(first, sized(size)),
            ST1 | ST2 | ST3 | ST4 => self.store(first, sized(size)),
            STRB | STURB | STTRB | STLRB | STLLRB | STLURB => self.store(first, sized(1)),
            STRH | STURH | STTRH | STLRH | STLLRH | STLURH => self.store(first, sized(2)),
            STP | STNP => {
                self.store(first, sized(size));
                self.store(second, after(size));
            }
            LDR | LDUR => self.load(first, sized(size), None),
            LDRB | LDURB => self.load(first, sized(1), None),
            LDRH | LDURH => self.load(first, sized(2), None),
            LDRSB | LDURSB => self.load(first, sized(1), Some(size)),
            LDRSH | LDURSH => self.load(first, sized(2), Some(size)),
            LDRSW | LDURSW => self.load(first, sized(4), Some(size)),
            LDP | LDNP => {
                self.load(first, sized(size), None);
                self.load(second, after(size), None);
            }
            LDPSW | LDXP | LDAXP => {
                self.set(first, Term::Unknown);
                self.set(second, Term::Unknown);
            }
            STG | STZG | ST2G | STZ2G | STGM | STZGM | STRW => self.update(None, memory),
            // The first operand gets the status, or the old contents.
            STXR | STXRB | STXRH | STXP | STLXR | STLXRB | STLXRH | STLXP => {
                self.update(Some(first), memory);
            }
            CAS(_) | CASB(_) | CASH(_) | CASP(_) => self.update(Some(first), memory),
            // `swp`, `ldadd` and their like are all the others that name two registers.
            _ if matches!(second, Operand::Register(..)) => self.update(Some(second), memory),
            _ => self.set(first, Term::Unknown),
        }
    }

    fn store(&mut self, from: Operand, to: Memory) {
        let value = read(from).low(8 * to.size);
        self.lifted.write(Cell::Memory(to), value);
    }

    /// `signed_size` is the number of bytes to which the load extends the sign, if it does.
    fn load(&mut self, to: Operand, from: Memory, signed_size: Option<u16>) {
        self.lifted.loads.push(from);
        let mut value = Term::Read(Cell::Memory(from));
        if let Some(size) = signed_size {
            value = value.extend(Op::SExt, 8 * size);
        }
        self.set(to, value);
    }

    /// Lifts an instruction that changes memory in a way that we do not follow.
    fn update(&mut self, result: Option<Operand>, memory: Memory) {
        let memory = self.vague(memory);
        self.lifted.write(Cell::Memory(memory), Term::Unknown);
        if let Some(result) = result {
            self.set(result, Term::Unknown);
        }
    }

    fn lift_computation(&mut self) {
        let [first, _, third, _] = self.operands;
        match self.opcode {
            CCMP | CCMN | FCMP | FCMPE | FCCMP | FCCMPE | RMIF | SETF8 | SETF16 | MSR => {}
            PACIASP => self.lifted.signing = Some(Signing::Sign(SigningKey::A)),
            PACIBSP => self.lifted.signing = Some(Signing::Sign(SigningKey::B)),
            AUTIASP | AUTIBSP => self.lifted.signing = Some(Signing::Authenticate),
            XPACLRI => self.clobber(LR),
            PACIA1716 | PACIB1716 | AUTIA1716 | AUTIB1716 => self.clobber(x(17)),
            PACIA171615 | PACIB171615 | AUTIA171615 | AUTIB171615 => self.clobber(x(17)),
            AUTIASPPCR | AUTIBSPPCR => {}
            // Among these is `dc zva`, which clears memory.
            SYS(_) => self.update(None, Memory::ANYWHERE),
            SYSL(_) => self.set(third, Term::Unknown),
            // The kernel leaves a result, and may write through its arguments.
            SVC | HVC | SMC => {
                self.lifted.is_system_call = true;
                let result = Operand::Register(SizeCode::X, 0);
                self.update(Some(result), Memory::ANYWHERE);
            }
            _ => self.set(first, self.result().unwrap_or(Term::Unknown)),
        }
    }

    /// What the instruction leaves in its first operand.
    fn result(&self) -> Option<Term> {
        let [first, second, third, fourth] = self.operands;
        let bits = 8 * bytes_in(first);
        let value = |operand| value_of(operand, bits);
        let binary = |op| value(second).with(op, value(third));
        let inverse = |operand| value(operand).with_constant(Op::Xor, u64::MAX);
        let is_integer = matches!(first, Operand::Register(..) | Operand::RegisterOrSP(..));
        Some(match self.opcode {
            FMOV if is_integer || matches!(first, Operand::SIMDRegister(..)) => read(second),
            ORR if !is_integer && second == third => read(second),
            _ if !is_integer => return None,
            MOVZ => value(second),
            MOVN => inverse(second),
            MOVK if let Operand::ImmShift(_, shift) = second => {
                let kept = value(first).with_constant(Op::And, !(0xffff << shift));
                kept.with(Op::Or, value(second))
            }
            ORR if matches!(second, Operand::Register(_, ZERO)) => value(third),
            ADD | ADDS => binary(Op::Add),
            SUB | SUBS => binary(Op::Sub),
            AND | ANDS => binary(Op::And),
            ORR => binary(Op::Or),
            EOR => binary(Op::Xor),
            ORN => value(second).with(Op::Or, inverse(third)),
            BIC | BICS => value(second).with(Op::And, inverse(third)),
            MADD => binary(Op::Mul).with(Op::Add, value(fourth)),
            MSUB => value(fourth).with(Op::Sub, binary(Op::Mul)),
            UBFM => self.bit_field(bits, Op::ZExt, Op::LShr)?,
            SBFM => self.bit_field(bits, Op::SExt, Op::AShr)?,
            _ => return None,
        })
    }

    /// The result of `ubfm` or `sbfm`, which also serve for shifts and extensions.
    fn bit_field(&self, bits: u16, extend: Op, shift_right: Op) -> Option<Term> {
        let [
            _,
            source,
            Operand::Immediate(rotation),
            Operand::Immediate(top),
        ] = self.operands
        else {
            return None;
        };
        let width = u32::from(bits);
        if rotation >= width || top >= width {
            return None;
        }
        if rotation == 0 && matches!(top, 7 | 15 | 31) {
            return Some(read(source).low(top as u16 + 1).extend(extend, bits));
        }
        // The field's top bit goes to the top of the register, and from there to its place.
        let left = width - 1 - top;
        let right = (left + rotation) % width;
        let raised = read(source).with_constant(Op::Shl, left.into());
        Some(raised.with_constant(shift_right, right.into()))
    }

    /// Writes all of the registers that an operand names.
    fn set(&mut self, operand: Operand, value: Term) {
        match operand {
            Operand::SIMDRegisterGroup(_, first, _, count)
            | Operand::SIMDRegisterGroupLane(first, _, count, _) => {
                for number in first..first + u16::from(count) {
                    self.clobber(v(u32::from(number) % 32));
                }
            }
            Operand::RegisterPair(size, first) => {
                self.set(Operand::Register(size, first), Term::Unknown);
                self.set(Operand::Register(size, first + 1), Term::Unknown);
            }
            _ if let Some(register) = register_of(operand) => {
                let whole = Cell::register(register, aarch64::bits(register));
                self.lifted.write(whole, value);
            }
            _ => {}
        }
    }

    fn clobber(&mut self, register: Reg) {
        let whole = Cell::register(register, aarch64::bits(register));
        self.lifted.write(whole, Term::Unknown);
    }
}

/// The one register that an operand names all or part of.
fn register_of(operand: Operand) -> Option<Reg> {
    match operand {
        Operand::RegisterOrSP(_, ZERO) => Some(SP),
        Operand::Register(_, number @ ..ZERO) | Operand::RegisterOrSP(_, number) => {
            Some(x(number.into()))
        }
        Operand::SIMDRegister(_, number)
        | Operand::SIMDRegisterElements(_, number, _)
        | Operand::SIMDRegisterElementsLane(_, number, ..)
        | Operand::SIMDRegisterElementsMultipleLane(_, number, ..) => Some(v(number.into())),
        _ => None,
    }
}

/// How many bytes of registers an operand names.
fn bytes_in(operand: Operand) -> u16 {
    let of_vector = |size| match size {
        SIMDSizeCode::B => 1,
        SIMDSizeCode::H => 2,
        SIMDSizeCode::S => 4,
        SIMDSizeCode::D => 8,
        SIMDSizeCode::Q => 16,
    };
    match operand {
        Operand::Register(SizeCode::W, _) | Operand::RegisterOrSP(SizeCode::W, _) => 4,
        Operand::Register(SizeCode::X, _) | Operand::RegisterOrSP(SizeCode::X, _) => 8,
        Operand::SIMDRegister(size, _) | Operand::SIMDRegisterElements(size, ..) => of_vector(size),
        Operand::SIMDRegisterGroup(size, _, _, count)
        | Operand::SIMDRegisterGroupLane(_, size, count, _) => of_vector(size) * u16::from(count),
        _ => 0,
    }
}

/// The value of an operand that is the low bits of one register.
fn read(operand: Operand) -> Term {
    let bits = 8 * bytes_in(operand);
    match (operand, register_of(operand)) {
        (Operand::Register(_, ZERO), _) => Term::constant(bits, 0),
        (_, Some(register)) if bits > 0 => {
            Term::Read(Cell::register(register, bits.min(aarch64::bits(register))))
        }
        _ => Term::Unknown,
    }
}

/// The value of an operand of an integer instruction that computes this many bits.
fn value_of(operand: Operand, bits: u16) -> Term {
    match operand {
        Operand::Immediate(number) => Term::constant(bits, number.into()),
        Operand::Imm64(number) => Term::constant(bits, number),
        Operand::ImmShift(number, shift) => Term::constant(bits, u64::from(number) << shift),
        Operand::RegShift(style, amount, size, number) if u16::from(amount) < bits => {
            let register = read(Operand::Register(size, number));
            let extended = |op, from| register.clone().low(from).extend(op, bits);
            let (value, shift) = match style {
                ShiftStyle::LSL | ShiftStyle::UXTX | ShiftStyle::SXTX => {
                    (extended(Op::ZExt, bits), Op::Shl)
                }
                ShiftStyle::LSR => (register, Op::LShr),
                ShiftStyle::ASR => (register, Op::AShr),
                ShiftStyle::ROR => return Term::Unknown,
                ShiftStyle::UXTB => (extended(Op::ZExt, 8), Op::Shl),
                ShiftStyle::UXTH => (extended(Op::ZExt, 16), Op::Shl),
                ShiftStyle::UXTW => (extended(Op::ZExt, 32), Op::Shl),
                ShiftStyle::SXTB => (extended(Op::SExt, 8), Op::Shl),
                ShiftStyle::SXTH => (extended(Op::SExt, 16), Op::Shl),
                ShiftStyle::SXTW => (extended(Op::SExt, 32), Op::Shl),
            };
            value.with_constant(shift, amount.into())
        }
        _ => read(operand),
    }
}
