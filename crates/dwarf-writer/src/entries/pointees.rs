//! The entries that implicit pointers lead to (DWARF 5, section 2.6.1.1.4).
//!
//! Each is a `DW_TAG_dwarf_procedure`, which no debugger lists among the variables. It has a type,
//! since gdb checks a read against the size of that.

use gimli::write::UnitEntryId;

use super::writer::UnitWriter;
use crate::code_ranges::UnitFunction;
use crate::expression::{PointeeEntries, PointeeEntry};
use crate::locations::LocatedPointee;

impl UnitWriter<'_> {
    /// Reserves an entry for each of a function's pointees, so that expressions can name them. There
    /// are none if the unit cannot have implicit pointers.
    pub(super) fn reserve_pointees(&mut self, function: &UnitFunction) -> PointeeEntries {
        let mut entries = PointeeEntries::new();
        let Some(unit) = self.referable_id.filter(|_| !self.is_lines_only) else {
            return entries;
        };
        for (id, pointee) in &function.debug.locations.pointees {
            let offset = pointee.address.map_or(0, |address| address.offset);
            entries[id] = Some(PointeeEntry {
                unit,
                entry: self.unit.reserve(),
                offset,
            });
        }
        entries
    }

    /// Adds a function's pointees under its entry.
    pub(super) fn add_pointees(&mut self, pointees: Vec<LocatedPointee>, function: UnitEntryId) {
        for LocatedPointee {
            entry,
            ty,
            attribute,
        } in pointees
        {
            let tag = gimli::DW_TAG_dwarf_procedure;
            self.unit.add_reserved(entry, function, tag);
            let ty = self.refer(ty);
            self.set_reference(entry, gimli::DW_AT_type, ty);
            self.set_location(entry, attribute);
        }
    }
}
