//! A function's part of the unwind table of Windows, encoded but not yet placed.

use std::ops::Range;

/// One record of `.pdata`, with the record of `.xdata` that it points to. A function's entries are
/// in the order of their code. Code that has none is taken to have no frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WindowsUnwindEntry {
    pub code: Range<u32>,
    /// The record's header and its unwind codes. Their size is a multiple of four.
    pub info: Vec<u8>,
    pub trailer: UnwindTrailer,
}

/// What the header of a record in `.xdata` says comes after its unwind codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindTrailer {
    None,
    /// The function's personality, and then the table which that reads.
    Personality,
    /// A copy of the function's first record of `.pdata`, whose codes apply here too.
    Chain,
}
