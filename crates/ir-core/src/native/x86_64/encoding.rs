//! The format of an x86-64 entry's encoding, and of its operands' fields.
//!
//! An encoding holds the opcode in its lowest byte, then a byte for the ModRM bits that no operand
//! fills, then the mandatory prefix, and last the flags below.

/// The opcode maps, which are named for the bytes that lead to them. VEX numbers them the same.
const MAP_0F: u32 = 1 << 24;
const MAP_0F38: u32 = 2 << 24;
const MAP_0F3A: u32 = 3 << 24;
/// The operands have 64 bits.
pub(super) const W: u32 = 1 << 26;
/// The prefixes and the map are packed in a VEX prefix.
pub(super) const VEX: u32 = 1 << 27;
/// The general registers have 16 bits, which takes one more prefix.
pub(super) const WORD: u32 = 1 << 28;
const MODRM: u32 = 1 << 29;

// The mandatory prefixes.
pub(super) const NP: u8 = 0;
pub(super) const P66: u8 = 0x66;
pub(super) const PF2: u8 = 0xf2;
pub(super) const PF3: u8 = 0xf3;

/// An opcode that follows `0f`.
pub(super) const fn op(prefix: u8, opcode: u8) -> u32 {
    MAP_0F | MODRM | (prefix as u32) << 16 | opcode as u32
}

/// An opcode that follows `0f 38`.
pub(super) const fn op38(prefix: u8, opcode: u8) -> u32 {
    op(prefix, opcode) & !MAP_0F | MAP_0F38
}

/// An opcode that follows `0f 3a`.
pub(super) const fn op3a(prefix: u8, opcode: u8) -> u32 {
    op(prefix, opcode) | MAP_0F3A
}

/// An opcode that follows `0f`, and has no ModRM byte.
pub(super) const fn bare(opcode: u8) -> u32 {
    op(NP, opcode) & !MODRM
}

/// A ModRM byte that is part of the opcode.
pub(super) const fn modrm(byte: u8) -> u32 {
    (byte as u32) << 8
}

/// The part of an opcode that lies in ModRM's `reg` field, which the manuals write as `/digit`.
pub(super) const fn digit(digit: u8) -> u32 {
    modrm(digit << 3)
}

/// An entry's encoding, taken apart.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub prefix: Option<u8>,
    /// 1 for `0f`, 2 for `0f 38` and 3 for `0f 3a`.
    pub map: u8,
    pub opcode: u8,
    /// The bits of the ModRM byte that no operand fills, if there is such a byte.
    pub modrm: Option<u8>,
    pub is_wide: bool,
    pub is_word: bool,
    pub is_vex: bool,
}

impl From<u32> for Encoding {
    fn from(bits: u32) -> Self {
        let [opcode, modrm, prefix, flags] = bits.to_le_bytes();
        Self {
            prefix: (prefix != NP).then_some(prefix),
            map: flags & 0b11,
            opcode,
            modrm: (bits & MODRM != 0).then_some(modrm),
            is_wide: bits & W != 0,
            is_word: bits & WORD != 0,
            is_vex: bits & VEX != 0,
        }
    }
}

/// Where an operand is encoded.
pub mod field {
    /// Nowhere, because its register is fixed or tied.
    pub const IMPLICIT: u8 = 0;
    /// In ModRM's `reg` field.
    pub const REG: u8 = 1;
    /// In ModRM's `rm` field, and for memory in the bytes that follow.
    pub const RM: u8 = 2;
    /// In VEX's `vvvv` field.
    pub const VVVV: u8 = 3;
    /// In the last byte.
    pub const IMMEDIATE: u8 = 4;
    /// This plus a condition code: a result that a `setcc` after the instruction takes from the
    /// flags.
    pub const CONDITION: u8 = 0x90;
}
