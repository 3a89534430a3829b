//! Split DWARF (DWARF 5, section 7.3.2): most of a unit goes into a `.dwo` file that the linker
//! never reads. The object keeps the line table, the table of addresses and a *skeleton* unit,
//! which names that file.
//!
//! gimli writes both units as ordinary ones. This module corrects their headers, and fills in the
//! offsets that a linker would have. One unit of an object is split, because lldb reads no more
//! from a file.
//!
//! Invariant: the sections of the `.dwo` file have no relocations.

use std::hash::Hasher;

use gimli::write::{self, Writer};
use gimli::{DwUt, Encoding, Format, SectionId};
use ir_core::{Error, Module};
use object_writer::{Anchor, DebugSection, Section, SectionKind};
use rustc_hash::FxHashMap;

use crate::recorder::Recorder;
use crate::sections::{find, write_error};

/// The number by which a debugger knows that a skeleton and a split unit belong together.
#[derive(Clone, Copy)]
pub(crate) struct DwoId([u8; 8]);

/// Turns the sections that gimli wrote for the split unit into those of a `.dwo` file.
pub(crate) fn finish_sections(
    sections: &mut [Section],
    module: &Module,
    encoding: Encoding,
) -> Result<DwoId, Error> {
    let lists = number_range_lists(info_of(sections), encoding.format);
    for section in sections.iter_mut() {
        if section.kind == SectionKind::Debug(DebugSection::RngLists) {
            *section = with_offset_table(section, &lists, encoding).map_err(write_error)?;
        }
        resolve_offsets(section, module, encoding.format)?;
    }
    let id = hash(sections);
    let info = &mut info_of(sections).bytes;
    correct_header(info, gimli::DW_UT_split_compile, id, encoding.format);
    for section in sections {
        section.kind = SectionKind::SplitDebug;
        section.name += ".dwo";
    }
    Ok(id)
}

/// `unit` begins with the header that gimli wrote for the skeleton.
pub(crate) fn finish_skeleton(unit: &mut [u8], id: DwoId, format: Format) {
    correct_header(unit, gimli::DW_UT_skeleton, id, format);
}

fn info_of(sections: &mut [Section]) -> &mut Section {
    let info = find(sections, DebugSection::Info);
    info.expect("the split unit has been written")
}

/// Sets a unit's type, and appends the id to its header. The root's abbreviation code, which is one
/// byte, changes places with the placeholder that follows it.
fn correct_header(unit: &mut [u8], kind: DwUt, id: DwoId, format: Format) {
    // The length and the version come first, and the size of an address and an offset follow.
    let kind_offset = usize::from(format.initial_length_size()) + 2;
    let header_size = kind_offset + 2 + usize::from(format.word_size());
    unit[kind_offset] = kind.0;
    unit[header_size + id.0.len()] = unit[header_size];
    unit[header_size..][..id.0.len()].copy_from_slice(&id.0);
}

/// The id depends on the contents alone, and is the same on every machine.
fn hash(sections: &[Section]) -> DwoId {
    let mut hasher = fnv::FnvHasher::default();
    for section in sections {
        hasher.write(&section.bytes);
    }
    DwoId(hasher.finish().to_le_bytes())
}

/// Replaces the offset of each range list by an index, and returns the offsets in that order. In a
/// package of `.dwo` files, LLVM's tools find a range list only by its index.
fn number_range_lists(info: &mut Section, format: Format) -> Vec<u64> {
    let mut offsets = Vec::new();
    let mut indices = FxHashMap::default();
    let lists = Anchor::Debug(DebugSection::RngLists);
    for reference in info.relocations.extract_if(.., |it| it.anchor == lists) {
        let index = *indices.entry(reference.addend).or_insert_with(|| {
            offsets.push(reference.addend as u64);
            offsets.len() - 1
        });
        let field = &mut info.bytes[reference.offset as usize..][..format.word_size().into()];
        write_padded(field, index as u64);
    }
    offsets
}

/// Fills a field with a ULEB128 number. Every byte but the last says that another follows.
fn write_padded(field: &mut [u8], mut number: u64) {
    let last = field.len() - 1;
    for (index, byte) in field.iter_mut().enumerate() {
        *byte = (number & 0x7f) as u8 | if index < last { 0x80 } else { 0 };
        number >>= 7;
    }
}

/// The same range lists, with a table of their `offsets` after the header (section 7.28).
fn with_offset_table(
    lists: &Section,
    offsets: &[u64],
    encoding: Encoding,
) -> write::Result<Section> {
    const SEGMENT_SELECTOR_SIZE: u8 = 0;
    let format = encoding.format;
    let mut output = Recorder::new();
    let length_field = output.write_initial_length(format)?;
    let start = output.len();
    output.write_u16(encoding.version)?;
    output.write(&[encoding.address_size, SEGMENT_SELECTOR_SIZE])?;
    output.write_u32(offsets.len() as u32)?;

    // The table's entries count from the table.
    let header_size = output.len();
    let table_size = offsets.len() as u64 * u64::from(format.word_size());
    for offset in offsets {
        output.write_udata(table_size + offset - header_size as u64, format.word_size())?;
    }
    output.write(&lists.bytes[header_size..])?;
    output.write_initial_length_at(length_field, (output.len() - start) as u64, format)?;
    let section = output.take(SectionId::DebugRngLists);
    Ok(section.expect("a header has been written"))
}

/// Fills in the offsets in other sections of the file, which are final.
fn resolve_offsets(section: &mut Section, module: &Module, format: Format) -> Result<(), Error> {
    let size = usize::from(format.word_size());
    for relocation in std::mem::take(&mut section.relocations) {
        match relocation.anchor {
            Anchor::Debug(_) => {
                let field = &mut section.bytes[relocation.offset as usize..][..size];
                field.copy_from_slice(&relocation.addend.to_le_bytes()[..size]);
            }
            // DWARF has no way to look up the index of a Wasm global in a table.
            Anchor::Symbol(symbol) => {
                let why =
                    "has a location that only the linker knows, which split DWARF cannot hold";
                return Err(module.symbols[symbol].error(why));
            }
            Anchor::Site(_) | Anchor::StackPointer | Anchor::NamedFrame(_) => {
                unreachable!("a split unit names code by indices, and no global of the frame")
            }
        }
    }
    Ok(())
}
