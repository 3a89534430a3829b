//! Encodes a native instruction from its entry in the table: prefixes, opcode, ModRM, SIB,
//! displacement and immediate, as in chapter 2 of volume 2 of Intel's manual.

#[cfg(test)]
mod tests;

use iced_x86::{Code, MemoryOperand, Register};
use ir_core::allocated::Operand;
use ir_core::native::x86_64::{Encoding, field};
use ir_core::native::{Kind, Native};
use ir_core::{Relocation, Type};
use smallvec::SmallVec;

use super::emit::{Arg, Emitter};
use super::forms::Size;

const REX: u8 = 0x40;
const VEX_THREE_BYTES: u8 = 0xc4;
const OPERAND_SIZE_PREFIX: u8 = 0x66;
const ESCAPE: u8 = 0x0f;

// The values of ModRM's `mod` field.
const NO_DISPLACEMENT: u8 = 0x00;
const SHORT_DISPLACEMENT: u8 = 0x40;
const LONG_DISPLACEMENT: u8 = 0x80;
const DIRECT: u8 = 0xc0;

/// In `rm`, this says that a SIB byte follows. As that byte's index, it says that there is none.
const SIB_OR_NO_INDEX: u8 = 4;
/// With no displacement, this means the instruction pointer in `rm`, and no base in a SIB byte.
const NO_BASE: u8 = 5;

/// The operands of one instruction, as their fields hold them.
#[derive(Default)]
struct Fields {
    reg: u8,
    vvvv: u8,
    rm: RegisterOrMemory,
    immediate: Option<u8>,
}

/// The encoding of the `rm` operand.
#[derive(Default)]
struct RegisterOrMemory {
    /// The `mod` and `rm` fields.
    modrm: u8,
    /// The SIB byte and the displacement.
    tail: SmallVec<[u8; 5]>,
    /// The X and B bits of a REX prefix.
    extension: u8,
    /// It is the low byte of `rsp` to `rdi`, which without a REX prefix would be `ah` to `bh`.
    needs_rex: bool,
    /// The relocation of a displacement from the instruction pointer.
    relocation: Option<Relocation>,
}

impl Emitter<'_, '_> {
    pub(super) fn native(&mut self, native: &Native, operands: &[Operand]) {
        let translate = |&operand| match operand {
            Operand::Vector(halves) => self.pooled_vector(halves),
            _ => self.arg(operand, Size::Quad),
        };
        let args: SmallVec<[Arg; 6]> = operands.iter().map(translate).collect();
        for instruction in encode(native, &args) {
            self.assembler
                .instruction(&instruction.bytes, instruction.relocation);
        }
    }

    /// Sets a vector register to a constant.
    pub(super) fn vector_constant(&mut self, to: Operand, halves: [u64; 2]) {
        if halves == [0; 2] {
            self.emit_sized(Code::Xorps_xmm_xmmm128, Size::Quad, &[to, to]);
        } else if halves == [u64::MAX; 2] {
            self.emit_sized(Code::Pcmpeqd_xmm_xmmm128, Size::Quad, &[to, to]);
        } else {
            let args = [self.arg(to, Size::Quad), self.pooled_vector(halves)];
            self.emit(Code::Movaps_xmm_xmmm128, &args);
        }
    }

    fn pooled_vector(&mut self, halves: [u64; 2]) -> Arg {
        Arg::pool(self.assembler.pool_vector(halves))
    }
}

type Bytes = SmallVec<[u8; 16]>;

/// One machine instruction.
struct Encoded {
    bytes: Bytes,
    relocation: Option<Relocation>,
}

/// The instruction, and the `setcc` that follows it if one of its results is a condition.
fn encode(native: &Native, args: &[Arg]) -> impl Iterator<Item = Encoded> + use<> {
    let mut fields = Fields::default();
    let mut setcc = None;
    for (form, &arg) in native.operands().zip(args) {
        match (form.field, arg) {
            (field::IMPLICIT, _) => {}
            (field::REG, Arg::Register(register)) => fields.reg = number(register),
            (field::VVVV, Arg::Register(register)) => fields.vvvv = number(register),
            (field::RM, _) => fields.rm = RegisterOrMemory::of(arg, form.kind),
            (field::IMMEDIATE, Arg::Immediate(byte)) => fields.immediate = Some(byte as u8),
            (field::CONDITION.., _) => setcc = Some(encode_setcc(form.field, arg)),
            _ => unreachable!("`{native:?}` has no such operand"),
        }
    }
    std::iter::once(encode_fields(native.encoding.into(), fields)).chain(setcc)
}

fn encode_setcc(opcode: u8, result: Arg) -> Encoded {
    let encoding = Encoding {
        prefix: None,
        map: 1,
        opcode,
        modrm: Some(0),
        is_wide: false,
        is_word: false,
        is_vex: false,
    };
    let fields = Fields {
        rm: RegisterOrMemory::of(result, Kind::Scalar(Type::I8)),
        ..Fields::default()
    };
    encode_fields(encoding, fields)
}

fn encode_fields(encoding: Encoding, fields: Fields) -> Encoded {
    let mut bytes = if encoding.is_vex {
        vex_prefix(encoding, &fields)
    } else {
        legacy_prefixes(encoding, &fields)
    };
    bytes.push(encoding.opcode);
    if let Some(fixed) = encoding.modrm {
        bytes.push(fixed | (fields.reg & 7) << 3 | fields.rm.modrm);
    }
    let tail_offset = bytes.len();
    bytes.extend(fields.rm.tail);
    bytes.extend(fields.immediate);
    // The machine counts from the end of the instruction, and the linker from the field.
    let relocation = fields.rm.relocation.map(|relocation| Relocation {
        offset: tail_offset as u64,
        addend: relocation.addend - (bytes.len() - tail_offset) as i64,
        ..relocation
    });
    Encoded { bytes, relocation }
}

fn legacy_prefixes(encoding: Encoding, fields: &Fields) -> Bytes {
    let mut bytes = Bytes::new();
    bytes.extend(encoding.is_word.then_some(OPERAND_SIZE_PREFIX));
    bytes.extend(encoding.prefix);
    let rex_bits = u8::from(encoding.is_wide) << 3 | extension_bits(fields);
    if rex_bits != 0 || fields.rm.needs_rex {
        bytes.push(REX | rex_bits);
    }
    bytes.push(ESCAPE);
    match encoding.map {
        2 => bytes.push(0x38),
        3 => bytes.push(0x3a),
        _ => {}
    }
    bytes
}

/// A VEX prefix holds the register fields inverted.
fn vex_prefix(encoding: Encoding, fields: &Fields) -> Bytes {
    let packed_prefix = match encoding.prefix {
        None => 0,
        Some(0x66) => 1,
        Some(0xf3) => 2,
        Some(_) => 3,
    };
    Bytes::from_slice(&[
        VEX_THREE_BYTES,
        !extension_bits(fields) << 5 | encoding.map,
        u8::from(encoding.is_wide) << 7 | (!fields.vvvv & 0xf) << 3 | packed_prefix,
    ])
}

/// The R, X and B bits, which are the fourth bits of the registers' numbers.
fn extension_bits(fields: &Fields) -> u8 {
    (fields.reg >> 3) << 2 | fields.rm.extension
}

/// The number of a 64-bit general register, or of a vector register.
fn number(register: Register) -> u8 {
    let first = if register >= Register::XMM0 {
        Register::XMM0
    } else {
        Register::RAX
    };
    register as u8 - first as u8
}

impl RegisterOrMemory {
    fn of(arg: Arg, kind: Kind) -> Self {
        match arg {
            Arg::Register(register) => {
                let number = number(register);
                Self {
                    modrm: DIRECT | number & 7,
                    extension: number >> 3,
                    needs_rex: kind == Kind::Scalar(Type::I8) && number >= 4,
                    ..Self::default()
                }
            }
            Arg::Memory(memory) => Self::memory(memory),
            Arg::Relative {
                kind,
                target,
                addend,
            } => Self {
                modrm: NO_DISPLACEMENT | NO_BASE,
                tail: SmallVec::from_slice(&[0; 4]),
                relocation: Some(Relocation {
                    offset: 0,
                    kind,
                    target,
                    addend,
                }),
                ..Self::default()
            },
            Arg::Immediate(_) => unreachable!("`rm` holds no immediate"),
        }
    }

    fn memory(memory: MemoryOperand) -> Self {
        let optional = |register| (register != Register::None).then(|| number(register));
        let base = optional(memory.base);
        let index = optional(memory.index);
        let displacement = memory.displacement as i32;
        let (mode, displacement_size) = match base {
            None => (NO_DISPLACEMENT, 4),
            Some(base) if displacement == 0 && base & 7 != NO_BASE => (NO_DISPLACEMENT, 0),
            Some(_) if i8::try_from(displacement).is_ok() => (SHORT_DISPLACEMENT, 1),
            Some(_) => (LONG_DISPLACEMENT, 4),
        };
        let has_sib = index.is_some() || base.is_none_or(|base| base & 7 == SIB_OR_NO_INDEX);
        let base = base.unwrap_or(NO_BASE);
        let index = index.unwrap_or(SIB_OR_NO_INDEX);

        let mut tail = SmallVec::new();
        if has_sib {
            let shift = memory.scale.ilog2() as u8;
            tail.push(shift << 6 | (index & 7) << 3 | base & 7);
        }
        tail.extend_from_slice(&displacement.to_le_bytes()[..displacement_size]);
        Self {
            modrm: mode | if has_sib { SIB_OR_NO_INDEX } else { base & 7 },
            tail,
            extension: (index >> 3) << 1 | base >> 3,
            ..Self::default()
        }
    }
}
