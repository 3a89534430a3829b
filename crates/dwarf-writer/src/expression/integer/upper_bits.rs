//! What is known, or wanted, of the bits that lie above a narrow value on the stack.

use ir_core::Op;

/// A pair of facts about the upper bits. Neither, one or both may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::expression) struct UpperBits {
    /// The upper bits are all zero.
    pub is_zero: bool,
    /// The upper bits are all copies of the value's sign bit.
    pub is_sign: bool,
}

impl UpperBits {
    /// Nothing is known. Where it is what is wanted, any upper bits will do.
    pub(in crate::expression) const UNKNOWN: Self = Self {
        is_zero: false,
        is_sign: false,
    };
    pub(in crate::expression) const ZERO: Self = Self {
        is_zero: true,
        is_sign: false,
    };
    pub(in crate::expression) const SIGN: Self = Self {
        is_zero: false,
        is_sign: true,
    };
    /// Both hold if the value is not negative, or if it has no upper bits.
    pub(super) const BOTH: Self = Self {
        is_zero: true,
        is_sign: true,
    };

    /// The upper bits that make an operation on the whole entries give the narrow result.
    pub(super) fn for_operands_of(op: Op) -> Self {
        if op.is_signed() {
            Self::SIGN
        } else {
            Self::ZERO
        }
    }

    /// What is known of two values alike, which then holds for their `or` and their `xor` too.
    pub(super) fn common(self, other: Self) -> Self {
        Self {
            is_zero: self.is_zero && other.is_zero,
            is_sign: self.is_sign && other.is_sign,
        }
    }

    /// What is known of the `and` of two values.
    pub(super) fn after_and(self, other: Self) -> Self {
        if self == Self::BOTH || other == Self::BOTH {
            return Self::BOTH;
        }
        Self {
            is_zero: self.is_zero || other.is_zero,
            is_sign: self.is_sign && other.is_sign,
        }
    }
}
