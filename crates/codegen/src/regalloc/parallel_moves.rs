//! Puts moves that are to happen at once into an order in which they can happen one by one.

use ir_core::target::{Reg, RegSet};
use smallvec::{SmallVec, smallvec};

use super::allocation::Location;
use crate::register_class::RegisterClass;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Transfer {
    pub(super) to: Location,
    pub(super) from: Location,
}

pub(super) type Transfers = SmallVec<[Transfer; 8]>;

/// What a sequence of moves may use besides their own locations.
#[derive(Clone, Copy)]
pub(super) struct Scratch {
    pub(super) class: RegisterClass,
    /// Registers of the class that hold nothing live, before the moves or after.
    pub(super) free: RegSet,
    /// Any register of the class. If it has to serve, it is put back afterwards.
    pub(super) borrowed: Reg,
}

/// Orders moves within one class, whose destinations all differ. None of the result goes from a
/// slot to a slot.
pub(super) fn sequence(mut moves: Transfers, scratch: Scratch) -> Transfers {
    moves.retain(|each| each.to != each.from);
    moves.sort_unstable_by_key(|each| each.to);
    let locations = moves.iter().flat_map(|each| [each.to, each.from]);
    let involved: RegSet = locations.filter_map(Location::register).collect();
    let mut free = (scratch.free - involved).iter();
    let for_cycles = match free.next() {
        Some(register) => Location::Register(register),
        None => Location::CycleSlot(scratch.class),
    };
    let mut output = Output {
        moves: Transfers::new(),
        scratch,
        between_slots: for_cycles.register(),
    };

    // A move has to wait until all those that read its destination are done.
    let overwriter = |index: usize| {
        let source = moves[index].from;
        moves.binary_search_by_key(&source, |each| each.to).ok()
    };
    let mut readers: SmallVec<[u32; 8]> = smallvec![0; moves.len()];
    for index in (0..moves.len()).filter_map(overwriter) {
        readers[index] += 1;
    }
    let mut is_done: SmallVec<[bool; 8]> = smallvec![false; moves.len()];
    for first in 0..moves.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| readers[index] == 0 && !is_done[index]) {
            output.push(moves[index].to, moves[index].from);
            is_done[index] = true;
            next = overwriter(index);
            if let Some(next) = next {
                readers[next] -= 1;
            }
        }
    }

    // All that is left is cycles.
    output.between_slots = free.next();
    for first in 0..moves.len() {
        if is_done[first] {
            continue;
        }
        output.push(for_cycles, moves[first].from);
        let mut index = first;
        while let Some(next) = overwriter(index).filter(|&next| next != first) {
            output.push(moves[next].to, moves[next].from);
            is_done[next] = true;
            index = next;
        }
        output.push(moves[first].to, for_cycles);
    }
    output.moves
}

struct Output {
    moves: Transfers,
    scratch: Scratch,
    /// A free register that can carry a value from one slot to another.
    between_slots: Option<Reg>,
}

impl Output {
    fn push(&mut self, to: Location, from: Location) {
        if to.register().is_some() || from.register().is_some() {
            self.moves.push(Transfer { to, from });
        } else if let Some(register) = self.between_slots {
            self.push(Location::Register(register), from);
            self.push(to, Location::Register(register));
        } else {
            let borrowed = Location::Register(self.scratch.borrowed);
            let slot = Location::BorrowSlot(self.scratch.class);
            self.push(slot, borrowed);
            self.push(borrowed, from);
            self.push(to, borrowed);
            self.push(borrowed, slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use ir_core::EntityRef;

    use super::*;
    use crate::selected::Virtual;

    /// Tries every way to fill two registers and three slots from each other, with up to two free
    /// registers.
    #[test]
    fn a_sequence_does_what_the_parallel_moves_would() {
        let register = |number| Location::Register(Reg::number(number));
        let slot = |index| Location::Slot(Virtual::new(index));
        let places = [register(0), register(1), slot(0), slot(1), slot(2)];
        for (choice, free_count) in (0..5usize.pow(5)).flat_map(|n| [(n, 0), (n, 1), (n, 2)]) {
            let transfer = |index: usize| Transfer {
                to: places[index],
                from: places[choice / 5usize.pow(index as u32) % 5],
            };
            let moves: Transfers = (0..places.len()).map(transfer).collect();
            let scratch = Scratch {
                class: RegisterClass::Integer,
                free: (2..2 + free_count).map(Reg::number).collect(),
                borrowed: Reg::number(0),
            };
            let mut contents = BTreeMap::from(places.map(|place| (place, place)));
            for Transfer { to, from } in sequence(moves.clone(), scratch) {
                assert!(to.register().is_some() || from.register().is_some());
                contents.insert(to, contents[&from]);
            }
            for Transfer { to, from } in &moves {
                assert_eq!(contents[to], *from, "{moves:?} with {free_count} free");
            }
        }
    }
}
