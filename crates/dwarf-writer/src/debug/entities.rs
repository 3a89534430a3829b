//! Gives source entities their entries in one unit, on demand and without recursion.
//!
//! An entity is first *referred to*, which only reserves its entry. The functions' code then *claims* the
//! entries that it describes directly. Whatever is left is *placed* afterwards, under its parent.

use gimli::write::{AttributeValue, StringTable, Unit, UnitEntryId};
use ir_core::source::{EntityId, Source, Tag};
use rustc_hash::FxHashMap;

use super::Context;
use super::attributes::dwarf_tag;
use super::lines::LineTable;
use super::variables::locate_global;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Reserved,
    /// Stands for code, so a block within it that has no entry by now has no code.
    Claimed,
    Placed,
}

pub(super) struct UnitWriter<'a> {
    pub context: &'a Context<'a>,
    pub source: &'a Source,
    pub unit: Unit,
    pub lines: LineTable<'a>,
    pub strings: &'a mut StringTable,
    pub is_lines_only: bool,
    entries: FxHashMap<EntityId, (UnitEntryId, State)>,
    /// Every entity referred to, in that order.
    referred: Vec<EntityId>,
    /// Entities that are placed, but whose contents are not.
    unfinished: Vec<EntityId>,
}

impl<'a> UnitWriter<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        unit: Unit,
        lines: LineTable<'a>,
        strings: &'a mut StringTable,
        is_lines_only: bool,
    ) -> Self {
        let (source, (entries, referred, unfinished)) =
            (&context.module.source, Default::default());
        Self {
            context,
            source,
            unit,
            lines,
            strings,
            is_lines_only,
            entries,
            referred,
            unfinished,
        }
    }

    pub(super) fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    pub(super) fn refer(&mut self, entity: EntityId) -> UnitEntryId {
        if self.source.entities[entity].tag == Tag::Unit {
            return self.unit.root();
        }
        let (entry, _) = *self.entries.entry(entity).or_insert_with(|| {
            self.referred.push(entity);
            (self.unit.reserve(), State::Reserved)
        });
        entry
    }

    /// Describes an entity under `parent`, on behalf of the one piece of code that it stands for.
    pub(super) fn claim(&mut self, entity: EntityId, parent: UnitEntryId) -> UnitEntryId {
        match self.placed(entity) {
            Some(_) => self.add_copy(entity, parent),
            None => self.add(entity, parent, State::Claimed),
        }
    }

    /// The entry of the namespace that a function is declared in, or else that of the unit.
    pub(super) fn namespace_of(&mut self, function: EntityId) -> UnitEntryId {
        let (entities, root) = (&self.source.entities, self.unit.root());
        let Some(namespace) = entities[function]
            .parent
            .filter(|&id| entities[id].tag == Tag::Namespace)
        else {
            return root;
        };
        for outer in self.with_missing_parents(namespace) {
            self.place(outer, root);
        }
        self.refer(namespace)
    }

    /// Places everything that has been referred to, and all that those refer to in turn.
    pub(super) fn place_referred(&mut self) {
        let mut next = 0;
        while let Some(&entity) = self.referred.get(next) {
            next += 1;
            for entity in self.with_missing_parents(entity) {
                // Finishing each parent first keeps its members in their order.
                self.place(entity, self.unit.root());
                while let Some(owner) = self.unfinished.pop() {
                    self.place_contents(owner);
                }
            }
        }
    }

    fn placed(&self, entity: EntityId) -> Option<(UnitEntryId, State)> {
        match self.source.entities[entity].tag {
            Tag::Unit => Some((self.unit.root(), State::Placed)),
            _ => self
                .entries
                .get(&entity)
                .copied()
                .filter(|&(_, state)| state != State::Reserved),
        }
    }

    /// An entity and its ancestors, as far as they are not placed, outermost first.
    fn with_missing_parents(&self, entity: EntityId) -> Vec<EntityId> {
        let outwards =
            std::iter::successors(Some(entity), |&entity| self.source.entities[entity].parent);
        let mut missing: Vec<_> = outwards
            .take_while(|&entity| self.placed(entity).is_none())
            .collect();
        missing.reverse();
        missing
    }

    /// Places an entity whose parent is placed. With no parent, it stands in `owner`.
    fn place(&mut self, entity: EntityId, owner: UnitEntryId) {
        if self.placed(entity).is_some() {
            return;
        }
        let declared = &self.source.entities[entity];
        let (parent, state) = declared
            .parent
            .and_then(|parent| self.placed(parent))
            .unwrap_or((owner, State::Placed));
        let lacks_code = declared.tag == Tag::Block && state == State::Claimed;
        if (lacks_code || self.context.catalog.is_empty_block(entity))
            && !self.entries.contains_key(&entity)
        {
            // What it holds stands in its parent instead.
            self.entries.insert(entity, (parent, state));
        } else {
            self.add(entity, parent, State::Placed);
        }
        if !lacks_code && !self.is_lines_only {
            self.unfinished.push(entity);
        }
    }

    fn place_contents(&mut self, owner: EntityId) {
        let (entry, _) = self.entries[&owner];
        for &member in self.context.catalog.contents(owner) {
            let declared = &self.source.entities[member];
            // A dimension, say, may be shared by several owners, and each needs an entry for it.
            if declared.parent.is_none() && self.placed(member).is_some() {
                self.add_copy(member, entry);
            } else if declared.parent.is_none_or(|parent| parent == owner) {
                self.place(member, entry);
            } else {
                self.refer(member);
            }
        }
    }

    fn add(&mut self, entity: EntityId, parent: UnitEntryId, state: State) -> UnitEntryId {
        let (entry, known) = self
            .entries
            .entry(entity)
            .or_insert_with(|| (self.unit.reserve(), state));
        *known = state;
        let entry = *entry;
        self.unit
            .add_reserved(entry, parent, dwarf_tag(self.source.entities[entity].tag));
        self.describe(entity, entry);
        entry
    }

    /// Describes an entity in an entry that nothing will refer to.
    pub(super) fn add_copy(&mut self, entity: EntityId, parent: UnitEntryId) -> UnitEntryId {
        let entry = self
            .unit
            .add(parent, dwarf_tag(self.source.entities[entity].tag));
        self.describe(entity, entry);
        if self.source.entities[entity].tag == Tag::TemplatePack {
            for &argument in &self.source.entities[entity].members {
                let inner = self
                    .unit
                    .add(entry, dwarf_tag(self.source.entities[argument].tag));
                self.describe(argument, inner);
            }
        }
        entry
    }

    fn describe(&mut self, entity: EntityId, entry: UnitEntryId) {
        self.set_attributes(entity, entry);
        if self.source.entities[entity].tag == Tag::Variable {
            self.set_whereabouts(
                entry,
                None,
                locate_global(self.context, entity, self.context.catalog.fragments(entity)),
            );
        }
    }
}
