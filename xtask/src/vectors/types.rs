//! The types of LLVM IR that the generated functions use.

use std::fmt;

/// The type of one lane, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Int(usize),
    Float(usize),
}

pub(super) const I1: Lane = Lane::Int(1);
pub(super) const I8: Lane = Lane::Int(8);
pub(super) const I16: Lane = Lane::Int(16);
pub(super) const I32: Lane = Lane::Int(32);
pub(super) const I64: Lane = Lane::Int(64);
pub(super) const F16: Lane = Lane::Float(16);
pub(super) const F32: Lane = Lane::Float(32);
pub(super) const F64: Lane = Lane::Float(64);

pub(super) const INTEGERS: &[Lane] = &[I8, I16, I32, I64];
pub(super) const FLOATS: &[Lane] = &[F32, F64];
pub(super) const NUMBERS: &[Lane] = &[I8, I16, I32, I64, F32, F64];

impl Lane {
    pub(super) fn bits(self) -> usize {
        let (Self::Int(bits) | Self::Float(bits)) = self;
        bits
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub(super) fn scalar(self) -> Type {
        self.times(0)
    }

    pub(super) fn times(self, count: usize) -> Type {
        Type { lane: self, count }
    }
}

/// A vector, or a scalar if `count` is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) lane: Lane,
    pub(super) count: usize,
}

impl Type {
    pub(super) fn bits(self) -> usize {
        self.lane.bits() * self.count.max(1)
    }

    /// As many lanes of another type.
    pub(super) fn of(self, lane: Lane) -> Self {
        lane.times(self.count)
    }

    /// The type as it appears in the name of an intrinsic.
    pub(super) fn mangled(self) -> String {
        let letter = if self.lane.is_float() { 'f' } else { 'i' };
        let bits = self.lane.bits();
        match self.count {
            0 => format!("{letter}{bits}"),
            count => format!("v{count}{letter}{bits}"),
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(formatter, "i{bits}"),
            Self::Float(16) => write!(formatter, "half"),
            Self::Float(32) => write!(formatter, "float"),
            Self::Float(_) => write!(formatter, "double"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            0 => write!(formatter, "{}", self.lane),
            count => write!(formatter, "<{count} x {}>", self.lane),
        }
    }
}
