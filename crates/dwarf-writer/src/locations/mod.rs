//! Chooses the attribute that says where each variable is.
//!
//! Value tracking gives a variable's ranges. The shortest form that says the same is a constant,
//! one location for the whole scope, or a location list. `locals` and `globals` choose among
//! these, `constants` recognises the first, and `calls` encodes the values at call sites.
//!
//! Nothing here touches a unit, so functions can be worked on in parallel.

mod calls;
mod constants;
mod globals;
mod locals;

use std::cell::OnceCell;

use gimli::write::{Address, AttributeValue, Expression, LocationList, UnitEntryId};
use ir_core::Instance;
use ir_core::source::EntityId;
use rustc_hash::FxHashMap;

pub(crate) use self::calls::{EncodedCall, encode_calls};
pub(crate) use self::constants::{has_variants, is_signed};
pub(crate) use self::globals::locate_global;
use self::locals::Locator;
use crate::code_ranges::UnitFunction;
use crate::context::Context;
use crate::expression::{Encoder, FrameView, PerBaseType, PointeeEntries};
use crate::lists::ListBase;

/// What the entry of a variable or label says about where it is.
pub(crate) enum LocationAttribute {
    /// A `DW_AT_const_value`.
    Constant(AttributeValue),
    /// A `DW_AT_location` that holds throughout the variable's scope.
    Single {
        expression: Expression,
        address_class: Option<u8>,
    },
    /// A `DW_AT_location` that depends on where the code has stopped.
    List(LocationList),
    /// The `DW_AT_low_pc` of a label.
    Label(Address),
}

/// The attribute of each variable and label that has one.
pub(crate) type LocationAttributes = FxHashMap<Instance, LocationAttribute>;

/// What the entry says that an implicit pointer leads to.
pub(crate) struct LocatedPointee {
    pub entry: UnitEntryId,
    pub ty: EntityId,
    pub attribute: LocationAttribute,
}

/// Where the variables and labels of one function are.
pub(crate) struct FunctionLocations {
    pub attributes: LocationAttributes,
    pub pointees: Vec<LocatedPointee>,
    /// The unit needs an entry for each base type that an expression names.
    pub used_base_types: PerBaseType<bool>,
}

impl FunctionLocations {
    /// Encodes the function's variables and labels. `base_types` has the unit's entries for
    /// typed operations, if those are allowed.
    pub(crate) fn new(
        context: &Context,
        function: &UnitFunction,
        list_base: ListBase,
        base_types: Option<PerBaseType<UnitEntryId>>,
        pointee_entries: &PointeeEntries,
    ) -> Self {
        let source = &context.module.source;
        let scopes = &function.debug.scopes;
        let locations = &function.debug.locations;
        let frame = FrameView::new(function.input, function.named_frame);
        let convention = &context.module.target.conventions[function.input.code.header.convention];
        let mut locator = Locator {
            source,
            values: &locations.expressions,
            frame_base: &function.input.frame_base,
            list_base,
            convention,
            arguments: OnceCell::new(),
            may_reenter: locations.may_reenter,
            encoder: Encoder::new(context, &locations.expressions, Some(&frame), base_types),
            runs_left: locals::MAX_RUNS_PER_FUNCTION,
        };

        // These come first, since a pointer is encoded only if its pointee has been.
        let mut pointees = Vec::new();
        for (id, pointee) in &locations.pointees {
            let Some(reserved) = pointee_entries[id] else {
                continue;
            };
            // gdb follows a pointer into the middle of a register only if that is a piece.
            locator.encoder.needs_pieces = reserved.offset != 0;
            if let Some(scope) = scopes.declaring(pointee.pointer, source)
                && let Some(attribute) =
                    locator.locate(&pointee.contents, &scopes.list[scope].ranges)
            {
                locator.encoder.pointees[id] = Some(reserved);
                pointees.push(LocatedPointee {
                    entry: reserved.entry,
                    ty: pointee.contents.variable.entity,
                    attribute,
                });
            }
        }
        locator.encoder.needs_pieces = false;

        let mut attributes = LocationAttributes::default();
        attributes.reserve(locations.variables.len() + locations.labels.len());
        for variable in &locations.variables {
            if let Some(scope) = scopes.declaring(variable.variable, source)
                && let Some(attribute) = locator.locate(variable, &scopes.list[scope].ranges)
            {
                attributes.insert(variable.variable, attribute);
            }
        }
        // If a label's code was duplicated, the first copy stands for it.
        for &(label, offset) in &locations.labels {
            let attribute = LocationAttribute::Label(function.address(offset));
            attributes.entry(label).or_insert(attribute);
        }

        Self {
            attributes,
            pointees,
            used_base_types: locator.encoder.used_base_types(),
        }
    }
}
