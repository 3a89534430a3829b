//! How scalars and the lanes of vectors are packed for a call.
//!
//! A *carrier* is a value that a call passes or returns: one scalar, or up to 128 bits of a vector
//! register. An `f64` stands for the low 64 of those, and an `f128` for all. A wider register takes
//! several carriers.
//!
//! No ABI says how a vector of odd length or of odd lanes travels, so the rules are those of LLVM's
//! type legaliser: pad the vector or widen its lanes to fit a register, or else pass each lane.
//!
//! Invariant: unpacking the carriers gives back the lanes that were packed.

use smallvec::SmallVec;

use super::Builder;
use crate::target::VectorAbi;
use crate::{Lane, Op, Type, ValueId};

const CARRIER_BITS: u32 = 128;
const WORD_BITS: u32 = 64;

type Lanes = SmallVec<[ValueId; 4]>;

/// How the lanes of one argument or result lie in its carriers. A scalar counts as one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneLayout {
    element: Type,
    lane_count: u32,
    /// The type that each lane is widened to.
    widened: Type,
    carrier: Type,
    /// How many carriers share a vector register, or `None` if the lanes travel as scalars.
    per_register: Option<u32>,
}

impl LaneLayout {
    /// The layout of a scalar. `is_extended` says that C extends it to an `int`, or to a word.
    pub fn of_scalar(ty: Type, is_extended: bool) -> Self {
        Self::one_carrier_per_lane(ty, 1, is_extended)
    }

    /// The layout of a vector, or `None` if the target has none for it. `register_bits` is the
    /// width of the widest vector register.
    pub fn of_vector(
        abi: VectorAbi,
        register_bits: u32,
        element: Type,
        lane_count: u32,
    ) -> Option<Self> {
        let widened = match abi {
            _ if element.bits() > WORD_BITS => None,
            VectorAbi::Scalars => None,
            VectorAbi::Packed if lane_count == 1 => None,
            VectorAbi::Packed => Some(packed_lane(element, lane_count)?),
            VectorAbi::Sse => sse_lane(element, lane_count, register_bits),
            VectorAbi::Neon => neon_lane(element, lane_count),
            VectorAbi::Simd128 => simd128_lane(element, lane_count),
        };
        let Some(widened) = widened else {
            let mut layout = Self::one_carrier_per_lane(element, lane_count, false);
            if abi == VectorAbi::Neon && element == Type::I64 {
                // Each lane travels as a vector of one.
                layout.carrier = Type::F64;
            }
            return Some(layout);
        };
        let vector_bits = lane_count * widened.bits();
        let carrier = if abi == VectorAbi::Simd128 {
            Type::V128
        } else if vector_bits <= WORD_BITS {
            Type::F64
        } else {
            Type::F128
        };
        Some(Self {
            element,
            lane_count,
            widened,
            carrier,
            per_register: Some(vector_bits.min(register_bits).div_ceil(CARRIER_BITS)),
        })
    }

    fn one_carrier_per_lane(element: Type, lane_count: u32, is_extended: bool) -> Self {
        let carrier = match element {
            Type::Int(..=32) if is_extended => Type::I32,
            Type::Int(33..=64) if is_extended => Type::I64,
            // A wide integer travels in whole words.
            Type::Int(bits @ 65..) => Type::Int(bits.next_multiple_of(WORD_BITS as u16)),
            // AAPCS64 wants a whole byte for a `bool`, and LLVM passes one even if it is not asked.
            Type::BOOL => Type::I8,
            _ => element,
        };
        Self {
            element,
            lane_count,
            widened: carrier,
            carrier,
            per_register: None,
        }
    }

    /// How many carriers share a vector register, or `None` if the lanes travel as scalars.
    pub fn carriers_per_register(self) -> Option<u32> {
        self.per_register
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

/// Whether vector registers have lanes of this type.
fn is_lane_type(element: Type) -> bool {
    matches!(element.bits(), 8 | 16 | 32 | 64)
}

/// The narrowest integer lane that holds `element`, and of which `count` fill at least `min_bits`.
fn promoted_lane(element: Type, count: u32, min_bits: u32) -> Type {
    let natural_bits = element.bits().next_power_of_two().max(8);
    Type::Int(natural_bits.max(min_bits / count.next_power_of_two()) as u16)
}

/// The type that the lanes have side by side, or `None` for a long vector of odd length.
fn packed_lane(element: Type, count: u32) -> Option<Type> {
    let lane = match element {
        Type::BOOL => promoted_lane(element, count, CARRIER_BITS),
        Type::Int(_) => promoted_lane(element, count, 0),
        Type::Float(_) | Type::BF16 | Type::Vector(..) => element,
    };
    (count.is_power_of_two() || count * lane.bits() <= CARRIER_BITS).then_some(lane)
}

/// The type that the lanes have in x86-64's vector registers, or `None` if they travel as scalars.
fn sse_lane(element: Type, count: u32, register_bits: u32) -> Option<Type> {
    let padded_bits = count.next_power_of_two() * element.bits();
    let is_short_of_halves =
        element.is_float() && element.bits() == 16 && padded_bits < CARRIER_BITS;
    if is_short_of_halves {
        Some(element)
    } else if count == 1 {
        None
    } else if is_lane_type(element) {
        let fills_register = (CARRIER_BITS..=register_bits).contains(&padded_bits);
        (count.is_power_of_two() || fills_register).then_some(element)
    } else {
        let lane = promoted_lane(element, count, CARRIER_BITS);
        (count.is_power_of_two() && count * lane.bits() <= register_bits).then_some(lane)
    }
}

/// The type that the lanes have in AArch64's vector registers, or `None` if they travel as scalars.
fn neon_lane(element: Type, count: u32) -> Option<Type> {
    let padded_bits = count.next_power_of_two() * element.bits();
    if count == 1 {
        let is_half = element.is_float() && element.bits() == 16;
        (is_lane_type(element) && !is_half).then_some(element)
    } else if !count.is_power_of_two() {
        let fills_register = (WORD_BITS..=CARRIER_BITS).contains(&padded_bits);
        (is_lane_type(element) && fills_register).then_some(element)
    } else if element.is_float() {
        Some(element)
    } else {
        let lane = promoted_lane(element, count, WORD_BITS);
        (is_lane_type(element) || count * lane.bits() <= CARRIER_BITS).then_some(lane)
    }
}

/// The type that the lanes have in Wasm's `v128`, or `None` if they travel as scalars.
fn simd128_lane(element: Type, count: u32) -> Option<Type> {
    if element.is_float() && element.bits() == 16 {
        None
    } else if is_lane_type(element) {
        let fills_register = count.next_power_of_two() * element.bits() == CARRIER_BITS;
        (count.is_power_of_two() || fills_register).then_some(element)
    } else {
        let lane = promoted_lane(element, count, CARRIER_BITS);
        (count > 1 && count * lane.bits() == CARRIER_BITS).then_some(lane)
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
                if layout.carrier.bits() == CARRIER_BITS && Lane::of(layout.widened).is_some() {
                    // Padding with lanes keeps the vector in its register.
                    let padding = self.function.values.undefined(layout.widened);
                    widened.resize(layout.lanes_per_carrier() as usize, padding);
                }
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
        if let Some(vector) = self.vector(lanes) {
            return self.reinterpret_as_int(vector);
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
        if let Some(ty) = Type::vector(element, count) {
            let bits = self.ty(joined).bits();
            let padded = Type::vector(element, bits / element.bits());
            let ty = padded
                .filter(|it| it.bits() == bits && bits > ty.bits())
                .unwrap_or(ty);
            let sized = self.resize(joined, ty.as_int(), false);
            let vector = self.reinterpret(sized, ty);
            let mut all = Lanes::new();
            self.extract_lanes(vector, &mut all);
            return lanes.extend(all.into_iter().take(count as usize));
        }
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
