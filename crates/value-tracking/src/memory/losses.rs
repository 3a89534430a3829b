//! Says why a value that has been in memory cannot be read there, for a user who asks.

use ir_core::{SecondaryMap, ValueId};

use super::{Change, Memory};

/// Why memory cannot stand in for the places that have lost a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryGap {
    /// It may have changed: by the instruction at this offset, if there is just one to blame.
    Changed(Option<u32>),
    /// It still has the value, but its address is lost.
    Unaddressed,
}

/// For each value, the steps that may change memory in which it is, in order.
pub(super) type Losses = SecondaryMap<ValueId, Vec<u32>>;

impl Memory<'_> {
    /// Prepares for [`Self::gap`]. It has to come before the walk.
    pub(crate) fn note_losses(&mut self) {
        if self.at_entry.is_empty() {
            return;
        }
        let program = self.program;
        let mut moved = Vec::new();
        for (id, block) in &program.function.blocks {
            self.load(id);
            let end = block.steps.end as u32;
            for event in self.ahead.iter().take_while(|event| event.step < end) {
                let on_move = |value| moved.push(value);
                self.current.apply(event.change, program, on_move);
                for value in moved.drain(..) {
                    // A load drops a cell only to keep within the bound.
                    if !matches!(event.change, Change::Load(_)) && !self.has_cell(value) {
                        self.losses[value].push(event.step);
                    }
                }
            }
        }
        self.current.list.clear();
    }

    fn has_cell(&self, value: ValueId) -> bool {
        self.cells().iter().any(|cell| cell.value == value)
    }

    /// Why the search does not find a value in memory at the current point, if it is ever there.
    pub(crate) fn gap(&self, value: ValueId) -> Option<MemoryGap> {
        if self.has_cell(value) {
            return Some(MemoryGap::Unaddressed);
        }
        let function = self.program.function;
        let losses = &self.losses[value];
        let block = &function.blocks[self.block].steps;
        let next_event = self.ahead.first().map_or(u32::MAX, |event| event.step);
        let is_in_block = |step: &&u32| block.contains(&(**step as usize));
        let mut passed = losses
            .iter()
            .filter(is_in_block)
            .filter(|&&it| it < next_event);
        let mut elsewhere = losses.iter().filter(|step| !is_in_block(step));
        let step = match passed.next_back() {
            Some(step) => Some(step),
            None => Some(elsewhere.next()?).filter(|_| elsewhere.next().is_none()),
        };
        let offset = step.map(|&step| function.steps[step as usize].code.start);
        Some(MemoryGap::Changed(offset))
    }
}
