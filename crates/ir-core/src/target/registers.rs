//! A target's registers, and sets of them.

use std::ops::{BitAnd, BitOr, Sub};

index!(
    /// A register, as an index into [`Target::registers`](super::Target::registers).
    Reg,
    "r"
);

impl Reg {
    pub const fn number(number: u32) -> Self {
        Self(number)
    }
}

/// The description of one register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub name: String,
    /// The register's number in DWARF.
    pub dwarf: u16,
    pub bits: u16,
}

/// A set of registers, with one bit for each. It is two words rather than a `u128`, which would
/// need 16-byte alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegSet([u64; 2]);

impl RegSet {
    /// How many registers a target may have.
    pub const CAPACITY: usize = 128;
    pub const EMPTY: Self = Self([0; 2]);

    fn from_bits(bits: u128) -> Self {
        Self([bits as u64, (bits >> 64) as u64])
    }

    fn bits(self) -> u128 {
        let [low, high] = self.0;
        u128::from(low) | (u128::from(high) << 64)
    }

    /// The set of one register.
    pub fn of(register: Reg) -> Self {
        Self::from_bits(1 << register.0)
    }

    /// The registers numbered below `count`.
    pub fn first(count: usize) -> Self {
        Self::from_bits(u128::MAX.unbounded_shr((Self::CAPACITY - count) as u32))
    }

    pub fn insert(&mut self, register: Reg) {
        *self = *self | Self::of(register);
    }

    pub fn contains(self, register: Reg) -> bool {
        (self.bits() >> register.0) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// The registers in ascending order.
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        let mut remaining = self.bits();
        std::iter::from_fn(move || {
            if remaining == 0 {
                return None;
            }
            let lowest = Reg(remaining.trailing_zeros());
            // This clears the lowest set bit.
            remaining &= remaining - 1;
            Some(lowest)
        })
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> Self {
        registers
            .into_iter()
            .fold(Self::EMPTY, |set, register| set | Self::of(register))
    }
}

impl BitOr for RegSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::from_bits(self.bits() | other.bits())
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::from_bits(self.bits() & other.bits())
    }
}

impl Sub for RegSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_bits(self.bits() & !other.bits())
    }
}
