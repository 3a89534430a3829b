//! One function's tree of scopes, variables and labels.
//!
//! A function that is inlined anywhere in the unit is *abstract*: its entities get entries that name no code,
//! and each instance of it refers to those. Any other function's entities are described right where their
//! code is.

use std::ops::Range;

use gimli::write::{AttributeValue, UnitEntryId};
use ir_core::finished::{Scope, ScopeId};
use ir_core::source::{EntityId, Tag};
use ir_core::{Instance, PrimaryMap};
use rustc_hash::FxHashMap;

use super::Context;
use super::attributes::dwarf_tag;
use super::calls::EncodedCall;
use super::code::{CodeBase, Member};
use super::entities::UnitWriter;
use super::expression::Encoder;
use super::frame::{FrameView, base_expression};
use super::rows::{Row, line_rows};
use super::variables::{Locator, Whereabouts};
use crate::section::Site;

/// All that can be worked out about a function without touching its unit, and so in parallel with others.
pub(super) struct Prepared<'a> {
    pub rows: Vec<Row>,
    pub whereabouts: FxHashMap<Instance, Whereabouts>,
    pub calls: Option<Vec<EncodedCall<'a>>>,
    pub used_types: [bool; 4],
}

impl<'a> Prepared<'a> {
    pub(super) fn new(
        context: &Context,
        member: &Member<'a>,
        base: CodeBase,
        types: Option<[UnitEntryId; 4]>,
    ) -> Self {
        let (source, scopes, locations) = (
            &context.module.source,
            &member.debug.scopes,
            &member.debug.locations,
        );
        let (values, frame) = (
            &locations.expressions,
            &FrameView::new(context, member.function),
        );
        let mut encoder = Encoder::new(context, values, Some(frame), types);
        let mut locator = Locator {
            source,
            values,
            frame,
            base,
            encoder: &mut encoder,
        };
        let mut whereabouts = FxHashMap::default();
        whereabouts.reserve(locations.variables.len() + locations.labels.len());
        whereabouts.extend(locations.variables.iter().filter_map(|variable| {
            let scope = &scopes.list[scopes.declaring(variable.variable, source)?];
            Some((variable.variable, locator.locate(variable, &scope.ranges)?))
        }));
        for &(label, offset) in &locations.labels {
            whereabouts
                .entry(label)
                .or_insert(Whereabouts::Code(offset));
        }
        // A callee computes with a call's values as plain bits, so they must not be typed.
        let mut untyped = Encoder::new(context, values, Some(frame), None);
        let encode = |calls: &'a Vec<_>| {
            calls
                .iter()
                .map(|call| EncodedCall::new(call, frame, &mut untyped))
                .collect()
        };
        let calls = locations
            .calls
            .as_ref()
            .filter(|_| context.dialect.has_call_sites)
            .map(encode);
        Self {
            rows: line_rows(source, member.function),
            whereabouts,
            calls,
            used_types: encoder.used_types,
        }
    }
}

impl UnitWriter<'_> {
    /// Adds the entry of a function's code, and all within it but its calls.
    pub(super) fn add_function(
        &mut self,
        member: &Member,
        base: CodeBase,
        is_abstract: bool,
        mut whereabouts: FxHashMap<Instance, Whereabouts>,
    ) -> UnitEntryId {
        let catalog = &self.context.catalog;
        let outer = if is_abstract {
            self.unit.root()
        } else {
            self.namespace_of(member.entity)
        };
        // For each scope, the entry that its contents stand in, and whether its function is abstract.
        let mut entries = PrimaryMap::<ScopeId, (UnitEntryId, bool)>::new();
        let mut instances = Vec::new();
        for scope in member.debug.scopes.list.values() {
            let Instance { entity, inlined_at } = scope.instance;
            let (parent, is_abstract) = scope
                .parent
                .map_or((outer, is_abstract), |parent| entries[parent]);
            let (is_block, is_abstract) = (
                self.source.entities[entity].tag == Tag::Block,
                is_abstract || inlined_at.is_some(),
            );
            if is_block && (self.is_lines_only || catalog.is_empty_block(entity)) {
                entries.push((parent, is_abstract));
                continue;
            }
            let entry = if is_block || inlined_at.is_none() {
                self.add_instance(entity, parent, is_abstract)
            } else {
                self.add_inlined_call(scope, parent)
            };
            self.set_ranges(entry, member, base, &scope.ranges);
            entries.push((entry, is_abstract));
            for &entity in if self.is_lines_only {
                &[]
            } else {
                catalog.contents(entity)
            } {
                if catalog.is_local(entity) {
                    let local = self.add_instance(entity, entry, is_abstract);
                    if is_abstract && catalog.has_varying_lengths {
                        instances.push((Instance { entity, inlined_at }, local, entry));
                    }
                    self.set_whereabouts(
                        local,
                        Some(member.site),
                        whereabouts.remove(&Instance { entity, inlined_at }),
                    );
                } else if self.source.entities[entity].tag.is_template_argument() {
                    if !is_abstract {
                        self.add_copy(entity, entry);
                    }
                } else if self.source.entities[entity].tag != Tag::Block {
                    self.refer(entity);
                }
            }
        }
        self.bind_lengths(&instances);
        let (function, _) = entries[ScopeId::ROOT];
        let frame_base = base_expression(self.context, member.function.frame_base.location);
        self.set(
            function,
            gimli::DW_AT_frame_base,
            AttributeValue::Exprloc(frame_base),
        );
        function
    }

    fn add_instance(
        &mut self,
        entity: EntityId,
        parent: UnitEntryId,
        is_abstract: bool,
    ) -> UnitEntryId {
        match self.source.entities[entity].tag {
            Tag::MoreParameters => self.add_copy(entity, parent),
            tag if is_abstract => self.add_with_origin(dwarf_tag(tag), entity, parent),
            _ => self.claim(entity, parent),
        }
    }

    fn add_with_origin(
        &mut self,
        tag: gimli::DwTag,
        origin: EntityId,
        parent: UnitEntryId,
    ) -> UnitEntryId {
        let (origin, entry) = (self.refer(origin), self.unit.add(parent, tag));
        self.set(
            entry,
            gimli::DW_AT_abstract_origin,
            AttributeValue::UnitRef(origin),
        );
        entry
    }

    fn add_inlined_call(&mut self, scope: &Scope, parent: UnitEntryId) -> UnitEntryId {
        let entry = self.add_with_origin(
            gimli::DW_TAG_inlined_subroutine,
            scope.instance.entity,
            parent,
        );
        if let Some(call) = scope
            .instance
            .inlined_at
            .map(|call| self.source.positions[call])
        {
            let file = self.file(call.file);
            self.set(entry, gimli::DW_AT_call_file, file);
            self.set(
                entry,
                gimli::DW_AT_call_line,
                AttributeValue::Udata(call.line.into()),
            );
            if call.column != 0 {
                self.set(
                    entry,
                    gimli::DW_AT_call_column,
                    AttributeValue::Udata(call.column.into()),
                );
            }
        }
        entry
    }

    fn set_ranges(
        &mut self,
        entry: UnitEntryId,
        member: &Member,
        base: CodeBase,
        ranges: &[Range<u32>],
    ) {
        if let [only] = ranges {
            self.set(
                entry,
                gimli::DW_AT_low_pc,
                AttributeValue::Address(member.site.plus(only.start).address()),
            );
            let end = match self.context.dialect.has_addresses {
                true => AttributeValue::Udata(only.len() as u64),
                false => AttributeValue::Address(member.site.plus(only.end).address()),
            };
            self.set(entry, gimli::DW_AT_high_pc, end);
        } else {
            let list = self.unit.ranges.add(base.range_list(ranges));
            self.set(
                entry,
                gimli::DW_AT_ranges,
                AttributeValue::RangeListRef(list),
            );
        }
    }

    pub(super) fn set_whereabouts(
        &mut self,
        entry: UnitEntryId,
        code: Option<Site>,
        whereabouts: Option<Whereabouts>,
    ) {
        let (name, value) = match whereabouts {
            None => return,
            Some(Whereabouts::Constant(value)) => (gimli::DW_AT_const_value, value),
            Some(Whereabouts::Fixed(place, class)) => {
                if let Some(class) = class {
                    self.set(
                        entry,
                        gimli::DW_AT_address_class,
                        AttributeValue::Data1(class),
                    );
                }
                (gimli::DW_AT_location, AttributeValue::Exprloc(place))
            }
            Some(Whereabouts::List(list)) => (
                gimli::DW_AT_location,
                AttributeValue::LocationListRef(self.unit.locations.add(list)),
            ),
            Some(Whereabouts::Code(offset)) => {
                let Some(code) = code else { return };
                (
                    gimli::DW_AT_low_pc,
                    AttributeValue::Address(code.plus(offset).address()),
                )
            }
        };
        self.set(entry, name, value);
    }
}
