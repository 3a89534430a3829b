//! The state of a unit that is being built, and the ways to set an attribute of one of its entries.

use gimli::DwAt;
use gimli::write::{
    Address, AttributeValue, Expression, RangeList, StringTable, Unit, UnitEntryId, UnitId,
};
use ir_core::source::{EntityId, FileId, Source};
use ir_core::{SparseMap, SparseMapValue};
use object_writer::assembler_file_number;

use super::catalog::Catalog;
use crate::context::Context;
use crate::lines::LineTable;
use crate::locations::LocationAttribute;
use crate::text::before_nul;

/// A unit that is being built. Each file of this folder adds the methods for its own part.
pub(super) struct UnitWriter<'a> {
    pub context: &'a Context<'a>,
    pub source: &'a Source,
    pub catalog: &'a Catalog<'a>,
    pub unit: Unit,
    /// The id that the unit will have, if its expressions may refer to its entries by that.
    pub referable_id: Option<UnitId>,
    pub lines: LineTable<'a>,
    pub strings: &'a mut StringTable,
    /// The unit describes only its functions and inlined calls, which is enough for a backtrace.
    pub is_lines_only: bool,
    pub entities: &'a mut EntityEntries,
    /// The entry that is reserved for the type that the blocks of breakpoints import.
    pub filler_type: Option<UnitEntryId>,
}

/// The entry of each entity that has one, and the work that is left. Only `entities` uses this.
///
/// All units use one of these in turn, because it is as large as the source but is quick to clear.
#[derive(Default)]
pub(super) struct EntityEntries {
    /// A block that needs no entry of its own has that of its parent here.
    pub known: SparseMap<EntityId, EntityEntry>,
    /// The entities that were reserved, in the order of their first references.
    pub referred: Vec<EntityId>,
    /// The entities that are in the tree, but whose contents are not yet.
    pub unfinished: Vec<EntityId>,
}

impl EntityEntries {
    pub(super) fn clear(&mut self) {
        self.known.clear();
        self.referred.clear();
        self.unfinished.clear();
    }
}

/// The entry to which references to an entity lead.
#[derive(Clone, Copy)]
pub(super) struct EntityEntry {
    pub entity: EntityId,
    pub id: UnitEntryId,
    pub state: EntryState,
}

impl SparseMapValue<EntityId> for EntityEntry {
    fn key(&self) -> EntityId {
        self.entity
    }
}

/// How far an entry has come. `entities` explains the stages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryState {
    /// The entry can be referred to, but is not in the tree yet.
    Reserved,
    /// The entry is in the tree and stands for code.
    Claimed,
    /// The entry is in the tree and names no code.
    Attached,
}

impl UnitWriter<'_> {
    pub(super) fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    pub(super) fn set_flag(&mut self, entry: UnitEntryId, name: DwAt) {
        self.set(entry, name, AttributeValue::FlagPresent);
    }

    pub(super) fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    pub(super) fn set_reference(&mut self, entry: UnitEntryId, name: DwAt, other: UnitEntryId) {
        self.set(entry, name, AttributeValue::UnitRef(other));
    }

    pub(super) fn set_address(&mut self, entry: UnitEntryId, name: DwAt, address: Address) {
        self.set(entry, name, AttributeValue::Address(address));
    }

    pub(super) fn set_expression(&mut self, entry: UnitEntryId, name: DwAt, value: Expression) {
        self.set(entry, name, AttributeValue::Exprloc(value));
    }

    pub(super) fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let value = self.text_value(text);
        self.set(entry, name, value);
    }

    pub(super) fn set_range_list(&mut self, entry: UnitEntryId, ranges: RangeList) {
        let list = AttributeValue::RangeListRef(self.unit.ranges.add(ranges));
        self.set(entry, gimli::DW_AT_ranges, list);
    }

    /// Sets the attribute that `locations` chose for a variable or label.
    pub(super) fn set_location(&mut self, entry: UnitEntryId, location: LocationAttribute) {
        match location {
            LocationAttribute::Constant(value) => self.set(entry, gimli::DW_AT_const_value, value),
            LocationAttribute::Single {
                expression,
                address_class,
            } => {
                if let Some(class) = address_class.map(AttributeValue::Data1) {
                    self.set(entry, gimli::DW_AT_address_class, class);
                }
                self.set_expression(entry, gimli::DW_AT_location, expression);
            }
            LocationAttribute::List(list) => {
                let list = AttributeValue::LocationListRef(self.unit.locations.add(list));
                self.set(entry, gimli::DW_AT_location, list);
            }
            LocationAttribute::Label(address) => {
                self.set_address(entry, gimli::DW_AT_low_pc, address);
            }
        }
    }

    /// A string in the cheapest form that the container allows.
    pub(super) fn text_value(&mut self, text: &str) -> AttributeValue {
        let text = before_nul(text);
        // With its zero byte, a short string is no longer than an offset, and needs no relocation.
        let is_short = text.len() < self.unit.format().word_size().into();
        if is_short || !self.context.capabilities.has_string_table {
            AttributeValue::String(text.into())
        } else {
            AttributeValue::StringRef(self.strings.add(text))
        }
    }

    /// A file's number in the line table, whether we make that table or an assembler does.
    pub(super) fn file_value(&mut self, file: FileId) -> AttributeValue {
        if self.context.addresses.is_some() {
            // A split unit has no line table of its own, and `forms` looks for plain numbers.
            AttributeValue::Udata(self.lines.file_number(file))
        } else if self.context.capabilities.has_code_offsets {
            AttributeValue::FileIndex(Some(self.lines.file(file)))
        } else {
            AttributeValue::Udata(assembler_file_number(file))
        }
    }
}
