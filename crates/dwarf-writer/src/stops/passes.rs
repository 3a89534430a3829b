//! Decides where a pass of a line begins, and where else `next` should stop.
//!
//! Blocks are visited once, in reverse postorder. An event *enters* its line, and the calls that
//! the line lies within, as far as those were not running just before it. That begins a pass unless:
//!
//! - The line was running at the end of some predecessor, as after the branches of `a ? b : c`.
//! - A pass has begun in a dominator, and this is not a copy of that beginning. The line that
//!   closes a loop has no copies, so a breakpoint on a `for` stops once, as in unoptimised code.
//! - The line is an inlined call that begins with a loop, and the stop would be within that.
//!
//! In doubt no pass begins, so a breakpoint may miss a pass but does not stop twice in one.

use ir_core::graph::{Cfg, Dominators, Loops};
use ir_core::source::Position;
use ir_core::{BlockId, EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::events::{Events, Kind, Signature};
use super::lines::{LineId, Lines};

/// How many of a line's latest beginnings are searched for one that dominates.
const MAX_BEGINNINGS: usize = 8;

/// A stop that has no address yet.
pub(super) struct Wanted {
    pub line: LineId,
    pub position: Position,
    /// The index of the event that it stands for.
    pub event: usize,
    /// The event is a run of this very line, so the stop is sure to get an instruction.
    pub has_code: bool,
    /// If not, it is in mid-pass, where stepping stops and a breakpoint does not.
    pub begins_pass: bool,
    /// Neither it nor anything within its line has got an address in this block.
    pub is_lost: bool,
}

#[derive(Clone, Copy)]
struct Beginning {
    block: BlockId,
    signature: Option<Signature>,
}

/// How deep the lines that are running agree with those of an event.
#[derive(Clone, Copy)]
struct Agreement {
    /// On every path.
    always: u32,
    /// On some path that does not come round a loop.
    forwards: u32,
    /// On some path.
    ever: u32,
}

pub(super) struct Passes<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    lines: &'a Lines<'a>,
    events: &'a Events,
    /// The line of the last run before the end of each block.
    exit_lines: SecondaryMap<BlockId, LineId>,
    /// Says for each line whether it is the last before some loop goes round.
    closes_loop: Vec<bool>,
    /// The passes that have begun so far, for each line.
    beginnings: Vec<SmallVec<[Beginning; 1]>>,
}

impl<'a> Passes<'a> {
    pub(super) fn new(
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        loops: &'a Loops,
        lines: &'a Lines,
        events: &'a Events,
    ) -> Self {
        let mut passes = Self {
            cfg,
            dominators,
            loops,
            lines,
            events,
            exit_lines: SecondaryMap::with_default(LineId::FUNCTION),
            closes_loop: vec![false; lines.len()],
            beginnings: vec![SmallVec::new(); lines.len()],
        };
        for &block in cfg.reverse_postorder() {
            let line = passes.exit_line(block);
            passes.exit_lines[block] = line;
            let goes_back = |&next: &BlockId| dominators.dominates(next, block);
            passes.closes_loop[line.index()] |= cfg.successors(block).iter().any(goes_back);
        }
        passes
    }

    fn exit_line(&self, block: BlockId) -> LineId {
        let events = &self.events.list[self.events.of_block(block)];
        if let Some(last) = events.iter().rfind(|event| event.kind == Kind::Run) {
            return last.line;
        }
        let first_predecessor = self.cfg.predecessors(block).first();
        first_predecessor.map_or(LineId::FUNCTION, |&before| self.exit_lines[before])
    }

    /// Replaces the contents of `wanted` with the stops of a block, in order.
    pub(super) fn want_stops(&mut self, block: BlockId, wanted: &mut Vec<Wanted>) {
        wanted.clear();
        let predecessors = self.cfg.predecessors(block);
        // This is `None` for as long as it depends on the way into the block.
        let mut running = predecessors.is_empty().then_some(LineId::FUNCTION);
        let mut counter = None;
        for index in self.events.of_block(block) {
            let event = &self.events.list[index];
            let line = event.shown;
            if event.kind == Kind::Counter {
                counter = Some(line);
                continue;
            }
            if line == LineId::FUNCTION
                || (!event.has_code() && self.is_behind(line, block, running))
            {
                continue;
            }
            // In an unrolled loop, a new value of the counter may be all that parts two passes.
            if let Some(header) = counter.take()
                && running.is_some()
                && !self.lines.contains(header, line)
            {
                running = Some(header);
            }
            let agreement = self.agreement(line, block, running);
            if agreement.always < self.lines[line].depth {
                self.enter(index, block, agreement, wanted);
            } else if event.kind != Kind::Run {
                continue;
            }
            running = Some(line);
        }
    }

    /// Whether the code may have got beyond a line, so that a binding is not that line's own.
    fn is_behind(&self, line: LineId, block: BlockId, running: Option<LineId>) -> bool {
        if let Some(running) = running {
            return self.lines.is_after(running, line);
        }
        let mut predecessors = self.cfg.predecessors(block).iter();
        predecessors.any(|&before| self.lines.is_after(self.exit_lines[before], line))
    }

    fn agreement(&self, line: LineId, block: BlockId, running: Option<LineId>) -> Agreement {
        if let Some(running) = running {
            let depth = self.lines.common_depth(line, running);
            return Agreement {
                always: depth,
                forwards: depth,
                ever: depth,
            };
        }
        let mut agreement = Agreement {
            always: u32::MAX,
            forwards: 0,
            ever: 0,
        };
        for &before in self.cfg.predecessors(block) {
            let depth = self.lines.common_depth(line, self.exit_lines[before]);
            agreement.always = agreement.always.min(depth);
            agreement.ever = agreement.ever.max(depth);
            if self.cfg.rank(before) < self.cfg.rank(block) {
                agreement.forwards = agreement.forwards.max(depth);
            }
        }
        agreement
    }

    /// Wants a stop for each line that an event enters, from the outside in.
    fn enter(
        &mut self,
        index: usize,
        block: BlockId,
        agreement: Agreement,
        wanted: &mut Vec<Wanted>,
    ) {
        let event = &self.events.list[index];
        let first = wanted.len();
        for (line, position) in self.lines.outwards(event.line, &event.position) {
            let depth = self.lines[line].depth;
            if depth <= agreement.always {
                break;
            }
            let has_code = line == event.line && event.kind == Kind::Run;
            let is_shown = depth <= self.lines[event.shown].depth && position.line != 0;
            if !is_shown || (self.lines[line].is_system && !has_code) {
                continue;
            }
            let earlier = self.dominating_beginning(line, block);
            let (begins_pass, is_stepped_to) = match earlier {
                None if has_code => (depth > agreement.forwards, true),
                None => (depth > agreement.ever, false),
                Some(earlier) => {
                    let is_copy = Signature::are_copies(earlier.signature, event.signature);
                    // A piece that only computes was mostly moved here, and `next` should not go
                    // back for it.
                    let is_in_other_loop =
                        self.loops.innermost(earlier.block) != self.loops.innermost(block);
                    let matters = event.has_effect || is_in_other_loop || is_copy;
                    let is_new_pass = depth > agreement.ever && !self.closes_loop[line.index()];
                    (is_copy && is_new_pass, has_code && matters)
                }
            };
            if begins_pass || earlier.is_none() {
                let signature = event.signature;
                self.beginnings[line.index()].push(Beginning { block, signature });
            }
            if begins_pass || is_stepped_to {
                wanted.push(Wanted {
                    line,
                    position: *position,
                    event: index,
                    has_code,
                    begins_pass,
                    is_lost: false,
                });
            }
        }
        wanted[first..].reverse();
    }

    fn dominating_beginning(&self, line: LineId, block: BlockId) -> Option<Beginning> {
        let mut latest = self.beginnings[line.index()]
            .iter()
            .rev()
            .take(MAX_BEGINNINGS);
        latest
            .find(|it| self.dominators.dominates(it.block, block))
            .copied()
    }

    /// Lets a later block begin the inlined calls for which this one had no instruction.
    pub(super) fn forget_unplaced(&mut self, wanted: &[Wanted]) {
        for stop in wanted.iter().filter(|stop| stop.is_lost) {
            let event = &self.events.list[stop.event];
            if event.kind == Kind::Call || event.line != stop.line {
                self.beginnings[stop.line.index()].pop();
            }
        }
    }
}
