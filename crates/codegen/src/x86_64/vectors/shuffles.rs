//! Shuffles of two registers.
//!
//! The cheapest patterns are tried first. What none of them matches is a permutation of each
//! register, and a blend of the two results.

use ir_core::Lane::{self, *};
use ir_core::ValueId;
use ir_core::native::x86_64::*;

use super::Sse;
use super::widths::unpack;
use crate::legalise::vectors::lowering::{Half, Selection};

/// The immediate of `pshufd` and its like, which has two bits for the source of each lane.
pub(super) fn order(sources: [u8; 4]) -> u8 {
    let fields = sources.iter().rev();
    fields.fold(0, |immediate, source| immediate << 2 | source & 3)
}

pub(super) fn lane_count(selection: Selection) -> u8 {
    selection.indices().len() as u8
}

pub(super) fn lane_of(selection: Selection) -> Lane {
    match lane_count(selection) {
        16 => I8,
        8 => I16,
        4 => I32,
        _ => I64,
    }
}

/// Changes each index that matters.
pub(super) fn map(selection: Selection, change: impl Fn(u8) -> Option<u8>) -> Selection {
    Selection::new(selection.indices().iter().map(|index| change((*index)?)))
}

/// The same shuffle on lanes that are as wide as it allows.
pub(super) fn widest(selection: Selection) -> Selection {
    let merge = |pair: &[Option<u8>]| match *pair {
        [None, None] => Some(None),
        [Some(low), high] if low % 2 == 0 && high.is_none_or(|high| high == low + 1) => {
            Some(Some(low / 2))
        }
        [None, Some(high)] if high % 2 == 1 => Some(Some(high / 2)),
        _ => None,
    };
    let merged: Option<Vec<_>> = selection.indices().chunks(2).map(merge).collect();
    match merged {
        Some(indices) if indices.len() >= 2 => widest(Selection::new(indices)),
        _ => selection,
    }
}

/// Which half of two registers a shuffle interleaves, if it does. The indices of the second start
/// at `second`.
pub(super) fn interleaved_half(selection: Selection, second: u8) -> Option<Half> {
    let starts = [(Half::Low, 0), (Half::High, lane_count(selection) / 2)];
    let is_from = |start: u8| selection.matches(|at| start + at / 2 + at % 2 * second);
    let (half, _) = starts.into_iter().find(|&(_, start)| is_from(start))?;
    Some(half)
}

/// Which half of each double-width lane a shuffle packs together, if it does. The indices wrap
/// around at `total`.
pub(super) fn packed_half(selection: Selection, total: u8) -> Option<Half> {
    let starts = [(Half::Low, 0), (Half::High, 1)];
    let is_from = |start: u8| selection.matches(|at| (start + 2 * at) % total);
    let (half, _) = starts.into_iter().find(|&(_, start)| is_from(start))?;
    Some(half)
}

/// The half of a word that all the bytes of a shuffle come from, if there is one.
fn common_half_of_words(bytes: Selection) -> Option<Half> {
    let is_from = |parity| {
        bytes
            .indices()
            .iter()
            .flatten()
            .all(|index| index % 2 == parity)
    };
    let parities = [(Half::Low, 0), (Half::High, 1)];
    let (half, _) = parities.into_iter().find(|&(_, parity)| is_from(parity))?;
    Some(half)
}

pub(super) fn doubled(lane: Lane) -> Lane {
    super::by_width(lane, [I16, I32, I64, I64])
}

/// The same shuffle, with its operands swapped.
fn commuted(selection: Selection) -> Selection {
    map(selection, |index| Some(index ^ lane_count(selection)))
}

/// The part of a shuffle that reads its first operand.
fn from_first(selection: Selection) -> Selection {
    let count = lane_count(selection);
    map(selection, |index| (index < count).then_some(index))
}

fn is_empty(selection: Selection) -> bool {
    selection.indices().iter().all(Option::is_none)
}

impl Sse<'_, '_> {
    pub(super) fn shuffle(&mut self, selection: Selection, a: ValueId, b: ValueId) -> ValueId {
        let count = lane_count(selection);
        let swapped = commuted(selection);
        if a == b || is_empty(from_first(swapped)) {
            return self.permute(map(selection, |index| Some(index % count)), a);
        }
        if is_empty(from_first(selection)) {
            return self.permute(swapped, b);
        }
        if self.code.as_constant(b) == Some(0) {
            return self.shuffle_with_zeros(selection, a);
        }
        if self.code.as_constant(a) == Some(0) {
            return self.shuffle_with_zeros(swapped, b);
        }
        self.match_pattern(selection, a, b)
            .or_else(|| self.match_pattern(swapped, b, a))
            .unwrap_or_else(|| self.permute_and_combine(selection, a, b))
    }

    /// Emits a shuffle that has an instruction, or a short sequence, of its own.
    fn match_pattern(&mut self, selection: Selection, a: ValueId, b: ValueId) -> Option<ValueId> {
        let count = lane_count(selection);
        let lane = lane_of(selection);
        if let Some(half) = interleaved_half(selection, count) {
            return Some(self.native(unpack(half, lane), &[a, b]));
        }
        if selection.matches(|at| if at == 0 { count } else { at }) && count <= 4 {
            return Some(self.native(if count == 2 { MOVSD } else { MOVSS }, &[a, b]));
        }
        if let &[Some(low @ 0..2), Some(high @ 2..)] = selection.indices() {
            return Some(self.native_with(SHUFPD, &[a, b], low | (high - 2) << 1));
        }
        if lane.bits() < 32
            && let Some(half) = packed_half(selection, 2 * count)
        {
            return Some(self.pack_halves(half, doubled(lane), a, b));
        }
        let skipped = (1..count).find(|&skipped| selection.matches(|at| at + skipped))?;
        (lane.bits() < 32 || self.has(PALIGNR)).then(|| self.align(a, b, skipped * (16 / count)))
    }

    /// The 16 bytes that follow the first `skipped` of `low` and then `high`.
    pub(super) fn align(&mut self, low: ValueId, high: ValueId, skipped: u8) -> ValueId {
        if self.has(PALIGNR) {
            return self.native_with(PALIGNR, &[high, low], skipped);
        }
        let low = self.native_with(PSRLDQ, &[low], skipped);
        let high = self.native_with(PSLLDQ, &[high], 16 - skipped);
        self.native(POR, &[low, high])
    }

    /// Emits a shuffle whose second operand is zero.
    fn shuffle_with_zeros(&mut self, selection: Selection, a: ValueId) -> ValueId {
        let count = lane_count(selection);
        if let Some(shifted) = self.match_shift(selection, a) {
            return shifted;
        }
        let zero = self.zero();
        for zeros_start in [1, 0] {
            // Any lane of the zeros is as good as the one that an interleaving would take.
            let alternates = (0..).zip(selection.indices()).all(|(at, index): (u8, _)| {
                index.is_none_or(|index| (index >= count) == (at % 2 == zeros_start))
            });
            if alternates && let Some(half) = interleaved_half(from_first(selection), 0) {
                let operands = if zeros_start == 0 {
                    [zero, a]
                } else {
                    [a, zero]
                };
                return self.native(unpack(half, lane_of(selection)), &operands);
            }
        }
        self.permute_and_clear(from_first(selection), a)
    }

    /// Permutes a register, and clears the lanes that do not matter to `kept`.
    fn permute_and_clear(&mut self, kept: Selection, a: ValueId) -> ValueId {
        if self.has(PSHUFB) && !kept.matches(|at| at) {
            return self.look_up_bytes(kept, a);
        }
        let permuted = self.permute(kept, a);
        self.keep_lanes(kept, permuted)
    }

    /// Emits a shuffle that shifts lanes of some width by whole bytes. The lanes of its second
    /// operand, if it reads any, are zero.
    pub(super) fn match_shift(&mut self, selection: Selection, a: ValueId) -> Option<ValueId> {
        let bytes = selection.bytes();
        let shifts = [
            (2, PSLLW_IMM, PSRLW_IMM),
            (4, PSLLD_IMM, PSRLD_IMM),
            (8, PSLLQ_IMM, PSRLQ_IMM),
            (16, PSLLDQ, PSRLDQ),
        ];
        for (size, left, right) in shifts {
            let is_shift_by = |&distance: &i8| {
                (0..).zip(bytes.indices()).all(|(at, index): (i8, _)| {
                    let is_filled = !(0..size).contains(&(at % size - distance));
                    index.is_none_or(|index| match index as i8 {
                        16.. => is_filled,
                        index => !is_filled && index == at - distance,
                    })
                })
            };
            if let Some(distance) = (1 - size..size).find(is_shift_by) {
                let native = if distance > 0 { left } else { right };
                let unit = if size == 16 { 1 } else { 8 };
                return Some(self.native_with(native, &[a], unit * distance.unsigned_abs()));
            }
        }
        None
    }

    fn permute_and_combine(&mut self, selection: Selection, a: ValueId, b: ValueId) -> ValueId {
        let count = lane_count(selection);
        let parts = [(selection, a), (commuted(selection), b)];
        let parts = parts.map(|(selection, register)| (from_first(selection), register));
        let is_blend = parts.iter().all(|(part, _)| part.matches(|at| at));
        if count == 4 && !(is_blend && self.has(PBLENDW)) {
            return self.shuffle_doublewords(selection, a, b);
        }
        if count <= 8 && self.has(PBLENDW) {
            let permuted = parts.map(|(part, register)| self.permute(part, register));
            let is_second =
                |word: u8| parts[1].0.indices()[usize::from(word * count / 8)].is_some();
            let words = (0..8).map(|word| u8::from(is_second(word)) << word);
            return self.native_with(PBLENDW, &permuted, words.sum());
        }
        if !is_blend && let Some(result) = self.permute_and_interleave(parts) {
            return result;
        }
        if count == 16
            && !is_blend
            && !self.has(PSHUFB)
            && let Some(half) = common_half_of_words(selection)
        {
            let packed = self.pack_halves(half, I16, a, b);
            return self.permute(map(selection, |index| Some(index / 2)), packed);
        }
        let cleared = parts.map(|(part, register)| self.permute_and_clear(part, register));
        self.native(POR, &cleared)
    }

    /// Emits a shuffle whose lanes come from its two operands in turn.
    fn permute_and_interleave(&mut self, mut parts: [(Selection, ValueId); 2]) -> Option<ValueId> {
        let every_other = |part: Selection, first: usize| {
            let picked = part.indices().iter().copied().skip(first).step_by(2);
            let padded = picked.chain(std::iter::repeat(None));
            Selection::new(padded.take(part.indices().len()))
        };
        if is_empty(every_other(parts[0].0, 0)) {
            parts.swap(0, 1);
        }
        let [(even, a), (odd, b)] = parts;
        if !is_empty(every_other(even, 1)) || !is_empty(every_other(odd, 0)) {
            return None;
        }
        let a = self.permute(every_other(even, 0), a);
        let b = self.permute(every_other(odd, 1), b);
        Some(self.native(unpack(Half::Low, lane_of(even)), &[a, b]))
    }

    /// `shufps` takes each half of its result from one register. A half that needs both is gathered
    /// by another `shufps` first.
    fn shuffle_doublewords(&mut self, selection: Selection, a: ValueId, b: ValueId) -> ValueId {
        let register_of = |index: u8| if index < 4 { a } else { b };
        let [low, high] = [0, 2].map(|start| {
            let [first, second] = [start, start + 1].map(|at| selection.indices()[at]);
            let first = first.or(second).unwrap_or(0);
            let second = second.unwrap_or(first);
            let registers = [first, second].map(register_of);
            if registers[0] == registers[1] {
                return (registers[0], [first, second]);
            }
            let gather = order([first, first, second, second]);
            (self.native_with(SHUFPS, &registers, gather), [0, 2])
        });
        let (low, [i0, i1]) = low;
        let (high, [i2, i3]) = high;
        self.native_with(SHUFPS, &[low, high], order([i0, i1, i2, i3]))
    }
}
