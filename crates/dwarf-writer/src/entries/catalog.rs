//! What each function and block declares, gathered once for all units.
//!
//! The source links a variable to its scope, and a function may also list its variables. The
//! entries need the opposite direction: each scope's contents, in the order that DWARF wants.

use ir_core::SecondaryMap;
use ir_core::source::{Attr, Entity, EntityId, Global, Source, Tag};
use rustc_hash::FxHashMap;

/// An index of the source's scopes and static variables.
pub(super) struct Catalog<'a> {
    source: &'a Source,
    /// What each function or block declares, in the order of [`SortKey`].
    contents: SecondaryMap<EntityId, Vec<EntityId>>,
    /// Whether a function or block is the parent of anything but blocks.
    has_declarations: SecondaryMap<EntityId, bool>,
    /// Each variable of static storage duration, with those of its parts that still exist. The
    /// other members of units are keys too, but no one asks about them.
    statics: FxHashMap<EntityId, Vec<Global>>,
    /// Whether any array of the source takes its length from a variable.
    pub(super) has_variable_length_arrays: bool,
}

/// The order of a scope's contents. A debugger takes that of the parameters as the signature.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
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
        let mut catalog = Self {
            source,
            contents: SecondaryMap::new(),
            has_declarations: SecondaryMap::new(),
            statics: statics(source),
            has_variable_length_arrays: source.entities.values().any(Entity::has_variable_bound),
        };
        let is_listed = catalog.add_listed_members();
        catalog.add_unlisted_children(&is_listed);
        for contents in catalog.contents.values_mut() {
            contents.sort_by_key(|&id| SortKey::of(&source.entities[id]));
        }
        catalog
    }

    /// Adds each member that a function lists to its scope, and says which entities those were.
    fn add_listed_members(&mut self) -> SecondaryMap<EntityId, bool> {
        let entities = &self.source.entities;
        let mut is_listed = SecondaryMap::<EntityId, bool>::new();
        for (id, function) in entities {
            if function.tag != Tag::Function {
                continue;
            }
            for &member in &function.members {
                // Functions may share a member without a parent, as prototypes share parameters.
                if !is_listed[member] || entities[member].parent.is_none() {
                    let scope = self.scope_of(member).unwrap_or(id);
                    self.contents[scope].push(member);
                }
                is_listed[member] = true;
            }
        }
        is_listed
    }

    /// Adds the blocks, and the locals that no function lists. Unoptimised code lists none.
    fn add_unlisted_children(&mut self, is_listed: &SecondaryMap<EntityId, bool>) {
        for (id, entity) in &self.source.entities {
            let Some(scope) = self.scope_of(id) else {
                continue;
            };
            let is_block = entity.tag == Tag::Block;
            self.has_declarations[scope] |= !is_block;
            if !is_listed[id] && (is_block || self.is_local(id)) {
                self.contents[scope].push(id);
            }
        }
    }

    /// An entity's parent, if that is a function or a block.
    fn scope_of(&self, id: EntityId) -> Option<EntityId> {
        let parent = self.source.entities[id].parent?;
        is_scope(self.source.entities[parent].tag).then_some(parent)
    }

    /// The entities that are described whenever this one is.
    pub(super) fn contents(&self, id: EntityId) -> &[EntityId] {
        let entity = &self.source.entities[id];
        if is_scope(entity.tag) {
            &self.contents[id]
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
        match self.source.entities[id].tag {
            Tag::Parameter | Tag::MoreParameters | Tag::Label => true,
            Tag::Variable => !self.statics.contains_key(&id),
            _ => false,
        }
    }

    /// The parts of a static variable that still exist. A local has none.
    pub(super) fn fragments(&self, variable: EntityId) -> &[Global] {
        self.statics.get(&variable).map_or(&[], Vec::as_slice)
    }
}

/// A variable is static if a unit lists it, or if the source gives it a value for the whole run.
fn statics(source: &Source) -> FxHashMap<EntityId, Vec<Global>> {
    let mut statics = FxHashMap::<EntityId, Vec<Global>>::default();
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
