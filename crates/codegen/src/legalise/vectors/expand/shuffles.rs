//! Brings a shuffle into the form that targets expect, and makes one that they lack from others.

use ir_core::{Lane, Op, ValueId};

use crate::legalise::vectors::ValueList;
use crate::legalise::vectors::emitter::{Emitter, wider};
use crate::legalise::vectors::lowering::{Half, Narrowing, Selection, VectorCode, VectorOp};

/// A shuffle of two registers.
#[derive(Clone, Copy)]
struct Shuffle {
    lane: Lane,
    selection: Selection,
    a: ValueId,
    b: ValueId,
}

impl Shuffle {
    fn map(self, change: impl Fn(u8) -> Option<u8>) -> Selection {
        let indices = self.selection.indices().iter();
        Selection::new(indices.map(|index| change((*index)?)))
    }

    /// The same shuffle on lanes of twice the width, if it moves only aligned pairs.
    fn widened(self) -> Option<Self> {
        if self.lane.bits() == 64 {
            return None;
        }
        let mut pairs = Vec::new();
        for pair in self.selection.indices().chunks(2) {
            pairs.push(match *pair {
                [None, None] => None,
                [Some(low), high] if low % 2 == 0 && high.is_none_or(|it| it == low + 1) => {
                    Some(low / 2)
                }
                [None, Some(high)] if high % 2 == 1 => Some(high / 2),
                _ => return None,
            });
        }
        Some(Self {
            lane: if self.lane.is_float() {
                Lane::F64
            } else {
                wider(self.lane)
            },
            selection: Selection::new(pairs),
            ..self
        })
    }
}

impl Emitter<'_, '_, '_> {
    /// Shuffles two registers. `index` gives the source of each lane of the result.
    pub(in crate::legalise::vectors) fn pick(
        &mut self,
        lane: Lane,
        a: ValueId,
        b: ValueId,
        index: impl Fn(u8) -> Option<u8>,
    ) -> ValueId {
        self.shuffle(
            lane,
            Selection::new((0..lane.per_register()).map(index)),
            a,
            b,
        )
    }

    /// Does the same, but only if the target has that shuffle.
    pub(in crate::legalise::vectors) fn ask_to_pick(
        &mut self,
        lane: Lane,
        a: ValueId,
        b: ValueId,
        index: impl Fn(u8) -> Option<u8>,
    ) -> Option<ValueId> {
        let selection = Selection::new((0..lane.per_register()).map(index));
        let shuffle = self.normalise(lane, selection, a, b);
        self.ask_to_shuffle(shuffle)
    }

    /// Takes the lanes in one half of two registers in turn.
    pub(in crate::legalise::vectors) fn interleave(
        &mut self,
        half: Half,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let count = lane.per_register();
        let first = if half == Half::Low { 0 } else { count / 2 };
        self.pick(lane, a, b, |index| {
            Some(first + index / 2 + index % 2 * count)
        })
    }

    pub(in crate::legalise::vectors) fn shuffle(
        &mut self,
        lane: Lane,
        selection: Selection,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let shuffle = self.normalise(lane, selection, a, b);
        self.ask_to_shuffle(shuffle)
            .unwrap_or_else(|| self.expand_shuffle(shuffle))
    }

    fn normalise(&self, lane: Lane, selection: Selection, a: ValueId, b: ValueId) -> Shuffle {
        let count = lane.per_register();
        let mut shuffle = Shuffle {
            lane,
            selection,
            a,
            b,
        };
        let source = |index: u8| if index < count { a } else { b };
        shuffle.selection = shuffle.map(|it| Some(it).filter(|_| !self.is_undefined(source(it))));
        let mut sources = shuffle
            .selection
            .indices()
            .iter()
            .flatten()
            .map(|&it| source(it));
        let first = sources.next().unwrap_or(a);
        if sources.all(|other| other == first) {
            shuffle.selection = shuffle.map(|index| Some(index % count));
            shuffle.a = first;
            shuffle.b = first;
        }
        while let Some(widened) = shuffle.widened() {
            shuffle = widened;
        }
        shuffle
    }

    fn ask_to_shuffle(&mut self, shuffle: Shuffle) -> Option<ValueId> {
        let Shuffle {
            lane,
            selection,
            a,
            b,
        } = shuffle;
        if selection.matches(|index| index) {
            return Some(a);
        }
        self.ask_target(VectorOp::Shuffle(selection), lane, &[a, b])
    }

    fn expand_shuffle(&mut self, shuffle: Shuffle) -> ValueId {
        let Shuffle {
            lane,
            selection,
            a,
            b,
        } = shuffle;
        let count = lane.per_register();
        let lane_total = if a == b { count } else { 2 * count };
        if lane.bits() <= 16 {
            for parity in 0..2 {
                if selection.matches(|index| (2 * index + parity) % lane_total) {
                    let distance = u32::from(parity) * lane.bits();
                    let low = self.shift_by(Op::LShr, wider(lane), a, distance);
                    let high = if a == b {
                        low
                    } else {
                        self.shift_by(Op::LShr, wider(lane), b, distance)
                    };
                    return self.emit(VectorOp::Narrow(Narrowing::Wrap), wider(lane), &[low, high]);
                }
            }
        }
        if a != b {
            let first = shuffle.map(|index| Some(index).filter(|&it| it < count));
            let first = self.shuffle(lane, first, a, a);
            let second = self.shuffle(lane, shuffle.map(|index| index.checked_sub(count)), b, b);
            let is_first = |index: &Option<u8>| index.is_some_and(|index| index < count);
            let lanes = selection
                .indices()
                .iter()
                .map(|it| u64::from(is_first(it)).wrapping_neg());
            let mask = self.constant_of(lane, lanes);
            return self.select(lane, mask, first, second);
        }
        if lane == Lane::I8 {
            return self.shuffle_bytes_as_words(selection, a);
        }
        self.shuffle_scalars(lane, selection, a, b)
    }

    /// Brings the bytes for the even lanes into place with one shuffle of 16-bit lanes, and those
    /// for the odd lanes with another.
    fn shuffle_bytes_as_words(&mut self, selection: Selection, a: ValueId) -> ValueId {
        let lane = Lane::I16;
        let low_bytes = self.binary_with(Op::And, lane, a, 0xff);
        let high_bytes = self.shift_by(Op::LShr, lane, a, 8);
        let [even, odd] = [0, 1].map(|parity| {
            self.pick(lane, low_bytes, high_bytes, |word| {
                let byte = selection.indices()[usize::from(2 * word + parity)]?;
                Some(byte / 2 + byte % 2 * lane.per_register())
            })
        });
        // A lane that does not matter may have got garbage in its upper byte.
        let even = self.binary_with(Op::And, lane, even, 0xff);
        let odd = self.shift_by(Op::Shl, lane, odd, 8);
        self.binary(Op::Or, lane, even, odd)
    }

    /// Moves one lane at a time.
    pub(super) fn shuffle_scalars(
        &mut self,
        lane: Lane,
        selection: Selection,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let count = lane.per_register();
        let mut lanes = ValueList::new();
        for &index in selection.indices() {
            lanes.push(match index {
                Some(index) => self.extract(lane, if index < count { a } else { b }, index % count),
                None => self.builder.function.values.undefined(lane.ty()),
            });
        }
        self.build(lane, &lanes)
    }
}
