//! What the recipe of a vector of integers tells about the range of its lanes.

use ir_core::Op::*;
use ir_core::{Lane, Recipe, ValueId};

use super::emitter::{Emitter, sign_bit};
use super::lowering::Sign;

/// How many operations deep the range is looked for.
pub(super) const MAX_DEPTH: u32 = 4;

impl Emitter<'_, '_, '_> {
    /// The sign with which every lane of a vector is known to fit in the narrower `lane`.
    pub(super) fn sign_with_which_it_fits(&self, vector: ValueId, lane: Lane) -> Option<Sign> {
        let width = self.ty(vector).lane().bits();
        let is_shifted_enough = |(_, count)| count >= u64::from(width - lane.bits());
        if self
            .with_constant(AShr, vector)
            .is_some_and(is_shifted_enough)
        {
            return Some(Sign::Signed);
        }
        match self.upper_bound(vector) {
            bound if bound < sign_bit(lane) => Some(Sign::Signed),
            bound => (bound <= lane.ty().mask()).then_some(Sign::Unsigned),
        }
    }

    /// An unsigned number that no lane of a vector exceeds.
    pub(super) fn upper_bound(&self, vector: ValueId) -> u64 {
        self.bound_within(vector, MAX_DEPTH)
    }

    pub(super) fn is_never_negative(&self, vector: ValueId) -> bool {
        self.upper_bound(vector) <= self.ty(vector).lane().mask() / 2
    }

    fn bound_within(&self, vector: ValueId, depth: u32) -> u64 {
        let most = self.ty(vector).lane().mask();
        if let Some(lanes) = self.values().as_lanes(vector) {
            return lanes.into_iter().max().unwrap_or(most);
        }
        let (Recipe::Op(op, [a, b, _]), 1..) = (self.values().recipe(vector), depth) else {
            return most;
        };
        let bound = |operand| self.bound_within(operand, depth - 1);
        match op {
            ZExt => bound(a),
            And | UMin => bound(a).min(bound(b)),
            SMax if bound(b) <= most / 2 => bound(a).max(bound(b)).min(most / 2),
            UDiv if let Some(divisor @ 1..) = self.values().as_splat(b) => bound(a) / divisor,
            Add => bound(a).saturating_add(bound(b)).min(most),
            Mul => bound(a).saturating_mul(bound(b)).min(most),
            LShr if let Some(count @ ..64) = self.values().as_splat(b) => bound(a) >> count,
            _ => most,
        }
    }
}
