//! Checks that each write to a register or a slot has its effect.
//!
//! A write needs none where tracking can have no value to lose: in a register that its block has
//! clobbered and not used since, in a scratch register that the function never gives a value, and
//! in the upper bits of a register whose lower bits have their effect.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ir_core::finished::{Block, Effect, FrameEffect};
use ir_core::target::{Reg, RegSet};
use ir_core::{Error, Place, SlotId, Storage};
use value_tracking::is_exposed;

use super::Subject;
use crate::frame::State;
use crate::instruction::{Cell, Instruction};

/// A place in a slot, by its bytes' offsets from the CFA.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FramePlace {
    start: i64,
    end: i64,
    slot: SlotId,
}

pub(super) fn check(subject: &Subject) -> Result<(), Error> {
    let checker = Checker::new(subject);
    let mut blocks = subject.outline.function.blocks.values();
    blocks.try_for_each(|block| checker.check_block(block))
}

struct Checker<'a> {
    subject: &'a Subject<'a>,
    /// The places that may hold a value, by their register.
    in_registers: BTreeMap<Reg, BTreeSet<Place>>,
    /// Those in slots, and the size of the largest.
    in_frame: BTreeSet<FramePlace>,
    largest_size: i64,
    /// The registers that some value reads.
    read: RegSet,
}

impl<'a> Checker<'a> {
    fn new(subject: &'a Subject<'a>) -> Self {
        let read = subject.outline.read_places().filter_map(register_of);
        let mut checker = Self {
            subject,
            in_registers: BTreeMap::new(),
            in_frame: BTreeSet::new(),
            largest_size: 0,
            read: read.collect(),
        };
        for place in subject.outline.holding_places() {
            if let Some(register) = register_of(place) {
                let places = checker.in_registers.entry(register).or_default();
                places.insert(place);
            } else if let Some(place) = checker.in_frame(place) {
                checker.largest_size = checker.largest_size.max(place.end - place.start);
                checker.in_frame.insert(place);
            }
        }
        checker
    }

    fn in_frame(&self, place: Place) -> Option<FramePlace> {
        let Storage::Slot(slot) = place.storage else {
            return None;
        };
        let base = self.subject.outline.function.frame.offset_from_cfa(slot);
        Some(FramePlace {
            start: base + i64::from(place.offset / 8),
            end: base + i64::from(place.end().div_ceil(8)),
            slot,
        })
    }

    fn check_block(&self, block: &Block) -> Result<(), Error> {
        let Subject {
            outline,
            listing,
            frames,
            ..
        } = self.subject;
        let function = outline.function;
        // The registers that hold no value.
        let mut unknown = RegSet::EMPTY;
        for step in block.steps.clone() {
            let instructions = listing.within(&function.steps[step].code);
            if !instructions.is_empty() {
                let effects = self.effects_from(step, block);
                for index in instructions {
                    if let Some(state) = &frames.before[index] {
                        self.check_writes(&listing.instructions[index], state, effects, unknown)?;
                    }
                }
            }
            unknown = self.unknown_after(outline.effects(step), unknown);
        }
        Ok(())
    }

    /// The effects of a step, and of the steps without bytes that follow it in its block.
    fn effects_from(&self, step: usize, block: &Block) -> &[Effect] {
        let function = self.subject.outline.function;
        let own = &function.steps[step];
        let later = function.steps[step + 1..block.steps.end].iter();
        let last = later.take_while(|it| it.code.is_empty()).last();
        &function.effects[own.effects.start as usize..last.unwrap_or(own).effects.end as usize]
    }

    fn unknown_after(&self, effects: &[Effect], mut unknown: RegSet) -> RegSet {
        let set_of = |place| register_of(place).into_iter().collect::<RegSet>();
        let mut given_value = RegSet::EMPTY;
        for effect in effects {
            match *effect {
                Effect::Clobber(place) if self.is_whole(place) => unknown = unknown | set_of(place),
                Effect::Call(ref call) => unknown = unknown | call.clobbers,
                Effect::Copy { to, from } => given_value = given_value | set_of(to) | set_of(from),
                // A reading gives a name to whatever its place holds.
                Effect::Define { place, .. } | Effect::Name { place, .. } => {
                    given_value = given_value | set_of(place) | self.read;
                }
                Effect::Bind(_) => given_value = given_value | self.read,
                _ => {}
            }
        }
        unknown - given_value
    }

    fn is_whole(&self, place: Place) -> bool {
        let registers = &self.subject.target.registers;
        register_of(place).is_some_and(|register| place.bits == registers[register].bits)
    }

    fn check_writes(
        &self,
        instruction: &Instruction,
        state: &State,
        effects: &[Effect],
        unknown: RegSet,
    ) -> Result<(), Error> {
        for write in &instruction.writes {
            let missed = match (write.to, write.to.as_register()) {
                (Cell::Register(place), Some(register))
                    if !unknown.contains(register)
                        && self.misses_register(register, place, effects) =>
                {
                    format!("`{}`", self.subject.target.registers[register].name)
                }
                (Cell::Memory(memory), _)
                    if let Some(bytes) = self.subject.frames.rules.locate(memory, state)
                        && !self.is_pushed(&bytes, instruction, state)
                        && let Some(place) = self.missed_in_frame(bytes, effects) =>
                {
                    format!("the slot at {} from the CFA", place.start)
                }
                _ => continue,
            };
            let message = format!("the instruction writes {missed}, and no effect says so");
            return Err(self.subject.outline.error(instruction.code.start, message));
        }
        Ok(())
    }

    fn misses_register(&self, register: Reg, written: Place, effects: &[Effect]) -> bool {
        let holding = self.in_registers.get(&register);
        // The check of the unwind rows sees to the stack pointer's moves.
        let is_excused = register == self.subject.target.stack_pointer
            || self.subject.machine.scratch_registers().contains(register);
        if is_excused && holding.is_none() {
            return false;
        }
        let is_declared = |place| {
            effects
                .iter()
                .any(|it| self.overwrites(it, register, place))
        };
        // We do not know which lanes of a vector register are written.
        let is_exact = written.bits <= 64;
        let mut others = holding.into_iter().flatten().filter(|_| is_exact);
        !is_declared(written) || others.any(|&place| place.overlaps(written) && !is_declared(place))
    }

    /// Whether an effect overwrites some of a place, which lies in this register.
    fn overwrites(&self, effect: &Effect, register: Reg, place: Place) -> bool {
        let target = self.subject.target;
        match *effect {
            Effect::Call(ref call) => {
                call.clobbers.contains(register)
                    || Some(register) == self.subject.machine.link_register()
            }
            Effect::Frame(FrameEffect::Restore(restored)) => restored == register,
            Effect::Frame(FrameEffect::SetFramePointer(_)) => {
                Some(register) == target.frame_pointer
            }
            Effect::Frame(FrameEffect::MoveStack(_) | FrameEffect::ResetStack(_)) => {
                register == target.stack_pointer
            }
            _ => effect.written().is_some_and(|it| it.overlaps(place)),
        }
    }

    /// Whether the instruction only now makes these bytes part of the frame.
    fn is_pushed(&self, bytes: &Range<i64>, instruction: &Instruction, state: &State) -> bool {
        let moved = instruction.written_to(self.subject.target.stack_pointer);
        moved.is_some() && state.stack_pointer.is_some_and(|top| bytes.end <= top)
    }

    /// A place that a write to these bytes overwrites, though no effect says so.
    fn missed_in_frame(&self, bytes: Range<i64>, effects: &[Effect]) -> Option<FramePlace> {
        let bound = |start| FramePlace {
            start,
            end: i64::MIN,
            slot: SlotId::from_u32(0),
        };
        let nearby = bound(bytes.start - self.largest_size)..bound(bytes.end);
        let mut overwritten = self
            .in_frame
            .range(nearby)
            .filter(|it| it.end > bytes.start);
        let is_declared = |place: &FramePlace| {
            let role = self.subject.outline.function.frame.slots[place.slot].role;
            effects.iter().any(|effect| {
                let written = effect.written().and_then(|it| self.in_frame(it));
                written.is_some_and(|it| it.start < place.end && place.start < it.end)
                    || (is_exposed(role) && effect.is_store())
            })
        };
        overwritten.find(|place| !is_declared(place)).copied()
    }
}

fn register_of(place: Place) -> Option<Reg> {
    Cell::Register(place).as_register()
}
