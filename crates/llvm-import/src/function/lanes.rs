//! Instructions that rearrange the scalars of aggregates and vectors.

use std::ops::Range;

use ir_core::{Op, Type, ValueId};
use smallvec::smallvec;

use super::operand::have_same_types;
use super::{Body, Scalars};
use crate::Result;
use crate::types::Ty;

impl Body<'_, '_> {
    pub(super) fn extract_value(&mut self) -> Result<Scalars> {
        let ty = self.types.parse(&mut self.cursor)?;
        let scalars = self.value(&ty)?;
        Ok(Scalars::from_slice(&scalars[self.member(ty)?]))
    }

    pub(super) fn insert_value(&mut self) -> Result<Scalars> {
        let ty = self.types.parse(&mut self.cursor)?;
        let (mut scalars, inserted) = (self.value(&ty)?, self.next_operand()?);
        let member = &mut scalars[self.member(ty)?];
        self.require(have_same_types(
            &self.code.function.values,
            member,
            &inserted,
        ))?;
        member.copy_from_slice(&inserted);
        Ok(scalars)
    }

    /// Reads a path of indices, and says which scalars of `ty` it leads to.
    fn member(&mut self, mut ty: Ty) -> Result<Range<usize>> {
        let mut first = 0;
        while self.cursor.eat_operand_comma() {
            let (place, index) = (self.cursor, self.cursor.number()?);
            let member = ty.member(index).filter(|_| index < ty.member_count());
            let (_, skipped, member) =
                member.ok_or_else(|| place.error("this index does not name a member"))?;
            (first, ty) = (first + skipped as usize, member);
        }
        Ok(first..first + ty.scalars as usize)
    }

    pub(super) fn extract_element(&mut self) -> Result<Scalars> {
        let lanes = self.operand()?;
        let index = self.lane_index()?;
        let mut chosen = *lanes.first().ok_or_else(|| self.ill_typed())?;
        for (number, &lane) in (0..).zip(&lanes).skip(1) {
            let is_chosen = self.code.binary_with(Op::Eq, index, number);
            chosen = self.checked(Op::Select, self.code.ty(lane), &[is_chosen, lane, chosen])?;
        }
        Ok(smallvec![chosen])
    }

    pub(super) fn insert_element(&mut self) -> Result<Scalars> {
        let mut lanes = self.operand()?;
        let [inserted] = self.next_operand()?[..] else {
            return Err(self.ill_typed());
        };
        let index = self.lane_index()?;
        for (number, lane) in (0..).zip(&mut lanes) {
            let is_chosen = self.code.binary_with(Op::Eq, index, number);
            *lane = self.checked(
                Op::Select,
                self.code.ty(*lane),
                &[is_chosen, inserted, *lane],
            )?;
        }
        Ok(lanes)
    }

    fn lane_index(&mut self) -> Result<ValueId> {
        self.cursor.expect(b',')?;
        let index = self.integer()?;
        Ok(self.code.resize(index, Type::I32, false))
    }

    pub(super) fn shuffle(&mut self) -> Result<Scalars> {
        let (mut lanes, others, mask) =
            (self.operand()?, self.next_operand()?, self.next_operand()?);
        self.require(
            !lanes.is_empty() && have_same_types(&self.code.function.values, &lanes, &others),
        )?;
        lanes.extend(others);
        let values = &mut self.code.function.values;
        let choose = |&index| match values
            .as_constant(index)
            .and_then(|index| lanes.get(index as usize))
        {
            Some(&lane) => lane,
            None => values.undefined(values.ty(lanes[0])),
        };
        Ok(mask.iter().map(choose).collect())
    }

    pub(super) fn bitcast(&mut self) -> Result<Scalars> {
        let lanes = self.operand()?;
        self.cursor.expect_word("to")?;
        let [to] = self.types.leaves(&mut self.cursor)?[..] else {
            return Err(self.ill_typed());
        };
        let from = lanes
            .first()
            .map(|&lane| self.code.ty(lane))
            .ok_or_else(|| self.ill_typed())?;
        let (total, is_uniform) = (
            to.element.bits() * to.lanes,
            lanes.iter().all(|&lane| self.code.ty(lane) == from),
        );
        self.require(is_uniform && from.bits() * lanes.len() as u32 == total)?;
        // The fewest bits that are whole lanes on both sides.
        let group = (from.bits()..=Type::MAX_BITS)
            .step_by(from.bits() as usize)
            .find(|bits| bits % to.element.bits() == 0);
        let group =
            group.ok_or_else(|| self.start.unsupported("a `bitcast` between such lanes"))?;
        let mut result = Scalars::new();
        for lanes in lanes.chunks((group / from.bits()) as usize) {
            let joined = self.join(lanes);
            self.split(joined, to.element, group / to.element.bits(), &mut result);
        }
        Ok(result)
    }

    /// The same bits as another type of the same width.
    pub(super) fn reinterpret(&mut self, value: ValueId, ty: Type) -> ValueId {
        self.code.compute(Op::Bitcast, ty, &[value])
    }

    /// One integer with the bits of all the lanes, the first lowest.
    pub(super) fn join(&mut self, lanes: &[ValueId]) -> ValueId {
        if let &[lane] = lanes {
            return self.reinterpret(lane, self.code.ty(lane).as_int());
        }
        let (low, high) = lanes.split_at(lanes.len().next_power_of_two() / 2);
        let (low, high) = (self.join(low), self.join(high));
        let bits = self.code.ty(low).bits() + self.code.ty(high).bits();
        self.code
            .compute(Op::Concat, Type::Int(bits as u16), &[low, high])
    }

    /// Cuts lanes from the low end of an integer.
    pub(super) fn split(
        &mut self,
        joined: ValueId,
        element: Type,
        count: u32,
        lanes: &mut Scalars,
    ) {
        for index in 0..count {
            let shifted = self
                .code
                .binary_with(Op::LShr, joined, (index * element.bits()).into());
            let lane = self.code.resize(shifted, element.as_int(), false);
            lanes.push(self.reinterpret(lane, element));
        }
    }
}
