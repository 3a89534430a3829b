//! Discounts the events that an optimiser has moved, since it often leaves their positions on them.
//!
//! A front end may give its statements atoms, and then a run with an atom or a call is *key*. Other
//! runs count only if they lead up to a key one, or if their line has nothing better. Without
//! atoms, all count. An event without code counts only if its line has none, and if it fits in with
//! the code that follows.

use std::num::NonZeroU32;

use ir_core::finished::{Effect, Function};
use ir_core::graph::{Cfg, Loops};
use ir_core::source::{Attr, Position, Source};
use ir_core::{BlockId, EntityRef};

use super::events::{
    CALL_RANK, Event, Events, FIRST_RANK, Kind, NO_RANK, Rank, Signature, last_positioned_step,
};
use super::lines::{LineId, Lines};

/// What code a line has in the whole function.
#[derive(Clone, Copy)]
struct LineCode {
    /// The depth of the deepest loop that has a run of the line.
    loop_depth: u32,
    /// The best rank of the runs at that depth.
    rank: Rank,
    /// The atom group of a run that has the first rank.
    finished_group: Option<NonZeroU32>,
    /// The loop depth of that run.
    finished_depth: u32,
    has_run: bool,
    /// Some run lies within it.
    has_inlined_code: bool,
}

/// The next run of a block that shows anything.
#[derive(Clone, Copy)]
struct NextRun {
    shown: LineId,
    signature: Option<Signature>,
}

/// Narrows what each event shows, and gives a signature to those without one.
pub(super) fn vet(
    events: &mut Events,
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    lines: &Lines,
) {
    let entity = function.header.entity;
    let has_atoms = entity.is_some_and(|id| lines.source.entities[id].has(Attr::HasAtoms));
    discount_split_edges(events, function, cfg, lines.source);
    let code = code_of_lines(events, cfg, loops, lines);
    events.has_run = vec![false; lines.len()];
    for &block in cfg.reverse_postorder() {
        let indices = events.of_block(block);
        let branches = cfg.successors(block).len() > 1;
        let idle_jump = idle_jump(block, function, lines.source);
        let goes_back = |&next: &BlockId| cfg.rank(next) <= cfg.rank(block);
        let closes_loop = cfg.successors(block).iter().any(goes_back);
        let mut next: Option<NextRun> = None;
        // The line of the block's branch, unless that is a loop's and so may follow later lines.
        let mut branch_line = None;
        for event in events.list[indices].iter_mut().rev() {
            if event.shown == LineId::FUNCTION {
                continue;
            }
            let code = code[event.line.index()];
            event.signature = event.signature.or(next.and_then(|next| next.signature));
            if !event.has_code() {
                if !is_in_place(event, code, next, lines) {
                    discount(event, LineId::FUNCTION);
                }
                continue;
            }
            let is_branch = branches && next.is_none();
            let common = next.map_or(LineId::FUNCTION, |next| {
                lines.common(event.line, next.shown)
            });
            let is_idle = event.rank == NO_RANK && idle_jump == Some(&event.position);
            let is_hoisted = branch_line.is_some_and(|line| is_hoisted_above(line, event, lines));
            let is_moved = is_idle || is_hoisted;
            let is_key =
                !has_atoms || (!is_moved && is_key(event, code, loops.depth(block), is_branch));
            if is_branch && !closes_loop {
                branch_line = Some(event.line);
            }
            if common != event.line && !is_key {
                discount(event, common);
            }
            events.has_run[event.line.index()] |= event.kind == Kind::Run;
            if event.shown != LineId::FUNCTION {
                next = Some(NextRun {
                    shown: event.shown,
                    signature: event.signature,
                });
            }
        }
    }
}

fn discount_split_edges(events: &mut Events, function: &Function, cfg: &Cfg, source: &Source) {
    for &block in cfg.reverse_postorder() {
        let indices = events.of_block(block);
        let events = &mut events.list[indices];
        let has_effect = events.iter().any(|event| event.has_effect);
        if !events.is_empty() && !has_effect && is_split_edge(block, function, cfg, source) {
            for event in events {
                discount(event, LineId::FUNCTION);
            }
        }
    }
}

fn discount(event: &mut Event, shown: LineId) {
    event.shown = shown;
    if event.kind == Kind::Run {
        event.kind = Kind::Stray;
    }
}

fn code_of_lines(events: &Events, cfg: &Cfg, loops: &Loops, lines: &Lines) -> Vec<LineCode> {
    let none = LineCode {
        loop_depth: 0,
        rank: NO_RANK,
        finished_group: None,
        finished_depth: 0,
        has_run: false,
        has_inlined_code: false,
    };
    let mut code = vec![none; lines.len()];
    for &block in cfg.reverse_postorder() {
        let loop_depth = loops.depth(block);
        let runs = events.list[events.of_block(block)].iter();
        for run in runs.filter(|event| event.kind == Kind::Run) {
            let own = &mut code[run.line.index()];
            own.has_run = true;
            if run.rank == FIRST_RANK {
                own.finished_group = run.group;
                own.finished_depth = loop_depth;
            }
            if loop_depth > own.loop_depth {
                own.loop_depth = loop_depth;
                own.rank = run.rank;
            } else if loop_depth == own.loop_depth {
                own.rank = own.rank.min(run.rank);
            }
            let mut call = lines[run.line].caller;
            while !std::mem::replace(&mut code[call.index()].has_inlined_code, true) {
                call = lines[call].caller;
            }
        }
    }
    code
}

/// Whether a run is the best that its line has to stop at.
fn is_key(run: &Event, code: LineCode, loop_depth: u32, is_branch: bool) -> bool {
    if run.rank == NO_RANK {
        return code.rank == NO_RANK && loop_depth == code.loop_depth && !code.has_inlined_code;
    }
    // A load may be moved into a predecessor of the block that has the rest of its statement.
    let is_piece = run.rank > FIRST_RANK && run.group == code.finished_group;
    if is_piece && loop_depth == code.finished_depth && !run.has_effect && !is_branch {
        return false;
    }
    // A store may be moved out of its loop, and leave the rest of its statement there.
    let has_left_loop = loop_depth < code.loop_depth && run.rank < code.rank;
    !has_left_loop || run.rank == CALL_RANK || is_branch
}

/// Whether a run only loads or computes for a line that comes after the branch of its block.
fn is_hoisted_above(branch: LineId, run: &Event, lines: &Lines) -> bool {
    run.rank == NO_RANK && !run.has_effect && lines.is_after(run.line, branch)
}

/// Whether an event without code is needed, and stands where its line runs.
fn is_in_place(event: &Event, code: LineCode, next: Option<NextRun>, lines: &Lines) -> bool {
    match event.kind {
        Kind::Counter => true,
        Kind::Declaration | Kind::Deleted if code.has_run || code.has_inlined_code => false,
        // Where two conditions were merged, the bindings between them precede the first's branch.
        _ => next.is_none_or(|next| {
            let own = &lines[event.line];
            let following = &lines[lines.at_depth(next.shown, own.depth)];
            following.inlined_at == own.inlined_at && following.number >= own.number
        }),
    }
}

/// Whether the optimiser made a block to split an edge. Its jump then has the very atom of the
/// branch before it, and its code was moved there, mostly from after the join.
fn is_split_edge(block: BlockId, function: &Function, cfg: &Cfg, source: &Source) -> bool {
    let (&[before], [_]) = (cfg.predecessors(block), cfg.successors(block)) else {
        return false;
    };
    let last_position = |block| function.steps[last_positioned_step(function, block)?].position;
    let jump = last_position(block).filter(|&id| source.positions[id].atom.is_some());
    cfg.successors(before).len() > 1 && jump.is_some() && jump == last_position(before)
}

/// The position of the jump that ends a block, if it has no atom. It is then no statement, but the
/// end of a branch or the way into a loop. The optimiser gives that position to code of its own too.
fn idle_jump<'a>(block: BlockId, function: &Function, source: &'a Source) -> Option<&'a Position> {
    let step = &function.steps[last_positioned_step(function, block)?];
    let position = &source.positions[step.position?];
    let is_jump = function.blocks[block].edges.len() == 1
        && matches!(function.effects_of(step), [] | [Effect::Harmless]);
    (is_jump && position.atom.is_none()).then_some(position)
}
