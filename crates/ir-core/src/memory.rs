//! What a machine instruction does to the program's memory, so that a value can be found there.
//!
//! Memory is divided into *regions* by what may change it. Two accesses overlap only if they name
//! the same region, except that `Invariant` memory is a kind of `Shared`.

use std::ops::BitOr;

use crate::ValueId;

/// The memory that an access lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Its address may have escaped, so any callee may change or free it. So may another thread,
    /// once this one has synchronised with it.
    Shared,
    /// Shared memory that no store changes, though it may be freed.
    Invariant,
    /// Its address has not escaped, so only the effects that name this region change it. The number
    /// is below [`Region::PRIVATE_COUNT`].
    Private(u8),
    /// It stays readable and unchanged until the function has returned.
    Immutable,
}

impl Region {
    pub const PRIVATE_COUNT: u8 = 31;
}

/// A set of the regions that can change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegionSet(u32);

impl RegionSet {
    pub const EMPTY: Self = Self(0);
    pub const SHARED: Self = Self::of(Region::Shared);
    pub const ALL: Self = Self(u32::MAX);

    pub const fn of(region: Region) -> Self {
        match region {
            Region::Private(number) => Self(1 << number),
            Region::Shared | Region::Invariant => Self(1 << Region::PRIVATE_COUNT),
            Region::Immutable => Self::EMPTY,
        }
    }

    pub fn contains(self, region: Region) -> bool {
        self.0 & Self::of(region).0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Region> {
        let private = (0..Region::PRIVATE_COUNT).map(Region::Private);
        let all = std::iter::once(Region::Shared).chain(private);
        all.filter(move |&region| self.contains(region))
    }
}

impl BitOr for RegionSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The fact that the bytes at an address are those of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    pub address: ValueId,
    /// Its type gives the number of bytes.
    pub value: ValueId,
    pub region: Region,
}

/// An instruction's effect on memory. A volatile or atomic access is never a `Load` or a `Store`,
/// since memory may change right after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryEffect {
    /// Memory has these contents before the instruction.
    Load(Contents),
    /// Memory has these contents after the instruction, which writes no other.
    Store(Contents),
    /// Anything in these regions may change or be freed. A call without this effect changes all.
    Change(RegionSet),
}

impl MemoryEffect {
    pub fn contents(self) -> Option<Contents> {
        match self {
            Self::Load(contents) | Self::Store(contents) => Some(contents),
            Self::Change(_) => None,
        }
    }
}
