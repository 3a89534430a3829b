//! An explanation as plain data: a row for each instruction, and a column for each variable.

use std::ops::Range;
use std::path::PathBuf;

use ir_core::Withheld;
use value_tracking::{Gap, MemoryGap};

pub(in crate::command) struct Explanation {
    pub(super) function: String,
    pub(super) instructions: Vec<Instruction>,
    pub(super) columns: Vec<Column>,
}

pub(super) struct Instruction {
    pub(super) code: Range<u32>,
    pub(super) text: String,
    pub(super) source: Option<SourceLine>,
}

#[derive(PartialEq)]
pub(super) struct SourceLine {
    pub(super) path: PathBuf,
    /// Counted from 1.
    pub(super) line: u32,
}

/// One variable.
pub(super) struct Column {
    pub(super) name: String,
    /// The line that declares it, or 0.
    pub(super) line: u64,
    /// The function that it belongs to, if that was inlined.
    pub(super) inlined_from: Option<String>,
    /// One for each instruction, as things stand before it runs.
    pub(super) cells: Vec<Cell>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Cell {
    OutOfScope,
    /// The variable's location, as text.
    At(String),
    Missing(Gap, Option<MemoryGap>),
}

/// The word for a gap in the table and in JSON.
pub(super) fn keyword(gap: Gap) -> &'static str {
    match gap {
        Gap::Unset => "unset",
        Gap::Lost => "lost",
        Gap::Withheld(reason) => reason.name(),
        Gap::NotComputed => "uncomputed",
        Gap::Overwritten(_) => "overwritten",
        Gap::Paths => "paths",
        Gap::Limit => "limit",
    }
}

/// What the legend says about a gap.
pub(super) fn meaning(gap: Gap) -> &'static str {
    match gap {
        Gap::Unset => "the input has not given it a value yet",
        Gap::Lost => "it was lost before dwarfsmith: the input says that it has no value here",
        Gap::Withheld(Withheld::Unsupported) => {
            "the input describes it, but dwarfsmith cannot express that description safely"
        }
        Gap::Withheld(Withheld::Stale) => {
            "its memory may lack a store that an earlier optimiser deleted"
        }
        Gap::Withheld(Withheld::Outdated) => {
            "an earlier optimiser changed the code that assigns it, but not its description"
        }
        Gap::NotComputed => "the code computes its value later, or never since nothing uses it",
        Gap::Overwritten(_) => {
            "the last place that held it was overwritten, by the instruction named"
        }
        Gap::Paths => "it differs between the paths that join here, or one of them has lost it",
        Gap::Limit => "the function is so large that dwarfsmith gave up following it",
    }
}

/// The word for why a value cannot be read from memory.
pub(super) fn memory_keyword(gap: MemoryGap) -> &'static str {
    match gap {
        MemoryGap::Changed(_) => "changed",
        MemoryGap::Unaddressed => "address",
    }
}

pub(super) fn memory_meaning(gap: MemoryGap) -> &'static str {
    match gap {
        MemoryGap::Changed(_) => "it was also in memory, which the instruction named may change",
        MemoryGap::Unaddressed => "it is still in memory, but the address of that is lost too",
    }
}
