//! Variable-length arrays in inlined code. The abstract type takes its length from an abstract variable, which
//! has no location, so each instance of such an array gets a copy of the type that names its own length.

use gimli::write::{AttributeValue, UnitEntryId};
use ir_core::Instance;
use ir_core::source::{Attr, EntityId, Source, Tag};
use rustc_hash::FxHashMap;

use super::entities::UnitWriter;

impl UnitWriter<'_> {
    /// `locals` has one function's instances of abstract variables, each with its entry and that of its scope.
    pub(super) fn bind_lengths(&mut self, locals: &[(Instance, UnitEntryId, UnitEntryId)]) {
        let entities = &self.source.entities;
        let entries: FxHashMap<_, _> = locals
            .iter()
            .map(|&(instance, entry, _)| (instance, entry))
            .collect();
        for &(instance, mut user, scope) in locals {
            for ty in varying_types(self.source, instance.entity) {
                let copy = self.add_copy(ty, scope);
                self.set(user, gimli::DW_AT_type, AttributeValue::UnitRef(copy));
                user = copy;
                for &dimension in &entities[ty].members {
                    let entry = self.add_copy(dimension, copy);
                    let length = entities[dimension].entity(Attr::Count);
                    if let Some(&length) =
                        length.and_then(|entity| entries.get(&Instance { entity, ..instance }))
                    {
                        self.set(entry, gimli::DW_AT_count, AttributeValue::UnitRef(length));
                    }
                }
            }
        }
    }
}

/// A variable's type and those that it is made from, down to the last with a length that varies.
fn varying_types(source: &Source, variable: EntityId) -> Vec<EntityId> {
    let entities = &source.entities;
    let is_wrapper = |&ty: &EntityId| {
        let tag = entities[ty].tag;
        matches!(tag, Tag::Array | Tag::Pointer | Tag::Reference)
            || tag.has_size_of_its_type() && tag != Tag::Enum
    };
    let inner = |&id: &EntityId| entities[id].entity(Attr::Type).filter(is_wrapper);
    let mut types: Vec<_> = std::iter::successors(inner(&variable), inner)
        .take(Source::MAX_NESTING)
        .collect();
    let varies = |&ty: &EntityId| {
        entities[ty]
            .members
            .iter()
            .any(|&it| entities[it].entity(Attr::Count).is_some())
    };
    types.truncate(types.iter().rposition(varies).map_or(0, |last| last + 1));
    types
}
