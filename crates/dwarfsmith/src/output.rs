//! Debug sections, for a client's own object writer.

use crate::Symbol;

/// A section of DWARF, or `.eh_frame`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Section {
    /// The section's name in ELF, such as `.debug_info`.
    pub name: String,
    /// Whether the section must be loaded into the program's memory, as `.eh_frame` must.
    pub is_loaded: bool,
    /// The section's alignment in bytes.
    pub align: u64,
    /// The section's contents, with zeros wherever a relocation applies.
    pub bytes: Vec<u8>,
    /// The section's relocations, in the order of their offsets.
    pub relocations: Vec<Relocation>,
}

/// A field of a [`Section`] that must be set to an address plus `addend`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation {
    /// The field's offset in its section.
    pub offset: u64,
    /// The field's size in bytes, which is 4 or 8.
    pub size: u8,
    /// Whether the field's own address is subtracted from the result.
    pub is_relative: bool,
    /// The symbol or section whose address goes in the field.
    pub target: RelocationTarget,
    /// The number that is added to the address.
    pub addend: i64,
}

/// What a [`Relocation`] refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    /// The relocation refers to a function or to data.
    Symbol(Symbol),
    /// The relocation refers to the start of a section, given by its index in the result of
    /// [`Module::write_sections`](crate::Module::write_sections).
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
