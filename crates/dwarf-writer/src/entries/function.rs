//! One function's tree of scopes, variables and labels.
//!
//! A source function that is inlined anywhere in the unit, or compiled twice, is *abstract*. Its
//! entities get entries that name no code, and each instance of it refers to those by
//! `DW_AT_abstract_origin`. Any other function's entities are described where their code is.

use std::ops::Range;

use gimli::write::UnitEntryId;
use gimli::{DW_AT_high_pc, DW_AT_low_pc, DwTag};
use ir_core::finished::{Scope, ScopeId, Scopes};
use ir_core::source::{EntityId, PositionId, Tag};
use ir_core::{Instance, PrimaryMap};
use smallvec::{SmallVec, smallvec};

use super::arrays::{ConcreteLocal, location_of_bound};
use super::copies::breakpoint_blocks;
use super::vocabulary::dwarf_tag;
use super::writer::UnitWriter;
use crate::code_ranges::UnitFunction;
use crate::expression::frame_base_expression;
use crate::lists::ListBase;
use crate::locations::LocationAttributes;

/// Where the contents of a scope go.
#[derive(Clone, Copy)]
struct ScopeEntry {
    /// The scope's own entry, or that of an outer scope if it needs none.
    id: UnitEntryId,
    /// Whether the scope is in an instance of an abstract function, so that its entries refer to
    /// their abstract origins.
    has_origin: bool,
}

/// What is carried from scope to scope of one function.
struct FunctionState<'a> {
    function: &'a UnitFunction<'a>,
    list_base: ListBase,
    /// The attributes that have not been given to an entry yet.
    attributes: LocationAttributes,
    /// The instances of abstract locals. They are collected only if `arrays` may need them.
    concrete_locals: Vec<ConcreteLocal>,
}

impl UnitWriter<'_> {
    /// Adds the entry of a function's code, and everything within it but its calls.
    pub(super) fn add_function(
        &mut self,
        function: &UnitFunction,
        list_base: ListBase,
        has_origin: bool,
        attributes: LocationAttributes,
    ) -> UnitEntryId {
        let mut state = FunctionState {
            function,
            list_base,
            attributes,
            concrete_locals: Vec::new(),
        };
        // For an abstract function, it is the abstract entry that goes into the namespace.
        let id = if has_origin {
            self.unit.root()
        } else {
            self.scope_of_function(function.entity)
        };
        let outermost = ScopeEntry { id, has_origin };

        // A parent comes before its children, so its entry is there when they need it.
        let mut entries = PrimaryMap::<ScopeId, ScopeEntry>::new();
        for scope in function.debug.scopes.list.values() {
            let parent = scope.parent.map_or(outermost, |parent| entries[parent]);
            let entry = self.add_scope(scope, parent, &mut state);
            if entry.has_origin && !self.is_lines_only {
                self.add_dead_blocks(scope.instance, entry.id, &function.debug.scopes);
            }
            entries.push(entry);
        }
        let entry_of = |scope| entries[scope].id;
        for (parent, code) in breakpoint_blocks(&function.debug.scopes, entry_of) {
            self.add_breakpoint_block(code, parent, &state);
        }
        self.add_concrete_array_types(&state.concrete_locals);

        let entry = entries[ScopeId::ROOT].id;
        if let Some(expression) = frame_base_expression(self.context, function.input) {
            self.set_expression(entry, gimli::DW_AT_frame_base, expression);
        }
        entry
    }

    /// Adds a function's body, a block or an inlined call, with what it declares.
    fn add_scope(
        &mut self,
        scope: &Scope,
        parent: ScopeEntry,
        state: &mut FunctionState,
    ) -> ScopeEntry {
        let Instance { entity, inlined_at } = scope.instance;
        let parent = ScopeEntry {
            id: parent.id,
            has_origin: parent.has_origin || inlined_at.is_some(),
        };
        let is_block = self.source.entities[entity].tag == Tag::Block;
        if is_block && (self.is_lines_only || self.catalog.is_empty_block(entity)) {
            return parent;
        }
        let id = match inlined_at {
            Some(call) if !is_block => self.add_inlined_call(entity, call, parent.id),
            _ => self.add_instance(entity, parent),
        };
        self.set_code_ranges(id, &scope.ranges, state);

        let entry = ScopeEntry { id, ..parent };
        if !self.is_lines_only {
            let mut omitted = self.omitted_parameters(scope.instance, state);
            for &entity in self.catalog.contents(entity) {
                if omitted.last() == Some(&entity) {
                    omitted.pop();
                } else {
                    self.add_declared(Instance { entity, inlined_at }, entry, state);
                }
            }
        }
        entry
    }

    /// The last parameters of an inlined call, as far back as they have no location. They need no
    /// entries (DWARF 5, section 3.3.8.2), because debuggers take them from the abstract function.
    /// gdb lists those last, so an earlier parameter keeps its entry to keep its place.
    /// The last one comes first.
    fn omitted_parameters(
        &self,
        scope: Instance,
        state: &FunctionState,
    ) -> SmallVec<[EntityId; 4]> {
        let inlined_at = scope.inlined_at;
        if inlined_at.is_none() {
            return SmallVec::new();
        }
        let is_parameter = |&entity: &EntityId| self.source.entities[entity].tag == Tag::Parameter;
        let has_no_location = |&entity: &EntityId| {
            let instance = Instance { entity, inlined_at };
            !state.attributes.contains_key(&instance) && !self.catalog.bounds.contains(&entity)
        };
        let backwards = self.catalog.contents(scope.entity).iter().rev().copied();
        backwards
            .filter(is_parameter)
            .take_while(has_no_location)
            .collect()
    }

    /// Adds a bare entry for each block of a scope that has no code in this instance. Without one,
    /// gdb takes the block from the abstract function, and as that has no addresses, moves its
    /// variables out into the scope. There they hide others of the same name.
    fn add_dead_blocks(&mut self, scope: Instance, parent: UnitEntryId, scopes: &Scopes) {
        let inlined_at = scope.inlined_at;
        let mut pending: SmallVec<[EntityId; 4]> = smallvec![scope.entity];
        while let Some(outer) = pending.pop() {
            for &entity in self.catalog.contents(outer) {
                let is_block = self.source.entities[entity].tag == Tag::Block;
                if !is_block || scopes.get(Instance { entity, inlined_at }).is_some() {
                    continue;
                }
                if self.catalog.is_empty_block(entity) {
                    // It has no abstract entry, so the blocks within it stand in its place.
                    pending.push(entity);
                } else {
                    self.add_with_origin(gimli::DW_TAG_lexical_block, entity, parent);
                }
            }
        }
    }

    /// Adds one of the [`breakpoint_blocks`]. gdb ignores a block that declares nothing. So this one imports a type of our own,
    /// which no command shows and which hides no name of the source.
    fn add_breakpoint_block(
        &mut self,
        code: Range<u32>,
        parent: UnitEntryId,
        state: &FunctionState,
    ) {
        let block = self.unit.add(parent, gimli::DW_TAG_lexical_block);
        self.set_code_ranges(block, &[code], state);
        let ty = *self.filler_type.get_or_insert_with(|| self.unit.reserve());
        let import = self.unit.add(block, gimli::DW_TAG_imported_declaration);
        self.set_reference(import, gimli::DW_AT_import, ty);
    }

    /// Adds one of the things that a scope declares.
    fn add_declared(&mut self, instance: Instance, scope: ScopeEntry, state: &mut FunctionState) {
        let entity = instance.entity;
        let tag = self.source.entities[entity].tag;
        if self.catalog.is_local(entity) {
            let entry = self.add_instance(entity, scope);
            let mut attribute = state.attributes.remove(&instance);
            if self.catalog.bounds.contains(&entity) {
                attribute = Some(location_of_bound(attribute));
            }
            if let Some(attribute) = attribute {
                self.set_location(entry, attribute);
            }
            if scope.has_origin && !self.catalog.bounds.is_empty() {
                state.concrete_locals.push(ConcreteLocal {
                    instance,
                    entry,
                    scope: scope.id,
                });
            }
        } else if tag.is_template_argument() || matches!(tag, Tag::Annotation | Tag::ThrownType) {
            // An abstract function has these in its abstract entry.
            if !scope.has_origin {
                self.add_copy(entity, scope.id);
            }
        } else if tag != Tag::Block {
            // All instances share a type or a static variable. A block is a scope of its own.
            self.refer(entity);
        }
    }

    /// Adds the entry that stands for an entity in this piece of code.
    fn add_instance(&mut self, entity: EntityId, parent: ScopeEntry) -> UnitEntryId {
        let tag = self.source.entities[entity].tag;
        // The `...` of a variadic function has no name or type to take from an origin.
        if tag == Tag::MoreParameters {
            self.add_copy(entity, parent.id)
        } else if parent.has_origin {
            self.add_with_origin(dwarf_tag(tag), entity, parent.id)
        } else {
            self.claim(entity, parent.id)
        }
    }

    /// Adds an entry that takes its name and type from the abstract entry of `origin`.
    fn add_with_origin(
        &mut self,
        tag: DwTag,
        origin: EntityId,
        parent: UnitEntryId,
    ) -> UnitEntryId {
        let origin = self.refer(origin);
        let entry = self.unit.add(parent, tag);
        self.set_reference(entry, gimli::DW_AT_abstract_origin, origin);
        entry
    }

    /// Adds the entry for the code of `callee` that was inlined at the position `call`.
    fn add_inlined_call(
        &mut self,
        callee: EntityId,
        call: PositionId,
        parent: UnitEntryId,
    ) -> UnitEntryId {
        let entry = self.add_with_origin(gimli::DW_TAG_inlined_subroutine, callee, parent);
        let call = self.source.positions[call];
        let file = self.file_value(call.file);
        self.set(entry, gimli::DW_AT_call_file, file);
        self.set_number(entry, gimli::DW_AT_call_line, call.line);
        if call.column != 0 {
            self.set_number(entry, gimli::DW_AT_call_column, call.column);
        }
        if call.discriminator != 0 {
            self.set_number(entry, gimli::DW_AT_GNU_discriminator, call.discriminator);
        }
        entry
    }

    /// Says which code a scope covers: by a pair of addresses if it is one range, and else by a
    /// list.
    fn set_code_ranges(
        &mut self,
        entry: UnitEntryId,
        ranges: &[Range<u32>],
        state: &FunctionState,
    ) {
        let [only] = ranges else {
            let list = state.list_base.range_list(ranges);
            self.set_range_list(entry, list);
            return;
        };
        self.set_address(entry, DW_AT_low_pc, state.function.address(only.start));
        // As a number, `DW_AT_high_pc` is the size of the range.
        if self.context.capabilities.has_code_offsets {
            self.set_number(entry, DW_AT_high_pc, only.len() as u64);
        } else {
            self.set_address(entry, DW_AT_high_pc, state.function.address(only.end));
        }
    }
}
