//! Writes a unit's tree to `.debug_info`, and its abbreviations to `.debug_abbrev` (DWARF 5,
//! section 7.5).
//!
//! An *abbreviation* is the shape of an entry: its tag, whether it has children, and the name and
//! form of each attribute. One pass writes the entries, and references are filled in after it.

use gimli::write::{Error, Result, Sections, Writer};
use gimli::{DwForm, Encoding, SectionId};
use rustc_hash::FxHashMap;

use super::snippet::BaseTypeUse;
use super::{AttributeValue, EntryId, ListTable, Tree};
use crate::recorder::Recorder;

/// The size of the length that begins a unit or a table.
pub(super) const LENGTH_SIZE: usize = 4;
/// The size of a reference to an entry, and of an offset in a section.
const OFFSET_SIZE: u8 = 4;
/// The largest number that LEB128 holds in one byte.
const MAX_SHORT_OFFSET: usize = 0x7f;

/// Writes a unit, and completes its tables of lists.
pub(crate) fn write_unit(
    tree: &Tree,
    lists: [&ListTable; 2],
    encoding: Encoding,
    sections: &mut Sections<Recorder>,
) -> Result<()> {
    let start = sections.debug_info.len();
    let mut writer = UnitEncoder {
        tree,
        encoding,
        info: &mut sections.debug_info.0,
        abbreviations: &mut sections.debug_abbrev.0,
        codes: FxHashMap::default(),
        shape: Vec::new(),
        offsets: EntryOffsets(vec![0; tree.len()]),
        start,
        references: Vec::new(),
        base_type_uses: Vec::new(),
    };
    writer.write_header()?;
    writer.write_entries()?;
    let offsets = writer.finish()?;
    for table in lists {
        offsets.fill_in_base_types(table.output(sections), &table.base_type_uses)?;
        table.finish(sections)?;
    }
    Ok(())
}

/// Fills in the length of the unit or table that begins at `start` and ends the section.
pub(super) fn set_length(output: &mut Recorder, start: usize) -> Result<()> {
    let length = output.len() - start - LENGTH_SIZE;
    output.write_udata_at(start, length as u64, LENGTH_SIZE as u8)
}

/// The offset of each entry in its unit, or 0 if it has not been written.
struct EntryOffsets(Vec<usize>);

impl EntryOffsets {
    fn get(&self, entry: EntryId) -> Result<usize> {
        match self.0[entry.index()] {
            0 => Err(Error::InvalidReference),
            offset => Ok(offset),
        }
    }

    fn fill_in_base_types(&self, output: &mut Recorder, uses: &[BaseTypeUse]) -> Result<()> {
        for &BaseTypeUse { offset, entry } in uses {
            match self.get(entry)? {
                target @ ..=MAX_SHORT_OFFSET => output.write_at(offset, &[target as u8])?,
                _ => return Err(Error::ValueTooLarge),
            }
        }
        Ok(())
    }
}

/// A field of `.debug_info` that is to hold the offset of an entry.
struct Reference {
    offset: usize,
    entry: EntryId,
}

struct UnitEncoder<'a> {
    tree: &'a Tree,
    encoding: Encoding,
    info: &'a mut Recorder,
    abbreviations: &'a mut Recorder,
    /// The code of each abbreviation so far, by the numbers that make it up.
    codes: FxHashMap<Vec<u16>, u64>,
    /// Those numbers for the current entry.
    shape: Vec<u16>,
    offsets: EntryOffsets,
    /// Where the unit begins in its section.
    start: usize,
    references: Vec<Reference>,
    base_type_uses: Vec<BaseTypeUse>,
}

impl UnitEncoder<'_> {
    fn write_header(&mut self) -> Result<()> {
        let Encoding {
            version,
            address_size,
            ..
        } = self.encoding;
        self.info.write(&[0; LENGTH_SIZE])?;
        self.info.write_u16(version)?;
        if version >= 5 {
            self.info.write(&[gimli::DW_UT_compile.0, address_size])?;
        }
        let table = self.abbreviations.len();
        self.info
            .write_offset(table, SectionId::DebugAbbrev, OFFSET_SIZE)?;
        if version < 5 {
            self.info.write_u8(address_size)?;
        }
        Ok(())
    }

    /// Writes the root and its children. Base types come first, so that their offsets are small.
    fn write_entries(&mut self) -> Result<()> {
        let tree = self.tree;
        self.write_entry(tree.root())?;
        let Some(first) = tree.first_child(tree.root()) else {
            return Ok(());
        };
        let children = || std::iter::successors(Some(first), |&child| tree.next_sibling(child));
        let is_base_type = |&child: &EntryId| tree.tag(child) == gimli::DW_TAG_base_type;
        let others = children().filter(|child| !is_base_type(child));
        let mut ancestors = Vec::new();
        for child in children().filter(is_base_type).chain(others) {
            self.write_subtree(child, &mut ancestors)?;
        }
        self.info.write_u8(0)
    }

    /// Writes an entry and all within it. Entries may nest deeply, so `ancestors` is the stack.
    fn write_subtree(&mut self, mut entry: EntryId, ancestors: &mut Vec<EntryId>) -> Result<()> {
        loop {
            self.write_entry(entry)?;
            if let Some(child) = self.tree.first_child(entry) {
                ancestors.push(entry);
                entry = child;
                continue;
            }
            entry = loop {
                let Some(&parent) = ancestors.last() else {
                    return Ok(());
                };
                if let Some(sibling) = self.tree.next_sibling(entry) {
                    break sibling;
                }
                // A zero ends the parent's children.
                self.info.write_u8(0)?;
                ancestors.pop();
                entry = parent;
            };
        }
    }

    fn write_entry(&mut self, entry: EntryId) -> Result<()> {
        self.offsets.0[entry.index()] = self.info.len() - self.start;
        let code = self.abbreviation_code(entry)?;
        self.info.write_uleb128(code)?;
        for attribute in self.tree.attributes(entry) {
            self.write_value(&attribute.value)?;
        }
        Ok(())
    }

    /// The code of an entry's abbreviation, which is written if it is new.
    fn abbreviation_code(&mut self, entry: EntryId) -> Result<u64> {
        let has_children = self.tree.first_child(entry).is_some();
        self.shape.clear();
        self.shape
            .extend([self.tree.tag(entry).0, has_children.into()]);
        for attribute in self.tree.attributes(entry) {
            let form = form_of(&attribute.value, self.encoding.version);
            self.shape.extend([attribute.name.0, form.0]);
        }
        if let Some(&code) = self.codes.get(&self.shape) {
            return Ok(code);
        }
        let code = self.codes.len() as u64 + 1;
        self.codes.insert(self.shape.clone(), code);
        self.abbreviations.write_uleb128(code)?;
        for &number in &self.shape {
            self.abbreviations.write_uleb128(number.into())?;
        }
        self.abbreviations.write(&[0, 0])?;
        Ok(code)
    }

    fn write_value(&mut self, value: &AttributeValue) -> Result<()> {
        let info = &mut *self.info;
        match *value {
            AttributeValue::Flag if self.encoding.version >= 4 => Ok(()),
            AttributeValue::Flag => info.write_u8(1),
            AttributeValue::Byte(byte) => info.write_u8(byte),
            AttributeValue::Unsigned(number) => info.write_uleb128(number),
            AttributeValue::Signed(number) => info.write_sleb128(number),
            AttributeValue::Address(address) => {
                info.write_address(address, self.encoding.address_size)
            }
            AttributeValue::Text(ref text) => {
                info.write(text.as_bytes())?;
                info.write_u8(0)
            }
            AttributeValue::Block(ref bytes) => {
                info.write_uleb128(bytes.len() as u64)?;
                info.write(bytes)
            }
            AttributeValue::Expression(ref expression) => {
                info.write_uleb128(expression.size() as u64)?;
                expression.0.write(info, &mut self.base_type_uses)
            }
            AttributeValue::Reference(entry) => {
                let offset = info.len();
                self.references.push(Reference { offset, entry });
                info.write_u32(0)
            }
            AttributeValue::Offset(section, offset) => {
                info.write_offset(offset, section, OFFSET_SIZE)
            }
        }
    }

    /// Fills in what refers to entries, and ends the unit and its abbreviations.
    fn finish(self) -> Result<EntryOffsets> {
        for Reference { offset, entry } in self.references {
            let target = self.offsets.get(entry)?;
            self.info
                .write_udata_at(offset, target as u64, OFFSET_SIZE)?;
        }
        self.offsets
            .fill_in_base_types(self.info, &self.base_type_uses)?;
        set_length(self.info, self.start)?;
        self.abbreviations.write_u8(0)?;
        Ok(self.offsets)
    }
}

/// The form in which a value is written. Three of the forms came with DWARF 4.
fn form_of(value: &AttributeValue, version: u16) -> DwForm {
    match (value, version) {
        (AttributeValue::Flag, 4..) => gimli::DW_FORM_flag_present,
        (AttributeValue::Flag, _) => gimli::DW_FORM_flag,
        (AttributeValue::Byte(_), _) => gimli::DW_FORM_data1,
        (AttributeValue::Unsigned(_), _) => gimli::DW_FORM_udata,
        (AttributeValue::Signed(_), _) => gimli::DW_FORM_sdata,
        (AttributeValue::Address(_), _) => gimli::DW_FORM_addr,
        (AttributeValue::Text(_), _) => gimli::DW_FORM_string,
        (AttributeValue::Expression(_), 4..) => gimli::DW_FORM_exprloc,
        (AttributeValue::Expression(_) | AttributeValue::Block(_), _) => gimli::DW_FORM_block,
        (AttributeValue::Reference(_), _) => gimli::DW_FORM_ref4,
        (AttributeValue::Offset(SectionId::DebugStr, _), _) => gimli::DW_FORM_strp,
        (AttributeValue::Offset(..), 4..) => gimli::DW_FORM_sec_offset,
        (AttributeValue::Offset(..), _) => gimli::DW_FORM_data4,
    }
}
