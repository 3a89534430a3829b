//! Replaces the addresses and strings of finished units by stand-ins for their indices.

use std::cmp::Reverse;
use std::hash::Hash;

use gimli::write::{
    Address, Attribute, AttributeValue, DebuggingInformationEntry, Dwarf, Location, Result,
    StringId, StringTable, Unit, Writer,
};
use gimli::{Encoding, SectionId};
use object_writer::Section;
use rustc_hash::FxHashMap;

use super::abbreviations::{ADDRESS_ATTRIBUTES, STRING_ATTRIBUTES};
use super::constants::ConstantUses;
use super::{AddressTable, Destination, table_header_size, table_section};
use crate::recorder::address_table_reference;

/// An index takes two bytes at each use, and a whole entry of its table once. That is less than
/// the address itself from this many uses on.
const MIN_ADDRESS_USES: u32 = 2;

/// Gives the attributes of all units their compact forms. Returns the strings that now have an
/// index, in that order.
pub(crate) fn index_attributes(
    dwarf: &mut Dwarf,
    destination: Destination,
    addresses: &mut AddressTable,
) -> Vec<StringId> {
    // In an object, strings keep their offsets. GNU ld merges the tails of strings, which
    // `llvm-dwarfdump --verify` takes for an error if a table lists them.
    let is_split = destination == Destination::SplitFile;
    let mut address_uses = Uses::<Address>::new();
    let mut string_uses = Uses::<StringId>::new();
    let mut surveyed_units = Vec::new();
    for (_, unit) in dwarf.units.iter() {
        let mut entries = Vec::with_capacity(unit.count());
        let mut constant_uses = ConstantUses::new();
        for entry in entries_of(unit, destination) {
            entries.push(entry.id());
            constant_uses.count(entry);
            for attribute in entry.attrs() {
                match Indexable::of(attribute) {
                    Some(Indexable::Address(address)) => address_uses.count(address),
                    Some(Indexable::String(string)) if is_split => string_uses.count(string),
                    Some(Indexable::String(_)) => {}
                    None => count_list_addresses(attribute, unit, &mut address_uses),
                }
            }
        }
        surveyed_units.push((entries, constant_uses.choose()));
    }

    let min_uses = if is_split { 1 } else { MIN_ADDRESS_USES };
    for address in address_uses.commonest_first(min_uses) {
        addresses.add(address);
    }
    let strings = string_uses.commonest_first(1);
    let string_indices: FxHashMap<StringId, u64> = strings.iter().copied().zip(0..).collect();

    for ((_, unit), (entries, constants)) in dwarf.units.iter_mut().zip(surveyed_units) {
        for entry in entries {
            let entry = unit.get_mut(entry);
            constants.make_implicit(entry);
            for attribute in entry.attrs_mut() {
                let index = match Indexable::of(attribute) {
                    Some(Indexable::Address(address)) => addresses.index_of(address),
                    Some(Indexable::String(string)) => string_indices.get(&string).copied(),
                    None => None,
                };
                if let Some(index) = index {
                    attribute.set(AttributeValue::Udata(index));
                } else if is_split {
                    write_in_place(attribute, &dwarf.strings);
                }
            }
        }
    }
    strings
}

/// Counts the addresses in the location list that an attribute refers to, if it does.
fn count_list_addresses(attribute: &Attribute, unit: &Unit, uses: &mut Uses<Address>) {
    let AttributeValue::LocationListRef(list) = *attribute.get() else {
        return;
    };
    for location in &unit.locations.get(list).0 {
        if let Location::StartLength { begin, .. } = *location {
            uses.count(begin);
        }
    }
}

/// Has each unit say where the table of addresses is.
pub(crate) fn set_address_base(dwarf: &mut Dwarf, encoding: Encoding) {
    let base = address_table_reference(table_header_size(encoding));
    for (_, unit) in dwarf.units.iter_mut() {
        let root = unit.root();
        unit.get_mut(root).set(gimli::DW_AT_addr_base, base.clone());
    }
}

/// The entries whose attributes may change. In an object the root is left out, so that a reader
/// needs no table to find out where the tables are.
///
/// The walk is depth first, which is about the order in which the entries lie in memory.
pub(super) fn entries_of(
    unit: &Unit,
    destination: Destination,
) -> impl Iterator<Item = &DebuggingInformationEntry> {
    let mut pending = vec![unit.root()];
    let entries = std::iter::from_fn(move || {
        let entry = unit.get(pending.pop()?);
        pending.extend(entry.children().rev());
        Some(entry)
    });
    entries.skip(usize::from(destination == Destination::Object))
}

/// The value of an attribute that could be an index.
enum Indexable {
    Address(Address),
    String(StringId),
}

impl Indexable {
    fn of(attribute: &Attribute) -> Option<Self> {
        let name = attribute.name();
        match *attribute.get() {
            AttributeValue::Address(address) if ADDRESS_ATTRIBUTES.contains(&name) => {
                Some(Self::Address(address))
            }
            AttributeValue::StringRef(string) if STRING_ATTRIBUTES.contains(&name) => {
                Some(Self::String(string))
            }
            _ => None,
        }
    }
}

/// Puts a string that can have no index, such as a constant's, into the entry itself.
fn write_in_place(attribute: &mut Attribute, strings: &StringTable) {
    if let AttributeValue::StringRef(string) = *attribute.get() {
        attribute.set(AttributeValue::String(strings.get(string).into()));
    }
}

/// Makes `.debug_str_offsets` (DWARF 5, section 7.26).
pub(crate) fn string_offsets(
    strings: &[StringId],
    table: &StringTable,
    encoding: Encoding,
) -> Result<Option<Section>> {
    const PADDING: [u8; 2] = [0; 2];
    let size = encoding.format.word_size();
    table_section(SectionId::DebugStrOffsets, encoding, PADDING, |output| {
        let mut offsets = strings.iter().map(|&string| table.offset(string).0);
        offsets.try_for_each(|offset| output.write_offset(offset, SectionId::DebugStr, size))
    })
}

/// How often each value is used.
pub(super) struct Uses<T> {
    /// These are in the order of their first uses, so that no hash reaches the output.
    counts: Vec<(T, u32)>,
    positions: FxHashMap<T, usize>,
}

impl<T: Copy + Eq + Hash> Uses<T> {
    pub(super) fn new() -> Self {
        Self {
            counts: Vec::new(),
            positions: FxHashMap::default(),
        }
    }

    pub(super) fn count(&mut self, value: T) {
        let position = *self.positions.entry(value).or_insert_with(|| {
            self.counts.push((value, 0));
            self.counts.len() - 1
        });
        self.counts[position].1 += 1;
    }

    /// The values that have at least `min_uses`.
    pub(super) fn commonest_first(mut self, min_uses: u32) -> Vec<T> {
        self.counts.retain(|&(_, uses)| uses >= min_uses);
        self.counts.sort_by_key(|&(_, uses)| Reverse(uses));
        self.counts.into_iter().map(|(value, _)| value).collect()
    }
}
