//! The types of values. All are scalars, since front ends split aggregates and vectors.

use std::fmt;

/// A scalar type and its width in bits. An address is an integer of the target's address width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int(u16),
    Float(u16),
    /// The upper half of an `f32`, known as bfloat16.
    BF16,
}

impl Type {
    /// The width of the widest integer. There is a limit because the code for a multiplication
    /// grows with the square of its width.
    pub const MAX_BITS: u32 = 8192;

    pub const BOOL: Self = Self::Int(1);
    pub const I8: Self = Self::Int(8);
    pub const I16: Self = Self::Int(16);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);
    pub const I128: Self = Self::Int(128);
    pub const F16: Self = Self::Float(16);
    pub const F32: Self = Self::Float(32);
    pub const F64: Self = Self::Float(64);
    /// The x87's extended format.
    pub const F80: Self = Self::Float(80);
    /// IEEE quadruple precision. It also carries any 16 bytes that travel in a vector register.
    pub const F128: Self = Self::Float(128);

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits.into(),
            Self::BF16 => 16,
        }
    }

    /// How many bytes a load or store of this type touches.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Int(_))
    }

    /// The integer type of the same width.
    pub fn as_int(self) -> Self {
        Self::Int(self.bits() as u16)
    }

    /// How many bits of a float lie below its exponent.
    pub fn significand_bits(self) -> u32 {
        match self.bits() {
            16 if self == Self::BF16 => 7,
            16 => 10,
            32 => 23,
            64 => 52,
            80 => 64,
            _ => 112,
        }
    }

    /// The explicit integer bit of `f80`. It is zero for the formats that leave that bit implicit.
    pub fn leading_one(self) -> u128 {
        u128::from(self == Self::F80) << 63
    }

    /// The exponent bias: what a float's exponent field holds for the number 1.
    pub fn bias(self) -> u32 {
        (1 << (self.bits() - self.significand_bits() - 2)) - 1
    }

    /// A mask of this type's bits, or of the low 64 if it is wider.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }

    /// Reads `bits` as a signed number of this type, which is at most 64 bits wide.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits().clamp(1, 64);
        (bits << unused) as i64 >> unused
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(bits) => write!(f, "f{bits}"),
            Self::BF16 => f.write_str("bf16"),
        }
    }
}

/// Lists types for a message, as in `i32, f64`.
pub(crate) fn comma_separated(types: &[Type]) -> String {
    let names: Vec<String> = types.iter().map(Type::to_string).collect();
    names.join(", ")
}
