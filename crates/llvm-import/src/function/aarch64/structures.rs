//! The loads and stores of two to four vectors, such as `ld3` and `st1x2`.
//!
//! Those instructions need consecutive registers, which the allocator cannot give. So each becomes
//! plain accesses and shuffles, which touch the same bytes.

use ir_core::ssa::Access;
use ir_core::{Type, ValueId};

use crate::function::Body;
use crate::types::Scalars;

const REGISTER_BITS: u32 = 128;

/// How the lanes of the vectors lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// One vector follows another.
    Consecutive,
    /// The first lanes of all the vectors come first, then their second lanes, and so on.
    Interleaved,
    /// Memory has one element for each vector, which goes in all its lanes.
    Replicated,
    /// Memory has one element for each vector, which is one of its lanes.
    OneLane,
}

/// The layout and the number of vectors, given what follows `ld` or `st`.
fn parse(suffix: &str) -> Option<(Layout, usize)> {
    let (layout, count) = match suffix.split_at_checked(1)? {
        ("1", rest) => (Layout::Consecutive, rest.strip_prefix('x')?),
        (count, "") => (Layout::Interleaved, count),
        (count, "r") => (Layout::Replicated, count),
        (count, "lane") => (Layout::OneLane, count),
        _ => return None,
    };
    let count = count.parse().ok()?;
    (2..=4).contains(&count).then_some((layout, count))
}

/// Reads a matrix with rows of this length column by column.
fn transpose(lanes: &[ValueId], row_length: usize) -> Scalars {
    let column = |first: usize| lanes[first..].iter().step_by(row_length).copied();
    (0..row_length).flat_map(column).collect()
}

impl Body<'_, '_> {
    pub(super) fn structure_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        let (direction, suffix) = name.split_at_checked(2)?;
        let (layout, count) = parse(suffix)?;
        let (address, mut vectors) = args.split_last()?;
        if !self.have_types(address, &[self.address_type]) {
            return None;
        }
        let address = address[0];
        let mut index = 0;
        if layout == Layout::OneLane {
            let (last, others) = vectors.split_last()?;
            index = self.values().as_constant(last[0])? as usize;
            vectors = others;
        }
        let is_load = direction == "ld";
        if is_load && layout != Layout::OneLane {
            let is_well_typed = vectors.is_empty() && results.len().is_multiple_of(count);
            let element = *results.first().filter(|_| is_well_typed)?;
            return Some(self.load_structures(layout, count, element, results.len(), address));
        }

        let length = vectors.first()?.len();
        let mut lanes: Scalars = vectors.iter().flatten().copied().collect();
        let element = self.code.ty(lanes[0]);
        let is_well_typed = lanes.len() == count * length && self.all_have_type(&lanes, element);
        if !is_well_typed || index >= length {
            return None;
        }
        let chosen = lanes[index..].iter_mut().step_by(length);
        let stored = match layout {
            Layout::OneLane if is_load => {
                for (lane, loaded) in chosen.zip(self.load_padded(element, count, length, address))
                {
                    *lane = loaded;
                }
                return Some(lanes);
            }
            Layout::OneLane => chosen.map(|lane| *lane).collect(),
            Layout::Consecutive => lanes,
            Layout::Interleaved => self.interleave(&lanes, count),
            Layout::Replicated => return None,
        };
        let per_store = match layout {
            Layout::OneLane => 1,
            _ => length,
        };
        self.store_lanes(&stored, per_store, address);
        Some(Scalars::new())
    }

    fn load_structures(
        &mut self,
        layout: Layout,
        count: usize,
        element: Type,
        lane_count: usize,
        address: ValueId,
    ) -> Scalars {
        let length = lane_count / count;
        match layout {
            Layout::Replicated => {
                let load = |position| self.load_element(element, address, position);
                let elements: Scalars = (0..count).map(load).collect();
                let repeat = |&lane| std::iter::repeat_n(lane, length);
                elements.iter().flat_map(repeat).collect()
            }
            // Two rounds of `uzp1` and `uzp2` need no table.
            Layout::Interleaved if count == 4 => {
                let lanes = self.load_lanes(element, lane_count, address);
                let halfway = self.in_registers(&transpose(&lanes, 2));
                transpose(&halfway, 2)
            }
            Layout::Interleaved => transpose(&self.load_lanes(element, lane_count, address), count),
            _ => self.load_lanes(element, lane_count, address),
        }
    }

    /// Goes in steps, so that each shuffle has only two sources.
    fn interleave(&mut self, lanes: &[ValueId], count: usize) -> Scalars {
        let length = lanes.len() / count;
        match count {
            3 => {
                let (first_two, third) = lanes.split_at(2 * length);
                let mut joined = self.in_one_vector(first_two);
                let doubled = self.in_one_vector(&third.repeat(2));
                joined.extend_from_slice(&doubled[..length]);
                transpose(&joined, length)
            }
            4 => {
                let halfway = self.in_registers(&transpose(lanes, 2 * length));
                transpose(&halfway, 2 * length)
            }
            _ => transpose(lanes, length),
        }
    }

    /// The same lanes, as taken from one new vector.
    fn in_one_vector(&mut self, lanes: &[ValueId]) -> Scalars {
        let parts = self.parts_of_lanes(lanes);
        self.scalars_of(parts)
    }

    /// The same lanes, as taken from new vectors that each fill a register.
    fn in_registers(&mut self, lanes: &[ValueId]) -> Scalars {
        let per_register = REGISTER_BITS.div_ceil(self.code.ty(lanes[0]).bits());
        let groups = lanes.chunks(per_register as usize);
        groups.flat_map(|group| self.in_one_vector(group)).collect()
    }

    fn load_element(&mut self, element: Type, address: ValueId, position: usize) -> ValueId {
        let offset = position as i64 * i64::from(element.bytes());
        self.code.load(element, address, offset, Access::PLAIN)
    }

    /// The type in which one access moves these lanes. Only the elements are known to be aligned.
    fn unaligned_vector(&self, element: Type, lane_count: usize) -> Option<Type> {
        let vector = Type::vector(element, lane_count.try_into().ok()?)?;
        (!self.context.target.features.needs_aligned_access).then_some(vector)
    }

    fn load_lanes(&mut self, element: Type, lane_count: usize, address: ValueId) -> Scalars {
        let Some(ty) = self.unaligned_vector(element, lane_count) else {
            let load = |position| self.load_element(element, address, position);
            return (0..lane_count).map(load).collect();
        };
        let vector = self.code.load(ty, address, 0, Access::PLAIN);
        self.scalars_of(Scalars::from_slice(&[vector]))
    }

    /// Loads lanes into vectors of this length, so that one shuffle moves each into another such.
    fn load_padded(
        &mut self,
        element: Type,
        count: usize,
        length: usize,
        address: ValueId,
    ) -> Scalars {
        let mut lanes = self.load_lanes(element, count, address);
        let padding = self.values_mut().undefined(element);
        lanes.resize(count.next_multiple_of(length), padding);
        let groups = lanes.chunks(length);
        groups.flat_map(|group| self.in_one_vector(group)).collect()
    }

    fn store_lanes(&mut self, lanes: &[ValueId], per_store: usize, address: ValueId) {
        let element = self.code.ty(lanes[0]);
        let vector = self.unaligned_vector(element, per_store);
        let mut offset = 0;
        for group in lanes.chunks(vector.map_or(1, |_| per_store)) {
            let value = self.parts_of_lanes(group)[0];
            self.code.store(value, address, offset, Access::PLAIN);
            offset += i64::from(self.code.ty(value).bytes());
        }
    }
}
