//! The functions of the C library that some machines have an instruction for.

keywords! {
    /// An instruction that does what the C library's function of this name does. Like a call, it
    /// may depend on the rounding mode and raise exceptions, so it is never moved or removed.
    Math {
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// Rounds to the nearest integer, with ties away from zero.
        Round = "round",
        RoundEven = "roundeven",
        /// Rounds in the current mode.
        Rint = "rint",
        /// Like `rint`, but it never raises the inexact exception.
        NearbyInt = "nearbyint",
        /// Like `rint`, but it gives an `i32` or an `i64`.
        Lrint = "lrint",
        Min = "fmin",
        Max = "fmax",
        /// Computes `a * b + c`, and rounds only once.
        Fma = "fma",
    }
}

impl Math {
    /// How many operands it takes. They all have one type.
    pub fn arity(self) -> usize {
        match self {
            Self::Fma => 3,
            Self::Min | Self::Max => 2,
            _ => 1,
        }
    }
}
