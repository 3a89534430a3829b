//! What each function and block declares, gathered once for all units.

use ir_core::SecondaryMap;
use ir_core::source::{Attr, EntityId, Global, Source, Tag};
use rustc_hash::FxHashMap;

pub(super) struct Catalog<'a> {
    source: &'a Source,
    /// For a function or block: its parameters in order, then its other members, then its blocks.
    contents: SecondaryMap<EntityId, Vec<EntityId>>,
    /// Whether anything but a block has it as its parent.
    declares: SecondaryMap<EntityId, bool>,
    /// Variables of static storage duration, and where they are if they are anywhere.
    statics: FxHashMap<EntityId, Vec<Global>>,
    /// Whether a variable holds the length of any array.
    pub has_varying_lengths: bool,
}

impl<'a> Catalog<'a> {
    pub(super) fn new(source: &'a Source) -> Self {
        let entities = &source.entities;
        let (contents, declares, statics) = Default::default();
        let has_varying_lengths = entities
            .values()
            .any(|it| it.tag == Tag::Subrange && it.entity(Attr::Count).is_some());
        let mut catalog = Self {
            source,
            contents,
            declares,
            statics,
            has_varying_lengths,
        };
        for &member in source
            .units
            .iter()
            .flat_map(|&unit| &entities[unit].members)
        {
            catalog.statics.entry(member).or_default();
        }
        for &global in &source.globals {
            catalog
                .statics
                .entry(global.variable)
                .or_default()
                .push(global);
        }
        let scope_of = |id: EntityId| {
            entities[id]
                .parent
                .filter(|&parent| is_scope(entities[parent].tag))
        };
        let mut is_listed = SecondaryMap::<EntityId, bool>::new();
        for (id, function) in entities
            .iter()
            .filter(|(_, entity)| entity.tag == Tag::Function)
        {
            for &member in &function.members {
                // One without a parent may be shared, as the type of a parameter is among prototypes.
                if !std::mem::replace(&mut is_listed[member], true)
                    || entities[member].parent.is_none()
                {
                    catalog.contents[scope_of(member).unwrap_or(id)].push(member);
                }
            }
        }
        // Unoptimised code lists no variables, and only binds them.
        for (id, entity) in entities.iter() {
            let Some(scope) = scope_of(id) else { continue };
            catalog.declares[scope] |= entity.tag != Tag::Block;
            if !is_listed[id] && (entity.tag == Tag::Block || catalog.is_local(id)) {
                catalog.contents[scope].push(id);
            }
        }
        for list in catalog.contents.values_mut() {
            list.sort_by_key(|&id| match entities[id].tag {
                Tag::Parameter => (0, entities[id].unsigned(Attr::Argument)),
                Tag::MoreParameters => (1, None),
                Tag::Block => (3, None),
                _ => (2, None),
            });
        }
        catalog
    }

    /// What is described whenever this entity is.
    pub(super) fn contents(&self, id: EntityId) -> &[EntityId] {
        let entity = &self.source.entities[id];
        if is_scope(entity.tag) {
            &self.contents[id]
        } else {
            &entity.members
        }
    }

    /// Whether it is a block that a debugger has no use for.
    pub(super) fn is_empty_block(&self, id: EntityId) -> bool {
        self.source.entities[id].tag == Tag::Block && !self.declares[id]
    }

    /// Whether each instance of its scope has its own.
    pub(super) fn is_local(&self, id: EntityId) -> bool {
        match self.source.entities[id].tag {
            Tag::Parameter | Tag::MoreParameters | Tag::Label => true,
            Tag::Variable => !self.statics.contains_key(&id),
            _ => false,
        }
    }

    pub(super) fn fragments(&self, variable: EntityId) -> &[Global] {
        self.statics.get(&variable).map_or(&[], Vec::as_slice)
    }
}

fn is_scope(tag: Tag) -> bool {
    matches!(tag, Tag::Function | Tag::Block)
}
