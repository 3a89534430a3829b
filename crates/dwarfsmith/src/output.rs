//! Debug sections, for a client's own object writer.

use crate::Symbol;

/// A section of DWARF, or `.eh_frame`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Section {
    /// Its name in ELF, such as `.debug_info`.
    pub name: String,
    /// Whether the program needs it in memory, as it does `.eh_frame`.
    pub is_loaded: bool,
    /// In bytes.
    pub align: u64,
    /// With zeros wherever a relocation applies.
    pub bytes: Vec<u8>,
    /// In order of their offsets.
    pub relocations: Vec<Relocation>,
}

/// A field of a [`Section`] that is to hold an address plus `addend`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation {
    /// Where the field is in its section.
    pub offset: u64,
    /// The field's size in bytes: 4 or 8.
    pub size: u8,
    /// Whether the field's own address is subtracted.
    pub is_relative: bool,
    /// Whose address it is.
    pub target: RelocationTarget,
    /// What is added to the address.
    pub addend: i64,
}

/// What a [`Relocation`] refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    /// A function or some data.
    Symbol(Symbol),
    /// The start of another of these sections, by its index among them.
    Section(usize),
}

pub(crate) fn section(section: dwarf_writer::PlainSection) -> Section {
    let relocation = |dwarf_writer::PlainRelocation {
                          offset,
                          size,
                          is_relative,
                          target,
                          addend,
                      }| {
        let target = match target {
            dwarf_writer::PlainTarget::Symbol(symbol) => RelocationTarget::Symbol(Symbol(symbol)),
            dwarf_writer::PlainTarget::Section(index) => RelocationTarget::Section(index),
        };
        Relocation {
            offset,
            size,
            is_relative,
            target,
            addend,
        }
    };
    let dwarf_writer::PlainSection {
        name,
        is_loaded,
        align,
        bytes,
        relocations,
    } = section;
    Section {
        name,
        is_loaded,
        align,
        bytes,
        relocations: relocations.into_iter().map(relocation).collect(),
    }
}
