//! Recognises a product of `i64`s whose factors fit in 32 bits.
//!
//! That is how LLVM's IR spells `_mm_mul_epu32`, on which many hashes are built. No processor of
//! ours multiplies whole `i64` lanes as cheaply.

use ir_core::Op::*;
use ir_core::{Lane, Recipe, Type, ValueId};

use super::Registers;
use super::emitter::Emitter;
use super::lowering::{Sign, VectorOp};
use super::ranges::MAX_DEPTH;

const LOW_HALF: u64 = u32::MAX as u64;

impl Emitter<'_, '_, '_> {
    pub(super) fn product_of_low_halves(&mut self, a: ValueId, b: ValueId) -> Option<Registers> {
        if self.ty(a).lane() != Type::I64 {
            return None;
        }
        [Sign::Unsigned, Sign::Signed].into_iter().find_map(|sign| {
            let factors = [self.low_halves(a, sign)?, self.low_halves(b, sign)?];
            Some(self.map(VectorOp::MultiplyLowHalves(sign), Lane::I64, &factors))
        })
    }

    /// A vector whose low halves, when extended with this sign, are the lanes of `vector`.
    fn low_halves(&self, vector: ValueId, sign: Sign) -> Option<ValueId> {
        if sign == Sign::Signed {
            if let Some((raised, 32)) = self.with_constant(AShr, vector)
                && let Some((source, 32)) = self.with_constant(Shl, raised)
            {
                return Some(source);
            }
            let fits = self.sign_with_which_it_fits(vector, Lane::I32) == Some(sign);
            return fits.then_some(vector);
        }
        if let Some((source, LOW_HALF)) = self.with_constant(And, vector) {
            return Some(source);
        }
        let fits = self.upper_bound(vector) <= LOW_HALF || self.has_zero_odd_halves(vector);
        fits.then_some(vector)
    }

    /// Whether a vector is a bitcast of `i32`s, of which every second one is zero.
    fn has_zero_odd_halves(&self, vector: ValueId) -> bool {
        let Some([halves, ..]) = self.values().made_by(Bitcast, vector) else {
            return false;
        };
        let Type::Vector(Lane::I32, count) = self.ty(halves) else {
            return false;
        };
        let mut odd_indices = (1..count.into()).step_by(2);
        odd_indices.all(|index| self.is_zero_lane(halves, index, MAX_DEPTH))
    }

    fn is_zero_lane(&self, vector: ValueId, index: usize, depth: u32) -> bool {
        if let Some(lanes) = self.values().as_lanes(vector) {
            return lanes[index] == 0;
        }
        let (Recipe::Op(op, [a, b, indices]), 1..) = (self.values().recipe(vector), depth) else {
            return false;
        };
        let is_zero = |operand, index| self.is_zero_lane(operand, index, depth - 1);
        match op {
            And => is_zero(a, index) || is_zero(b, index),
            Shuffle if let Some(indices) = self.values().as_lanes(indices) => {
                let count = self.ty(a).lane_count() as usize;
                let picked = indices[index] as usize;
                let source = [a, b].get(picked / count).copied();
                source.is_some_and(|source| is_zero(source, picked % count))
            }
            _ => false,
        }
    }
}
