//! The fields that many instruction formats share: registers, sizes, conditions and immediates.

use ir_core::Type;
use ir_core::target::Reg;
use ir_core::target::aarch64::SP;

/// The size of every instruction, in bytes.
pub(crate) const WORD_SIZE: u32 = 4;

/// The zero register, which shares number 31 with the stack pointer. That number means the stack
/// pointer as the base of an address, and in `add` with an immediate or an extended register.
pub(crate) const ZERO: Reg = SP;

/// One more than the largest number that an `imm12` field holds.
pub(crate) const IMM12_LIMIT: i64 = 1 << 12;

/// The width at which an integer instruction computes. Writing a `W` register clears the upper half
/// of the `X` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Size {
    W,
    X,
}

impl Size {
    /// The smallest size that holds the type.
    pub(crate) fn of(ty: Type) -> Self {
        if ty.bits() <= 32 { Self::W } else { Self::X }
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::W => 32,
            Self::X => 64,
        }
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The `sf` field, which makes an instruction 64 bits wide.
    pub(crate) fn sf(self) -> u32 {
        u32::from(self == Self::X) << 31
    }
}

/// A condition on the flags, in the order of the machine's numbers. Flipping the lowest bit of a
/// number gives the opposite condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConditionCode {
    Eq,
    Ne,
    Hs,
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
}

impl ConditionCode {
    /// The `cond` field of a conditional select.
    pub(crate) fn select_field(self) -> u32 {
        (self as u32) << 12
    }

    /// The `cond` field of a conditional select, for the opposite condition.
    pub(super) fn inverted_select_field(self) -> u32 {
        (self as u32 ^ 1) << 12
    }
}

/// The number that encodes a general or a vector register.
pub(crate) fn register_number(register: Reg) -> u32 {
    register.as_u32() % 32
}

/// Fills in an opcode's registers: `Rd` or `Rt`, then `Rn`, `Rm` and `Ra`, as far as it has them.
pub(crate) fn with_registers<const COUNT: usize>(opcode: u32, registers: [Reg; COUNT]) -> u32 {
    const FIELD_SHIFTS: [u32; 4] = [0, 5, 16, 10];
    let mut word = opcode;
    for (register, shift) in registers.into_iter().zip(FIELD_SHIFTS) {
        word |= register_number(register) << shift;
    }
    word
}

/// A number as a two's-complement field of this many bits, if it fits.
pub(super) fn signed_field(number: i64, bits: u32) -> Option<u32> {
    let fits = matches!(number >> (bits - 1), 0 | -1);
    let mask = (1 << bits) - 1;
    fits.then_some(number as u32 & mask)
}
