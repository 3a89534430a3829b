//! Bindings, by which code says what a source variable holds.
//!
//! A binding names a value and never a place, so no pass has to update it when the value moves.

use cranelift_entity::packed_option::PackedOption;

use crate::ValueId;
use crate::graph::Assignable;
use crate::source::{EntityId, PositionId};

/// A variable, label or scope, in the function's own body or in one inlined call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    pub entity: EntityId,
    /// The call that the entity's function was inlined for, if it was.
    pub inlined_at: Option<PositionId>,
}

/// The address that a byte of a variable would have, if the variable were in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableAddress {
    // These two are an `Instance`, packed so that no recipe grows.
    entity: EntityId,
    inlined_at: PackedOption<PositionId>,
    pub offset: u32,
}

impl VariableAddress {
    pub fn new(variable: Instance, offset: u32) -> Self {
        Self {
            entity: variable.entity,
            inlined_at: variable.inlined_at.into(),
            offset,
        }
    }

    pub fn variable(self) -> Instance {
        Instance {
            entity: self.entity,
            inlined_at: self.inlined_at.expand(),
        }
    }
}

/// A contiguous range of a variable's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    pub offset: u32,
    pub bits: u32,
}

impl Fragment {
    /// The offset just past the fragment's last bit.
    pub fn end(self) -> u32 {
        self.offset.saturating_add(self.bits)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }
}

keywords! {
    /// Why a variable is not shown, although the input describes it.
    Withheld {
        /// The description has an operation or an operand that we cannot express, or whose meaning
        /// is in doubt.
        Unsupported = "unsupported",
        /// The variable's memory may lack a store that an earlier optimiser deleted.
        Stale = "stale",
        /// An earlier optimiser changed the code that assigns the variable, but not its description.
        Outdated = "outdated",
    }
}

/// What a binding says about its variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    /// The variable's value is not available, which a debugger shows as "optimized out".
    Unknown,
    /// This is like `Unknown`, but the input is not to blame.
    Withheld(Withheld),
    /// The variable has this value. A wider value is truncated, and a narrower one zero-extended.
    Value(ValueId),
    /// The variable lives at this address, and changes with the memory there.
    Memory(ValueId),
}

impl Bound {
    /// The value or address that the variable is bound to.
    pub fn value(self) -> Option<ValueId> {
        match self {
            Self::Unknown | Self::Withheld(_) => None,
            Self::Value(value) | Self::Memory(value) => Some(value),
        }
    }

    /// Returns `None` unless there is a value or an address.
    pub fn known(self) -> Option<Self> {
        self.value().map(|_| self)
    }

    /// Replaces the value or address, and keeps the kind of binding.
    pub fn map(self, change: impl FnOnce(ValueId) -> ValueId) -> Self {
        match self {
            Self::Unknown | Self::Withheld(_) => self,
            Self::Value(value) => Self::Value(change(value)),
            Self::Memory(address) => Self::Memory(change(address)),
        }
    }
}

/// A `Bound` is stored as twice its value's number, plus one if it is in memory.
impl Assignable for Bound {
    fn to_number(self) -> u32 {
        match self {
            Self::Unknown | Self::Withheld(_) => {
                unreachable!("an assignment says this with `None`")
            }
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
    /// The bits that are bound, or `None` for the whole variable.
    pub fragment: Option<Fragment>,
    pub to: Bound,
}
