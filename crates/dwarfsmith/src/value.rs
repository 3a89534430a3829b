//! Values, their types, and the operations on them.

/// A value of the function builder that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) ir_core::ValueId);

/// A block of the function builder that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) ir_core::BlockId);

/// The type of a [`Value`]. An integer has no sign of its own, and an address is an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) ir_core::Type);

impl Type {
    /// The outcome of a comparison: an integer of one bit.
    pub const BOOL: Self = Self::int(1);
    /// An integer of 8 bits.
    pub const I8: Self = Self::int(8);
    /// An integer of 16 bits.
    pub const I16: Self = Self::int(16);
    /// An integer of 32 bits.
    pub const I32: Self = Self::int(32);
    /// An integer of 64 bits.
    pub const I64: Self = Self::int(64);
    /// An IEEE 754 float of 32 bits.
    pub const F32: Self = Self(ir_core::Type::F32);
    /// An IEEE 754 float of 64 bits.
    pub const F64: Self = Self(ir_core::Type::F64);

    /// An integer of any width.
    pub const fn int(bits: u16) -> Self {
        Self(ir_core::Type::Int(bits))
    }
}

/// Declares a public enum whose variants stand for those of an internal one, which is free to change.
macro_rules! mirror {
    ($(#[$meta:meta])* $name:ident for $inner:ty { $($(#[$doc:meta])* $variant:ident $(= $original:ident)?,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            pub(crate) fn inner(self) -> $inner {
                match self {
                    $(Self::$variant => mirror!(@original $inner, $variant $($original)?),)*
                }
            }
        }
    };
    (@original $inner:ty, $variant:ident) => { <$inner>::$variant };
    (@original $inner:ty, $variant:ident $original:ident) => { <$inner>::$original };
}
pub(crate) use mirror;

mirror! {
    /// An operation with no effect but its result. Integer arithmetic wraps.
    ///
    /// `U` and `S` say whether integers are read as unsigned or as signed, and `F` marks floating point. A
    /// comparison gives a [`Type::BOOL`].
    Op for ir_core::Op {
        /// `a + b`
        Add,
        /// `a - b`
        Sub,
        /// `a * b`
        Mul,
        /// `a / b`. Division by zero is undefined.
        UDiv,
        /// `a / b`, rounded towards zero. Division by zero, and overflow, are undefined.
        SDiv,
        /// `a % b`
        URem,
        /// `a % b`, with the sign of `a`.
        SRem,
        /// `a & b`
        And,
        /// `a | b`
        Or,
        /// `a ^ b`
        Xor,
        /// `a << b`. Any shift by the width or more is undefined.
        Shl,
        /// `a >> b`, shifting in zeros.
        LShr,
        /// `a >> b`, shifting in the sign.
        AShr,
        /// `a` rotated left by `b`, modulo its width.
        RotateLeft,
        /// How many bits of `a` are set.
        CountOnes,
        /// How many zeros lie above the highest set bit of `a`.
        LeadingZeros,
        /// How many zeros lie below the lowest set bit of `a`.
        TrailingZeros,
        /// The bytes of `a` in reverse.
        SwapBytes,
        /// `a == b`
        Eq,
        /// `a != b`
        Ne,
        /// `a < b`
        ULt,
        /// `a <= b`
        ULe,
        /// `a > b`
        UGt,
        /// `a >= b`
        UGe,
        /// `a < b`
        SLt,
        /// `a <= b`
        SLe,
        /// `a > b`
        SGt,
        /// `a >= b`
        SGe,
        /// `a == b`. This and the orderings are false for a NaN.
        FEq = FOEq,
        /// `a != b`, which is true for a NaN.
        FNe = FUNe,
        /// `a < b`
        FLt = FOLt,
        /// `a <= b`
        FLe = FOLe,
        /// `a > b`
        FGt = FOGt,
        /// `a >= b`
        FGe = FOGe,
        /// `if a { b } else { c }`
        Select,
        /// `a + b`
        FAdd,
        /// `a - b`
        FSub,
        /// `a * b`
        FMul,
        /// `a / b`
        FDiv,
        /// `-a`
        FNeg,
        /// `a` without its sign.
        FAbs,
        /// The square root of `a`.
        FSqrt,
    }
}

mirror! {
    /// A way to make a value of one type from one of another.
    Conversion for ir_core::Op {
        /// Keeps the low bits of an integer.
        Truncate = Trunc,
        /// Widens an integer with zeros.
        ZeroExtend = ZExt,
        /// Widens an integer with its sign.
        SignExtend = SExt,
        /// The same bits, as an integer or as a float.
        Bitcast,
        /// To a float of another width.
        Float = FConvert,
        /// To the nearest float.
        SignedToFloat = SIntToFloat,
        /// To the nearest float.
        UnsignedToFloat = UIntToFloat,
        /// Rounds towards zero. A result that does not fit is undefined.
        FloatToSigned = FloatToSInt,
        /// Rounds towards zero. A result that does not fit is undefined.
        FloatToUnsigned = FloatToUInt,
    }
}
