//! Variable-length arrays and strings.
//!
//! In inlined code, the abstract array's type takes its length from an abstract variable, which has
//! no location. So each instance of the array gets a copy of that type, which names its own length
//! variable.

use gimli::write::{AttributeValue, Expression, UnitEntryId};
use ir_core::Instance;
use ir_core::source::{Attr, EntityId, Source, Tag};
use rustc_hash::FxHashMap;

use super::vocabulary::dwarf_attribute;
use super::writer::UnitWriter;
use crate::locations::LocationAttribute;

/// An instance of an abstract function's local.
pub(super) struct ConcreteLocal {
    pub instance: Instance,
    pub entry: UnitEntryId,
    /// The entry of the scope that it is in.
    pub scope: UnitEntryId,
}

impl UnitWriter<'_> {
    /// Gives each of one function's `locals` a type of its own, if its type has a variable length.
    pub(super) fn add_concrete_array_types(&mut self, locals: &[ConcreteLocal]) {
        let by_instance = locals.iter().map(|local| (local.instance, local.entry));
        let entries: FxHashMap<_, _> = by_instance.collect();
        for local in locals {
            // The variable refers to the first copy, and each copy to the next.
            let mut user = local.entry;
            for ty in types_to_copy(self.source, local.instance.entity) {
                let copy = self.add_copy(ty, local.scope);
                self.set_reference(user, gimli::DW_AT_type, copy);
                self.refer_to_bounds(ty, copy, local.instance, &entries);
                for &dimension in &self.source.entities[ty].members {
                    let entry = self.add_copy(dimension, copy);
                    self.refer_to_bounds(dimension, entry, local.instance, &entries);
                }
                user = copy;
            }
        }
    }

    /// Has the copy of a type or a dimension take its shape from variables of the same inlined call
    /// as `array`.
    fn refer_to_bounds(
        &mut self,
        original: EntityId,
        copy: UnitEntryId,
        array: Instance,
        entries: &FxHashMap<Instance, UnitEntryId>,
    ) {
        for attr in Attr::SHAPE {
            if let Some(entity) = self.source.entities[original].entity(attr)
                && let Some(&bound) = entries.get(&Instance { entity, ..array })
                && let Some(name) = dwarf_attribute(attr, self.context.options.version)
            {
                self.set_reference(copy, name, bound);
            }
        }
    }
}

/// The location of a variable that an array takes a bound from. gdb gives the array one element
/// unless that variable has a `DW_AT_location`, so even a constant or a missing one gets that.
pub(super) fn location_of_bound(attribute: Option<LocationAttribute>) -> LocationAttribute {
    let mut expression = Expression::new();
    match attribute {
        None => {}
        Some(LocationAttribute::Constant(AttributeValue::Udata(number))) => {
            expression.op_constu(number);
            expression.op(gimli::DW_OP_stack_value);
        }
        Some(LocationAttribute::Constant(AttributeValue::Sdata(number))) => {
            expression.op_consts(number);
            expression.op(gimli::DW_OP_stack_value);
        }
        Some(other) => return other,
    }
    LocationAttribute::Single {
        expression,
        address_class: None,
    }
}

/// A variable's type and those that it is made from, down to the last one with a variable length.
fn types_to_copy(source: &Source, variable: EntityId) -> Vec<EntityId> {
    let entities = &source.entities;
    let mut types = Vec::new();
    let mut needed = 0;
    let mut outer = variable;
    while types.len() < Source::MAX_NESTING
        && let Some(ty) = entities[outer].entity(Attr::Type)
        && may_lead_to_array(entities[ty].tag)
    {
        types.push(ty);
        let mut parts = entities[ty].members.iter().chain([&ty]);
        if parts.any(|&part| entities[part].has_variable_bound()) {
            needed = types.len();
        }
        outer = ty;
    }
    types.truncate(needed);
    types
}

fn may_lead_to_array(tag: Tag) -> bool {
    match tag {
        Tag::Array | Tag::String | Tag::Pointer | Tag::Reference => true,
        // An enum has the size of its type too, but that type is an integer.
        Tag::Enum => false,
        // This admits typedefs and qualifiers.
        _ => tag.has_size_of_its_type(),
    }
}
