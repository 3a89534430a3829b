//! Checks that each call has its effect, and each transfer of control its edge.
//!
//! Value tracking takes a block for straight-line code whose edges leave at its end. A jump within
//! a block, or out of its middle, is still no mistake if the steps that it passes say nothing that
//! it would make false. Loops that retry an atomic operation are of that kind.

use ir_core::finished::{Effect, Function};
use ir_core::{BlockId, Error};

use super::Subject;
use crate::frame::State;
use crate::instruction::{Destination, Flow, Instruction};
use crate::listing::Listing;
use crate::outline::Outline;

/// Takes a call that ends its block, with no edge to the next, for one that never returns. The
/// edge may have been forgotten, but compilers do leave dead code after such a call.
pub(crate) fn end_at_last_calls(listing: &mut Listing, outline: &Outline) {
    for index in 0..listing.instructions.len() {
        if !listing.may_end[index] || !listing.falls_through(index) {
            continue;
        }
        let instruction = &listing.instructions[index];
        let end = instruction.code.end;
        let block = outline.block_of(outline.step_at(instruction.code.start));
        if end < outline.code_of(block).end || outline.destinations(block).contains(&end) {
            continue;
        }
        listing.end_at(index);
    }
}

pub(super) fn check(subject: &Subject) -> Result<(), Error> {
    let checker = Checker {
        subject,
        tallies: tally_effects(subject.outline.function),
    };
    for (index, instruction, state) in subject.frames.reached(subject.listing) {
        checker.check_call(instruction, state)?;
        checker.check_edges(index, instruction)?;
    }
    Ok(())
}

fn missing_edge(outline: &Outline, instruction: &Instruction, verb: &str, to: u32) -> Error {
    let message = format!("the instruction {verb} to {to:#x}, and its block has no edge to there");
    outline.error(instruction.code.start, message)
}

/// How many effects of each kind some steps have.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// Those that put a value in a place.
    writes: u32,
    clobbers: u32,
    bindings: u32,
}

/// Entry `n` counts the effects of the first `n` steps.
fn tally_effects(function: &Function) -> Vec<Tally> {
    let mut tally = Tally::default();
    let mut tallies = vec![tally];
    for step in &function.steps {
        for effect in function.effects_of(step) {
            match effect {
                Effect::Define { .. } | Effect::Copy { .. } => tally.writes += 1,
                Effect::Clobber(_) | Effect::Call(_) => tally.clobbers += 1,
                Effect::Bind(_) | Effect::Name { .. } => tally.bindings += 1,
                _ => {}
            }
        }
        tallies.push(tally);
    }
    tallies
}

struct Checker<'a> {
    subject: &'a Subject<'a>,
    tallies: Vec<Tally>,
}

impl Checker<'_> {
    fn check_call(&self, instruction: &Instruction, state: &State) -> Result<(), Error> {
        let outline = self.subject.outline;
        let step = outline.step_at(instruction.code.start);
        let call = outline.call(step);
        let flow = instruction.flow;
        let has_edges = !outline.function.blocks[outline.block_of(step)]
            .edges
            .is_empty();
        let message = match flow {
            Flow::Call(_) if call.is_none_or(|call| call.is_tail) => {
                "the instruction is a call, and no effect says so"
            }
            _ if flow.always_jumps_out()
                && self.subject.frames.is_torn_down(state)
                && call.is_none_or(|call| !call.is_tail) =>
            {
                "the instruction is a tail call, and no effect says so"
            }
            _ if flow.is_indirect_jump() && !has_edges => {
                "the instruction is an indirect jump, which needs edges or a tail call's effect"
            }
            _ => return Ok(()),
        };
        Err(outline.error(instruction.code.start, message))
    }

    fn check_edges(&self, index: usize, instruction: &Instruction) -> Result<(), Error> {
        let outline = self.subject.outline;
        let step = outline.step_at(instruction.code.start);
        let block = outline.block_of(step);
        let end = instruction.code.end;
        if let Some(Destination::Offset(to)) = instruction.flow.jump_destination()
            && to < outline.function.size().into()
        {
            self.check_jump(instruction, step, block, to as u32)?;
        }
        if end == outline.code_of(block).end
            && self.subject.listing.falls_through(index)
            && !outline.destinations(block).contains(&end)
        {
            return Err(missing_edge(outline, instruction, "falls through", end));
        }
        Ok(())
    }

    fn check_jump(
        &self,
        instruction: &Instruction,
        step: usize,
        block: BlockId,
        to: u32,
    ) -> Result<(), Error> {
        let outline = self.subject.outline;
        let steps = &outline.function.steps;
        let code = outline.code_of(block);
        // The steps up to the last that begins before an offset.
        let steps_before = |offset| steps.partition_point(|step| step.code.start < offset);
        let is_harmless = if outline.destinations(block).contains(&to) {
            let skipped = self.tally(step + 1, outline.function.blocks[block].steps.end);
            let has_more_code = steps[step].code.end < code.end;
            let binds_later_value = skipped.clobbers > 0 && skipped.bindings > 0;
            if has_more_code && (skipped.writes > 0 || binds_later_value) {
                let message = "the instruction jumps out of the middle of its block, whose later \
                               effects do not hold along that edge";
                return Err(outline.error(instruction.code.start, message));
            }
            true
        } else if !code.contains(&to) {
            false
        } else if to > instruction.code.start {
            let skipped = self.tally(step + 1, steps_before(to).max(step + 1));
            skipped.writes + skipped.bindings == 0
        } else {
            let first = outline.step_at(to);
            let repeated = self.tally(first, step + 1);
            first == step || repeated.writes + repeated.clobbers + repeated.bindings == 0
        };
        if is_harmless {
            Ok(())
        } else {
            Err(missing_edge(outline, instruction, "jumps", to))
        }
    }

    /// Counts the effects of the steps from `start` up to `end`.
    fn tally(&self, start: usize, end: usize) -> Tally {
        let before = self.tallies[start];
        let after = self.tallies[end];
        Tally {
            writes: after.writes - before.writes,
            clobbers: after.clobbers - before.clobbers,
            bindings: after.bindings - before.bindings,
        }
    }
}
