//! Hands instructions to iced-x86, in terms of our operands.

use iced_x86::{Code, Instruction, MemoryOperand, Register};
use ir_core::allocated::{Address, Base, Opcode, Operand};
use ir_core::target::Reg;
use ir_core::target::x86_64::RSP;
use ir_core::{EntityRef, Relocation, RelocationKind, RelocationTarget, SlotRole, SymbolId, Type};

use crate::assemble::{Assembler, Encoder, Jump};

/// An operand's size, as an index into an instruction's [`Forms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Size {
    Byte,
    Word,
    Long,
    Quad,
}

impl Size {
    /// The smallest that holds the type.
    pub(super) fn of(ty: Type) -> Self {
        match ty.bits() {
            ..=8 => Self::Byte,
            9..=16 => Self::Word,
            17..=32 => Self::Long,
            _ => Self::Quad,
        }
    }

    /// The size at which to compute a type, where the bits above it do not matter.
    pub(super) fn computing(ty: Type) -> Self {
        Self::of(ty).max(Self::Long)
    }

    pub(super) fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The form of an instruction that comes in 32 and 64 bits only.
    pub(super) fn pick(self, long: Code, quad: Code) -> Code {
        if self == Self::Quad { quad } else { long }
    }
}

/// One instruction at each [`Size`].
pub(super) type Forms = [Code; 4];

/// An operand as iced-x86 takes it.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    Register(Register),
    Memory(MemoryOperand),
    /// Memory at a distance from the instruction pointer, which a relocation of this type fills in.
    Relative(RelocationKind, RelocationTarget, i64),
    Immediate(i32),
}

/// A general register at a size, or a whole vector register.
pub(super) fn register(register: Reg, size: Size) -> Register {
    let number = register.index() as u32;
    match size {
        _ if number >= 16 => Register::XMM0 + (number - 16),
        // `ah` to `bh` come between `bl` and `spl`.
        Size::Byte => Register::AL + if number < 4 { number } else { number + 4 },
        Size::Word => Register::AX + number,
        Size::Long => Register::EAX + number,
        Size::Quad => Register::RAX + number,
    }
}

pub(super) struct State {
    encoder: iced_x86::Encoder,
    /// How many registers the prologue has pushed so far.
    pub(super) pushed: i32,
}

impl State {
    pub(super) fn new() -> Self {
        Self {
            encoder: iced_x86::Encoder::new(64),
            pushed: 0,
        }
    }
}

impl Encoder for State {
    fn encode(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        assembler: &mut Assembler,
    ) -> Option<Jump> {
        Emitter {
            state: self,
            assembler,
        }
        .instruction(opcode, ty, operands)
    }
}

pub(super) struct Emitter<'a, 'b> {
    pub(super) state: &'a mut State,
    pub(super) assembler: &'a mut Assembler<'b>,
}

impl Emitter<'_, '_> {
    pub(super) fn arg(&self, operand: Operand, size: Size) -> Arg {
        match operand {
            Operand::Result(number, _) | Operand::Register(number) => {
                Arg::Register(register(number, size))
            }
            Operand::Slot(slot) => self.memory(Address::new(Base::Slot(slot), 0)),
            Operand::Memory(address) => self.memory(address),
            Operand::Immediate(immediate) => Arg::Immediate(immediate as i32),
            other => unreachable!("{other:?} is not encoded"),
        }
    }

    pub(super) fn memory(&self, address: Address) -> Arg {
        let (frame, mut offset) = (self.assembler.frame(), i64::from(address.offset));
        let base = match address.base {
            Base::Symbol(symbol) => {
                return Arg::Relative(
                    RelocationKind::Relative32,
                    RelocationTarget::Symbol(symbol),
                    offset,
                );
            }
            Base::None => None,
            Base::Register(base) => Some(base),
            Base::Slot(slot) => {
                let is_outgoing = frame.slots[slot].role == SlotRole::Outgoing;
                let (base, depth) = if is_outgoing {
                    (RSP, 0)
                } else {
                    frame.base(self.assembler.backend.target)
                };
                offset += frame.slots[slot].offset + i64::from(depth);
                Some(base)
            }
        };
        let [base, index] = [base, address.index]
            .map(|part| part.map_or(Register::None, |part| register(part, Size::Quad)));
        // To iced-x86, a displacement size of 1 means the shortest that fits.
        let displacement_size = if base == Register::None {
            8
        } else {
            u32::from(offset != 0)
        };
        Arg::Memory(MemoryOperand::new(
            base,
            index,
            1 << address.shift,
            offset,
            displacement_size,
            false,
            Register::None,
        ))
    }

    pub(super) fn pool(offset: u32) -> Arg {
        Arg::Relative(
            RelocationKind::Relative32,
            RelocationTarget::Pool,
            offset.into(),
        )
    }

    /// The entry of the global offset table that holds a symbol's address.
    pub(super) fn table_entry(symbol: SymbolId) -> Arg {
        Arg::Relative(
            RelocationKind::GotRelative32,
            RelocationTarget::Symbol(symbol),
            0,
        )
    }

    /// Emits an instruction whose operands all have one size.
    pub(super) fn sized(&mut self, code: Code, size: Size, operands: &[Operand]) {
        let args: smallvec::SmallVec<[_; 3]> = operands
            .iter()
            .map(|&operand| self.arg(operand, size))
            .collect();
        self.emit(code, &args);
    }

    pub(super) fn emit(&mut self, code: Code, args: &[Arg]) {
        use Arg::{Immediate as I, Memory as M, Register as R};
        let mut plain = [I(0); 3];
        let mut relative = None;
        for (plain, &arg) in plain.iter_mut().zip(args) {
            *plain = match arg {
                Arg::Relative(kind, target, addend) => {
                    relative = Some(Relocation {
                        offset: 0,
                        kind,
                        target,
                        addend,
                    });
                    M(MemoryOperand::with_base_displ(Register::RIP, 0))
                }
                _ => arg,
            };
        }
        let instruction = match plain[..args.len()] {
            [] => Ok(Instruction::with(code)),
            [R(a)] => Instruction::with1(code, a),
            [M(a)] => Instruction::with1(code, a),
            [R(a), R(b)] => Instruction::with2(code, a, b),
            [R(a), M(b)] => Instruction::with2(code, a, b),
            [M(a), R(b)] => Instruction::with2(code, a, b),
            [R(a), I(b)] => Instruction::with2(code, a, b),
            [M(a), I(b)] => Instruction::with2(code, a, b),
            [R(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
            [R(a), M(b), I(c)] => Instruction::with3(code, a, b, c),
            _ => unreachable!("{code:?} has no such operands"),
        };
        self.encode(
            &instruction.unwrap_or_else(|error| panic!("{code:?}: {error}")),
            relative,
        );
    }

    pub(super) fn encode(&mut self, instruction: &Instruction, mut relative: Option<Relocation>) {
        let encoder = &mut self.state.encoder;
        let length = encoder
            .encode(instruction, 0)
            .unwrap_or_else(|error| panic!("{:?}: {error}", instruction.code()));
        let mut bytes = encoder.take_buffer();
        if let Some(relocation) = &mut relative {
            // The machine counts from the end of the instruction, and the linker from the field.
            let field = encoder.get_constant_offsets().displacement_offset();
            bytes[field..field + 4].fill(0);
            relocation.offset = field as u64;
            relocation.addend -= (length - field) as i64;
        }
        self.assembler.instruction(&bytes, relative);
        bytes.clear();
        encoder.set_buffer(bytes);
    }
}
