//! The forms of DWARF 5 that name an address or a string by its index in a table, or that keep a
//! constant in the abbreviation. A split unit needs both kinds of index. A large object is made
//! smaller by the constants and the indices of addresses.
//!
//! gimli writes no indexed forms. So it is given a *stand-in* for each:
//!
//! | Wanted | Stand-in | Corrected by |
//! |---|---|---|
//! | `DW_FORM_addrx`, `DW_FORM_strx` | `DW_FORM_udata`, which is also a ULEB128 number | `abbreviations` |
//! | `DW_OP_addrx` | Its opcode and operand as single bytes | Nothing |
//! | An entry of a list that begins with an index | The one that begins with an address | `writer` |
//! | `DW_FORM_ref4` in 64-bit DWARF | `DW_FORM_data4` | `abbreviations` and `references` |
//!
//! Expressions are encoded in parallel, so `addresses` numbers what they may need in
//! advance. Attributes get their forms from `attributes`, once all uses can be counted.
//!
//! Invariant: no correction moves an entry, so every offset that gimli has computed stays right.

mod abbreviations;
mod addresses;
mod attributes;
mod constants;
mod references;
mod writer;

use gimli::write::{Result, Writer};
use gimli::{Encoding, SectionId};
use object_writer::Section;

pub(crate) use self::abbreviations::{DWO_ID_PLACEHOLDER, correct_abbreviations};
pub(crate) use self::addresses::AddressTable;
pub(crate) use self::attributes::{index_attributes, set_address_base, string_offsets};
pub(crate) use self::references::ShortReferences;
pub(crate) use self::writer::IndexWriter;
use crate::recorder::Recorder;

/// The file that a unit is written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    /// The object, in which an index is used only where it saves room.
    Object,
    /// The `.dwo` file, which can have no relocations, and so needs an index for everything.
    SplitFile,
}

/// Where the first entry of `.debug_addr` or `.debug_str_offsets` is.
fn table_header_size(encoding: Encoding) -> usize {
    usize::from(encoding.format.initial_length_size()) + 4
}

/// Makes one of those two sections. They differ in the two bytes that follow the version.
fn table_section(
    id: SectionId,
    encoding: Encoding,
    after_version: [u8; 2],
    write_entries: impl FnOnce(&mut Recorder) -> Result<()>,
) -> Result<Option<Section>> {
    let mut output = Recorder::new();
    let length_field = output.write_initial_length(encoding.format)?;
    let start = output.len();
    output.write_u16(encoding.version)?;
    output.write(&after_version)?;
    write_entries(&mut output)?;
    let length = (output.len() - start) as u64;
    output.write_initial_length_at(length_field, length, encoding.format)?;
    Ok(output.take(id))
}
