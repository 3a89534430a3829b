//! The state of a unit that is being built, and the ways to set an attribute of one of its entries.

use gimli::write::{Address, Sections, StringTable};
use gimli::{DwAt, SectionId};
use ir_core::SecondaryMap;
use ir_core::source::{EntityId, FileId, Source};
use object_writer::assembler_file_number;

use super::catalog::Catalog;
use crate::context::Context;
use crate::encode::{AttributeValue, EntryId, Expression, List, ListTable, Tree};
use crate::lines::LineTable;
use crate::locations::LocationAttribute;
use crate::recorder::Recorder;
use crate::text::before_nul;

/// The size of an offset into the string table.
const STRING_OFFSET_SIZE: usize = 4;

/// A unit that is being built. Each file of this folder adds the methods for its own part.
pub(super) struct UnitWriter<'a> {
    pub context: &'a Context<'a>,
    pub source: &'a Source,
    pub catalog: &'a Catalog<'a>,
    pub tree: Tree,
    pub ranges: ListTable,
    pub locations: ListTable,
    pub sections: &'a mut Sections<Recorder>,
    pub lines: LineTable<'a>,
    pub strings: &'a mut StringTable,
    /// The unit describes only its functions and inlined calls, which is enough for a backtrace.
    pub is_lines_only: bool,
    pub entities: &'a mut EntityEntries,
}

/// The entry of each entity that has one, and the work that is left. Only `entities` uses this.
///
/// It has room for all of the source's entities, so the units take turns with one.
#[derive(Default)]
pub(crate) struct EntityEntries {
    /// A block that needs no entry of its own has that of its parent here.
    known: SecondaryMap<EntityId, Option<EntityEntry>>,
    /// The entities that `known` has something for.
    keys: Vec<EntityId>,
    /// The entities that were reserved, in the order of their first references.
    pub(super) referred: Vec<EntityId>,
    /// The entities that are in the tree, but whose contents are not yet.
    pub(super) unfinished: Vec<EntityId>,
}

impl EntityEntries {
    pub(super) fn get(&self, entity: EntityId) -> Option<EntityEntry> {
        self.known[entity]
    }

    pub(super) fn insert(&mut self, entity: EntityId, entry: EntityEntry) {
        if self.known[entity].replace(entry).is_none() {
            self.keys.push(entity);
        }
    }

    /// Forgets the last unit's entries.
    pub(super) fn clear(&mut self) {
        for entity in self.keys.drain(..) {
            self.known[entity] = None;
        }
        self.referred.clear();
    }
}

/// The entry to which references to an entity lead.
#[derive(Clone, Copy)]
pub(super) struct EntityEntry {
    pub id: EntryId,
    pub state: EntryState,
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
    pub(super) fn set(&mut self, entry: EntryId, name: DwAt, value: AttributeValue) {
        self.tree.set(entry, name, value);
    }

    pub(super) fn set_flag(&mut self, entry: EntryId, name: DwAt) {
        self.set(entry, name, AttributeValue::Flag);
    }

    pub(super) fn set_number(&mut self, entry: EntryId, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Unsigned(number.into()));
    }

    pub(super) fn set_reference(&mut self, entry: EntryId, name: DwAt, other: EntryId) {
        self.set(entry, name, AttributeValue::Reference(other));
    }

    pub(super) fn set_address(&mut self, entry: EntryId, name: DwAt, address: Address) {
        self.set(entry, name, AttributeValue::Address(address));
    }

    pub(super) fn set_expression(&mut self, entry: EntryId, name: DwAt, value: Expression) {
        self.set(entry, name, AttributeValue::Expression(value.into()));
    }

    pub(super) fn set_text(&mut self, entry: EntryId, name: DwAt, text: &str) {
        let value = self.text_value(text);
        self.set(entry, name, value);
    }

    pub(super) fn set_range_list(&mut self, entry: EntryId, ranges: List) {
        let list = self.ranges.add(ranges, self.sections);
        self.set(entry, gimli::DW_AT_ranges, list);
    }

    /// Sets the attribute that `locations` chose for a variable or label.
    pub(super) fn set_location(&mut self, entry: EntryId, location: LocationAttribute) {
        match location {
            LocationAttribute::Constant(value) => self.set(entry, gimli::DW_AT_const_value, value),
            LocationAttribute::Single {
                expression,
                address_class,
            } => {
                if let Some(class) = address_class.map(AttributeValue::Byte) {
                    self.set(entry, gimli::DW_AT_address_class, class);
                }
                self.set_expression(entry, gimli::DW_AT_location, expression);
            }
            LocationAttribute::List(list) => {
                let list = self.locations.add(list, self.sections);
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
        let is_short = text.len() < STRING_OFFSET_SIZE;
        if is_short || !self.context.capabilities.has_string_table {
            AttributeValue::Text(text.into())
        } else {
            let id = self.strings.add(text);
            AttributeValue::Offset(SectionId::DebugStr, self.strings.offset(id).0)
        }
    }

    /// A file's number in the line table, whether we make that table or an assembler does.
    pub(super) fn file_value(&mut self, file: FileId) -> AttributeValue {
        if self.context.capabilities.has_code_offsets {
            AttributeValue::Unsigned(self.lines.file_number(file))
        } else {
            AttributeValue::Unsigned(assembler_file_number(file))
        }
    }
}
