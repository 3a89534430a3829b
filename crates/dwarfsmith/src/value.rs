//! Values, their types, and the operations on them.

/// A value in a function. It is valid only in the builder that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) ir_core::ValueId);

/// A basic block of a function. It is valid only in the builder that made it.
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
    /// An integer of 128 bits.
    pub const I128: Self = Self::int(128);
    /// An IEEE 754 float of 16 bits.
    pub const F16: Self = Self(ir_core::Type::F16);
    /// An IEEE 754 float of 32 bits.
    pub const F32: Self = Self(ir_core::Type::F32);
    /// An IEEE 754 float of 64 bits.
    pub const F64: Self = Self(ir_core::Type::F64);
    /// The x87's float of 80 bits, which is `long double` on x86-64. No other target has it.
    pub const F80: Self = Self(ir_core::Type::F80);
    /// An IEEE 754 float of 128 bits, which is `long double` on AArch64 and Wasm.
    pub const F128: Self = Self(ir_core::Type::F128);

    /// Returns the integer type with this many bits, which can be any number.
    pub const fn int(bits: u16) -> Self {
        Self(ir_core::Type::Int(bits))
    }

    /// Returns how many bits a value of this type has.
    pub fn bits(self) -> u32 {
        self.0.bits()
    }

    /// Returns whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        self.0.is_float()
    }
}

/// Declares a public enum whose variants stand for those of an internal one, so that the internal
/// one is free to change. `Public = Internal` pairs two variants whose names differ.
///
/// The enum gets a method `inner`, which returns the internal variant.
macro_rules! mirror {
    (
        $(#[$meta:meta])*
        $name:ident for $inner:ty {
            $($(#[$doc:meta])* $variant:ident $(= $original:ident)?,)*
        }
    ) => {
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
    /// An operation that has no side effects. Integer arithmetic wraps.
    ///
    /// The operands are called `a`, `b` and `c` here. The prefixes `U` and `S` say whether integers
    /// are read as unsigned or as signed, and `F` marks floating point. A comparison gives a
    /// [`Type::BOOL`].
    Op for ir_core::Op {
        /// Computes `a + b`.
        Add,
        /// Computes `a - b`.
        Sub,
        /// Computes `a * b`.
        Mul,
        /// Computes the unsigned `a / b`. Division by zero is undefined.
        UDiv,
        /// Computes the signed `a / b`, rounded towards zero. Division by zero and overflow are
        /// undefined.
        SDiv,
        /// Computes the unsigned `a % b`.
        URem,
        /// Computes the signed `a % b`, which has the sign of `a`.
        SRem,
        /// Computes `a & b`.
        And,
        /// Computes `a | b`.
        Or,
        /// Computes `a ^ b`.
        Xor,
        /// Computes `a << b`. Any shift by the width or more, in either direction, is undefined.
        Shl,
        /// Computes `a >> b`, shifting in zeros.
        LShr,
        /// Computes `a >> b`, shifting in copies of the sign bit.
        AShr,
        /// Rotates `a` left by `b` bits, modulo its width.
        RotateLeft,
        /// Counts the bits of `a` that are set.
        CountOnes,
        /// Counts the zeros above the highest set bit of `a`.
        LeadingZeros,
        /// Counts the zeros below the lowest set bit of `a`.
        TrailingZeros,
        /// Reverses the order of the bytes of `a`.
        SwapBytes,
        /// Tests `a == b`.
        Eq,
        /// Tests `a != b`.
        Ne,
        /// Tests `a < b` on unsigned integers.
        ULt,
        /// Tests `a <= b` on unsigned integers.
        ULe,
        /// Tests `a > b` on unsigned integers.
        UGt,
        /// Tests `a >= b` on unsigned integers.
        UGe,
        /// Tests `a < b` on signed integers.
        SLt,
        /// Tests `a <= b` on signed integers.
        SLe,
        /// Tests `a > b` on signed integers.
        SGt,
        /// Tests `a >= b` on signed integers.
        SGe,
        /// Tests `a == b` on floats, and is false if either is a NaN.
        FEq = FOEq,
        /// Tests `a != b` on floats, and is true if either is a NaN.
        FNe = FUNe,
        /// Tests `a < b` on floats, and is false if either is a NaN.
        FLt = FOLt,
        /// Tests `a <= b` on floats, and is false if either is a NaN.
        FLe = FOLe,
        /// Tests `a > b` on floats, and is false if either is a NaN.
        FGt = FOGt,
        /// Tests `a >= b` on floats, and is false if either is a NaN.
        FGe = FOGe,
        /// Computes `if a { b } else { c }`.
        Select,
        /// Computes `a + b` on floats.
        FAdd,
        /// Computes `a - b` on floats.
        FSub,
        /// Computes `a * b` on floats.
        FMul,
        /// Computes `a / b` on floats.
        FDiv,
        /// Computes `-a` on a float.
        FNeg,
        /// Computes the absolute value of the float `a`.
        FAbs,
        /// Computes the square root of the float `a`.
        FSqrt,
        /// Computes the upper half of the unsigned product `a * b`, which has twice their width.
        UMulHigh,
        /// Computes the upper half of the signed product `a * b`, which has twice their width.
        SMulHigh,
        /// Tests whether either of the floats `a` and `b` is a NaN.
        FUnordered,
    }
}

mirror! {
    /// A way to convert a value to another type.
    Conversion for ir_core::Op {
        /// Keeps the low bits of an integer.
        Truncate = Trunc,
        /// Widens an integer with zeros.
        ZeroExtend = ZExt,
        /// Widens an integer with copies of its sign bit.
        SignExtend = SExt,
        /// Reads the same bits as an integer or as a float.
        Bitcast,
        /// Converts a float to one of another width.
        Float = FConvert,
        /// Converts a signed integer to the nearest float.
        SignedToFloat = SIntToFloat,
        /// Converts an unsigned integer to the nearest float.
        UnsignedToFloat = UIntToFloat,
        /// Rounds a float towards zero, to a signed integer. The result is undefined if it does not
        /// fit.
        FloatToSigned = FloatToSInt,
        /// Rounds a float towards zero, to an unsigned integer. The result is undefined if it does
        /// not fit.
        FloatToUnsigned = FloatToUInt,
    }
}
