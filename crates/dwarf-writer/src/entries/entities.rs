//! Gives source entities their entries in one unit, on demand and without recursion.
//!
//! An entity gets into the tree in up to three stages:
//!
//! 1. Something *refers* to it, which only reserves its entry.
//! 2. A function's code may *claim* it, which puts the entry into that function's tree.
//! 3. After all functions, what is still only reserved is *attached* to its parent.
//!
//! Attaching an entity refers to others, such as its type, and those are attached in turn. That
//! ends, because each entity is reserved at most once.

use gimli::write::UnitEntryId;
use ir_core::source::{Attr, AttrValue, EntityId, Tag};

use super::vocabulary::dwarf_tag;
use super::writer::{EntityEntry, EntryState, UnitWriter};
use crate::locations::locate_global;

impl UnitWriter<'_> {
    /// The entry of an entity, which is reserved if it has none yet.
    pub(super) fn refer(&mut self, entity: EntityId) -> UnitEntryId {
        if self.source.entities[entity].tag == Tag::Unit {
            return self.unit.root();
        }
        if let Some(entry) = self.entities.known.get(entity) {
            return entry.id;
        }
        let id = self.unit.reserve();
        self.remember(entity, id, EntryState::Reserved);
        self.entities.referred.push(entity);
        id
    }

    /// Describes an entity under `parent`, on behalf of the one piece of code that it stands for.
    /// If its entry is somewhere else already, the code gets a copy.
    pub(super) fn claim(&mut self, entity: EntityId, parent: UnitEntryId) -> UnitEntryId {
        match self.in_tree(entity) {
            Some(_) => self.add_copy(entity, parent),
            None => {
                let entry = self.add_entity(entity, parent, EntryState::Claimed);
                self.copy_small_members(entity, entry);
                entry
            }
        }
    }

    /// The entry of the namespace, module or function that a function is declared in, or else that
    /// of the unit. An outer function must have its code already: gdb does not look into any other.
    pub(super) fn scope_of_function(&mut self, function: EntityId) -> UnitEntryId {
        let entities = &self.source.entities;
        let root = self.unit.root();
        let namespace = match entities[function].parent {
            Some(parent) if matches!(entities[parent].tag, Tag::Namespace | Tag::Module) => parent,
            Some(host) if entities[host].tag == Tag::Function => {
                let claimed = self
                    .in_tree(host)
                    .filter(|it| it.state == EntryState::Claimed);
                return claimed.map_or(root, |host| host.id);
            }
            _ => return root,
        };
        for missing in self.with_missing_ancestors(namespace) {
            self.attach(missing, root);
        }
        self.refer(namespace)
    }

    /// Attaches everything that has been referred to, and all that those refer to in turn.
    pub(super) fn attach_referred(&mut self) {
        let mut next = 0;
        while let Some(&entity) = self.entities.referred.get(next) {
            next += 1;
            for missing in self.with_missing_ancestors(entity) {
                self.attach(missing, self.unit.root());
                // Finishing a parent before we go on to its child keeps its members in order.
                while let Some(owner) = self.entities.unfinished.pop() {
                    self.attach_contents(owner);
                }
            }
        }
    }

    fn remember(&mut self, entity: EntityId, id: UnitEntryId, state: EntryState) {
        let entry = EntityEntry { entity, id, state };
        self.entities.known.insert(entry);
    }

    /// An entity's entry, if that is in the tree.
    fn in_tree(&self, entity: EntityId) -> Option<EntityEntry> {
        if self.source.entities[entity].tag == Tag::Unit {
            return Some(EntityEntry {
                entity,
                id: self.unit.root(),
                state: EntryState::Attached,
            });
        }
        let entry = *self.entities.known.get(entity)?;
        (entry.state != EntryState::Reserved).then_some(entry)
    }

    /// An entity and its ancestors, as far as they are not in the tree. The outermost comes first.
    fn with_missing_ancestors(&self, entity: EntityId) -> Vec<EntityId> {
        let mut missing = Vec::new();
        let mut next = Some(entity);
        while let Some(entity) = next
            && self.in_tree(entity).is_none()
        {
            missing.push(entity);
            next = self.source.entities[entity].parent;
        }
        missing.reverse();
        missing
    }

    /// Puts an entity under its parent, which must be in the tree, or under `owner` if it has none.
    fn attach(&mut self, entity: EntityId, owner: UnitEntryId) {
        if self.in_tree(entity).is_some() {
            return;
        }
        let declared = &self.source.entities[entity];
        let parent = declared.parent.and_then(|parent| self.in_tree(parent));
        let parent_id = parent.map_or(owner, |parent| parent.id);
        let parent_state = parent.map_or(EntryState::Attached, |parent| parent.state);
        // The code that claimed the parent would have claimed this block too, if it had any code.
        let is_dead_block = declared.tag == Tag::Block && parent_state == EntryState::Claimed;
        let is_useless = is_dead_block || self.catalog.is_empty_block(entity);
        let is_referred_to = self.entities.known.contains_key(entity);
        if is_useless && !is_referred_to {
            // The block gets no entry, and what it declares goes under its parent instead.
            self.remember(entity, parent_id, parent_state);
        } else {
            self.add_entity(entity, parent_id, EntryState::Attached);
        }
        if !is_dead_block && !self.is_lines_only {
            self.entities.unfinished.push(entity);
        }
    }

    /// Adds the members of an entity that was just attached, such as the fields of a struct.
    fn attach_contents(&mut self, owner: EntityId) {
        let entry = self.entities.known.get(owner);
        let entry = entry.expect("an attached entity has an entry").id;
        for &member in self.catalog.contents(owner) {
            match self.source.entities[member].parent {
                // Several owners may share a member that has no parent, such as the dimension of
                // an array, and each needs an entry for it.
                None if self.in_tree(member).is_some() => {
                    self.add_copy(member, entry);
                }
                // A range type stands in its own scope, even if it is also an array's dimension.
                Some(_) if self.source.entities[member].tag == Tag::RangeType => {
                    self.add_copy(member, entry);
                }
                Some(parent) if parent != owner => {
                    self.refer(member);
                }
                _ => self.attach(member, entry),
            }
        }
    }

    /// Puts an entity's own entry, the one that references lead to, under `parent`.
    fn add_entity(
        &mut self,
        entity: EntityId,
        parent: UnitEntryId,
        state: EntryState,
    ) -> UnitEntryId {
        let id = match self.entities.known.get(entity) {
            Some(reserved) => reserved.id,
            None => self.unit.reserve(),
        };
        self.remember(entity, id, state);
        let tag = dwarf_tag(self.source.entities[entity].tag);
        let parent = self.holder(entity, parent);
        self.unit.add_reserved(id, parent, tag);
        self.describe(entity, id);
        id
    }

    /// Describes an entity in a new entry, to which references to the entity do not lead.
    pub(super) fn add_copy(&mut self, entity: EntityId, parent: UnitEntryId) -> UnitEntryId {
        let entry = self.add_childless_copy(entity, parent);
        self.copy_small_members(entity, entry);
        entry
    }

    /// Copies the arguments of a template pack, or the annotations of a variable or a field.
    fn copy_small_members(&mut self, entity: EntityId, entry: UnitEntryId) {
        use Tag::*;
        let declared = &self.source.entities[entity];
        if matches!(declared.tag, TemplatePack | Variable | Parameter | Member) {
            for &member in &declared.members {
                self.add_childless_copy(member, entry);
            }
        }
    }

    fn add_childless_copy(&mut self, entity: EntityId, parent: UnitEntryId) -> UnitEntryId {
        let tag = dwarf_tag(self.source.entities[entity].tag);
        let parent = self.holder(entity, parent);
        let entry = self.unit.add(parent, tag);
        self.describe(entity, entry);
        entry
    }

    /// The entry that an entity goes under. That is `parent`, unless the entity is an enumerator
    /// whose value is a block of bytes.
    ///
    /// lldb 22 would give such an enumerator's name to the block's length, and gdb 13 would list it
    /// as 0. So it gets an anonymous enumeration within its own, which no variable has as its type.
    fn holder(&mut self, entity: EntityId, parent: UnitEntryId) -> UnitEntryId {
        let declared = &self.source.entities[entity];
        let is_wide = declared.tag == Tag::Enumerator
            && matches!(declared.get(Attr::Value), Some(AttrValue::Bytes(_)));
        if !is_wide {
            return parent;
        }
        let holder = self.unit.add(parent, gimli::DW_TAG_enumeration_type);
        for name in [gimli::DW_AT_type, gimli::DW_AT_byte_size] {
            if let Some(value) = self.unit.get(parent).get(name).cloned() {
                self.set(holder, name, value);
            }
        }
        holder
    }

    /// Sets an entity's attributes, and its location if the source gives one for the whole run.
    fn describe(&mut self, entity: EntityId, entry: UnitEntryId) {
        self.set_attributes(entity, entry);
        let tag = self.source.entities[entity].tag;
        if !matches!(tag, Tag::Variable | Tag::CommonBlock | Tag::TemplateValue) {
            return;
        }
        let fragments = self.catalog.fragments(entity);
        if !fragments.is_empty()
            && let Some(location) = locate_global(self.context, entity, fragments)
        {
            self.set_location(entry, location);
        }
    }
}
