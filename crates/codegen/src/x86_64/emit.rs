//! Translates our operands for iced-x86, and hands the bytes that it encodes to the assembler.

use iced_x86::{Code, Instruction, MemoryOperand, Register};
use ir_core::allocated::{Address, Base, Operand};
use ir_core::target::Reg;
use ir_core::target::x86_64::{RSP, xmm};
use ir_core::{
    EntityRef, Relocation, RelocationKind, RelocationTarget, SlotId, SlotRole, SymbolId,
};
use smallvec::SmallVec;

use super::forms::Size;
use crate::assemble::Assembler;

/// The most operands that one of our instructions has.
const MAX_ARGS: usize = 3;

// iced-x86's codes for the size of a displacement.
const NO_DISPLACEMENT: u32 = 0;
const SHORTEST_DISPLACEMENT: u32 = 1;
pub(super) const ABSOLUTE_DISPLACEMENT: u32 = 8;

/// An operand as iced-x86 takes it.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    Register(Register),
    Memory(MemoryOperand),
    /// Memory at a distance from the instruction pointer, which a relocation fills in.
    Relative {
        kind: RelocationKind,
        target: RelocationTarget,
        addend: i64,
    },
    Immediate(i32),
}

impl Arg {
    /// The memory at an offset in the function's pool.
    pub(super) fn pool(offset: u32) -> Self {
        Self::Relative {
            kind: RelocationKind::Relative32,
            target: RelocationTarget::Pool,
            addend: offset.into(),
        }
    }

    /// The memory that a relocation of this kind finds for a symbol, such as its GOT entry.
    pub(super) fn symbol(kind: RelocationKind, symbol: SymbolId) -> Self {
        Self::Relative {
            kind,
            target: RelocationTarget::Symbol(symbol),
            addend: 0,
        }
    }
}

/// iced-x86's name for a general register at a size, or for a whole vector register.
pub(super) fn iced_register(register: Reg, size: Size) -> Register {
    let number = register.index() as u32;
    if register >= xmm(0) {
        return Register::XMM0 + (number - xmm(0).as_u32());
    }
    match size {
        Size::Byte if register < RSP => Register::AL + number,
        // iced-x86 lists `ah` to `bh` between `bl` and `spl`.
        Size::Byte => Register::SPL + (number - RSP.as_u32()),
        Size::Word => Register::AX + number,
        Size::Long => Register::EAX + number,
        Size::Quad => Register::RAX + number,
    }
}

/// What the encoder keeps from one instruction of a function to the next.
pub(super) struct State {
    encoder: iced_x86::Encoder,
    /// How many bytes the prologue has pushed so far.
    pub(super) pushed_bytes: i32,
}

impl State {
    pub(super) fn new() -> Self {
        let mode_bits = 64;
        Self {
            encoder: iced_x86::Encoder::new(mode_bits),
            pushed_bytes: 0,
        }
    }
}

/// Encodes one allocated instruction. The other files of this folder add its methods.
pub(super) struct Emitter<'a, 'b> {
    pub(super) state: &'a mut State,
    pub(super) assembler: &'a mut Assembler<'b>,
}

impl Emitter<'_, '_> {
    /// Translates an operand. The size matters only to a general register.
    pub(super) fn arg(&self, operand: Operand, size: Size) -> Arg {
        match operand {
            Operand::Result(register, _) | Operand::Register(register) => {
                Arg::Register(iced_register(register, size))
            }
            Operand::Slot(slot) => self.memory(Address::new(Base::Slot(slot), 0)),
            Operand::Memory(address) => self.memory(address),
            Operand::Immediate(immediate) => Arg::Immediate(immediate as i32),
            other => unreachable!("{other:?} is not encoded"),
        }
    }

    fn memory(&self, address: Address) -> Arg {
        let mut offset = i64::from(address.offset);
        let base = match address.base {
            Base::Symbol(symbol) => {
                return Arg::Relative {
                    kind: RelocationKind::Relative32,
                    target: RelocationTarget::Symbol(symbol),
                    addend: offset,
                };
            }
            Base::None => Register::None,
            Base::Register(base) => iced_register(base, Size::Quad),
            Base::Slot(slot) => {
                let (base, slot_offset) = self.slot_address(slot);
                offset += slot_offset;
                iced_register(base, Size::Quad)
            }
        };
        let index = match address.index {
            Some(index) => iced_register(index, Size::Quad),
            None => Register::None,
        };
        let displacement_size = if base == Register::None {
            ABSOLUTE_DISPLACEMENT
        } else if offset == 0 {
            NO_DISPLACEMENT
        } else {
            SHORTEST_DISPLACEMENT
        };
        Arg::Memory(MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            1 << address.shift,
            offset,
            displacement_size,
        ))
    }

    /// The register from which a slot is addressed, and the slot's offset from it.
    fn slot_address(&self, slot: SlotId) -> (Reg, i64) {
        let frame = self.assembler.frame();
        let slot = &frame.slots[slot];
        if slot.role == SlotRole::Outgoing {
            return (RSP, slot.offset);
        }
        let (base, depth) = frame.base(self.assembler.target());
        (base, slot.offset + i64::from(depth))
    }

    /// Emits an instruction whose general registers all have one size.
    pub(super) fn emit_sized(&mut self, code: Code, size: Size, operands: &[Operand]) {
        let args = operands.iter().map(|&operand| self.arg(operand, size));
        let args: SmallVec<[Arg; MAX_ARGS]> = args.collect();
        self.emit(code, &args);
    }

    /// Emits an instruction, with a relocation if one of its operands is [`Arg::Relative`].
    pub(super) fn emit(&mut self, code: Code, args: &[Arg]) {
        let mut resolved = [Arg::Immediate(0); MAX_ARGS];
        let resolved = &mut resolved[..args.len()];
        resolved.copy_from_slice(args);
        let mut relocation = None;
        for arg in resolved.iter_mut() {
            if let Arg::Relative {
                kind,
                target,
                addend,
            } = *arg
            {
                relocation = Some(Relocation {
                    offset: 0,
                    kind,
                    target,
                    addend,
                });
                *arg = Arg::Memory(MemoryOperand::with_base_displ(Register::RIP, 0));
            }
        }
        self.encode(&build_instruction(code, resolved), relocation);
    }

    /// Encodes an instruction. The relocation, if there is one, is moved onto its displacement.
    pub(super) fn encode(&mut self, instruction: &Instruction, mut relocation: Option<Relocation>) {
        let encoder = &mut self.state.encoder;
        let length = match encoder.encode(instruction, 0) {
            Ok(length) => length,
            Err(error) => panic!("{:?}: {error}", instruction.code()),
        };
        let mut bytes = encoder.take_buffer();
        if let Some(relocation) = &mut relocation {
            let field = encoder.get_constant_offsets().displacement_offset();
            bytes[field..field + size_of::<i32>()].fill(0);
            relocation.offset = field as u64;
            // The machine counts from the end of the instruction, and the linker from the field.
            relocation.addend -= (length - field) as i64;
        }
        self.assembler.instruction(&bytes, relocation);
        // Giving the buffer back saves an allocation for the next instruction.
        bytes.clear();
        encoder.set_buffer(bytes);
    }
}

pub(super) fn build_instruction(code: Code, args: &[Arg]) -> Instruction {
    use Arg::{Immediate, Memory, Register};
    let instruction = match *args {
        [] => Ok(Instruction::with(code)),
        [Register(a)] => Instruction::with1(code, a),
        [Memory(a)] => Instruction::with1(code, a),
        [Register(a), Register(b)] => Instruction::with2(code, a, b),
        [Register(a), Memory(b)] => Instruction::with2(code, a, b),
        [Memory(a), Register(b)] => Instruction::with2(code, a, b),
        [Register(a), Immediate(b)] => Instruction::with2(code, a, b),
        [Memory(a), Immediate(b)] => Instruction::with2(code, a, b),
        [Register(a), Register(b), Immediate(c)] => Instruction::with3(code, a, b, c),
        [Register(a), Memory(b), Immediate(c)] => Instruction::with3(code, a, b, c),
        _ => unreachable!("{code:?} has no such operands"),
    };
    instruction.unwrap_or_else(|error| panic!("{code:?}: {error}"))
}
