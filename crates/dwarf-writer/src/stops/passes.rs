//! Decides where a pass of a line begins, and where else `next` should stop.
//!
//! Blocks are visited once, in reverse postorder. An event *enters* its line, and the calls that
//! the line lies within, as far as those were not running just before it. That begins a pass unless:
//!
//! - The line was running at the end of some predecessor, as after the branches of `a ? b : c`.
//! - A pass has begun in a dominator, and this is not a copy of that beginning. The line that
//!   closes a loop has no copies, so a breakpoint on a `for` stops once, as in unoptimised code.
//! - A pass has begun on some other path, and this is a computation that was moved past later lines.
//! - The line is an inlined call that begins with a loop, and the stop would be within that.
//!
//! If an inlined call gets no instruction to stop at, the stop is *owed* until the line's own code.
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

/// At the start of a block with more predecessors than this, only runs are looked at.
const MAX_PREDECESSORS: usize = 16;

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
    /// The index of an earlier stop for the same pass. This one is needed only if that is not placed.
    pub stands_in_for: Option<usize>,
    pub outcome: Outcome,
}

/// What became of a wanted stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Placed,
    /// It has no address, but a stop within its line has.
    Overtaken,
    /// Nothing in its block stops for its line.
    Lost,
}

/// Where a pass of a line has begun.
#[derive(Clone, Copy)]
struct Beginning {
    block: BlockId,
    signature: Option<Signature>,
    stop: Debt,
}

/// Whether a pass still needs its stop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Debt {
    Settled,
    /// That depends on the current block's wanted stop with this index.
    Pending(usize),
    Owed,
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
    /// The line of the last run or stop before the end of each block.
    exit_lines: SecondaryMap<BlockId, LineId>,
    /// Says for each line whether it is the last before some loop goes round.
    closes_loop: Vec<bool>,
    /// The passes that have begun so far, for each line.
    beginnings: Vec<SmallVec<[Beginning; 1]>>,
    /// The current block's wanted stops without code, each with the index of its beginning.
    pending: Vec<(usize, usize)>,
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
            pending: Vec::new(),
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
            let is_costly = running.is_none() && predecessors.len() > MAX_PREDECESSORS;
            if line == LineId::FUNCTION
                || (is_costly && event.kind != Kind::Run)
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
            let is_entered = agreement.always < self.lines[line].depth;
            let is_late = is_entered
                && event.has_code()
                && !event.has_effect
                && self.has_begun(line)
                && self.is_behind(line, block, running);
            if is_entered {
                self.enter(index, block, agreement, is_late, wanted);
            } else if event.kind != Kind::Run {
                continue;
            }
            if event.kind == Kind::Run && !is_late {
                self.settle_debt(index, block, wanted);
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

    /// Whether a pass of a line has begun anywhere. A loop's own line comes round again regardless.
    fn has_begun(&self, line: LineId) -> bool {
        !self.beginnings[line.index()].is_empty() && !self.closes_loop[line.index()]
    }

    /// Wants a stop for each line that an event enters, from the outside in. An event `is_late` if
    /// it only computes, for a line that has begun elsewhere and that the code has got beyond.
    fn enter(
        &mut self,
        index: usize,
        block: BlockId,
        agreement: Agreement,
        is_late: bool,
        wanted: &mut Vec<Wanted>,
    ) {
        let event = &self.events.list[index];
        let lines = self.lines;
        let entered = lines
            .outwards(event.line, &event.position)
            .take_while(|&(line, _)| lines[line].depth > agreement.always);
        for (line, position) in SmallVec::<[_; 4]>::from_iter(entered).into_iter().rev() {
            let depth = lines[line].depth;
            let has_code = line == event.line && event.kind == Kind::Run;
            let is_shown = depth <= lines[event.shown].depth && position.line != 0;
            if !is_shown || (lines[line].is_system && !has_code) {
                continue;
            }
            let earlier = self.dominating_beginning(line, block);
            let earlier = earlier.map(|index| self.beginnings[line.index()][index]);
            let is_copy =
                earlier.is_some_and(|it| Signature::are_copies(it.signature, event.signature));
            let begins_pass = match earlier {
                None if has_code && is_late => false,
                None if has_code => depth > agreement.forwards,
                None => depth > agreement.ever,
                Some(_) => is_copy && depth > agreement.ever && !self.closes_loop[line.index()],
            };
            if begins_pass || earlier.is_none() {
                let stop = match (has_code, begins_pass) {
                    (false, true) => {
                        let own = self.beginnings[line.index()].len();
                        self.pending.push((wanted.len(), own));
                        Debt::Pending(wanted.len())
                    }
                    (false, false) if depth > agreement.forwards => Debt::Owed,
                    _ => Debt::Settled,
                };
                self.beginnings[line.index()].push(Beginning {
                    block,
                    signature: event.signature,
                    stop,
                });
            }
            // A piece that only computes was mostly moved here, and `next` should not go back for it.
            let is_worth_a_step = earlier.map_or(!is_late, |earlier| {
                let loop_of = |block| self.loops.innermost(block);
                event.has_effect || is_copy || loop_of(earlier.block) != loop_of(block)
            });
            if begins_pass || (has_code && is_worth_a_step) {
                wanted.push(Wanted {
                    line,
                    position: *position,
                    event: index,
                    has_code,
                    begins_pass,
                    stands_in_for: None,
                    outcome: Outcome::Lost,
                });
            }
        }
    }

    /// Wants a stop at a run whose line has begun its pass without one, or may have.
    fn settle_debt(&mut self, index: usize, block: BlockId, wanted: &mut Vec<Wanted>) {
        let run = &self.events.list[index];
        let Some(earlier) = self.dominating_beginning(run.line, block) else {
            return;
        };
        let beginnings = &mut self.beginnings[run.line.index()];
        let earlier = beginnings[earlier];
        let stands_in_for = match earlier.stop {
            Debt::Settled => return,
            Debt::Pending(stop) => Some(stop),
            Debt::Owed => None,
        };
        beginnings.push(Beginning {
            block,
            stop: Debt::Settled,
            ..earlier
        });
        wanted.pop_if(|stop| stop.event == index && stop.has_code);
        wanted.push(Wanted {
            line: run.line,
            position: run.position,
            event: index,
            has_code: true,
            begins_pass: true,
            stands_in_for,
            outcome: Outcome::Lost,
        });
    }

    /// The index of the latest of a line's beginnings that dominates a block.
    fn dominating_beginning(&self, line: LineId, block: BlockId) -> Option<usize> {
        let beginnings = &self.beginnings[line.index()];
        let mut latest = (0..beginnings.len()).rev().take(MAX_BEGINNINGS);
        latest.find(|&index| self.dominators.dominates(beginnings[index].block, block))
    }

    /// Takes note of which of a block's stops have got an address.
    pub(super) fn record_outcomes(&mut self, block: BlockId, wanted: &[Wanted]) {
        // An inlined call may begin after the last run of a block, and go on in the next.
        if let Some(last) = wanted.iter().rfind(|stop| stop.outcome == Outcome::Placed) {
            let rest = &self.events.list[last.event..self.events.of_block(block).end];
            if rest.iter().all(|event| event.kind != Kind::Run) {
                self.exit_lines[block] = last.line;
            }
        }
        // Going backwards keeps the indices valid as beginnings are removed.
        while let Some((stop, own)) = self.pending.pop() {
            let stop = &wanted[stop];
            let beginnings = &mut self.beginnings[stop.line.index()];
            let event = &self.events.list[stop.event];
            let is_call = event.kind == Kind::Call || event.line != stop.line;
            match stop.outcome {
                Outcome::Placed => beginnings[own].stop = Debt::Settled,
                // A later block may still begin the call.
                Outcome::Lost if is_call => _ = beginnings.remove(own),
                _ => beginnings[own].stop = Debt::Owed,
            }
        }
    }
}
