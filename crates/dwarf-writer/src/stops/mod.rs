//! Chooses where a debugger stops in code that another optimiser has rearranged.
//!
//! Such code no longer says where its statements begin. A line may have several copies, lie in
//! scattered pieces, consist of an inlined call alone, or have no instruction left. A *pass* of a
//! line is one time that the source runs it. The aim is one breakpoint hit for each pass, before
//! the line has had any effect.
//!
//! | Module | Its part |
//! |---|---|
//! | `lines` | Numbers the lines, each within its inlined call |
//! | `events` | Lists what shows a line to be running: its instructions, and some bindings |
//! | `trust` | Discounts the events that the optimiser has moved from their place |
//! | `passes` | Follows the control flow, and wants a stop wherever a pass begins |
//! | `addresses` | Gives each wanted stop an instruction, which it may have to borrow |
//! | `bindings` | Holds back the bindings that would take effect before a stop |
//!
//! A line of system code stops only at instructions of its own, and a breakpoint only in one copy.
//!
//! Invariant: a stop lies in the block of the event that it stands for, and no store or call lies
//! between the two. The instructions themselves never change.

mod addresses;
mod bindings;
mod events;
mod lines;
mod passes;
mod trust;

use ir_core::finished::{Effect, Function, Stop};
use ir_core::graph::{Dominators, Loops};
use ir_core::source::{Source, SystemCode};
use ir_core::{EntityRef, SecondaryMap};

use self::addresses::Placed;
use self::events::Events;
use self::lines::Lines;
use self::passes::Passes;

/// A guess that sizes the table of lines, so that it seldom grows.
const STEPS_PER_LINE: usize = 4;

/// The stops in address order. There are none unless the code is rearranged and does not mark its
/// own statements. Bindings may move to after a later instruction of their block.
pub fn choose_stops(function: &mut Function, source: &Source, system: &SystemCode) -> Vec<Stop> {
    if !function.header.is_rearranged || function.effects.contains(&Effect::Statement) {
        return Vec::new();
    }
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut lines = Lines::new(source, system, function.steps.len() / STEPS_PER_LINE);
    let mut events = Events::of(function, &cfg, &mut lines);
    trust::vet(&mut events, function, &cfg, &loops, &lines);

    let mut passes = Passes::new(&cfg, &dominators, &loops, &lines, &events);
    let mut wanted = Vec::new();
    let mut placed = Vec::with_capacity(events.list.len());
    let mut by_block = SecondaryMap::with_capacity(function.blocks.len());
    for &block in cfg.reverse_postorder() {
        passes.want_stops(block, &mut wanted);
        let first = placed.len();
        addresses::place(function, block, &lines, &events, &mut wanted, &mut placed);
        passes.record_outcomes(block, &wanted);
        bindings::hold_back(function, &placed[first..]);
        by_block[block] = first..placed.len();
    }
    let blocks = function.blocks.keys();
    let in_address_order = blocks.flat_map(|block| &placed[by_block[block].clone()]);
    let mut stops = Vec::with_capacity(placed.len());
    reveal_copies(in_address_order, &lines, &mut stops);
    stops
}

/// Debuggers break on a line only at its lowest address in each scope. So this marks the other
/// beginnings of passes as hidden, and drops a stop in mid-pass that would be the lowest.
fn reveal_copies<'a>(
    placed: impl Iterator<Item = &'a Placed>,
    lines: &Lines,
    stops: &mut Vec<Stop>,
) {
    let mut has_stop = vec![false; lines.len()];
    for placed in placed {
        let mut stop = placed.stop.clone();
        let has_stop = &mut has_stop[placed.line.index()];
        if stop.code.is_empty() {
            // It lies in the scope of the stop whose address it shares.
            stops.push(stop);
        } else if placed.begins_pass {
            stop.is_hidden = *has_stop && !lines[placed.line].is_system;
            *has_stop = true;
            stops.push(stop);
        } else if *has_stop {
            stops.push(stop);
        }
    }
}
