//! Checks that code which says what memory holds also says what changes that.
//!
//! A write needs no effect where tracking can know nothing of memory, or if it goes to a part of
//! the frame that the program cannot point to. An address can be checked only if it is a slot's.

use std::ops::Range;

use ir_core::finished::{Effect, FrameEffect, Function};
use ir_core::{BlockId, Contents, Error, MemoryEffect, Recipe, Storage};

use super::Subject;
use crate::frame::State;
use crate::instruction::{Cell, Instruction, Memory};

pub(super) fn check(subject: &Subject) -> Result<(), Error> {
    let function = subject.outline.function;
    if !function.tells_contents() {
        return Ok(());
    }
    let checker = Checker::new(subject);
    for (id, block) in &function.blocks {
        let mut may_know_contents = id != BlockId::ENTRY;
        for step in block.steps.clone() {
            let effects = subject.outline.effects(step);
            may_know_contents |= effects.iter().any(Effect::tells_contents);
            may_know_contents &= !effects.contains(&Effect::Store);
            if !may_know_contents {
                continue;
            }
            for index in subject.listing.within(&function.steps[step].code) {
                let instruction = &subject.listing.instructions[index];
                if let Some(state) = &subject.frames.before[index]
                    && let Err(message) = checker.check_instruction(instruction, state, effects)
                {
                    return Err(subject.outline.error(instruction.code.start, message));
                }
            }
        }
    }
    Ok(())
}

struct Checker<'a> {
    subject: &'a Subject<'a>,
    function: &'a Function,
    /// The bytes of the frame that the program can point to, sorted and disjoint.
    exposed: Vec<Range<i64>>,
}

impl<'a> Checker<'a> {
    fn new(subject: &'a Subject<'a>) -> Self {
        let function = subject.outline.function;
        let frame = &function.frame;
        let mut exposed = Vec::new();
        for (id, slot) in frame
            .slots
            .iter()
            .filter(|(_, it)| it.role.can_be_pointed_to())
        {
            let start = frame.offset_from_cfa(id);
            exposed.push(start..start + slot.size as i64);
        }
        exposed.sort_by_key(|bytes| bytes.start);
        exposed.dedup_by(|next, run| {
            let overlaps = next.start < run.end;
            if overlaps {
                run.end = run.end.max(next.end);
            }
            overlaps
        });
        Self {
            subject,
            function,
            exposed,
        }
    }

    fn check_instruction(
        &self,
        instruction: &Instruction,
        state: &State,
        effects: &[Effect],
    ) -> Result<(), &'static str> {
        let lists_changes = |it: &Effect| matches!(it, Effect::Memory(MemoryEffect::Change(_)));
        if effects.iter().any(lists_changes) {
            return Ok(());
        }
        if instruction.is_system_call {
            return Err("the kernel may write memory here, and no effect says so");
        }
        for write in &instruction.writes {
            if let Cell::Memory(memory) = write.to
                && !self.is_the_compilers(memory, state)
                && !effects.iter().any(|it| self.covers(it, memory, state))
            {
                return Err("the instruction writes memory that no effect covers");
            }
        }
        for effect in effects {
            if let (&Effect::Memory(MemoryEffect::Load(contents)), &[memory]) =
                (effect, &instruction.loads[..])
                && !self.is_the_compilers(memory, state)
                && !self.may_lie_within(memory, contents, state)
            {
                return Err("the instruction loads other bytes of the frame than its effect says");
            }
        }
        Ok(())
    }

    /// Whether an access is known to stay in the spills, saved registers and the like.
    fn is_the_compilers(&self, memory: Memory, state: &State) -> bool {
        let Some(bytes) = self.subject.frames.rules.locate(memory, state) else {
            return false;
        };
        let passed = self.exposed.partition_point(|it| it.end <= bytes.start);
        let next = self.exposed.get(passed);
        next.is_none_or(|exposed| bytes.end <= exposed.start)
    }

    /// Whether an effect may account for a write.
    fn covers(&self, effect: &Effect, write: Memory, state: &State) -> bool {
        match *effect {
            Effect::Memory(MemoryEffect::Store(contents)) => {
                let size = self.function.values.ty(contents.value).bytes();
                u32::from(write.size) <= size && self.may_lie_within(write, contents, state)
            }
            Effect::Frame(FrameEffect::Save(..)) => true,
            _ => effect
                .written()
                .is_some_and(|place| matches!(place.storage, Storage::Slot(_))),
        }
    }

    /// This is false only if both addresses are known.
    fn may_lie_within(&self, memory: Memory, contents: Contents, state: &State) -> bool {
        let values = &self.function.values;
        let Recipe::Slot(slot, offset) = values.recipe(contents.address) else {
            return true;
        };
        let Some(bytes) = self.subject.frames.rules.locate(memory, state) else {
            return true;
        };
        let start = self
            .function
            .frame
            .offset_from_cfa(slot)
            .saturating_add(offset);
        let end = start.saturating_add(values.ty(contents.value).bytes().into());
        start <= bytes.start && bytes.end <= end
    }
}
