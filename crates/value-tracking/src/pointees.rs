//! Gives each implicit pointer a description of what it points to.
//!
//! An *implicit pointer* points to an object that has no address: a variable that is not in memory,
//! or a bare value. The search leaves such a pointer as it was bound. Here it gets a [`Pointee`] of
//! its own, with the object's ranges as far as the pointer is in scope.
//!
//! A debugger reads the pointee in the pointer's frame. So the pointee of an inlined call's pointer
//! obeys the rules for inlined variables, even if the variable that it copies does not.

use std::ops::Range;

use ir_core::source::{Attr, EntityId, Source};
use ir_core::{
    Instance, Location, Locations, Op, Piece, Pointee, PointeeId, PrimaryMap, Recipe, ValueId,
    Values, VariableAddress, VariableRange, VariableRanges,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{CallRules, Request};

/// How many implicit pointers may lead to one another. The bound also ends a cycle of them.
const MAX_DEPTH: u32 = 3;
/// How many pieces the pointees of one function may have in all.
const MAX_PIECES: usize = 100_000;

type Ranges = SmallVec<[VariableRange; 2]>;

/// Whether a value is an implicit pointer, which has no bits to compute with.
pub(crate) fn is_implicit_pointer(recipe: Recipe) -> bool {
    matches!(recipe, Recipe::Variable(_) | Recipe::Op(Op::AddressOf, _))
}

/// Replaces the implicit pointers in the variables' ranges, and drops those that lead to nothing.
pub(crate) fn describe(locations: &mut Locations, request: Request, rules: &dyn CallRules) {
    let expressions = &locations.expressions;
    let is_pointer = |value| is_implicit_pointer(expressions.recipe(value));
    if !expressions.ids().any(is_pointer) {
        return;
    }
    let originals = locations.variables.clone();
    let originals = originals.iter().map(|it| (it.variable, &it.ranges[..]));
    let originals = originals.collect();
    let mut pieces_left = MAX_PIECES;
    for VariableRanges { variable, ranges } in &mut locations.variables {
        let mut describer = Describer {
            source: request.source,
            expressions,
            originals: &originals,
            pointees: &mut locations.pointees,
            pieces_left: &mut pieces_left,
            pointer: *variable,
            allows_entry_values: rules.allows_entry_values(variable.inlined_at.is_some()),
        };
        describer.point_to_values(ranges);
        describer.point_to_variables(ranges, MAX_DEPTH);
    }
}

/// Makes the pointees of one variable.
struct Describer<'a> {
    source: &'a Source,
    expressions: &'a Values,
    /// The ranges of all variables, as the search left them.
    originals: &'a FxHashMap<Instance, &'a [VariableRange]>,
    pointees: &'a mut PrimaryMap<PointeeId, Pointee>,
    pieces_left: &'a mut usize,
    pointer: Instance,
    allows_entry_values: bool,
}

impl Describer<'_> {
    /// Makes one pointee of all the bare values that the whole variable points to in turn.
    fn point_to_values(&mut self, ranges: &mut Ranges) {
        let id = self.pointees.next_key();
        let Some(ty) = self.source.pointee_type(self.pointer.entity) else {
            return;
        };
        let mut contents = Ranges::new();
        for range in ranges {
            if let [piece] = &mut range.pieces[..]
                && let (None, Location::Value(pointer)) = (piece.fragment, piece.location)
                && let Some([value, ..]) = self.expressions.made_by(Op::AddressOf, pointer)
            {
                let location = Location::Value(value);
                contents.push(VariableRange {
                    code: range.code.clone(),
                    pieces: smallvec![Piece { location, ..*piece }],
                });
                piece.location = Location::Pointer(id);
            }
        }
        if !contents.is_empty() {
            self.add_pointee(None, ty, contents);
        }
    }

    /// Makes a pointee for each variable that the pieces point to, and drops any other pointers.
    fn point_to_variables(&mut self, ranges: &mut Ranges, depth_left: u32) {
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
            return;
        };
        let extent = first.code.start..last.code.end;
        let mut known = FxHashMap::default();
        for range in ranges.iter_mut() {
            range.pieces.retain(|piece| {
                let Location::Value(value) = piece.location else {
                    return true;
                };
                let address = match self.expressions.recipe(value) {
                    Recipe::Variable(address) if depth_left > 0 => address,
                    recipe => return !is_implicit_pointer(recipe),
                };
                let copy = || self.copy_variable(address, &extent, depth_left - 1);
                let Some(pointee) = *known.entry(address).or_insert_with(copy) else {
                    return false;
                };
                piece.location = Location::Pointer(pointee);
                true
            });
        }
        ranges.retain(|range| !range.pieces.is_empty());
    }

    /// Makes a pointee of the ranges that a variable has within `extent`, if it has any.
    fn copy_variable(
        &mut self,
        address: VariableAddress,
        extent: &Range<u32>,
        depth_left: u32,
    ) -> Option<PointeeId> {
        let variable = address.variable();
        let ty = self.source.entities[variable.entity].entity(Attr::Type)?;
        let ranges = *self.originals.get(&variable)?;
        let first = ranges.partition_point(|range| range.code.end <= extent.start);
        let end = ranges.partition_point(|range| range.code.start < extent.end);
        let mut contents = Ranges::new();
        for range in &ranges[first..end] {
            *self.pieces_left = self.pieces_left.checked_sub(range.pieces.len())?;
            let mut copy = range.clone();
            copy.code = range.code.start.max(extent.start)..range.code.end.min(extent.end);
            copy.pieces.retain(|piece| self.can_read(piece.location));
            contents.push(copy);
        }
        self.point_to_variables(&mut contents, depth_left);
        (!contents.is_empty()).then(|| self.add_pointee(Some(address), ty, contents))
    }

    fn add_pointee(
        &mut self,
        address: Option<VariableAddress>,
        ty: EntityId,
        ranges: Ranges,
    ) -> PointeeId {
        let variable = Instance {
            entity: ty,
            inlined_at: None,
        };
        self.pointees.push(Pointee {
            pointer: self.pointer,
            address,
            contents: VariableRanges { variable, ranges },
        })
    }

    /// Whether a debugger reads a location correctly in the pointer's frame.
    fn can_read(&self, location: Location) -> bool {
        let has_entry_value = |value| self.has_entry_value(value);
        self.allows_entry_values || !location.expression().is_some_and(has_entry_value)
    }

    /// The search keeps expressions small, which bounds the recursion.
    fn has_entry_value(&self, value: ValueId) -> bool {
        let mut operands = self.expressions.operands(value).iter();
        matches!(self.expressions.recipe(value), Recipe::Entry(_))
            || operands.any(|&operand| self.has_entry_value(operand))
    }
}
