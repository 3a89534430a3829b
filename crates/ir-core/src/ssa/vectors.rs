//! Takes a vector apart into its lanes, and puts lanes together.
//!
//! Invariant: putting together the lanes of a vector gives that vector back. So a front end may
//! rearrange lists of lanes, and the code still moves whole vectors.

use smallvec::SmallVec;

use super::{Builder, Opcode};
use crate::{LaneBits, Op, Recipe, Type, ValueId};

/// The index of a shuffle's lane for which any bits will do.
const ANY_LANE: u64 = u32::MAX as u64;

impl Builder<'_> {
    /// Appends the lanes of a value to `lanes`. A scalar is its own only lane.
    pub fn extract_lanes(&mut self, value: ValueId, lanes: &mut impl Extend<ValueId>) {
        let ty = self.ty(value);
        if !ty.is_vector() {
            return lanes.extend([value]);
        }
        let is_constant = self.function.values.recipe(value).is_constant();
        for index in 0..ty.lane_count() {
            let operands = [value, self.constant(Type::I32, index.into())];
            if is_constant {
                lanes.extend([self.compute(Op::Extract, ty.lane(), &operands)]);
                continue;
            }
            // Simplifying this would hide which vector the lane is from.
            let recipe = Recipe::op(Op::Extract, &operands);
            let lane = self.function.values.add(ty.lane(), recipe);
            self.push(Opcode::Compute, &[lane], &[]);
            lanes.extend([lane]);
        }
    }

    /// The vector of these lanes, or `None` if there is no such type.
    pub fn vector(&mut self, lanes: &[ValueId]) -> Option<ValueId> {
        let lane_type = self.ty(*lanes.first()?);
        let ty = Type::vector(lane_type, lanes.len().try_into().ok()?)?;
        if lanes.iter().any(|&lane| self.ty(lane) != lane_type) {
            return None;
        }
        if let Some(shuffled) = self.shuffle_of(ty, lanes) {
            return Some(shuffled);
        }
        let values = &mut self.function.values;
        let is_undefined = |lane: ValueId| values.recipe(lane) == Recipe::Undefined;
        if !is_undefined(lanes[0]) && lanes.iter().all(|&lane| lane == lanes[0]) {
            return Some(self.compute(Op::Splat, ty, &lanes[..1]));
        }

        // The other lanes repeat a constant one, so that a splat with gaps is still a splat.
        let constants = lanes.iter().map(|&lane| values.as_constant(lane));
        let constants: SmallVec<[Option<u64>; 16]> = constants.collect();
        let mut vector = match constants.iter().flatten().next() {
            Some(&filler) => {
                values.constant_vector(ty, constants.iter().map(|it| it.unwrap_or(filler)))
            }
            None => values.undefined(ty),
        };
        for (index, &lane) in (0..).zip(lanes) {
            let recipe = self.function.values.recipe(lane);
            if !matches!(recipe, Recipe::Undefined | Recipe::Const(_)) {
                let index = self.constant(Type::I32, index);
                vector = self.compute(Op::Insert, ty, &[vector, lane, index]);
            }
        }
        Some(vector)
    }

    /// Picks the lanes with shuffles, if all that are defined were extracted from vectors.
    fn shuffle_of(&mut self, ty: Type, lanes: &[ValueId]) -> Option<ValueId> {
        let values = &self.function.values;
        let mut sources: SmallVec<[ValueId; 2]> = SmallVec::new();
        let mut indices = LaneBits::new();
        for &lane in lanes {
            if values.recipe(lane) == Recipe::Undefined {
                indices.push(ANY_LANE);
                continue;
            }
            let [source, index, _] = values.made_by(Op::Extract, lane)?;
            let count = u64::from(values.ty(source).lane_count());
            let index = values.as_constant(index).filter(|&index| index < count)?;
            if !sources.contains(&source) {
                sources.push(source);
            }
            let position = sources.iter().position(|&known| known == source)?;
            indices.push(position as u64 * count + index);
        }
        let (first, second) = match sources[..] {
            [] => return None,
            [only] => (only, only),
            [first, second] if self.ty(first) == self.ty(second) => (first, second),
            _ if lanes.len() > 2 && lanes.len().is_multiple_of(2) => {
                indices = (0..lanes.len() as u64).collect();
                let (low, high) = lanes.split_at(lanes.len() / 2);
                (self.vector(low)?, self.vector(high)?)
            }
            _ => return None,
        };
        let indices = self.function.values.shuffle_indices(indices);
        Some(self.compute(Op::Shuffle, ty, &[first, second, indices]))
    }
}
