//! Shuffles of one register.
//!
//! `pshufd` does any shuffle of doublewords, and SSSE3's `pshufb` any at all. Without that, words
//! can be moved only within a half, and bytes only as words that are then shifted and masked.

use ir_core::Lane::*;
use ir_core::Op::{LShr, Shl};
use ir_core::ValueId;
use ir_core::native::x86_64::*;

use super::Sse;
use super::shuffles::{
    doubled, interleaved_half, lane_count, lane_of, map, order, packed_half, widest,
};
use super::widths::unpack;
use crate::legalise::vectors::lowering::{Half, Selection};

/// `pshufb` gives zero for this index.
const ZERO_BYTE: u8 = 0x80;

/// The immediate for four lanes, in which one that does not matter stays where it is.
fn order_of(indices: &[Option<u8>]) -> u8 {
    order([0, 1, 2, 3].map(|at| indices[usize::from(at)].unwrap_or(at)))
}

/// Whether each word comes from its own half of the register.
fn stays_in_halves(words: Selection) -> bool {
    let mut indices = (0..).zip(words.indices());
    indices.all(|(at, index)| index.is_none_or(|index| index / 4 == at / 4))
}

/// If each two neighbouring lanes of the result are one lane twice, the indices of those lanes.
fn repeated_lanes(selection: Selection) -> Option<Selection> {
    let repeated = |pair: &[Option<u8>]| match *pair {
        [Some(low), Some(high)] if low != high => None,
        _ => Some(pair[0].or(pair[1])),
    };
    let indices: Option<Vec<_>> = selection.indices().chunks(2).map(repeated).collect();
    Some(Selection::new(indices?))
}

impl Sse<'_, '_> {
    pub(super) fn permute(&mut self, selection: Selection, a: ValueId) -> ValueId {
        if selection.matches(|at| at) {
            return a;
        }
        let selection = widest(selection);
        let lane = lane_of(selection);
        if let &[low, high] = selection.indices() {
            let halves = |index: Option<u8>| [0, 1].map(|half| Some(2 * index? + half));
            let doublewords = [halves(low), halves(high)].concat();
            return self.native_with(PSHUFD, &[a], order_of(&doublewords));
        }
        if lane == I32 {
            return self.native_with(PSHUFD, &[a], order_of(selection.indices()));
        }
        if let Some(half) = interleaved_half(selection, 0) {
            return self.native(unpack(half, lane), &[a, a]);
        }
        if lane == I16 && stays_in_halves(selection) {
            return self.permute_halves(selection, a);
        }
        if let Some(shifted) = self.match_shift(selection, a) {
            return shifted;
        }
        if self.has(PSHUFB) {
            return self.look_up_bytes(selection, a);
        }
        self.match_sequence(selection, a)
            .unwrap_or_else(|| match lane {
                I16 => self.permute_words(selection, a),
                _ => self.permute_bytes(selection, a),
            })
    }

    /// Emits a `pshufb`, which clears the lanes that do not matter.
    pub(super) fn look_up_bytes(&mut self, selection: Selection, a: ValueId) -> ValueId {
        let bytes = selection.bytes();
        let indices = std::array::from_fn(|at| bytes.indices()[at].unwrap_or(ZERO_BYTE));
        let indices = self.code.constant(u128::from_le_bytes(indices));
        self.native(PSHUFB, &[a, indices])
    }

    /// Emits a shuffle of bytes or words that takes two or three instructions of SSE2.
    fn match_sequence(&mut self, selection: Selection, a: ValueId) -> Option<ValueId> {
        let count = lane_count(selection);
        let lane = lane_of(selection);
        if let Some(repeated) = repeated_lanes(selection) {
            let mut halves = repeated
                .indices()
                .iter()
                .flatten()
                .map(|it| it / (count / 2));
            let first = halves.next()?;
            if halves.all(|half| half == first) {
                let half = if first == 0 { Half::Low } else { Half::High };
                let pairs = self.native(unpack(half, lane), &[a, a]);
                return Some(self.permute(map(repeated, |it| Some(it % (count / 2))), pairs));
            }
        }
        if let Some(half) = packed_half(selection, count) {
            return Some(self.pack_halves(half, doubled(lane), a, a));
        }
        let turn = (1..count).find(|&turn| selection.matches(|at| (at + turn) % count))?;
        Some(self.align(a, a, turn * (16 / count)))
    }

    /// Moves words within each half of the register.
    fn permute_halves(&mut self, words: Selection, mut a: ValueId) -> ValueId {
        for (native, indices) in [PSHUFLW, PSHUFHW]
            .into_iter()
            .zip(words.indices().chunks(4))
        {
            let immediate = order_of(indices);
            if immediate != order([0, 1, 2, 3]) {
                a = self.native_with(native, &[a], immediate);
            }
        }
        a
    }

    /// Brings to each half the doublewords that it needs, and moves the words within it. If a half
    /// needs more than two, the words from each half of the source are placed separately.
    fn permute_words(&mut self, words: Selection, a: ValueId) -> ValueId {
        let mut doublewords = [None; 4];
        let mut within_halves = [None; 8];
        for (at, index) in words.indices().iter().enumerate() {
            let Some(index) = index else { continue };
            let start = at / 4 * 2;
            let is_usable = |&place: &usize| doublewords[place].is_none_or(|it| it == index / 2);
            let Some(place) = (start..start + 2).find(is_usable) else {
                let parts = [0, 1].map(|half| map(words, |it| (it / 4 == half).then_some(it)));
                let placed = parts.map(|part| {
                    let permuted = self.permute(part, a);
                    self.keep_lanes(part, permuted)
                });
                return self.native(POR, &placed);
            };
            doublewords[place] = Some(index / 2);
            within_halves[at] = Some(2 * place as u8 + index % 2);
        }
        let gathered = self.permute(Selection::new(doublewords), a);
        self.permute_halves(Selection::new(within_halves), gathered)
    }

    /// Each byte is in the low or the high half of a word, at its source and in the result. The bytes
    /// of each of those four kinds are placed by one shuffle of words.
    fn permute_bytes(&mut self, bytes: Selection, a: ValueId) -> ValueId {
        let mut result = None;
        let mut previous: Option<(Selection, ValueId)> = None;
        for (from, to) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
            let of_this_kind = |(at, index): (u8, &Option<u8>)| {
                index.filter(|index| at % 2 == to && index % 2 == from)
            };
            let part = Selection::new((0..).zip(bytes.indices()).map(of_this_kind));
            if part.indices().iter().all(Option::is_none) {
                continue;
            }
            let word_of = |pair: &[Option<u8>]| Some(pair[usize::from(to)]? / 2);
            let words = Selection::new(part.indices().chunks(2).map(word_of));
            let permuted = match previous {
                Some((same, permuted)) if same == words => permuted,
                _ => self.permute(words, a),
            };
            previous = Some((words, permuted));
            let mut placed = match (from, to) {
                (0, 1) => self.shift_by(Shl, I16, permuted, 8),
                (1, 0) => self.shift_by(LShr, I16, permuted, 8),
                _ => permuted,
            };
            // A shift has cleared the other byte of each word already.
            if from == to || words.indices().contains(&None) {
                placed = self.keep_lanes(part, placed);
            }
            result = Some(match result {
                Some(others) => self.native(POR, &[others, placed]),
                None => placed,
            });
        }
        result.unwrap_or(a)
    }

    /// Clears the lanes that do not matter to a shuffle.
    pub(super) fn keep_lanes(&mut self, selection: Selection, a: ValueId) -> ValueId {
        let bytes = selection.bytes();
        let mask = std::array::from_fn(|at| bytes.indices()[at].map_or(0, |_| u8::MAX));
        let mask = self.code.constant(u128::from_le_bytes(mask));
        self.native(PAND, &[a, mask])
    }
}
