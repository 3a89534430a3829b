//! How code says what a source variable holds.

use crate::ValueId;
use crate::graph::Assignable;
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

    /// Itself, unless it is unknown.
    pub fn known(self) -> Option<Self> {
        (self != Self::Unknown).then_some(self)
    }

    pub fn map(self, change: impl FnOnce(ValueId) -> ValueId) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::Value(value) => Self::Value(change(value)),
            Self::Memory(address) => Self::Memory(change(address)),
        }
    }
}

/// Stored as twice its value's number, plus one if it is in memory.
impl Assignable for Bound {
    fn to_number(self) -> u32 {
        match self {
            Self::Unknown => unreachable!("an assignment says this with `None`"),
            Self::Value(value) => 2 * value.as_u32(),
            Self::Memory(address) => 2 * address.as_u32() + 1,
        }
    }

    fn from_number(number: u32) -> Self {
        let value = ValueId::from_u32(number / 2);
        if number.is_multiple_of(2) {
            Self::Value(value)
        } else {
            Self::Memory(value)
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
