//! Range lists and location lists (DWARF 5, sections 7.28 and 7.29), and their older forms.
//!
//! In DWARF 5 each entry begins with a code for its kind. Before that it is two words: two zeros end
//! the list, and a first word of all ones sets the base address. So no range may be empty.

use gimli::write::{Address, Result, Sections, Writer};
use gimli::{Encoding, SectionId};
use rustc_hash::FxHashMap;

use super::snippet::{BaseTypeUse, Snippet};
use super::unit::{LENGTH_SIZE, set_length};
use super::{AttributeValue, Expression};
use crate::recorder::Recorder;

/// Forgetting a function's lists takes time in proportion to the room for them, so no more is kept.
const KEPT_CAPACITY: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListKind {
    Ranges,
    Locations,
}

/// The code that one entry of a list covers.
pub(crate) enum Bounds {
    /// The offsets count from the list's base address, or else from the unit's.
    Offsets {
        begin: u64,
        end: u64,
    },
    Addresses {
        begin: Address,
        end: Address,
    },
    Sized {
        begin: Address,
        size: u64,
    },
}

/// A list that is not in its section yet.
pub(crate) struct List {
    kind: ListKind,
    encoding: Encoding,
    entries: Snippet,
}

impl List {
    pub(crate) fn new(kind: ListKind, encoding: Encoding) -> Self {
        Self {
            kind,
            encoding,
            entries: Snippet::default(),
        }
    }

    /// Sets the address that the offsets of the next entries count from.
    pub(crate) fn set_base(&mut self, address: Address) {
        let size = self.encoding.address_size;
        if self.encoding.version >= 5 {
            self.push_code(gimli::DW_RLE_base_address, gimli::DW_LLE_base_address);
        } else {
            self.entries.push_word(u64::MAX, size);
        }
        self.entries.push_address(address, size);
    }

    /// Adds an entry to a range list.
    pub(crate) fn push_range(&mut self, bounds: Bounds) {
        let word = self.encoding.address_size;
        let has_codes = self.encoding.version >= 5;
        match bounds {
            Bounds::Offsets { begin, end } if has_codes => {
                self.push_code(gimli::DW_RLE_offset_pair, gimli::DW_LLE_offset_pair);
                self.entries.push_unsigned(begin);
                self.entries.push_unsigned(end);
            }
            Bounds::Offsets { begin, end } => {
                self.entries.push_word(begin, word);
                self.entries.push_word(end, word);
            }
            Bounds::Addresses { begin, end } => {
                if has_codes {
                    self.push_code(gimli::DW_RLE_start_end, gimli::DW_LLE_start_end);
                }
                self.entries.push_address(begin, word);
                self.entries.push_address(end, word);
            }
            Bounds::Sized { begin, size } if has_codes => {
                self.push_code(gimli::DW_RLE_start_length, gimli::DW_LLE_start_length);
                self.entries.push_address(begin, word);
                self.entries.push_unsigned(size);
            }
            Bounds::Sized { begin, size } => {
                let end = address_after(begin, size);
                self.push_range(Bounds::Addresses { begin, end });
            }
        }
    }

    /// Adds an entry to a location list.
    pub(crate) fn push_location(&mut self, bounds: Bounds, expression: &Expression) {
        self.push_range(bounds);
        let size = expression.size() as u64;
        if self.encoding.version >= 5 {
            self.entries.push_unsigned(size);
        } else {
            self.entries.push_word(size, 2);
        }
        self.entries.append(&expression.0);
    }

    /// Begins an entry with whichever code is for this kind of list.
    fn push_code(&mut self, for_ranges: gimli::DwRle, for_locations: gimli::DwLle) {
        self.entries.push_byte(match self.kind {
            ListKind::Ranges => for_ranges.0,
            ListKind::Locations => for_locations.0,
        });
    }

    fn push_end(&mut self) {
        if self.encoding.version >= 5 {
            self.push_code(gimli::DW_RLE_end_of_list, gimli::DW_LLE_end_of_list);
        } else {
            self.entries.push_word(0, self.encoding.address_size);
            self.entries.push_word(0, self.encoding.address_size);
        }
    }
}

fn address_after(address: Address, size: u64) -> Address {
    match address {
        Address::Constant(number) => Address::Constant(number + size),
        Address::Symbol { symbol, addend } => Address::Symbol {
            symbol,
            addend: addend + size as i64,
        },
    }
}

/// One unit's lists of one kind, which it appends to the section for those.
pub(crate) struct ListTable {
    section: SectionId,
    encoding: Encoding,
    /// Where the unit's header is, once it has one. Only DWARF 5 has headers.
    header: Option<usize>,
    /// The offset of each list of the current function. No two functions have equal lists.
    offsets: FxHashMap<Snippet, usize>,
    pub(super) base_type_uses: Vec<BaseTypeUse>,
}

impl ListTable {
    pub(crate) fn new(kind: ListKind, encoding: Encoding) -> Self {
        let section = match (kind, encoding.version) {
            (ListKind::Ranges, 5..) => SectionId::DebugRngLists,
            (ListKind::Ranges, _) => SectionId::DebugRanges,
            (ListKind::Locations, 5..) => SectionId::DebugLocLists,
            (ListKind::Locations, _) => SectionId::DebugLoc,
        };
        Self {
            section,
            encoding,
            header: None,
            offsets: FxHashMap::default(),
            base_type_uses: Vec::new(),
        }
    }

    pub(crate) fn begin_function(&mut self) {
        self.offsets.clear();
        self.offsets.shrink_to(KEPT_CAPACITY);
    }

    /// Writes a list unless the function has an equal one, and returns a reference to it.
    pub(crate) fn add(
        &mut self,
        mut list: List,
        sections: &mut Sections<Recorder>,
    ) -> AttributeValue {
        list.push_end();
        let offset = match self.offsets.get(&list.entries) {
            Some(&offset) => offset,
            None => {
                let written = self.write(&list.entries, sections);
                let offset = written.expect("a list's addresses fit their fields");
                self.offsets.insert(list.entries, offset);
                offset
            }
        };
        AttributeValue::Offset(self.section, offset)
    }

    fn write(&mut self, entries: &Snippet, sections: &mut Sections<Recorder>) -> Result<usize> {
        let output = self.output(sections);
        if self.encoding.version >= 5 && self.header.is_none() {
            self.header = Some(output.len());
            output.write(&[0; LENGTH_SIZE])?;
            output.write_u16(self.encoding.version)?;
            output.write_u8(self.encoding.address_size)?;
            // Addresses have no segments, and the lists have no table of offsets.
            output.write_u8(0)?;
            output.write_u32(0)?;
        }
        let offset = output.len();
        entries.write(output, &mut self.base_type_uses)?;
        Ok(offset)
    }

    /// Completes the header, once the unit has all its lists.
    pub(super) fn finish(&self, sections: &mut Sections<Recorder>) -> Result<()> {
        match self.header {
            Some(start) => set_length(self.output(sections), start),
            None => Ok(()),
        }
    }

    pub(super) fn output<'s>(&self, sections: &'s mut Sections<Recorder>) -> &'s mut Recorder {
        let output = sections.get_mut(self.section);
        output.expect("gimli has a section for each kind of list")
    }
}
