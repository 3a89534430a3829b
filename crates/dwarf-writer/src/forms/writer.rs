//! Writes the addresses in range lists and location lists as indices.
//!
//! gimli writes an entry's kind and then asks its writer for the address, so the writer can change
//! both. gimli takes a list's offset from what has been written, and a shorter entry does no harm.
//!
//! It also notes where the stand-ins for short references are written.

use gimli::constants::*;
use gimli::write::{Address, Result, Sections, Writer};
use gimli::{LittleEndian, SectionId};

use super::references::ReferenceField;
use super::{AddressTable, Destination};
use crate::recorder::Recorder;

/// The kinds of entry that begin with an address, each with the kind that has an index instead.
type IndexedKinds = [(u8, u8); 2];

const LOCATION_KINDS: IndexedKinds = [
    (DW_LLE_base_address.0, DW_LLE_base_addressx.0),
    (DW_LLE_start_length.0, DW_LLE_startx_length.0),
];
const RANGE_KINDS: IndexedKinds = [
    (DW_RLE_base_address.0, DW_RLE_base_addressx.0),
    (DW_RLE_start_length.0, DW_RLE_startx_length.0),
];

/// This begins each 64-bit unit. Every other number of four bytes there stands in for a reference,
/// because we write no `DW_FORM_data4` of our own, no `DW_OP_call4` and no `DW_OP_GNU_parameter_ref`.
const DWARF64_MARK: u32 = u32::MAX;

/// Passes everything but those addresses on to a [`Recorder`].
#[derive(Clone)]
pub(crate) struct IndexWriter<'a> {
    pub recorder: Recorder,
    /// Only a section of lists has this.
    indices: Option<(&'a AddressTable, IndexedKinds)>,
    /// Each stand-in for a reference. Only a `.debug_info` with those has this.
    pub reference_fields: Option<Vec<ReferenceField>>,
}

impl<'a> IndexWriter<'a> {
    /// A writer for each section. Lists name by an index each address that is in the `table`.
    pub(crate) fn for_each_section(
        table: Option<&'a AddressTable>,
        destination: Destination,
    ) -> Sections<Self> {
        let mut sections = Sections::new(Self {
            recorder: Recorder::new(),
            indices: None,
            reference_fields: None,
        });
        sections.debug_loclists.0.indices = table.zip(Some(LOCATION_KINDS));
        // GNU's addr2line and objdump give up on a whole unit if a range list has an index.
        if destination == Destination::SplitFile {
            sections.debug_rnglists.0.indices = table.zip(Some(RANGE_KINDS));
        }
        sections
    }

    /// The new kind and the index, if an entry has just begun that can have them. The address of a
    /// `DW_OP_addr` follows another byte than any of the kinds.
    fn indexed_entry(&self, address: Address) -> Option<(u8, u64)> {
        let (table, kinds) = self.indices?;
        let written = self.recorder.last_byte()?;
        let (_, indexed) = kinds.into_iter().find(|&(plain, _)| plain == written)?;
        Some((indexed, table.index_of(address)?))
    }
}

impl Writer for IndexWriter<'_> {
    type Endian = LittleEndian;

    fn write_address(&mut self, address: Address, size: u8) -> Result<()> {
        let Some((kind, index)) = self.indexed_entry(address) else {
            return self.recorder.write_address(address, size);
        };
        self.write_at(self.len() - 1, &[kind])?;
        self.write_uleb128(index)
    }

    fn write_u32(&mut self, value: u32) -> Result<()> {
        if value != DWARF64_MARK
            && let Some(fields) = &mut self.reference_fields
        {
            fields.push(ReferenceField {
                offset: self.recorder.len(),
                number: value,
            });
        }
        self.recorder.write_u32(value)
    }

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.recorder.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.recorder.write(bytes)
    }

    #[inline]
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.recorder.write_at(offset, bytes)
    }

    fn write_offset(&mut self, value: usize, section: SectionId, size: u8) -> Result<()> {
        self.recorder.write_offset(value, section, size)
    }

    fn write_offset_at(&mut self, at: usize, value: usize, id: SectionId, size: u8) -> Result<()> {
        self.recorder.write_offset_at(at, value, id, size)
    }

    fn write_eh_pointer(&mut self, address: Address, encoding: DwEhPe, size: u8) -> Result<()> {
        self.recorder.write_eh_pointer(address, encoding, size)
    }
}
