//! The types that typed operations compute in. Such an operation names an entry of its unit.

use std::ops::{Index, IndexMut};

use gimli::write::UnitEntryId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BaseType {
    /// An unsigned integer of 64 bits.
    Unsigned,
    /// A signed integer of 64 bits.
    Signed,
    /// A floating-point number of 32 bits.
    Single,
    /// A floating-point number of 64 bits.
    Double,
}

impl BaseType {
    pub(crate) const ALL: [Self; 4] = [Self::Unsigned, Self::Signed, Self::Single, Self::Double];
}

/// A table with one item for each base type.
#[derive(Clone, Copy)]
pub(crate) struct PerBaseType<T>([T; BaseType::ALL.len()]);

impl<T> PerBaseType<T> {
    pub(crate) fn from_fn(item: impl FnMut(BaseType) -> T) -> Self {
        Self(BaseType::ALL.map(item))
    }
}

impl<T> Index<BaseType> for PerBaseType<T> {
    type Output = T;

    fn index(&self, ty: BaseType) -> &T {
        &self.0[ty as usize]
    }
}

impl<T> IndexMut<BaseType> for PerBaseType<T> {
    fn index_mut(&mut self, ty: BaseType) -> &mut T {
        &mut self.0[ty as usize]
    }
}

/// The entries that a unit has reserved for base types, and which of them its expressions name.
pub(crate) struct BaseTypes {
    /// `None` if typed operations are not allowed.
    pub entries: Option<PerBaseType<UnitEntryId>>,
    pub is_used: PerBaseType<bool>,
}

impl BaseTypes {
    pub(crate) fn mark_used(&mut self, used: PerBaseType<bool>) {
        for ty in BaseType::ALL {
            self.is_used[ty] |= used[ty];
        }
    }
}
