//! Finds a scalar in the place of a vector: one that it was taken from, or was inserted into.

use std::ops::Range;

use ir_core::{EntityRef, Op, Recipe, Storage, Type, ValueId, Values};

use super::{Attempt, Found, MAX_VISITS};
use crate::aliases::{Field, canonical, field};
use crate::program::WORD_BITS;

impl Attempt<'_, '_> {
    /// Reads as many low bits of a value as `ty` has, if it is a field of a wider one.
    pub(super) fn try_field(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        let field = field(self.values, value)?.low(ty.bits() as u16)?;
        self.read_field(field, ty)
    }

    /// Reads the scalar of an insertion from the vector that it made.
    pub(super) fn try_inserted(&mut self, insertion: ValueId, ty: Type) -> Option<Found> {
        let lane = inserted_bits(self.values, insertion)?;
        self.follow_lane(insertion, &lane, ty)
    }

    /// Reads a lane from a vector, or from one that later insertions into other lanes made of it.
    fn follow_lane(&mut self, vector: ValueId, lane: &Range<u32>, ty: Type) -> Option<Found> {
        if self.visit_count == MAX_VISITS {
            return None;
        }
        self.visit_count += 1;
        let field = Field {
            whole: canonical(self.values, vector),
            offset: lane.start as u16,
            bits: ty.bits() as u16,
        };
        if let Some(found) = self.read_field(field, ty) {
            return Some(found);
        }
        let user_count = self.search.invertible_users[vector.index()].len();
        (0..user_count).find_map(|nth| {
            let user = self.search.invertible_users[vector.index()][nth];
            let keeps_lane = match inserted_bits(self.values, user) {
                Some(other) => other.end <= lane.start || lane.end <= other.start,
                None => self.values.made_by(Op::Bitcast, user).is_some(),
            };
            keeps_lane.then(|| self.follow_lane(user, lane, ty))?
        })
    }

    fn read_field(&mut self, field: Field, ty: Type) -> Option<Found> {
        if self.search.can_move[field.whole] {
            self.search.consulted.push(field.whole);
        }
        self.read_best(self.holdings.places_of_field(field), ty)
    }
}

/// The bits that an insertion at a constant index replaces.
pub(super) fn inserted_bits(values: &Values, insertion: ValueId) -> Option<Range<u32>> {
    let [_, scalar, index] = values.made_by(Op::Insert, insertion)?;
    let index = values.as_constant(index)? as u32;
    let bits = values.ty(scalar).bits();
    (index < values.ty(insertion).lane_count()).then(|| index * bits..(index + 1) * bits)
}

/// Whether an expression reads a register above its first word. A debugger can show those bits, but
/// cannot compute with them.
pub(super) fn is_upper_lane(expressions: &Values, expression: ValueId) -> bool {
    match expressions.recipe(expression) {
        Recipe::Op(Op::Bitcast, [same, ..]) => is_upper_lane(expressions, same),
        Recipe::Held(place) => {
            place.end() > WORD_BITS && !matches!(place.storage, Storage::Slot(_))
        }
        _ => false,
    }
}
