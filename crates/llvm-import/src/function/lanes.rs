//! Instructions that rearrange the scalars of aggregates and vectors.
//!
//! Most work on lists of scalars, from which the builder finds the vectors and shuffles again.

use std::ops::Range;

use ir_core::{LaneBits, Op, Type, ValueId};
use smallvec::{SmallVec, smallvec};

use super::Body;
use super::locals::have_same_types;
use crate::Result;
use crate::types::{Scalars, Ty, part_types};

impl Body<'_, '_> {
    pub(super) fn extract_value(&mut self) -> Result<Scalars> {
        let ty = self.parse_type()?;
        let scalars = self.value(&ty)?;
        let (member, range) = self.member_path(ty)?;
        self.parts_of(&member, Scalars::from_slice(&scalars[range]))
    }

    pub(super) fn insert_value(&mut self) -> Result<Scalars> {
        let ty = self.parse_type()?;
        let mut scalars = self.value(&ty)?;
        let inserted = self.next_operand()?;
        let (_, range) = self.member_path(ty.clone())?;
        let replaced = &mut scalars[range];
        self.require(have_same_types(self.values(), replaced, &inserted))?;
        replaced.copy_from_slice(&inserted);
        self.parts_of(&ty, scalars)
    }

    /// Reads a path of indices, and returns the member of `ty` that it leads to and its scalars.
    fn member_path(&mut self, mut ty: Ty) -> Result<(Ty, Range<usize>)> {
        let mut first = 0;
        while self.cursor.eat_operand_comma() {
            let at = self.cursor;
            let index = self.cursor.number()?;
            let Some(member) = ty.member_in_bounds(index) else {
                return Err(at.error("this index does not name a member"));
            };
            first += member.first_scalar as usize;
            ty = member.ty;
        }
        let end = first + ty.scalar_count as usize;
        Ok((ty, first..end))
    }

    /// Selects among the lanes of a vector that is not whole. A constant index folds the selects.
    pub(super) fn extract_element(&mut self) -> Result<Scalars> {
        let lanes = self.operand_parts()?;
        let index = self.lane_index()?;
        let Some((&first, others)) = lanes.split_first() else {
            return Err(self.type_error());
        };
        if let Type::Vector(lane, _) = self.code.ty(first) {
            return Ok(smallvec![self.code.compute(
                Op::Extract,
                lane.ty(),
                &[first, index]
            )]);
        }
        let mut chosen = first;
        for (number, &lane) in (1..).zip(others) {
            let is_chosen = self.code.binary_with(Op::Eq, index, number);
            let ty = self.code.ty(lane);
            chosen = self.compute_checked(Op::Select, ty, &[is_chosen, lane, chosen])?;
        }
        Ok(smallvec![chosen])
    }

    pub(super) fn insert_element(&mut self) -> Result<Scalars> {
        let mut lanes = self.operand_parts()?;
        let [inserted] = self.next_operand()?[..] else {
            return Err(self.type_error());
        };
        let index = self.lane_index()?;
        if let [vector] = lanes[..]
            && let ty @ Type::Vector(..) = self.code.ty(vector)
        {
            return Ok(smallvec![self.compute_checked(
                Op::Insert,
                ty,
                &[vector, inserted, index]
            )?]);
        }
        for (number, lane) in (0..).zip(&mut lanes) {
            let is_chosen = self.code.binary_with(Op::Eq, index, number);
            let ty = self.code.ty(*lane);
            *lane = self.compute_checked(Op::Select, ty, &[is_chosen, inserted, *lane])?;
        }
        Ok(lanes)
    }

    fn lane_index(&mut self) -> Result<ValueId> {
        self.cursor.expect(b',')?;
        let index = self.integer()?;
        Ok(self.code.resize(index, Type::I32, false))
    }

    pub(super) fn shuffle_vector(&mut self) -> Result<Scalars> {
        let mut sources = self.operand_parts()?;
        let second = self.next_operand_parts()?;
        let mask = self.next_operand()?;
        self.require(!sources.is_empty() && have_same_types(self.values(), &sources, &second))?;
        sources.extend(second);
        if let [first, second] = sources[..]
            && let Type::Vector(lane, _) = self.code.ty(first)
            && let Some(ty) = Type::vector(lane.ty(), mask.len() as u32)
        {
            let values = self.values_mut();
            let index = |&lane| values.as_constant(lane).unwrap_or(u64::MAX);
            let indices: LaneBits = mask.iter().map(index).collect();
            let indices = values.shuffle_indices(indices);
            return Ok(smallvec![self.code.compute(
                Op::Shuffle,
                ty,
                &[first, second, indices]
            )]);
        }
        let lanes = self.scalars_of(sources);

        let values = self.values_mut();
        let element = values.ty(lanes[0]);
        let mut shuffled = Scalars::new();
        for index in mask {
            let index = values.as_constant(index);
            let lane = match index.and_then(|index| lanes.get(index as usize)) {
                Some(&lane) => lane,
                None => values.undefined(element),
            };
            shuffled.push(lane);
        }
        Ok(self.parts_of_lanes(&shuffled))
    }

    /// Regroups the bits of a scalar or a vector into lanes of another type.
    pub(super) fn bitcast(&mut self) -> Result<Scalars> {
        let parts = self.operand_parts()?;
        self.cursor.expect_word("to")?;
        let leaves = self.types.parse_leaves(&mut self.cursor)?;
        let types: SmallVec<[Type; 1]> = part_types(&leaves).collect();
        if let (&[whole], &[ty]) = (&parts[..], &types[..]) {
            self.require(self.code.ty(whole).bits() == ty.bits())?;
            return Ok(smallvec![self.code.reinterpret(whole, ty)]);
        }
        let lanes = self.scalars_of(parts);
        let (&[to], Some(&first)) = (&leaves[..], lanes.first()) else {
            return Err(self.type_error());
        };
        let from = self.code.ty(first);
        let from_bits = from.bits();
        let to_bits = to.element.bits();
        self.require(self.all_have_type(&lanes, from))?;
        self.require(from_bits * lanes.len() as u32 == to_bits * to.lanes)?;

        // A group is the smallest number of bits that is whole lanes on both sides.
        let mut multiples = (from_bits..=Type::MAX_BITS).step_by(from_bits as usize);
        let Some(group_bits) = multiples.find(|bits| bits % to_bits == 0) else {
            return Err(self.start.unsupported("a `bitcast` between such lanes"));
        };
        let code = &mut self.code;
        let mut result = Scalars::new();
        for group in lanes.chunks((group_bits / from_bits) as usize) {
            let joined = code.join_lanes(group);
            code.split_lanes(joined, to.element, group_bits / to_bits, &mut result);
        }
        Ok(self.parts_of_lanes(&result))
    }
}
