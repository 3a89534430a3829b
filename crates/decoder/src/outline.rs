//! What a function's description says about an offset of its code: its step, block and edges.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use ir_core::finished::{Call, Effect, Function};
use ir_core::{BlockId, Error, Place, Recipe};

pub(crate) struct Outline<'a> {
    pub(crate) function: &'a Function,
    /// The block of each step.
    blocks: Vec<BlockId>,
    /// Whether a step's effects are those of its first instruction, and not of its last.
    effects_come_first: bool,
}

impl<'a> Outline<'a> {
    pub(crate) fn new(function: &'a Function) -> Self {
        let mut blocks = Vec::with_capacity(function.steps.len());
        for (id, block) in &function.blocks {
            blocks.resize(block.steps.end, id);
        }
        Self {
            function,
            blocks,
            effects_come_first: false,
        }
    }

    /// The outline of a function that was given by ranges, where each call that has an effect
    /// begins a step.
    pub(crate) fn of_ranges(function: &'a Function) -> Self {
        Self {
            effects_come_first: true,
            ..Self::new(function)
        }
    }

    /// Whether a step's effects are those of its instruction that has this code.
    pub(crate) fn has_effects_for(&self, step: usize, code: &Range<u32>) -> bool {
        let whole = &self.function.steps[step].code;
        if self.effects_come_first {
            code.start == whole.start
        } else {
            code.end == whole.end
        }
    }

    /// Whether anything counts from the CFA: a caller's frame, or a slot.
    pub(crate) fn needs_cfa(&self) -> bool {
        !self.function.header.is_outermost || !self.function.frame.slots.is_empty()
    }

    /// The index of the step that has the byte at this offset.
    pub(crate) fn step_at(&self, offset: u32) -> usize {
        let steps = &self.function.steps;
        steps.partition_point(|step| step.code.end <= offset)
    }

    pub(crate) fn block_of(&self, step: usize) -> BlockId {
        self.blocks[step]
    }

    pub(crate) fn code_of(&self, block: BlockId) -> Range<u32> {
        let start = self.function.start_of(block);
        let last = self.function.steps_of(block).last();
        start..last.map_or(start, |step| step.code.end)
    }

    pub(crate) fn effects(&self, step: usize) -> &'a [Effect] {
        self.function.effects_of(&self.function.steps[step])
    }

    pub(crate) fn call(&self, step: usize) -> Option<&'a Call> {
        self.effects(step).iter().find_map(|effect| match effect {
            Effect::Call(call) => Some(&**call),
            _ => None,
        })
    }

    /// The offsets that a block's edges lead to, past any blocks that have no bytes.
    pub(crate) fn destinations(&self, block: BlockId) -> BTreeSet<u32> {
        let blocks = &self.function.blocks;
        let mut pending: Vec<_> = blocks[block].edges.iter().collect();
        let mut passed = BTreeSet::new();
        let mut offsets = BTreeSet::new();
        while let Some(edge) = pending.pop() {
            let code = self.code_of(edge.target);
            let onward = &blocks[edge.target].edges;
            if !code.is_empty() || onward.is_empty() {
                offsets.insert(code.start);
            } else if passed.insert(edge.target) {
                pending.extend(onward);
            }
        }
        offsets
    }

    /// The places in which the description may find a value, with repeats.
    pub(crate) fn holding_places(&self) -> Vec<Place> {
        let function = self.function;
        let mut places: Vec<_> = function.arguments.iter().map(|&(place, _)| place).collect();
        places.extend(self.read_places());
        for effect in &function.effects {
            match *effect {
                Effect::Define { place, .. } | Effect::Name { place, .. } => places.push(place),
                Effect::Copy { to, from } => places.extend([to, from]),
                _ => {}
            }
        }
        places
    }

    /// The places whose contents are an operand of some effect.
    pub(crate) fn read_places(&self) -> impl Iterator<Item = Place> {
        let values = &self.function.values;
        values.ids().filter_map(|value| match values.recipe(value) {
            Recipe::Held(place) => Some(place),
            _ => None,
        })
    }

    /// An error about the instruction at an offset.
    pub(crate) fn error(&self, offset: u32, message: impl Display) -> Error {
        let origin = self.function.step_origin(self.step_at(offset));
        origin.error(format!("at offset {offset:#x}: {message}"))
    }
}
