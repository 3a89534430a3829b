//! Finds the variables that have to stay in memory because they hold a tagged union.
//!
//! gdb 13 misreads a tagged union that lies anywhere else, or even crashes on it.

use ir_core::source::{Attr, EntityId, Source, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) struct TaggedUnions<'a> {
    source: &'a Source,
    /// The answer for each type that a variable has had.
    by_type: FxHashMap<EntityId, bool>,
}

impl<'a> TaggedUnions<'a> {
    pub(crate) fn new(source: &'a Source) -> Self {
        let by_type = FxHashMap::default();
        Self { source, by_type }
    }

    /// Whether a variable is a tagged union, or has one among its fields or elements.
    pub(crate) fn is_in(&mut self, variable: EntityId) -> bool {
        let Some(ty) = self.source.entities[variable].entity(Attr::Type) else {
            return false;
        };
        let answer = self.by_type.entry(ty);
        *answer.or_insert_with(|| has_variant_part(self.source, ty))
    }
}

fn has_variant_part(source: &Source, ty: EntityId) -> bool {
    let mut seen = FxHashSet::default();
    let mut pending = vec![ty];
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        let entity = &source.entities[id];
        match entity.tag {
            Tag::VariantPart => return true,
            Tag::Struct | Tag::Class | Tag::Union => pending.extend(&entity.members),
            Tag::Array | Tag::Inheritance => pending.extend(entity.entity(Attr::Type)),
            tag if tag.has_size_of_its_type() => pending.extend(entity.entity(Attr::Type)),
            _ => {}
        }
    }
    false
}
