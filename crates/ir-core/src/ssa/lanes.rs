//! How scalars and the lanes of vectors are packed for a call.
//!
//! SSA code has no vector type, so a vector is a list of scalar *lanes*. A *carrier* is a value
//! that a call passes or returns: one scalar, or the contents of one vector register. An `f64`
//! stands for the low half of such a register, and an `f128` for all of it.
//!
//! Invariant: unpacking the carriers gives back the lanes that were packed.

use smallvec::SmallVec;

use super::Builder;
use crate::target::VectorAbi;
use crate::{Op, Type, ValueId};

const VECTOR_REGISTER_BITS: u32 = 128;

type Lanes = SmallVec<[ValueId; 4]>;

/// How the lanes of one argument or result lie in its carriers. A scalar counts as one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneLayout {
    element: Type,
    lane_count: u32,
    /// The type that each lane is widened to.
    widened: Type,
    carrier: Type,
}

impl LaneLayout {
    /// The layout of a scalar. `is_extended` says that C extends it to an `int`.
    pub fn of_scalar(ty: Type, is_extended: bool) -> Self {
        Self::one_carrier_per_lane(ty, 1, is_extended)
    }

    /// The layout of a vector, or `None` if it needs several registers and its length is not a
    /// power of two.
    pub fn of_vector(
        abi: VectorAbi,
        element: Type,
        lane_count: u32,
        is_extended: bool,
    ) -> Option<Self> {
        let is_packed = abi.min_packed_lanes.is_some_and(|min| lane_count >= min);
        if !is_packed || element.bits() > 64 {
            return Some(Self::one_carrier_per_lane(element, lane_count, is_extended));
        }

        // As in LLVM, the lanes of a short integer vector are widened to fill this many bits.
        let min_vector_bits = match element {
            Type::Int(_) if abi.min_integer_bits > 0 && lane_count > 1 => abi.min_integer_bits,
            Type::BOOL => VECTOR_REGISTER_BITS,
            _ => 0,
        };
        let natural_bits = element.bits().next_power_of_two().max(8);
        let lane_bits = natural_bits.max(min_vector_bits / lane_count.next_power_of_two());
        let vector_bits = lane_count * lane_bits;
        if vector_bits > VECTOR_REGISTER_BITS && !lane_count.is_power_of_two() {
            return None;
        }

        let widened = if element.is_float() {
            element
        } else {
            Type::Int(lane_bits as u16)
        };
        let carrier = if vector_bits <= VECTOR_REGISTER_BITS / 2 {
            Type::F64
        } else {
            Type::F128
        };
        Some(Self {
            element,
            lane_count,
            widened,
            carrier,
        })
    }

    fn one_carrier_per_lane(element: Type, lane_count: u32, is_extended: bool) -> Self {
        let carrier = match element {
            Type::Int(..32) if is_extended => Type::I32,
            // AAPCS64 wants a whole byte for a `bool`, and LLVM passes one even if it is not asked.
            Type::BOOL => Type::I8,
            _ => element,
        };
        Self {
            element,
            lane_count,
            widened: carrier,
            carrier,
        }
    }

    /// The type of each carrier.
    pub fn carriers(self) -> impl Iterator<Item = Type> {
        let count = self.lane_count.div_ceil(self.lanes_per_carrier());
        std::iter::repeat_n(self.carrier, count as usize)
    }

    fn lanes_per_carrier(self) -> u32 {
        self.carrier.bits() / self.widened.bits()
    }
}

impl Builder<'_> {
    /// Packs `lanes` for a call, and appends their carriers to `carriers`.
    pub fn pack_lanes(
        &mut self,
        layout: LaneLayout,
        lanes: &[ValueId],
        is_signed: bool,
        carriers: &mut impl Extend<ValueId>,
    ) {
        for group in lanes.chunks(layout.lanes_per_carrier() as usize) {
            let mut widened = Lanes::new();
            for &lane in group {
                widened.push(self.resize(lane, layout.widened, is_signed));
            }
            let carrier = if layout.widened == layout.carrier {
                widened[0]
            } else {
                let joined = self.join_lanes(&widened);
                let padded = self.resize(joined, layout.carrier.as_int(), false);
                self.reinterpret(padded, layout.carrier)
            };
            carriers.extend([carrier]);
        }
    }

    /// Takes the carriers of one value from `carriers`, and appends its lanes to `lanes`.
    pub fn unpack_lanes(
        &mut self,
        layout: LaneLayout,
        carriers: &mut impl Iterator<Item = ValueId>,
        lanes: &mut impl Extend<ValueId>,
    ) {
        let per_carrier = layout.lanes_per_carrier();
        let first_lanes = (0..layout.lane_count).step_by(per_carrier as usize);
        let mut widened = Lanes::new();
        for (first_lane, carrier) in first_lanes.zip(carriers) {
            if layout.widened == layout.carrier {
                widened.push(carrier);
            } else {
                let bits = self.reinterpret_as_int(carrier);
                let count = per_carrier.min(layout.lane_count - first_lane);
                self.split_lanes(bits, layout.widened, count, &mut widened);
            }
        }
        for lane in widened {
            lanes.extend([self.resize(lane, layout.element, false)]);
        }
    }

    /// Concatenates the bits of one or more lanes into an integer. The first lane is the lowest.
    pub fn join_lanes(&mut self, lanes: &[ValueId]) -> ValueId {
        if let &[lane] = lanes {
            return self.reinterpret_as_int(lane);
        }
        let (low_lanes, high_lanes) = lanes.split_at(lanes.len().next_power_of_two() / 2);
        let low = self.join_lanes(low_lanes);
        let high = self.join_lanes(high_lanes);
        let bits = self.ty(low).bits() + self.ty(high).bits();
        self.compute(Op::Concat, Type::Int(bits as u16), &[low, high])
    }

    /// Cuts `count` lanes from the low end of an integer, and appends them to `lanes`.
    pub fn split_lanes(
        &mut self,
        joined: ValueId,
        element: Type,
        count: u32,
        lanes: &mut impl Extend<ValueId>,
    ) {
        for index in 0..count {
            let shifted = self.binary_with(Op::LShr, joined, (index * element.bits()).into());
            let bits = self.resize(shifted, element.as_int(), false);
            lanes.extend([self.reinterpret(bits, element)]);
        }
    }

    /// Returns the bits of `value` as another type of the same width.
    pub fn reinterpret(&mut self, value: ValueId, ty: Type) -> ValueId {
        self.compute(Op::Bitcast, ty, &[value])
    }

    /// Returns the bits of `value` as an integer of the same width.
    pub fn reinterpret_as_int(&mut self, value: ValueId) -> ValueId {
        self.reinterpret(value, self.ty(value).as_int())
    }
}
