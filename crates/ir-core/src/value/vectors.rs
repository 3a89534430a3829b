//! Constant vectors, and the simplification of operations that involve a vector.
//!
//! The rules for scalars never see such an operation. Those here keep their invariant.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Op::{self, *};
use super::simplify::{apply, same};
use super::{Recipe, Simplified, ValueId, Values, evaluate};
use crate::{Lane, PrimaryMap, Type};

index!(LanesId, "lanes");

/// The bits of each lane of a constant vector.
pub type LaneBits = SmallVec<[u64; 16]>;

/// The lists that [`Recipe::Lanes`] names. Equal lists have one id.
#[derive(Clone, Debug, Default)]
pub(super) struct LaneLists {
    lists: PrimaryMap<LanesId, Arc<[u64]>>,
    ids: FxHashMap<Arc<[u64]>, LanesId>,
}

impl Values {
    /// The recipe of the constant vector of type `ty` that has these lanes.
    pub fn lanes_recipe(&mut self, ty: Type, lanes: impl IntoIterator<Item = u64>) -> Recipe {
        let mask = ty.lane().mask();
        let lanes: Arc<[u64]> = lanes.into_iter().map(|lane| lane & mask).collect();
        if lanes.iter().all(|&lane| lane == 0) {
            return Recipe::Const(0);
        }
        let LaneLists { lists, ids } = &mut self.lane_lists;
        let entry = ids.entry(lanes.clone());
        Recipe::Lanes(*entry.or_insert_with(|| lists.push(lanes)))
    }

    pub fn lane_list(&self, id: LanesId) -> &[u64] {
        &self.lane_lists.lists[id]
    }

    pub fn constant_vector(&mut self, ty: Type, lanes: impl IntoIterator<Item = u64>) -> ValueId {
        let recipe = self.lanes_recipe(ty, lanes);
        self.intern(ty, recipe)
    }

    /// The vector that has these bits in each lane.
    pub fn constant_splat(&mut self, ty: Type, bits: u64) -> ValueId {
        self.constant_vector(ty, std::iter::repeat_n(bits, ty.lane_count() as usize))
    }

    /// The lanes of a numeric constant. A scalar has one.
    pub fn as_lanes(&self, value: ValueId) -> Option<LaneBits> {
        match self.recipe(value) {
            Recipe::Lanes(id) => Some(self.lane_list(id).into()),
            Recipe::Const(bits) => Some(regroup(&[bits], u64::BITS, self.ty(value))),
            _ => None,
        }
    }

    /// The bits that a constant has in every lane.
    pub fn as_splat(&self, value: ValueId) -> Option<u64> {
        let lanes = self.as_lanes(value)?;
        lanes.iter().all(|&it| it == lanes[0]).then_some(lanes[0])
    }

    /// Applies one rule to an operation whose result or first operand is a vector.
    pub(super) fn simplify_vector(
        &mut self,
        op: Op,
        ty: Type,
        operands @ [a, b, c]: [ValueId; 3],
    ) -> Option<Simplified> {
        if let Some(lanes) = self.fold_lanes(op, ty, &operands[..op.arity()]) {
            return same(match ty {
                Type::Vector(..) => self.constant_vector(ty, lanes),
                _ => self.constant(ty, lanes[0]),
            });
        }
        match op {
            Copy => same(a),
            Trunc | ZExt | SExt | Bitcast | FConvert => self.simplify_vector_conversion(op, ty, a),
            Select => self.simplify_vector_select(ty, a, b, c),
            Extract => self.simplify_extract(ty, a, self.as_constant(b)?),
            Shuffle => self.simplify_shuffle(ty, a, b, &self.as_lanes(c)?),
            _ if op.arity() != 2 || op.is_floating() => None,
            // The rules below expect a constant on the right.
            _ if self.as_lanes(a).is_some() && self.as_lanes(b).is_none() => {
                apply(op.swapped()?, &[b, a])
            }
            _ => self.simplify_with_splat(op, ty, a, self.as_splat(b)?),
        }
    }

    /// Evaluates an operation whose operands are all constants.
    fn fold_lanes(&self, op: Op, ty: Type, operands: &[ValueId]) -> Option<LaneBits> {
        let mut lists: SmallVec<[LaneBits; 3]> = SmallVec::new();
        for &operand in operands {
            lists.push(self.as_lanes(operand)?);
        }
        let from = self.ty(operands[0]).lane();
        if from.bits() > u64::BITS || ty.lane().bits() > u64::BITS {
            return None;
        }
        match (op, &lists[..]) {
            (Bitcast, [lanes]) => Some(regroup(lanes, from.bits(), ty)),
            (Splat, [lane]) => Some(SmallVec::from_elem(lane[0], ty.lane_count() as usize)),
            (Insert, [lanes, lane, index]) => {
                let mut lanes = lanes.clone();
                *lanes.get_mut(index[0] as usize)? = lane[0];
                Some(lanes)
            }
            (Shuffle, [first, second, indices]) => {
                let both = [&first[..], &second[..]].concat();
                let pick = |&index: &u64| both.get(index as usize).copied().unwrap_or(both[0]);
                Some(indices.iter().map(pick).collect())
            }
            _ => {
                let fold_lane = |index: usize| {
                    let mut lanes: SmallVec<[(Type, u64); 3]> = SmallVec::new();
                    for (&operand, list) in operands.iter().zip(&lists) {
                        lanes.push((self.ty(operand).lane(), list[index % list.len()]));
                    }
                    evaluate(op, ty.lane(), &lanes)
                };
                (0..ty.lane_count() as usize).map(fold_lane).collect()
            }
        }
    }

    fn simplify_vector_conversion(&mut self, op: Op, ty: Type, a: ValueId) -> Option<Simplified> {
        if self.ty(a) == ty {
            return same(a);
        }
        match (self.recipe(a), op) {
            (Recipe::Undefined, Trunc | Bitcast) => same(self.undefined(ty)),
            (Recipe::Const(0), Bitcast) => same(self.constant(ty, 0)),
            (Recipe::Op(first, [inner, ..]), _) => match (first, op) {
                (Trunc, Trunc) | (Bitcast, Bitcast) | (SExt, SExt) | (ZExt, ZExt | SExt) => {
                    apply(first, &[inner])
                }
                (ZExt | SExt, Trunc) if ty.bits() <= self.ty(inner).bits() => {
                    apply(Trunc, &[inner])
                }
                (ZExt | SExt, Trunc) => apply(first, &[inner]),
                _ => None,
            },
            _ => None,
        }
    }

    /// A choice by a constant mask is a shuffle.
    fn simplify_vector_select(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> Option<Simplified> {
        if a == b {
            return same(a);
        }
        if let Some(holds) = self.as_splat(condition) {
            return same(if holds == 1 { a } else { b });
        }
        let count = u64::from(ty.lane_count());
        let conditions = self.as_lanes(condition)?;
        let index = |(lane, holds)| if holds == 1 { lane } else { count + lane };
        let indices = self.shuffle_indices((0..).zip(conditions).map(index));
        apply(Shuffle, &[a, b, indices])
    }

    /// The last operand of a shuffle that picks these lanes.
    pub fn shuffle_indices(&mut self, indices: impl IntoIterator<Item = u64>) -> ValueId {
        let indices: LaneBits = indices.into_iter().collect();
        self.constant_vector(Type::Vector(Lane::I32, indices.len() as u16), indices)
    }

    fn simplify_extract(&mut self, ty: Type, vector: ValueId, index: u64) -> Option<Simplified> {
        if index >= self.ty(vector).lane_count().into() {
            return None;
        }
        if let Some(lanes) = self.as_lanes(vector) {
            return same(self.constant(ty, lanes[index as usize]));
        }
        let (source, index) = match self.recipe(vector) {
            Recipe::Undefined => return same(self.undefined(ty)),
            Recipe::Op(Splat, [lane, ..]) => return same(lane),
            Recipe::Op(Insert, [_, lane, at]) if self.as_constant(at)? == index => {
                return same(lane);
            }
            Recipe::Op(Insert, [before, ..]) => (before, index),
            Recipe::Op(Shuffle, [first, second, indices]) => {
                let picked = self.as_lanes(indices)?[index as usize];
                let count = u64::from(self.ty(first).lane_count());
                (
                    *[first, second].get((picked / count) as usize)?,
                    picked % count,
                )
            }
            _ => return None,
        };
        let index = self.constant(Type::I32, index);
        apply(Extract, &[source, index])
    }

    /// Finds the shuffles that give an operand back, and those that repeat a known scalar.
    fn simplify_shuffle(
        &mut self,
        ty: Type,
        first: ValueId,
        second: ValueId,
        indices: &[u64],
    ) -> Option<Simplified> {
        let count = u64::from(self.ty(first).lane_count());
        let picks = |expected: &dyn Fn(u64) -> u64| {
            let mut lanes = (0..).zip(indices);
            lanes.all(|(lane, &index)| index >= 2 * count || index == expected(lane))
        };
        if self.ty(first) == ty && picks(&|lane| lane) {
            return same(first);
        }
        if self.ty(second) == ty && picks(&|lane| count + lane) {
            return same(second);
        }
        let [_, lane, at] = self.made_by(Insert, first)?;
        let at = self.as_constant(at).filter(|&at| at < count)?;
        if picks(&|_| at) {
            return apply(Splat, &[lane]);
        }
        None
    }

    /// Simplifies `a op b`, where each lane of `b` is this constant.
    fn simplify_with_splat(
        &mut self,
        op: Op,
        ty: Type,
        a: ValueId,
        constant: u64,
    ) -> Option<Simplified> {
        let is_power_of_two = constant.is_power_of_two();
        let (op, constant) = match (op, constant) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotateLeft, 0) | (Mul | UDiv, 1) => {
                return same(a);
            }
            (And, _) if constant == ty.lane().mask() => return same(a),
            (Mul | And, 0) => return same(self.constant(ty, 0)),
            // C's comparisons give lanes of all ones, which the next operation tests again.
            (Ne | SLt, 0) => {
                let [mask, ..] = self.made_by(SExt, a)?;
                return same(mask).filter(|_| self.ty(mask) == ty);
            }
            (Mul, _) if is_power_of_two => (Shl, constant.ilog2().into()),
            (UDiv, _) if is_power_of_two => (LShr, constant.ilog2().into()),
            (URem, _) if is_power_of_two => (And, constant - 1),
            _ => return None,
        };
        let b = self.constant_splat(ty, constant);
        apply(op, &[a, b])
    }
}

/// The lanes of type `to` that have the bits of `lanes`, and then zeros.
fn regroup(lanes: &[u64], lane_bits: u32, to: Type) -> LaneBits {
    let to_lane = to.lane();
    let step = lane_bits.min(to_lane.bits());
    let mut regrouped = LaneBits::from_elem(0, to.lane_count() as usize);
    let total = to.bits().min(lane_bits * lanes.len() as u32);
    // One of the two widths divides the other, unless one side is a scalar that has all the bits.
    for offset in (0..total).step_by(step as usize) {
        let piece = lanes[(offset / lane_bits) as usize] >> (offset % lane_bits);
        let lane = &mut regrouped[(offset / to_lane.bits()) as usize];
        *lane |= (piece << (offset % to_lane.bits())) & to_lane.mask();
    }
    regrouped
}
