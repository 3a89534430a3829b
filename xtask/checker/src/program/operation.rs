//! Types and pure operations.

use std::fmt;

/// A scalar type and its width in bits, or a vector of at most 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Int(u32),
    Float(u32),
    /// An address. The generator keeps these apart from numbers, so that no address decides what a
    /// program does. A variable of twice the address's width is a struct that begins with one.
    Pointer(u32),
    Vector {
        lane_bits: u32,
        has_floats: bool,
        count: u32,
    },
}

impl Type {
    pub(crate) const BOOL: Self = Self::Int(1);
    pub(crate) const I64: Self = Self::Int(64);

    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) | Self::Pointer(bits) => bits,
            Self::Vector {
                lane_bits, count, ..
            } => lane_bits * count,
        }
    }

    /// The vector of so many such numbers.
    pub(crate) fn times(self, count: u32) -> Self {
        Self::Vector {
            lane_bits: self.bits(),
            has_floats: self.is_float(),
            count,
        }
    }

    pub(crate) fn is_vector(self) -> bool {
        matches!(self, Self::Vector { .. })
    }

    /// The type of each lane. A scalar is its own only lane.
    pub(crate) fn lane(self) -> Self {
        match self {
            Self::Vector {
                lane_bits,
                has_floats: true,
                ..
            } => Self::Float(lane_bits),
            Self::Vector { lane_bits, .. } => Self::Int(lane_bits),
            scalar => scalar,
        }
    }

    pub(crate) fn lane_count(self) -> u32 {
        self.bits() / self.lane().bits()
    }

    /// The bits of one lane, given those of a whole value.
    pub(crate) fn lane_of(self, bits: u128, index: u32) -> u128 {
        (bits >> (index * self.lane().bits())) & self.lane().mask()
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
        if self.is_vector() {
            let agrees = |index| {
                self.lane()
                    .agree(self.lane_of(a, index), self.lane_of(b, index))
            };
            return (0..self.lane_count()).all(agrees);
        }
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
        if self.is_vector() {
            return write!(f, "v{}{}", self.lane_count(), self.lane());
        }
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
    UMin, UMax, SMin, SMax, UAddSat, USubSat,
    Splat, Extract, Insert, Shuffle, ReduceAdd, ReduceXor, ReduceUMax,
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = format!("{self:?}").to_lowercase();
        f.write_str(&name.replace("reduce", "reduce_"))
    }
}
