//! The types of values: scalars and vectors. Front ends split aggregates.

use std::fmt;

keywords! {
    /// The scalar types that a vector may hold.
    Lane {
        Bool = "i1",
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
        F32 = "f32",
        F64 = "f64",
    }
}

impl Lane {
    pub fn of(ty: Type) -> Option<Self> {
        Self::ALL.iter().copied().find(|lane| lane.ty() == ty)
    }

    pub fn ty(self) -> Type {
        match self {
            Self::Bool => Type::BOOL,
            Self::I8 => Type::I8,
            Self::I16 => Type::I16,
            Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer lane of the same width.
    pub fn as_int(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            _ => self,
        }
    }

    /// How many of them fill 128 bits.
    pub fn per_register(self) -> u8 {
        (128 / self.bits()) as u8
    }
}

/// A scalar type and its width in bits, or a vector. An address is an integer of the target's
/// address width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int(u16),
    Float(u16),
    /// The upper half of an `f32`, known as bfloat16.
    BF16,
    /// Two or more lanes, of which the first has the lowest bits. They are packed bit by bit.
    Vector(Lane, u16),
}

impl Type {
    /// The width of the widest integer. There is a limit because the code for a multiplication
    /// grows with the square of its width.
    pub const MAX_BITS: u32 = 8192;

    /// The most lanes that a vector may have. It also has at most [`Self::MAX_BITS`] bits.
    pub const MAX_LANES: u32 = 256;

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

    /// Wasm's `v128`. It is the only vector type that legalisation leaves in the code.
    pub const V128: Self = Self::Vector(Lane::I8, 16);

    /// The vector of `count` such scalars, if there is one.
    pub fn vector(lane: Self, count: u32) -> Option<Self> {
        let lane = Lane::of(lane)?;
        let fits = (2..=Self::MAX_LANES).contains(&count) && count * lane.bits() <= Self::MAX_BITS;
        fits.then_some(Self::Vector(lane, count as u16))
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector(..))
    }

    /// The type of each lane. A scalar is its own only lane.
    pub fn lane(self) -> Self {
        match self {
            Self::Vector(lane, _) => lane.ty(),
            _ => self,
        }
    }

    pub fn lane_count(self) -> u32 {
        match self {
            Self::Vector(_, count) => count.into(),
            _ => 1,
        }
    }

    /// As many lanes of another type, if there is such a vector.
    pub fn with_lane(self, lane: Self) -> Option<Self> {
        match self {
            Self::Vector(_, count) => Self::vector(lane, count.into()),
            _ => Some(lane),
        }
    }

    /// The type of a comparison of two such values.
    pub fn as_bool(self) -> Self {
        match self {
            Self::Vector(_, count) => Self::Vector(Lane::Bool, count),
            _ => Self::BOOL,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits.into(),
            Self::BF16 => 16,
            Self::Vector(lane, count) => lane.bits() * u32::from(count),
        }
    }

    /// How many bytes a load or store of this type touches.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is a scalar float.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::BF16)
    }

    /// Whether this is a scalar integer.
    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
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
            Self::Vector(lane, count) => write!(f, "v{count}{lane}"),
        }
    }
}

/// Lists types for a message, as in `i32, f64`.
pub(crate) fn comma_separated(types: &[Type]) -> String {
    let names: Vec<String> = types.iter().map(Type::to_string).collect();
    names.join(", ")
}
