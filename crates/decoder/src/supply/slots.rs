//! Makes slots of the frame's memory, and decides what other code may overwrite.
//!
//! Once any address in the frame *escapes* to another register or to memory, the bytes do not say
//! how far its object reaches. Then every store through a pointer and every call may write every
//! slot, except for those that the client has vouched for.
//!
//! A callee may also overwrite its arguments on the stack. Those lie at the stack pointer, below
//! all that the caller reads again, and a liveness analysis finds the lowest such word.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ir_core::{Frame, Place, Slot, SlotId, SlotRole, Storage};

use super::Code;
use crate::frame::State;
use crate::instruction::{Cell, Instruction};

const WORD_SIZE: i64 = 8;
/// A set of the words at the bottom of the frame. A call with more arguments than fit in these
/// copies them through a pointer.
type Words = u128;
const MAX_ARGUMENT_BYTES: i64 = WORD_SIZE * Words::BITS as i64;
/// Liveness is cut short after this many rounds, which only makes fewer slots safe from callees.
const MAX_ROUNDS: usize = 16;

pub(super) struct Slots<'a> {
    code: &'a Code<'a>,
    has_escaped: bool,
    /// The client's slots that only its own instructions write, by their offsets.
    vouched: BTreeMap<i64, Slot>,
    /// The offsets at which instructions store to the frame.
    stores: BTreeSet<i64>,
    /// The lowest that the stack pointer is known to get, where the first of the `Words` lies.
    bottom: i64,
    /// For each instruction, the words that some path after it reads before writing them.
    live: Vec<Words>,
    made: BTreeMap<(i64, i64), SlotId>,
}

impl<'a> Slots<'a> {
    pub(super) fn new(code: &'a Code<'a>) -> Self {
        let reached = || code.frames.reached(code.listing);
        let stores = reached().flat_map(|(_, it, state)| stored_bytes(code, it, state));
        let stack_pointers = reached().filter_map(|(.., state)| state.stack_pointer);
        let mut slots = Self {
            code,
            has_escaped: reached().any(|(_, it, state)| lets_frame_escape(code, it, state)),
            vouched: vouched_slots(code),
            stores: stores.map(|bytes| bytes.start).collect(),
            bottom: stack_pointers.min().unwrap_or(0),
            live: vec![0; code.listing.instructions.len()],
            made: BTreeMap::new(),
        };
        slots.find_live_words();
        slots
    }

    /// The place that some bytes of the frame are.
    pub(super) fn place(&mut self, bytes: Range<i64>, frame: &mut Frame) -> Place {
        let size = bytes.end - bytes.start;
        let role = self.role(&bytes);
        let slot = self.made.entry((bytes.start, size)).or_insert_with(|| {
            let mut slot = Slot::new(role, size as u64, 1);
            slot.offset = bytes.start;
            frame.slots.push(slot)
        });
        Place::low(Storage::Slot(*slot), 8 * size as u32)
    }

    fn role(&self, bytes: &Range<i64>) -> SlotRole {
        match self.vouched.range(..=bytes.start).next_back() {
            Some((start, slot)) if bytes.end <= start + slot.size as i64 => slot.role,
            _ if self.has_escaped => SlotRole::Local,
            _ if bytes.start < 0 => SlotRole::Spill,
            _ => SlotRole::Incoming,
        }
    }

    /// The bytes that the call with this index may overwrite, other than through a pointer.
    pub(super) fn lost_in_call(&self, index: usize, state: &State) -> Option<Range<i64>> {
        let stack_pointer = state.stack_pointer?;
        let above = self.words(stack_pointer..stack_pointer + MAX_ARGUMENT_BYTES);
        let live = self.live[index] & above;
        let mut end = (stack_pointer + MAX_ARGUMENT_BYTES).min(0);
        if live != 0 {
            end = end.min(self.bottom + WORD_SIZE * i64::from(live.trailing_zeros()));
        }
        if let Some((&vouched, _)) = self.vouched.range(stack_pointer..).next() {
            end = end.min(vouched);
        }
        let home_area = self.code.module.target.abi.home_area;
        if home_area > 0 {
            end = end.max(stack_pointer + i64::from(home_area));
        }
        let red_zone = stack_pointer - self.code.frames.rules.red_zone();
        let &start = self.stores.range(red_zone..).next()?;
        (start < end).then_some(start..end)
    }

    /// The words that some bytes overlap.
    fn words(&self, bytes: Range<i64>) -> Words {
        let first = |count: i64| !Words::MAX.unbounded_shl(count.clamp(0, 128) as u32);
        let start = (bytes.start - self.bottom).div_euclid(WORD_SIZE);
        let end = (bytes.end - self.bottom + WORD_SIZE - 1).div_euclid(WORD_SIZE);
        first(end) & !first(start)
    }

    /// A backward dataflow analysis, whose meet is union. A write to part of a word ends its life.
    fn find_live_words(&mut self) {
        let code = self.code;
        let count = code.listing.instructions.len();
        let mut read = vec![0; count];
        let mut written = vec![0; count];
        for (index, instruction, state) in code.frames.reached(code.listing) {
            let loads = instruction.loads.iter();
            for bytes in loads.filter_map(|&memory| code.frames.rules.locate(memory, state)) {
                read[index] |= self.words(bytes);
            }
            for bytes in stored_bytes(code, instruction, state) {
                written[index] |= self.words(bytes);
            }
        }
        for _ in 0..MAX_ROUNDS {
            let mut has_changed = false;
            for index in (0..count).rev() {
                let mut live = 0;
                for &next in &code.listing.successors[index] {
                    live |= read[next] | (self.live[next] & !written[next]);
                }
                has_changed |= live != self.live[index];
                self.live[index] = live;
            }
            if !has_changed {
                break;
            }
        }
    }
}

fn stored_bytes(
    code: &Code,
    instruction: &Instruction,
    state: &State,
) -> impl Iterator<Item = Range<i64>> {
    instruction
        .writes
        .iter()
        .filter_map(|write| match write.to {
            Cell::Memory(memory) => code.frames.rules.locate(memory, state),
            Cell::Register(_) => None,
        })
}

/// Whether an instruction passes on an address in the frame, or writes to an unknown part of it.
fn lets_frame_escape(code: &Code, instruction: &Instruction, state: &State) -> bool {
    let rules = &code.frames.rules;
    let stack_pointer = code.module.target.stack_pointer;
    let points_to_frame = |register, state: &State| {
        register == stack_pointer || rules.pointee(register, state).is_some()
    };
    let mut inputs = instruction.inputs.iter();
    let reads_address = inputs.any(|register| points_to_frame(register, state));
    let after = rules.after(instruction, state);
    instruction.fault.is_some()
        || instruction.writes.iter().any(|write| match write.to {
            Cell::Memory(memory) if memory.base == Some(stack_pointer) => {
                reads_address || rules.locate(memory, state).is_none()
            }
            cell => {
                reads_address
                    && !cell
                        .as_register()
                        .is_some_and(|it| points_to_frame(it, &after))
            }
        })
}

fn vouched_slots(code: &Code) -> BTreeMap<i64, Slot> {
    let slots = &code.outline.function.frame.slots;
    let spill_slots = slots.values().filter(|slot| slot.role == SlotRole::Spill);
    // A slot in the caller's frame has one role whether it is a place or exposed memory.
    let places = code.outline.holding_places();
    let holding = places.iter().filter_map(|place| match place.storage {
        Storage::Slot(slot) => Some(&slots[slot]),
        _ => None,
    });
    let vouched = spill_slots.chain(holding);
    vouched.map(|slot| (slot.offset, *slot)).collect()
}
