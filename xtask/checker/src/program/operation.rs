//! Types and pure operations.

use std::fmt;

/// A scalar type and its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Int(u32),
    Float(u32),
    /// An address. The generator keeps these apart from numbers, so that no address decides what a
    /// program does. A variable of twice the address's width is a struct that begins with one.
    Pointer(u32),
}

impl Type {
    pub(crate) const BOOL: Self = Self::Int(1);
    pub(crate) const I64: Self = Self::Int(64);

    pub(crate) fn bits(self) -> u32 {
        let (Self::Int(bits) | Self::Float(bits) | Self::Pointer(bits)) = self;
        bits
    }

    pub(crate) fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    pub(crate) fn mask(self) -> u128 {
        low_bits(self.bits())
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub(crate) fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// Whether two values of this type are the same. Any two NaNs are, because the sign and payload
    /// of a computed NaN are unspecified.
    pub(crate) fn agree(self, a: u128, b: u128) -> bool {
        let is_nan = |bits: u128| match self {
            Self::Float(32) => f32::from_bits(bits as u32).is_nan(),
            Self::Float(_) => f64::from_bits(bits as u64).is_nan(),
            _ => false,
        };
        let are_equal = (a ^ b) & self.mask() == 0;
        are_equal || (is_nan(a) && is_nan(b))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_float() { 'f' } else { 'i' };
        write!(f, "{prefix}{}", self.bits())
    }
}

/// A mask of the lowest `count` bits.
pub(crate) fn low_bits(count: u32) -> u128 {
    u128::MAX.unbounded_shr(128u32.saturating_sub(count))
}

/// The number that has these bytes, the lowest first.
pub(crate) fn little_endian(bytes: &[u8]) -> u128 {
    let append = |high: u128, &byte| (high << 8) | u128::from(byte);
    bytes.iter().rfold(0, append)
}

/// A pure operation. `.dsir` spells each as its name in lower case.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Add, Sub, Mul, UMulHigh, SMulHigh, UDiv, SDiv, URem, SRem,
    And, Or, Xor, Shl, LShr, AShr, RotL, CtPop, CtLz, CtTz, BSwap,
    Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe,
    FAdd, FSub, FMul, FDiv, FNeg, FAbs, FSqrt,
    FOEq, FONe, FOLt, FOLe, FOGt, FOGe, FOrd, FUEq, FUNe, FULt, FULe, FUGt, FUGe, FUno,
    Trunc, ZExt, SExt, Bitcast, FConvert, SIToFp, UIToFp, FpToSI, FpToUI,
    Copy, Select, Concat,
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
