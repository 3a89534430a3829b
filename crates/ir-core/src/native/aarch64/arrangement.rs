//! How an Advanced SIMD instruction divides a register into lanes.

use std::fmt;

use crate::{Lane, Type};

/// The letters for lanes of 8, 16, 32 and 64 bits.
const LETTERS: [char; 4] = ['b', 'h', 's', 'd'];

/// The lanes of a whole register or of its low half, such as `4s` and `2s`, or one scalar, `s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrangement {
    pub lane_bits: u32,
    pub count: u32,
}

impl Arrangement {
    /// The arrangement of a vector of 64 or 128 bits, or of a scalar that could be its lane.
    pub fn of(ty: Type) -> Option<Self> {
        let lane = Lane::of(ty.lane()).filter(|&lane| lane != Lane::Bool)?;
        let fits = !ty.is_vector() || matches!(ty.bits(), 64 | 128);
        fits.then_some(Self::new(lane, ty.lane_count()))
    }

    pub fn whole(lane: Lane) -> Self {
        Self::new(lane, 128 / lane.bits())
    }

    pub fn low_half(lane: Lane) -> Self {
        Self::new(lane, 64 / lane.bits())
    }

    pub fn scalar(lane: Lane) -> Self {
        Self::new(lane, 1)
    }

    fn new(lane: Lane, count: u32) -> Self {
        Self {
            lane_bits: lane.bits(),
            count,
        }
    }

    /// Reads an arrangement as the table spells it.
    pub(super) fn parse(text: &str) -> Self {
        let size = LETTERS.iter().position(|&letter| text.ends_with(letter));
        Self {
            lane_bits: 8 << size.expect("an arrangement ends in its lane's letter"),
            count: text.trim_end_matches(LETTERS).parse().unwrap_or(1),
        }
    }

    /// The base-2 logarithm of the size of a lane in bytes.
    pub(super) fn size(self) -> u32 {
        (self.lane_bits / 8).ilog2()
    }
}

impl fmt::Display for Arrangement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count > 1 {
            write!(f, "{}", self.count)?;
        }
        write!(f, "{}", LETTERS[self.size() as usize])
    }
}
