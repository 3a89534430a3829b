//! `.debug_names`, which leads a debugger from a name to its entries (DWARF 5, section 6.1.1).
//!
//! One index covers all units of the object that ask for it. gimli does not write this section, so
//! it is made in steps around gimli's work:
//!
//! 1. `select` chooses a unit's entries, while their attributes still have plain forms.
//! 2. Once gimli has written the unit, [`find_offsets`] asks it where those entries are.
//! 3. `encode` spells out the section.
//!
//! `gnu` makes the older tables of names that linkers read.

mod encode;
mod gnu;
mod select;

use gimli::DwTag;
use gimli::write::{Dwarf, Result, UnitEntryId, UnitId};

pub(crate) use self::encode::section;
pub(crate) use self::gnu::{PublicUnit, public_sections};
pub(crate) use self::select::{Strings, select};
use crate::entry_offsets::entry_offsets;

/// One unit's part of the index.
pub(crate) struct IndexedUnit {
    /// Its position among the units in the object's `.debug_info`, where it may be a skeleton.
    position: usize,
    id: UnitId,
    entries: Vec<IndexedEntry>,
}

impl IndexedUnit {
    pub(crate) fn new(position: usize, id: UnitId, entries: Vec<IndexedEntry>) -> Self {
        Self {
            position,
            id,
            entries,
        }
    }
}

/// An entry that the index leads to.
pub(crate) struct IndexedEntry {
    id: UnitEntryId,
    /// Its distance from the start of its unit, once [`find_offsets`] has run.
    offset: u64,
    tag: DwTag,
    parent: Parent,
    names: Names,
}

/// An entry's name and its linkage name. An indexed entry has at least one of them.
type Names = [Option<Name>; 2];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    hash: u32,
    /// The offset of its text in the object's `.debug_str`, which has each text once.
    offset: usize,
}

/// What `DW_IDX_parent` says of an entry. With it, lldb tells `a::T` from `b::T` by the index.
#[derive(Clone, Copy)]
enum Parent {
    /// The parent has this position among the unit's indexed entries.
    Indexed(usize),
    /// The parent is not in the index. Most often it is the unit.
    Unindexed,
    /// The index does not say, so a debugger has to read the unit. This is so for a declaration.
    Unknown,
}

/// Fills in the offsets of the entries. `dwarf` has these units, and has been written.
pub(crate) fn find_offsets(dwarf: &mut Dwarf, units: &mut [IndexedUnit]) -> Result<()> {
    for unit in units {
        let offsets = entry_offsets(dwarf, unit.id, unit.entries.iter().map(|entry| entry.id))?;
        for (entry, offset) in unit.entries.iter_mut().zip(offsets) {
            entry.offset = offset;
        }
    }
    Ok(())
}
