//! Shuffles. One that a single instruction does is recognised, and the rest look up a table.

use ir_core::native::aarch64::Arrangement;
use ir_core::{Lane, ValueId};

use super::Neon;
use crate::legalise::vectors::lowering::Selection;

const REGISTER_BYTES: u8 = 16;

/// An index that is past any table. `tbl` gives zero for it, and `tbx` leaves the byte as it is.
const OUTSIDE: u8 = u8::MAX;

/// The index that an instruction picks for a position, in registers of this many lanes.
type Pattern = fn(position: u8, count: u8) -> u8;

const PERMUTATIONS: [(&str, Pattern); 6] = [
    ("zip1", |at, count| at / 2 + at % 2 * count),
    ("zip2", |at, count| at / 2 + at % 2 * count + count / 2),
    ("uzp1", |at, _| 2 * at),
    ("uzp2", |at, _| 2 * at + 1),
    ("trn1", |at, count| at / 2 * 2 + at % 2 * count),
    ("trn2", |at, count| at / 2 * 2 + at % 2 * count + 1),
];

/// A shuffle, with its operands in one of their two orders.
struct Shuffle {
    selection: Selection,
    lane: Lane,
    operands: [ValueId; 2],
}

impl Shuffle {
    fn count(&self) -> u8 {
        self.lane.per_register()
    }

    /// How many different lanes the operands have.
    fn source_count(&self) -> u8 {
        let [a, b] = self.operands;
        if a == b {
            self.count()
        } else {
            2 * self.count()
        }
    }

    fn matches(&self, expected: impl Fn(u8) -> u8) -> bool {
        let wrapped = |position| expected(position) % self.source_count();
        self.selection.matches(wrapped)
    }

    /// Like [`Self::matches`], if `expected` counts only the lanes of the operands' low halves.
    fn matches_low_halves(&self, expected: impl Fn(u8) -> u8) -> bool {
        let half = self.count() / 2;
        let in_whole = |index: u8| index / half * self.count() + index % half;
        self.picks().all(|(position, index)| {
            position < half && index == in_whole(expected(position)) % self.source_count()
        })
    }

    fn swapped(&self) -> Self {
        let [a, b] = self.operands;
        let swap =
            |index: &Option<u8>| Some((index.as_ref()? + self.count()) % self.source_count());
        Self {
            selection: Selection::new(self.selection.indices().iter().map(swap)),
            lane: self.lane,
            operands: [b, a],
        }
    }

    /// The position and the index of each lane that matters.
    fn picks(&self) -> impl Iterator<Item = (u8, u8)> {
        let lanes = (0..).zip(self.selection.indices());
        lanes.filter_map(|(position, &index)| Some((position, index?)))
    }
}

impl Neon<'_, '_> {
    pub(super) fn shuffle(
        &mut self,
        selection: Selection,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let shuffle = Shuffle {
            selection,
            lane,
            operands: [a, b],
        };
        let swapped = shuffle.swapped();
        let both_orders = [&shuffle, &swapped];
        // An insertion comes second, since it overwrites an operand that may have to be copied.
        for attempt in [Self::permute, Self::permute_low_halves, Self::insert_one] {
            if let Some(result) = both_orders.iter().find_map(|order| attempt(self, order)) {
                return result;
            }
        }
        if self.code.as_constant(a) == Some(0) {
            self.look_up(&swapped)
        } else {
            self.look_up(&shuffle)
        }
    }

    /// Emits the one instruction that does a shuffle, if there is one.
    fn permute(&mut self, shuffle: &Shuffle) -> Option<ValueId> {
        let [a, b] = shuffle.operands;
        let count = shuffle.count();
        if shuffle.matches(|position| position) {
            return Some(a);
        }
        if let Some(index) = (0..count).find(|&index| shuffle.matches(|_| index)) {
            return Some(self.splat_lane(shuffle.lane, a, index));
        }
        for (mnemonic, pattern) in PERMUTATIONS {
            if shuffle.matches(|position| pattern(position, count)) {
                return Some(self.whole(mnemonic, shuffle.lane, &[a, b]));
            }
        }
        if let Some(start) = (1..count).find(|start| shuffle.matches(|position| start + position)) {
            let start_byte = self.immediate(start * (REGISTER_BYTES / count));
            return Some(self.bytes("ext", &[a, b, start_byte]));
        }
        for group_bits in [16, 32, 64] {
            let group = (group_bits / shuffle.lane.bits()) as u8;
            if group > 1 && shuffle.matches(|position| position ^ (group - 1)) {
                return Some(self.reverse_within(group_bits, shuffle.lane, a));
            }
        }
        None
    }

    /// Emits the one instruction that does a shuffle of 64-bit vectors, if there is one.
    fn permute_low_halves(&mut self, shuffle: &Shuffle) -> Option<ValueId> {
        let [a, b] = shuffle.operands;
        let count = shuffle.count() / 2;
        for (mnemonic, pattern) in PERMUTATIONS {
            if count > 1 && shuffle.matches_low_halves(|position| pattern(position, count)) {
                return Some(self.arranged(mnemonic, Arrangement::low_half(shuffle.lane), &[a, b]));
            }
        }
        let start = (1..count).find(|start| shuffle.matches_low_halves(|at| start + at))?;
        let start_byte = self.immediate(start * (REGISTER_BYTES / shuffle.count()));
        Some(self.arranged("ext", Arrangement::low_half(Lane::I8), &[a, b, start_byte]))
    }

    /// Reverses the lanes within each group of this many bits.
    pub(super) fn reverse_within(&mut self, group_bits: u32, lane: Lane, a: ValueId) -> ValueId {
        self.whole(&format!("rev{group_bits}"), lane, &[a])
    }

    /// Emits a shuffle that changes just one lane of its first operand.
    fn insert_one(&mut self, shuffle: &Shuffle) -> Option<ValueId> {
        let mut changes = shuffle
            .picks()
            .filter(|(position, index)| position != index);
        let (position, index) = changes.next()?;
        if changes.next().is_some() {
            return None;
        }
        let source = shuffle.operands[usize::from(index / shuffle.count())];
        let source_index = index % shuffle.count();
        let a = shuffle.operands[0];
        Some(self.insert_lane(shuffle.lane, a, position, source, source_index))
    }

    /// A table of two registers would need them to be neighbours, so each is looked up in turn.
    fn look_up(&mut self, shuffle: &Shuffle) -> ValueId {
        let [a, b] = shuffle.operands;
        let from_a = self.byte_indices(shuffle, 0);
        let partial = self.bytes("tbl", &[a, from_a]);
        if a == b || self.code.as_constant(b) == Some(0) {
            return partial;
        }
        let from_b = self.byte_indices(shuffle, 1);
        self.bytes("tbx", &[partial, b, from_b])
    }

    /// A register with the indices of the bytes that come from one operand.
    fn byte_indices(&mut self, shuffle: &Shuffle, operand: u8) -> ValueId {
        let mut indices = [OUTSIDE; REGISTER_BYTES as usize];
        for (slot, &index) in indices.iter_mut().zip(shuffle.selection.bytes().indices()) {
            if let Some(index) = index
                && index / REGISTER_BYTES == operand
            {
                *slot = index % REGISTER_BYTES;
            }
        }
        self.code.constant(u128::from_le_bytes(indices))
    }
}
