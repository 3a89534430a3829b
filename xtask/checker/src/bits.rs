//! The partly known bits of a variable, in which the interpreter and the debugger both answer.

use std::fmt;

use crate::program::Type;

/// Some bits of a variable.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Bits {
    /// Which bits are known.
    pub(crate) mask: u128,
    /// The known bits. The others are zero.
    pub(crate) value: u128,
}

impl Bits {
    /// The most bits that one value of this type holds.
    pub(crate) const CAPACITY: u32 = u128::BITS;

    /// Makes the bits in `mask` known. They must not have been known before.
    pub(crate) fn set(&mut self, mask: u128, value: u128) {
        self.mask |= mask;
        self.value |= value & mask;
    }

    /// Forgets the bits outside `mask`.
    pub(crate) fn within(self, mask: u128) -> Self {
        Self {
            mask: self.mask & mask,
            value: self.value & mask,
        }
    }

    /// Whether a debugger may show `shown` of a variable that holds these bits. It may always show
    /// less.
    pub(crate) fn allows(self, shown: Self, ty: Type) -> bool {
        let shows_only_known = shown.mask & !self.mask == 0;
        shows_only_known && ty.agree(self.value & shown.mask, shown.value)
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mask {
            0 => f.write_str("nothing"),
            mask => write!(f, "{:#x} (mask {mask:#x})", self.value),
        }
    }
}
