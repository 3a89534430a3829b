//! Gives the wanted stops of a block an instruction each, in order.
//!
//! A debugger shows one line at an address. So a stop whose line has no code *borrows* one of the
//! instructions that follow it, and may push the next stops on by an instruction. It borrows only a
//! harmless one, so that a fault keeps its own line and inlined frames. Nor does it pass over a
//! statement of its inlined call that may fault, or the crash would come before that one's stop.
//!
//! Invariant: borrowing never costs a line that has code its stop. A backward pass finds the last
//! instruction that would do for each such line, and the forward pass keeps clear of it.

use std::ops::Range;

use ir_core::finished::{Effect, Function, Step, Stop};
use ir_core::{BlockId, EntityRef};
use smallvec::SmallVec;

use super::events::{Event, Events, last_positioned_step, writes_memory};
use super::lines::{LineId, Lines};
use super::passes::{Outcome, Wanted};

/// How many instructions a stop may lie beyond its event.
const MAX_DISTANCE: usize = 12;

/// The same for steps of any kind, of which most are bindings.
const MAX_STEPS: usize = 64;

pub(super) struct Placed {
    pub stop: Stop,
    pub line: LineId,
    pub begins_pass: bool,
    /// The steps from the event up to the stop's first instruction.
    pub delay: Range<usize>,
}

/// What a stop can do with an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// The stop may be here or later.
    Take,
    /// The stop may be here, but no later.
    TakeLast,
    /// The stop may only be later.
    Skip,
    /// The stop has to be earlier.
    Barrier,
}

struct Block<'a> {
    function: &'a Function,
    lines: &'a Lines<'a>,
    steps: Range<usize>,
    /// The last jump of a branch. If it is not harmless, it is the second and runs on only one path.
    last_jump: Option<usize>,
    /// The block's events.
    events: &'a [Event],
}

/// Appends the stops that get an address to `placed`, and gives each wanted one its outcome.
pub(super) fn place(
    function: &Function,
    id: BlockId,
    lines: &Lines,
    events: &Events,
    wanted: &mut [Wanted],
    placed: &mut Vec<Placed>,
) {
    if wanted.is_empty() {
        return;
    }
    let block = Block {
        function,
        lines,
        steps: function.blocks[id].steps.clone(),
        last_jump: last_positioned_step(function, id)
            .filter(|_| function.blocks[id].edges.len() > 1),
        events: &events.list[events.of_block(id)],
    };
    let event_step = |stop: &Wanted| events.list[stop.event].step;
    // For each stop, the first step that the later lines with code cannot spare.
    let mut limits = SmallVec::<[usize; 16]>::with_capacity(wanted.len());
    let mut limit = block.steps.end;
    let may_be_pushed = wanted.iter().any(|stop| !stop.has_code);
    for stop in wanted.iter().rev() {
        limits.push(limit);
        if stop.has_code && may_be_pushed {
            let own = event_step(stop);
            limit = block.choices(stop, own..limit).last().unwrap_or(own);
        }
    }

    let mut first_free = block.steps.start;
    // The calls that have got no instruction, and within which nothing has yet.
    let mut waiting = SmallVec::<[usize; 4]>::new();
    for (index, limit) in limits.into_iter().rev().enumerate() {
        let stop = &wanted[index];
        if stop
            .stands_in_for
            .is_some_and(|call| wanted[call].outcome == Outcome::Placed)
        {
            continue;
        }
        let event = event_step(stop);
        let choice = if stop.has_code && event >= first_free {
            Some(event)
        } else {
            let start = if stop.has_code {
                event
            } else {
                block.moves_before(event)
            };
            block
                .choices(stop, start..limit)
                .find(|&step| step >= first_free)
        };
        let Some(step) = choice else {
            waiting.push(index);
            continue;
        };
        first_free = step + 1;
        let start = function.steps[step].code.start;
        if let Some(previous) = placed.last_mut().filter(|it| it.stop.code.contains(&start)) {
            previous.stop.code.end = start;
        }
        let own = Placed::new(stop, block.code_from(step), event.min(step)..step);
        wanted[index].outcome = Outcome::Placed;
        for index in waiting.drain(..) {
            let call = &mut wanted[index];
            if call.line != own.line && lines.contains(call.line, own.line) {
                call.outcome = Outcome::Overtaken;
                // gdb drops a row if the next one at its address is in another file.
                if call.position.file == own.stop.position.file
                    && !events.has_run[call.line.index()]
                {
                    placed.push(Placed::new(call, start..start, step..step));
                }
            }
        }
        placed.push(own);
    }
}

impl Placed {
    fn new(wanted: &Wanted, code: Range<u32>, delay: Range<usize>) -> Self {
        let stop = Stop {
            code,
            position: wanted.position,
            is_hidden: false,
        };
        Self {
            stop,
            line: wanted.line,
            begins_pass: wanted.begins_pass,
            delay,
        }
    }
}

impl Block<'_> {
    /// The steps among these at which a stop may be, if its event is at the first of them.
    fn choices(&self, stop: &Wanted, steps: Range<usize>) -> impl Iterator<Item = usize> {
        let start = steps.start;
        let instructions = steps
            .take(MAX_STEPS)
            .filter(|&index| !self.function.steps[index].code.is_empty());
        let mut is_over = false;
        instructions
            .take(MAX_DISTANCE)
            .map_while(move |index| {
                let usage = self.usage(stop, start, index);
                let is_past = is_over || usage == Use::Barrier;
                is_over = usage == Use::TakeLast;
                (!is_past).then_some((index, usage))
            })
            .filter_map(|(index, usage)| (usage != Use::Skip).then_some(index))
    }

    fn usage(&self, stop: &Wanted, start: usize, index: usize) -> Use {
        let step = &self.function.steps[index];
        let effects = self.function.effects_of(step);
        if effects.contains(&Effect::Harmless) {
            return Use::Take;
        }
        let is_call = effects
            .iter()
            .any(|effect| matches!(effect, Effect::Call(_)));
        let has_effect = is_call || writes_memory(effects);
        let Some(line) = self.line_of(index) else {
            return if has_effect { Use::Barrier } else { Use::Skip };
        };
        let is_second_jump = self.last_jump == Some(index) && !is_call;
        // The bindings before a call have to hold while it runs, so none can be held back past it.
        let mut passed = self.function.steps[start..index].iter();
        let is_too_late = index > start
            && (is_second_jump || (is_call && passed.any(|step| is_binding(self.function, step))));
        if is_too_late || line != stop.line {
            Use::Barrier
        } else if has_effect {
            Use::TakeLast
        } else {
            Use::Take
        }
    }

    /// The line of an instruction that has one.
    fn line_of(&self, index: usize) -> Option<LineId> {
        let position = self.function.steps[index].position?;
        if self.lines.source.positions[position].line == 0 {
            return None;
        }
        let begun = self.events.partition_point(|event| event.step <= index);
        Some(self.events[begun - 1].line)
    }

    /// The first of the moves that directly precede a step, or else that step.
    fn moves_before(&self, index: usize) -> usize {
        let earlier = &self.function.steps[self.steps.start..index];
        let moves = earlier.iter().rev().take_while(|step| self.is_move(step));
        index - moves.take(MAX_DISTANCE / 2).count()
    }

    /// The code of an instruction, with the moves after it that count towards its position.
    fn code_from(&self, index: usize) -> Range<u32> {
        let first = &self.function.steps[index];
        let later = self.function.steps[index + 1..self.steps.end].iter();
        let moves = later.take_while(|step| step.code.is_empty() || self.is_move(step));
        first.code.start..moves.take(MAX_DISTANCE).last().unwrap_or(first).code.end
    }

    /// Whether a step is a harmless instruction that stands for nothing in the source.
    fn is_move(&self, step: &Step) -> bool {
        step.position.is_none() && self.function.effects_of(step).contains(&Effect::Harmless)
    }
}

/// Whether a step does nothing but bind a variable.
pub(super) fn is_binding(function: &Function, step: &Step) -> bool {
    step.code.is_empty() && matches!(function.effects_of(step), [Effect::Bind(_)])
}
