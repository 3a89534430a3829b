//! Cuts each promotable slot into *pieces*: runs of bytes that no load or store divides.

use std::ops::Range;

use ir_core::ssa::{Builder, Function};
use ir_core::{EntityRef, Op, PrimaryMap, Recipe, SecondaryMap, SlotId, Type, ValueId};
use smallvec::SmallVec;

use super::uses::{Field, SlotUses};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PieceId(u32);
cranelift_entity::entity_impl!(PieceId);

pub(super) struct Pieces {
    /// Those of a slot are together, in the order of their offsets.
    pub(super) fields: PrimaryMap<PieceId, Field>,
    pub(super) slots: PrimaryMap<PieceId, SlotId>,
    by_slot: SecondaryMap<SlotId, Range<usize>>,
}

impl Pieces {
    pub(super) fn new(function: &Function, uses: &SlotUses) -> Self {
        let mut pieces = Self {
            fields: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            by_slot: SecondaryMap::new(),
        };
        for slot in function.frame.slots.keys() {
            if uses.is_promotable(slot) {
                let first = pieces.fields.len();
                pieces.cut(slot, uses.fields(slot));
                pieces.by_slot[slot] = first..pieces.fields.len();
            }
        }
        pieces
    }

    /// Adds a slot's pieces. One that is accessed on its own has the type of that access.
    fn cut(&mut self, slot: SlotId, fields: &[Field]) {
        let ends = fields.iter().flat_map(|field| [field.offset, field.end()]);
        let mut cuts: SmallVec<[u64; 8]> = ends.collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut remaining = fields;
        let mut accessed_until = 0;
        for pair in cuts.windows(2) {
            let &[offset, end] = pair else { unreachable!() };
            let count = remaining.partition_point(|field| field.offset <= offset);
            let (starting, later) = remaining.split_at(count);
            remaining = later;
            accessed_until = starting
                .iter()
                .map(|it| it.end())
                .fold(accessed_until, u64::max);
            if accessed_until < end {
                continue;
            }
            let bits = 8 * (end - offset) as u32;
            let exact = starting.iter().find(|field| field.ty.bits() == bits);
            let ty = exact.map_or(Type::Int(bits as u16), |field| field.ty);
            self.fields.push(Field { offset, ty });
            self.slots.push(slot);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    pub(super) fn of_slot(&self, slot: SlotId) -> impl Iterator<Item = PieceId> + use<> {
        self.by_slot[slot].clone().map(PieceId::new)
    }

    /// The pieces that make up an access.
    pub(super) fn of_field(
        &self,
        slot: SlotId,
        field: Field,
    ) -> impl Iterator<Item = PieceId> + use<> {
        let all = self.by_slot[slot].clone();
        let pieces = &self.fields.as_values_slice()[all.clone()];
        let first = pieces.partition_point(|piece| piece.offset < field.offset);
        let end = pieces.partition_point(|piece| piece.offset < field.end());
        (all.start + first..all.start + end).map(PieceId::new)
    }
}

/// The part of a stored value that begins `offset` bits into it, as a value of type `ty`.
pub(super) fn extract(builder: &mut Builder, value: ValueId, offset: u32, ty: Type) -> ValueId {
    let values = &builder.function.values;
    let value = values.resolve(value);
    if offset == 0 && values.ty(value) == ty {
        return value;
    }
    match values.recipe(value) {
        Recipe::Undefined => return builder.function.values.undefined(ty),
        Recipe::Op(Op::Concat, [low, high, _]) => {
            let seam = values.ty(low).bits();
            if offset >= seam {
                return extract(builder, high, offset - seam, ty);
            } else if offset + ty.bits() <= seam {
                return extract(builder, low, offset, ty);
            }
        }
        _ => {}
    }
    if let Some(part) = part_of_vector(builder, value, offset, ty) {
        return part;
    }
    let integer = builder.compute(Op::Bitcast, builder.ty(value).as_int(), &[value]);
    let shifted = builder.binary_with(Op::LShr, integer, offset.into());
    let part = builder.resize(shifted, ty.as_int(), false);
    builder.compute(Op::Bitcast, ty, &[part])
}

/// Takes a part of a vector as whole lanes, so that the rest need not leave its register.
fn part_of_vector(builder: &mut Builder, value: ValueId, offset: u32, ty: Type) -> Option<ValueId> {
    let whole = builder.ty(value);
    let lane = ty.lane();
    let view = Type::vector(lane, whole.bits() / lane.bits())?;
    let is_whole_lanes = view.bits() == whole.bits()
        && offset.is_multiple_of(lane.bits())
        && offset + ty.bits() <= whole.bits();
    if !whole.is_vector() || !is_whole_lanes {
        return None;
    }
    let vector = builder.reinterpret(value, view);
    let first = u64::from(offset / lane.bits());
    if !ty.is_vector() {
        let index = builder.constant(Type::I32, first);
        return Some(builder.compute(Op::Extract, ty, &[vector, index]));
    }
    let end = first + u64::from(ty.lane_count());
    let indices = builder.function.values.shuffle_indices(first..end);
    Some(builder.compute(Op::Shuffle, ty, &[vector, vector, indices]))
}

/// The value of type `ty` that consecutive pieces make together, the first lowest.
pub(super) fn concatenate(builder: &mut Builder, parts: &[ValueId], ty: Type) -> ValueId {
    if let &[only] = parts {
        return extract(builder, only, 0, ty);
    }
    if ty.is_vector() {
        let mut lanes = SmallVec::<[ValueId; 16]>::new();
        for &part in parts {
            builder.extract_lanes(part, &mut lanes);
        }
        let vector = builder.vector(&lanes);
        if let Some(vector) = vector.filter(|&it| builder.ty(it).bits() == ty.bits()) {
            return builder.reinterpret(vector, ty);
        }
    }
    let (low, high) = parts.split_at(parts.len() / 2);
    let halves = [low, high].map(|half| {
        let bits: u32 = half.iter().map(|&part| builder.ty(part).bits()).sum();
        let integer = concatenate(builder, half, Type::Int(bits as u16));
        // Padding is never written, and must not make the fields beside it undefined.
        match builder.function.values.recipe(integer) {
            Recipe::Undefined => builder.constant(Type::Int(bits as u16), 0),
            _ => integer,
        }
    });
    let bits = builder.ty(halves[0]).bits() + builder.ty(halves[1]).bits();
    let whole = builder.compute(Op::Concat, Type::Int(bits as u16), &halves);
    let sized = builder.resize(whole, ty.as_int(), false);
    builder.compute(Op::Bitcast, ty, &[sized])
}
