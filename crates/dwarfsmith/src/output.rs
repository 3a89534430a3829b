//! Debug sections, for a client's own object writer.
//!
//! These types copy the writer's own, so that those are free to change without changing the API.

use dwarf_writer::{PlainRelocation, PlainSection, PlainTarget};

use crate::Symbol;

/// A section of DWARF, of the unwind table, or of what that refers to for exceptions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Section {
    /// The section's segment in Mach-O, such as `__DWARF`. Other containers have none.
    pub segment: Option<String>,
    /// The section's name, such as `.debug_info`, or in Mach-O `__debug_info`.
    pub name: String,
    /// Whether the section must be loaded into the program's memory, as `.eh_frame` must.
    pub is_loaded: bool,
    /// Whether the section must be writable, because it holds an address that the dynamic linker
    /// fills in. Only a module with a personality has such sections. Keep each apart from the rest.
    pub is_writable: bool,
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
    /// Whether the address is that of the symbol's entry in the global offset table. Only Mach-O
    /// has such relocations, which lead to a personality and are relative.
    pub is_got_entry: bool,
    /// Whether the field gets the target's offset from the start of the linked program, as by
    /// `IMAGE_REL_AMD64_ADDR32NB`. Only the unwind table in COFF has such relocations.
    pub is_image_offset: bool,
    /// Whether the field gets the target's offset within its section of the linked program, as by
    /// `IMAGE_REL_AMD64_SECREL`. Only COFF has such relocations, for the offsets between debug
    /// sections and for thread-locals.
    pub is_section_offset: bool,
    /// Whether the field gets the symbol's offset within its module's thread-local block in place
    /// of an address, as by `R_X86_64_DTPOFF64`. There are no such relocations unless you ask for
    /// them with [`Options::thread_local_relocations`](crate::Options::thread_local_relocations).
    /// In Mach-O the field gets the symbol's address after all, which is that of its descriptor.
    pub is_thread_local: bool,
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

impl Section {
    pub(crate) fn from_internal(section: PlainSection) -> Self {
        let relocations = section.relocations.into_iter();
        Self {
            segment: section.segment,
            name: section.name,
            is_loaded: section.is_loaded,
            is_writable: section.is_writable,
            align: section.align,
            bytes: section.bytes,
            relocations: relocations.map(Relocation::from_internal).collect(),
        }
    }
}

impl Relocation {
    fn from_internal(relocation: PlainRelocation) -> Self {
        let target = match relocation.target {
            PlainTarget::Symbol(symbol) => RelocationTarget::Symbol(Symbol(symbol)),
            PlainTarget::Section(index) => RelocationTarget::Section(index),
        };
        Self {
            offset: relocation.offset,
            size: relocation.size,
            is_relative: relocation.is_relative,
            is_got_entry: relocation.is_got_entry,
            is_image_offset: relocation.is_image_offset,
            is_section_offset: relocation.is_section_offset,
            is_thread_local: relocation.is_thread_local,
            target,
            addend: relocation.addend,
        }
    }
}

/// The two files that [`Module::write_split_object`](crate::Module::write_split_object) makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SplitObject {
    /// The relocatable object, which goes to the linker.
    pub object: Vec<u8>,
    /// The `.dwo` file, which only debuggers read.
    pub dwo: Vec<u8>,
}
