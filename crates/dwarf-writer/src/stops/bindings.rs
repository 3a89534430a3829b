//! Holds back bindings, so that a stop shows the variables as they were before its statement.
//!
//! A stop may lie a few instructions beyond its event. The bindings between the two belong to its
//! own statement or to later ones, and move to just after its instruction. Bindings keep their
//! order, and so do all other steps.

use std::ops::Range;

use ir_core::finished::{Effect, Function, Step};
use smallvec::SmallVec;

use super::addresses::{Placed, is_binding};

/// `placed` has the stops of one block, in order.
pub(super) fn hold_back(function: &mut Function, placed: &[Placed]) {
    let mut delayed = placed.iter().filter(|it| !it.delay.is_empty()).peekable();
    while let Some(first) = delayed.next() {
        let mut delays = SmallVec::<[_; 4]>::new();
        delays.push(first.delay.clone());
        let mut end = first.delay.end;
        while let Some(next) = delayed.next_if(|next| next.delay.start <= end) {
            delays.push(next.delay.clone());
            end = next.delay.end;
        }
        reorder(function, &delays);
    }
}

/// Moves the bindings of overlapping delays. Each goes after the last stop whose event precedes it.
fn reorder(function: &mut Function, delays: &[Range<usize>]) {
    let window = delays[0].start..delays[delays.len() - 1].end + 1;
    let mut order = SmallVec::<[(usize, usize); 16]>::new();
    let mut moves_any = false;
    for index in window.clone() {
        let mut after = index;
        if is_binding(function, &function.steps[index]) {
            let begun = delays.partition_point(|delay| delay.start < index);
            let stop = delays[..begun].last().map_or(index, |delay| delay.end);
            after = after.max(stop);
        }
        moves_any |= after != index;
        order.push((2 * after + usize::from(after != index), index));
    }
    if !moves_any {
        return;
    }
    order.sort_unstable();

    let first = function.steps[window.start].clone();
    let mut steps = SmallVec::<[Step; 16]>::new();
    let mut effects = Vec::<Effect>::new();
    let mut offset = first.code.start;
    for (_, index) in order {
        let step = &function.steps[index];
        let first_effect = first.effects.start + effects.len() as u32;
        effects.extend_from_slice(function.effects_of(step));
        steps.push(Step {
            code: offset..offset + step.code.len() as u32,
            position: step.position,
            effects: first_effect..first_effect + step.effects.len() as u32,
        });
        offset += step.code.len() as u32;
    }
    function.steps[window].clone_from_slice(&steps);
    function.effects[first.effects.start as usize..][..effects.len()].swap_with_slice(&mut effects);
}
