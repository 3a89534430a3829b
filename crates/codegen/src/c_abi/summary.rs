//! What each ABI needs to know of an aggregate's fields.
//!
//! The ABIs define their rules by recursion over the fields, and the nesting matters: a union does
//! not always travel as one with the same scalars would. So each aggregate is summarised from the
//! summaries of its fields, which takes constant space however deeply they nest.

use std::array;

use ir_core::Type;

use super::layout::{Extent, PAIR_SIZE, WORD_SIZE};

/// The most members of a homogeneous floating-point aggregate.
const MAX_HOMOGENEOUS_MEMBERS: u32 = 4;

/// The classes of section 3.2.3 of the System V ABI for x86-64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Padding,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    /// The class of an eightbyte that holds two fields.
    fn merge(self, other: Self) -> Self {
        use Class::*;
        match (self, other) {
            _ if self == other => self,
            (Padding, class) | (class, Padding) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer, _) | (_, Integer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        }
    }
}

/// Whether all scalars have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Members {
    None,
    /// They have, and bit `n` of `present` says whether one lies at index `n` of an array of them.
    Same {
        ty: Type,
        present: u64,
    },
    /// They have not, or some field has padding.
    Mixed,
}

/// The summary of a scalar, or of the fields of an aggregate of at most 64 bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Summary {
    /// For each offset at which this may lie in a small struct, what it makes of that struct's two
    /// eightbytes.
    classes: [[Class; 2]; PAIR_SIZE as usize],
    members: Members,
    scalar_count: u32,
}

impl Summary {
    pub(super) const EMPTY: Self = Self {
        classes: [[Class::Padding; 2]; PAIR_SIZE as usize],
        members: Members::None,
        scalar_count: 0,
    };

    pub(super) fn of_scalar(ty: Type) -> Self {
        use Class::*;
        let [low, high] = match ty {
            Type::F80 => [X87, X87Up],
            Type::F128 => [Sse, SseUp],
            Type::Int(65..) => [Integer, Integer],
            Type::Int(_) => [Integer, Padding],
            Type::Float(_) | Type::BF16 | Type::Vector(..) => [Sse, Padding],
        };
        let classes_at = |start| match start / WORD_SIZE as usize {
            0 => [low, high],
            _ => [Padding, low],
        };
        Self {
            classes: array::from_fn(classes_at),
            members: Members::Same { ty, present: 1 },
            scalar_count: 1,
        }
    }

    /// Takes in a field at an offset.
    pub(super) fn add(&mut self, offset: u32, field: &Self, extent: Extent) {
        for (start, classes) in (offset..PAIR_SIZE).zip(&mut self.classes) {
            let of_field = if start.is_multiple_of(extent.align) {
                field.classes_at(start)
            } else {
                [Class::Memory; 2]
            };
            *classes = array::from_fn(|index| classes[index].merge(of_field[index]));
        }
        if extent.size > 0 {
            self.scalar_count = self.scalar_count.saturating_add(field.scalar_count);
            let members = self.members_with(offset, field, extent.size);
            self.members = members.unwrap_or(Members::Mixed);
        }
    }

    fn members_with(&self, offset: u32, field: &Self, size: u32) -> Option<Members> {
        let (ty, count) = field.as_array(size)?;
        let earlier = match self.members {
            Members::None => 0,
            Members::Same { ty: other, present } if other == ty => present,
            Members::Same { .. } | Members::Mixed => return None,
        };
        let stride = Extent::of_scalar(ty).size;
        let present = earlier | (low_bits(count) << (offset / stride));
        let is_on_grid = offset.is_multiple_of(stride);
        is_on_grid.then_some(Members::Same { ty, present })
    }

    /// The type and the number of the scalars, if they fill these `size` bytes as an array would.
    fn as_array(&self, size: u32) -> Option<(Type, u32)> {
        let Members::Same { ty, present } = self.members else {
            return None;
        };
        let count = present.count_ones();
        let is_full = count * Extent::of_scalar(ty).size == size;
        is_full.then_some((ty, count))
    }

    /// The classes of a small struct that holds only this, at an offset, after what the ABI calls
    /// the post-merger cleanup.
    pub(super) fn classes_at(&self, start: u32) -> [Class; 2] {
        use Class::*;
        match self.classes[start as usize] {
            whole @ ([X87, X87Up] | [Sse, SseUp]) => whole,
            [Memory, _] | [_, Memory | X87Up] => [Memory; 2],
            [low, SseUp] => [low, Sse],
            classes => classes,
        }
    }

    /// The type and the number of the members, if this is what AAPCS64 calls a homogeneous
    /// floating-point aggregate.
    pub(super) fn homogeneous_floats(&self, size: u32) -> Option<(Type, u32)> {
        let array = self.as_array(size);
        array.filter(|&(ty, count)| ty.is_float() && count <= MAX_HOMOGENEOUS_MEMBERS)
    }

    /// The type of the only scalar, if that takes all `size` bytes.
    pub(super) fn single_scalar(&self, size: u32) -> Option<Type> {
        let (ty, _) = self.as_array(size)?;
        (self.scalar_count == 1).then_some(ty)
    }
}

/// A mask of from 1 to 64 bits.
fn low_bits(count: u32) -> u64 {
    u64::MAX >> (u64::BITS - count)
}
