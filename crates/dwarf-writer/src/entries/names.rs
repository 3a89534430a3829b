//! What a unit has to do for the index of names, which [`crate::names`] makes.

use gimli::write::{AttributeValue, StringTable};
use gimli::{DW_AT_linkage_name, DW_AT_specification};
use ir_core::source::{EntityId, Tag};
use rustc_hash::FxHashSet;

use super::writer::UnitWriter;
use crate::names::{self, IndexedEntry, Strings};

impl UnitWriter<'_> {
    /// Gives each abstract method the linkage name of its declaration. lldb 22 checks an entry that
    /// it finds in the index by that name, but follows only one reference to it, so it would miss
    /// every inlined method.
    pub(super) fn repeat_linkage_names(&mut self, abstract_functions: &FxHashSet<EntityId>) {
        // This adds no entry and no string, so the order of the hash set cannot reach the output.
        for &function in abstract_functions {
            let id = self.refer(function);
            let entry = self.unit.get(id);
            if entry.get(DW_AT_linkage_name).is_none()
                && let Some(&AttributeValue::UnitRef(declaration)) = entry.get(DW_AT_specification)
                && let Some(name) = self.unit.get(declaration).get(DW_AT_linkage_name)
            {
                self.set(id, DW_AT_linkage_name, name.clone());
            }
        }
    }

    /// Chooses the entries for the index of names. A split unit gives the object's strings.
    pub(super) fn indexed_entries(
        &mut self,
        object: Option<&mut StringTable>,
    ) -> Vec<IndexedEntry> {
        let is_static = |entity| {
            self.source.entities[entity].tag == Tag::Variable && !self.catalog.is_local(entity)
        };
        let known = self.entities.known.values();
        let statics = known
            .filter(|it| is_static(it.entity))
            .map(|it| it.id)
            .collect();
        let strings = match object {
            Some(object) => Strings {
                object,
                split: Some(self.strings),
            },
            None => Strings {
                object: self.strings,
                split: None,
            },
        };
        names::select(&self.unit, &statics, strings)
    }
}
