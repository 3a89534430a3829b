//! What each function and block declares, gathered once for all units.
//!
//! The source links a variable to its scope, and a function may also list its variables. The
//! entries need the opposite direction: each scope's contents, in the order that DWARF wants.

use ir_core::graph::Lists;
use ir_core::source::{Attr, Entity, EntityId, Global, Source, Tag};
use ir_core::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

/// An index of the source's scopes and static variables.
pub(super) struct Catalog<'a> {
    source: &'a Source,
    /// What each function or block declares, in the order of [`SortKey`].
    contents: Lists<EntityId>,
    /// Whether a function or block is the parent of anything but blocks.
    has_declarations: SecondaryMap<EntityId, bool>,
    statics: Statics,
    /// The variables that some array of the source takes part of its shape from.
    pub(super) bounds: FxHashSet<EntityId>,
}

/// Each variable of static storage duration, with those of its parts that still exist. The other
/// members of units are keys too, but no one asks about them.
type Statics = FxHashMap<EntityId, Vec<Global>>;

/// The order of a scope's contents. A debugger takes that of the parameters as the signature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SortKey {
    Parameter { number: Option<u64> },
    MoreParameters,
    Other,
    Block,
}

impl SortKey {
    fn of(entity: &Entity) -> Self {
        match entity.tag {
            Tag::Parameter => Self::Parameter {
                number: entity.unsigned(Attr::Argument),
            },
            Tag::MoreParameters => Self::MoreParameters,
            Tag::Block => Self::Block,
            _ => Self::Other,
        }
    }
}

impl<'a> Catalog<'a> {
    pub(super) fn new(source: &'a Source) -> Self {
        let statics = statics(source);
        let mut is_listed = vec![false; source.entities.len()];
        let mut declared = listed_members(source, &mut is_listed);

        // Entities are large, so one pass gathers all else that is needed of them.
        let mut sort_keys = Vec::with_capacity(source.entities.len());
        let mut has_declarations = SecondaryMap::<EntityId, bool>::new();
        let mut bounds = FxHashSet::default();
        for (id, entity) in &source.entities {
            sort_keys.push(SortKey::of(entity));
            if entity.has_variable_bound() {
                bounds.extend(Attr::SHAPE.iter().filter_map(|&attr| entity.entity(attr)));
            }
            let Some(scope) = scope_of(entity, source) else {
                continue;
            };
            let is_block = entity.tag == Tag::Block;
            has_declarations[scope] |= !is_block;
            // No function lists its blocks, and in unoptimised code none lists its locals.
            if !is_listed[id.index()] && (is_block || is_local(id, entity, &statics)) {
                declared.push((scope.index(), id));
            }
        }

        let mut contents = Lists::grouped(source.entities.len(), declared.iter().copied());
        contents.sort_each_by_key(|id| sort_keys[id.index()]);
        Self {
            source,
            contents,
            has_declarations,
            statics,
            bounds,
        }
    }

    /// The entities that are described whenever this one is.
    pub(super) fn contents(&self, id: EntityId) -> &[EntityId] {
        let entity = &self.source.entities[id];
        if is_scope(entity.tag) {
            &self.contents[id.index()]
        } else {
            &entity.members
        }
    }

    /// Whether an entity is a block that declares nothing, so that a debugger has no use for it.
    pub(super) fn is_empty_block(&self, id: EntityId) -> bool {
        self.source.entities[id].tag == Tag::Block && !self.has_declarations[id]
    }

    /// Whether each instance of an entity's scope has its own instance of the entity.
    pub(super) fn is_local(&self, id: EntityId) -> bool {
        is_local(id, &self.source.entities[id], &self.statics)
    }

    /// The parts of a static variable that still exist. A local has none.
    pub(super) fn fragments(&self, variable: EntityId) -> &[Global] {
        self.statics.get(&variable).map_or(&[], Vec::as_slice)
    }
}

/// Each member that a function lists, after the index of its scope. It marks them in `is_listed`.
fn listed_members(source: &Source, is_listed: &mut [bool]) -> Vec<(usize, EntityId)> {
    let mut listed = Vec::new();
    for (id, function) in &source.entities {
        if function.tag != Tag::Function {
            continue;
        }
        for &member in &function.members {
            let entity = &source.entities[member];
            // Functions may share a member without a parent, as prototypes share parameters.
            if !is_listed[member.index()] || entity.parent.is_none() {
                let scope = scope_of(entity, source).unwrap_or(id);
                listed.push((scope.index(), member));
            }
            is_listed[member.index()] = true;
        }
    }
    listed
}

/// An entity's parent, if that is a function or a block.
fn scope_of(entity: &Entity, source: &Source) -> Option<EntityId> {
    let parent = entity.parent?;
    is_scope(source.entities[parent].tag).then_some(parent)
}

fn is_local(id: EntityId, entity: &Entity, statics: &Statics) -> bool {
    match entity.tag {
        Tag::Parameter | Tag::MoreParameters | Tag::Label => true,
        Tag::Variable => !statics.contains_key(&id),
        _ => false,
    }
}

/// A variable is static if a unit lists it, or if the source gives it a value for the whole run.
fn statics(source: &Source) -> Statics {
    let mut statics = Statics::default();
    for &unit in &source.units {
        for &member in &source.entities[unit].members {
            statics.entry(member).or_default();
        }
    }
    for &global in &source.globals {
        statics.entry(global.variable).or_default().push(global);
    }
    statics
}

fn is_scope(tag: Tag) -> bool {
    matches!(tag, Tag::Function | Tag::Block)
}
