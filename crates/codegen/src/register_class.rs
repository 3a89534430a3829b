//! The two classes of registers. A value's type alone decides its class.

use std::ops::{Index, IndexMut};

use ir_core::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum RegisterClass {
    Integer,
    Float,
}

impl RegisterClass {
    pub(crate) const ALL: [Self; 2] = [Self::Integer, Self::Float];

    pub(crate) fn of(ty: Type) -> Self {
        if ty.is_float() {
            Self::Float
        } else {
            Self::Integer
        }
    }
}

/// One item for each [`RegisterClass`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PerClass<T> {
    pub(crate) integer: T,
    pub(crate) float: T,
}

impl<T> Index<RegisterClass> for PerClass<T> {
    type Output = T;

    fn index(&self, class: RegisterClass) -> &T {
        match class {
            RegisterClass::Integer => &self.integer,
            RegisterClass::Float => &self.float,
        }
    }
}

impl<T> IndexMut<RegisterClass> for PerClass<T> {
    fn index_mut(&mut self, class: RegisterClass) -> &mut T {
        match class {
            RegisterClass::Integer => &mut self.integer,
            RegisterClass::Float => &mut self.float,
        }
    }
}
