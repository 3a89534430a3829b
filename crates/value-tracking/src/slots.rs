//! Slots that share bytes of the frame, and so alias.
//!
//! Slots of one role at one offset are the same storage, for which the largest of them stands. Any
//! other overlap means that a write to one slot clobbers the shared bits of the other.

use std::cmp::Reverse;

use ir_core::graph::Lists;
use ir_core::{EntityRef, Frame, Place, SecondaryMap, SlotId, Storage};

/// No place reaches further into a slot than this many bytes.
const MAX_PLACE_BYTES: u64 = (u16::MAX as u64).div_ceil(8);

pub(crate) struct SlotAliases<'a> {
    frame: &'a Frame,
    representatives: SecondaryMap<SlotId, Option<SlotId>>,
    /// For each representative, the others that share a byte with it.
    overlapping: Lists<SlotId>,
}

impl<'a> SlotAliases<'a> {
    pub(crate) fn new(frame: &'a Frame) -> Self {
        let start = |slot| frame.offset_from_cfa(slot);
        let identity = |slot| (start(slot), frame.slots[slot].role);
        let mut sorted: Vec<SlotId> = frame.slots.keys().collect();
        sorted.sort_by_key(|&slot| (identity(slot), Reverse(frame.slots[slot].size)));

        let mut representatives = SecondaryMap::new();
        let mut distinct = Vec::new();
        for same in sorted.chunk_by(|&a, &b| identity(a) == identity(b)) {
            distinct.push(same[0]);
            for &slot in &same[1..] {
                representatives[slot] = Some(same[0]);
            }
        }

        let mut pairs = Vec::new();
        for (index, &slot) in distinct.iter().enumerate() {
            let end = start(slot) + frame.slots[slot].size.min(MAX_PLACE_BYTES) as i64;
            let later = distinct[index + 1..].iter();
            for &other in later.take_while(|&&other| start(other) < end) {
                pairs.push((slot.index(), other));
                pairs.push((other.index(), slot));
            }
        }
        Self {
            frame,
            representatives,
            overlapping: Lists::grouped(frame.slots.len(), pairs.iter().copied()),
        }
    }

    /// Whether a slot has a byte in common with any other.
    pub(crate) fn shares_bytes(&self, slot: SlotId) -> bool {
        self.representatives[slot].is_some() || !self.overlapping[slot.index()].is_empty()
    }

    /// The same bits, in the slot that stands for the place's own.
    pub(crate) fn canonical(&self, mut place: Place) -> Place {
        if let Storage::Slot(slot) = place.storage
            && let Some(representative) = self.representatives[slot]
        {
            place.storage = Storage::Slot(representative);
        }
        place
    }

    /// The bits of other slots that a write to a canonical place overwrites.
    pub(crate) fn overwritten_with(&self, place: Place) -> impl Iterator<Item = Place> {
        let slot = match place.storage {
            Storage::Slot(slot) => Some(slot),
            _ => None,
        };
        slot.into_iter().flat_map(move |slot| {
            let others = self.overlapping[slot.index()].iter();
            others.filter_map(move |&other| {
                let bytes = self.frame.offset_from_cfa(slot) - self.frame.offset_from_cfa(other);
                let in_other = |bit: u32| (8 * bytes + i64::from(bit)).clamp(0, u16::MAX.into());
                let start = in_other(place.offset.into()) as u16;
                let end = in_other(place.end()) as u16;
                (start < end).then_some(Place {
                    storage: Storage::Slot(other),
                    offset: start,
                    bits: end - start,
                })
            })
        })
    }
}
