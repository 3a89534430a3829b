//! The formats of loads and stores.

use ir_core::Type;
use ir_core::target::Reg;
use ir_core::target::aarch64::SP;

use super::fields::{IMM12_LIMIT, Size, ZERO, register_number, signed_field, with_registers};

/// The bits that all loads and stores of one register share.
const SINGLE_REGISTER: u32 = 0x3800_0000;

// The addressing modes of those. With none of them, the offset is nine signed bits.
const UNSIGNED_OFFSET: u32 = 1 << 24;
const REGISTER_OFFSET: u32 = 0x0020_6800;
const POST_INDEX: u32 = 0b01 << 10;
const PRE_INDEX: u32 = 0b11 << 10;

// Pairs of 64-bit registers, and what is done with them.
const GENERAL_PAIR: u32 = 0xa800_0000;
const FLOAT_PAIR: u32 = 0x6c00_0000;
const STORE_PAIR_PRE_INDEX: u32 = 0x0180_0000;
const LOAD_PAIR_POST_INDEX: u32 = 0x00c0_0000;

// These opcodes move one byte, and `size_field` widens them.
const STLR: u32 = 0x089f_fc00;
const LDAR: u32 = 0x08df_fc00;
const STXR: u32 = 0x0800_7c00;
const STLXR: u32 = 0x0800_fc00;
const LDXR: u32 = 0x085f_7c00;
const LDAXR: u32 = 0x085f_fc00;

/// How far [`push`] and [`pop`] move the stack pointer, which has to stay aligned.
pub(crate) const PUSH_SIZE: i32 = 16;

/// A load or store of one register, without its addressing mode.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    opcode: u32,
    /// The base-2 logarithm of how many bytes it moves.
    scale: u8,
}

impl Transfer {
    fn new(ty: Type, opc: u32) -> Self {
        let scale = ty.bytes().ilog2();
        // The scale of a 16-byte transfer does not fit `size`, and spills into the top of `opc`.
        let size = scale % 4;
        let opc = opc | ((scale / 4) << 1);
        let is_vector = u32::from(ty.is_float());
        Self {
            opcode: SINGLE_REGISTER | (size << 30) | (is_vector << 26) | (opc << 22),
            scale: scale as u8,
        }
    }

    pub(crate) fn store(ty: Type) -> Self {
        Self::new(ty, 0b00)
    }

    /// A load that zero-extends.
    pub(crate) fn load(ty: Type) -> Self {
        Self::new(ty, 0b01)
    }

    /// A load that sign-extends to the given size.
    pub(crate) fn load_signed(ty: Type, to: Size) -> Self {
        match to {
            Size::X => Self::new(ty, 0b10),
            Size::W => Self::new(ty, 0b11),
        }
    }

    /// How many bits it moves.
    pub(crate) fn bits(self) -> u16 {
        8 << self.scale
    }

    /// The transfer at `base + offset`. The offset is 12 unsigned bits that count in units of the
    /// transfer's size, or else nine signed bits that count bytes.
    pub(crate) fn at_offset(self, register: Reg, base: Reg, offset: i64) -> Option<u32> {
        let units = offset >> self.scale;
        let is_aligned = units << self.scale == offset;
        let mode = if is_aligned && (0..IMM12_LIMIT).contains(&units) {
            UNSIGNED_OFFSET | ((units as u32) << 10)
        } else {
            imm9(offset)?
        };
        Some(with_registers(self.opcode | mode, [register, base]))
    }

    pub(crate) fn takes_offset(self, offset: i64) -> bool {
        self.at_offset(ZERO, SP, offset).is_some()
    }

    /// The transfer at `base + (index << shift)`, for a shift that [`Self::takes_shift`] accepts.
    pub(crate) fn at_index(self, register: Reg, base: Reg, index: Reg, shift: u8) -> u32 {
        debug_assert!(self.takes_shift(shift));
        let is_scaled = u32::from(shift != 0);
        let opcode = self.opcode | REGISTER_OFFSET | (is_scaled << 12);
        with_registers(opcode, [register, base, index])
    }

    /// An index counts either bytes or units of the transfer's size.
    pub(crate) fn takes_shift(self, shift: u8) -> bool {
        shift == 0 || shift == self.scale
    }
}

/// The signed byte offset of a single transfer.
fn imm9(offset: i64) -> Option<u32> {
    Some(signed_field(offset, 9)? << 12)
}

/// The 64-bit load that follows an `adrp`, whose offset within the page a relocation fills in.
pub(crate) fn load_at_page_offset(to: Reg, page: Reg) -> u32 {
    let opcode = Transfer::load(Type::I64).opcode | UNSIGNED_OFFSET;
    with_registers(opcode, [to, page])
}

/// Pushes one register of this type, or a pair.
pub(crate) fn push(ty: Type, first: Reg, second: Option<Reg>) -> u32 {
    let opcode = match second {
        Some(second) => pair(ty, second, -PUSH_SIZE) | STORE_PAIR_PRE_INDEX,
        None => single(Transfer::store(ty), -PUSH_SIZE) | PRE_INDEX,
    };
    with_registers(opcode, [first, SP])
}

/// Pops what [`push`] pushed.
pub(crate) fn pop(ty: Type, first: Reg, second: Option<Reg>) -> u32 {
    let opcode = match second {
        Some(second) => pair(ty, second, PUSH_SIZE) | LOAD_PAIR_POST_INDEX,
        None => single(Transfer::load(ty), PUSH_SIZE) | POST_INDEX,
    };
    with_registers(opcode, [first, SP])
}

/// A transfer of one register with the offset that it adds to its base.
fn single(transfer: Transfer, offset: i32) -> u32 {
    transfer.opcode | imm9(offset.into()).expect("a push is small")
}

/// A transfer of a pair, with its second register and the offset that it adds to its base.
fn pair(ty: Type, second: Reg, offset: i32) -> u32 {
    let opcode = if ty.is_float() {
        FLOAT_PAIR
    } else {
        GENERAL_PAIR
    };
    let words = i64::from(offset / 8);
    let imm7 = signed_field(words, 7).expect("a push is small");
    opcode | (imm7 << 15) | (register_number(second) << 10)
}

/// The `size` field of an atomic transfer of an integer.
fn size_field(ty: Type) -> u32 {
    ty.bytes().ilog2() << 30
}

pub(crate) fn load_acquire(ty: Type, register: Reg, base: Reg) -> u32 {
    with_registers(LDAR | size_field(ty), [register, base])
}

pub(crate) fn store_release(ty: Type, register: Reg, base: Reg) -> u32 {
    with_registers(STLR | size_field(ty), [register, base])
}

pub(crate) fn load_exclusive(acquires: bool, ty: Type, register: Reg, base: Reg) -> u32 {
    let opcode = if acquires { LDAXR } else { LDXR };
    with_registers(opcode | size_field(ty), [register, base])
}

/// An exclusive store, which sets `status` to zero if it succeeds.
pub(crate) fn store_exclusive(
    releases: bool,
    ty: Type,
    status: Reg,
    register: Reg,
    base: Reg,
) -> u32 {
    let opcode = if releases { STLXR } else { STXR };
    with_registers(opcode | size_field(ty), [register, base, status])
}
