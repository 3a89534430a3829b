//! How code says what a source variable holds.

use crate::ValueId;
use crate::source::{EntityId, PositionId};

/// A variable, label or scope, in the function's own body or in one inlined call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    pub entity: EntityId,
    pub inlined_at: Option<PositionId>,
}

/// A run of a variable's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    pub offset: u32,
    pub bits: u32,
}

impl Fragment {
    pub fn end(self) -> u32 {
        self.offset.saturating_add(self.bits)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    Unknown,
    /// The variable has this value: its low bits if it is wider, and zero-extended if it is narrower.
    Value(ValueId),
    /// The variable lives at this address, and changes with the memory there.
    Memory(ValueId),
}

impl Bound {
    pub fn value(self) -> Option<ValueId> {
        match self {
            Self::Unknown => None,
            Self::Value(value) | Self::Memory(value) => Some(value),
        }
    }

    /// As a number that [`Reaching`](crate::graph::Reaching) can carry.
    pub fn pack(self) -> Option<u32> {
        self.value()
            .map(|value| 2 * value.as_u32() + u32::from(matches!(self, Self::Memory(_))))
    }

    pub fn unpack(number: u32) -> Self {
        let value = ValueId::from_u32(number / 2);
        if number.is_multiple_of(2) {
            Self::Value(value)
        } else {
            Self::Memory(value)
        }
    }

    pub fn map(self, change: impl FnOnce(ValueId) -> ValueId) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::Value(value) => Self::Value(change(value)),
            Self::Memory(address) => Self::Memory(change(address)),
        }
    }
}

/// From here until its next binding, a variable or a fragment of one is as `to` says.
///
/// A binding is not a use: it keeps nothing alive, and its value need not be computed anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub variable: Instance,
    pub fragment: Option<Fragment>,
    pub to: Bound,
}
