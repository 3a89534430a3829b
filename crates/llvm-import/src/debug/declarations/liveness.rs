//! Finds where each part of an object may be shown.
//!
//! A part is *live* if some path reads it before writing it. A store cannot have been deleted from
//! such a path, so a live part is right. This is a backward dataflow analysis: the state is the set
//! of live parts, the meet is union, and it ends because the sets only grow. A forward search comes
//! first, for the blocks in which the object has escaped, so that other code may read it.
//!
//! Both visit only the blocks that they reach from the object's accesses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ir_core::BlockId;
use ir_core::graph::Cfg;

use super::accesses::{Access, Accesses, Effect, Object};
use super::lines::{Line, Lines};
use crate::debug::notes::Point;

/// A set of parts, with one bit for each.
pub(super) type PartSet = u32;

/// The byte offsets at which an object is cut. Part `n` lies between cuts `n` and `n + 1`.
pub(super) struct Cuts(Vec<i64>);

impl Cuts {
    /// Cuts wherever an access begins or ends, or at some of those places if there are too many.
    pub(super) fn new(accesses: &[Access]) -> Self {
        let mut inner = BTreeSet::new();
        for access in accesses {
            if let Effect::Load(bytes) | Effect::Write(bytes) = &access.effect {
                inner.extend([bytes.start, bytes.end]);
            }
        }
        inner.retain(|&cut| cut != i64::MIN && cut != i64::MAX);
        let stride = inner.len().div_ceil(PartSet::BITS as usize - 2).max(1);
        let last = inner.pop_last();
        let mut cuts = vec![i64::MIN];
        cuts.extend(inner.into_iter().step_by(stride).chain(last));
        cuts.push(i64::MAX);
        Self(cuts)
    }

    /// Each part, as a set of one, with its bytes.
    pub(super) fn parts(&self) -> impl Iterator<Item = (PartSet, Range<i64>)> {
        let pairs = self.0.windows(2).enumerate();
        pairs.map(|(index, pair)| (1 << index, pair[0]..pair[1]))
    }

    pub(super) fn overlapping(&self, bytes: &Range<i64>) -> PartSet {
        self.select(|part| part.start < bytes.end && bytes.start < part.end)
    }

    fn within(&self, bytes: &Range<i64>) -> PartSet {
        self.select(|part| bytes.start <= part.start && part.end <= bytes.end)
    }

    fn select(&self, test: impl Fn(&Range<i64>) -> bool) -> PartSet {
        let selected = self.parts().filter(|(_, bytes)| test(bytes));
        selected.fold(0, |set, (part, _)| set | part)
    }
}

/// A change in which parts are shown.
pub(super) struct Change {
    pub point: Point,
    /// At the start of a block, these are the parts that any predecessor shows.
    pub before: PartSet,
    pub after: PartSet,
}

/// What happens to the object just before one point.
#[derive(Clone, Copy, Default)]
struct Step {
    /// The parts whose earlier contents may be read.
    read: PartSet,
    /// The parts whose earlier contents are gone afterwards.
    killed: PartSet,
    /// The parts that are given new contents.
    written: PartSet,
    is_load: bool,
}

impl Step {
    fn live_before(self, live_after: PartSet) -> PartSet {
        self.read | (live_after & !self.killed)
    }
}

/// What is known of the object in one block.
#[derive(Default)]
struct BlockState {
    /// The steps, by the indices of their points.
    steps: BTreeMap<u32, Step>,
    live_in: PartSet,
    live_out: PartSet,
    /// The parts that are live at the end of some predecessor.
    arriving: PartSet,
}

/// One object, and what is known of it beyond its accesses.
pub(super) struct Subject<'a> {
    pub object: Object,
    pub cuts: &'a Cuts,
    /// The caller may read it after the return.
    pub outlives_function: bool,
    /// It is a parameter of the source. Those are seldom assigned to.
    pub is_parameter: bool,
}

pub(super) struct Liveness<'a> {
    pub cfg: &'a Cfg,
    pub accesses: &'a Accesses,
    pub lines: Lines<'a>,
    /// How many more edges may be followed, for all objects together.
    pub budget: usize,
}

type BlockStates = BTreeMap<BlockId, BlockState>;

impl Liveness<'_> {
    /// The changes, in the order of their points. Returns `None` if the budget has run out.
    pub(super) fn changes(&mut self, subject: &Subject) -> Option<Vec<Change>> {
        let mut blocks = BlockStates::new();
        blocks.entry(BlockId::ENTRY).or_default();
        self.add_direct_steps(subject, &mut blocks);
        self.add_indirect_reads(subject.object, &mut blocks)?;
        if subject.outlives_function {
            self.spend(self.accesses.returns.len())?;
            for &point in &self.accesses.returns {
                blocks.entry(point.block).or_default().live_out = PartSet::MAX;
            }
        }
        self.propagate(&mut blocks)?;

        let mut changes = Vec::new();
        for (&block, state) in &blocks {
            self.walk_block(block, state, subject, &mut changes);
        }
        Some(changes)
    }

    fn spend(&mut self, edges: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(edges)?;
        Some(())
    }

    fn add_direct_steps(&self, subject: &Subject, blocks: &mut BlockStates) {
        for Access { point, effect } in self.accesses.of(subject.object) {
            let step = step_at(blocks, *point);
            match effect {
                Effect::Load(bytes) => {
                    step.read |= subject.cuts.overlapping(bytes);
                    step.is_load = true;
                }
                // A callee writes what it initialises before it reads it.
                Effect::Use => step.read |= !step.written,
                Effect::Write(bytes) => {
                    step.written |= subject.cuts.within(bytes);
                    step.killed |= step.written;
                }
                Effect::Lifetime => step.killed = PartSet::MAX,
                Effect::Escape => {}
            }
        }
    }

    /// Adds the reads that other code may make once the object has escaped.
    fn add_indirect_reads(&mut self, object: Object, blocks: &mut BlockStates) -> Option<()> {
        let accesses = self.accesses.of(object);
        let escapes = accesses
            .iter()
            .filter(|it| matches!(it.effect, Effect::Escape));
        // Each of these is a block, and whether the object has escaped at its start.
        let mut pending = Vec::new();
        let mut escaped_blocks = BTreeSet::new();
        for escape in escapes {
            let block = escape.point.block;
            let is_new = escaped_blocks.insert(block);
            if is_new {
                pending.push((block, false));
            }
        }
        let mut entered = BTreeSet::new();
        while let Some((block, has_escaped)) = pending.pop() {
            if !self.add_reads_in_block(block, has_escaped, accesses, blocks) {
                continue;
            }
            let successors = self.cfg.successors(block);
            self.spend(successors.len())?;
            for &next in successors {
                let is_new = entered.insert(next);
                if is_new {
                    pending.push((next, true));
                }
            }
        }
        Some(())
    }

    /// Of the indirect reads between two accesses, only the last matters. `has_escaped` is the state
    /// at the block's start, and the result is that at its end.
    fn add_reads_in_block(
        &self,
        block: BlockId,
        mut has_escaped: bool,
        accesses: &[Access],
        blocks: &mut BlockStates,
    ) -> bool {
        let indirect = &self.accesses.indirect;
        let mut add_last_read = |after: Point, until: Point| {
            let passed = indirect.partition_point(|&point| point <= until);
            if let Some(&last) = indirect[..passed].last()
                && last > after
            {
                step_at(blocks, last).read = PartSet::MAX;
            }
        };
        let mut previous = Point::start_of(block);
        let first = accesses.partition_point(|access| access.point < previous);
        for access in accesses[first..]
            .iter()
            .take_while(|it| it.point.block == block)
        {
            if has_escaped {
                add_last_read(previous, access.point);
            }
            previous = access.point;
            match access.effect {
                Effect::Escape => has_escaped = true,
                Effect::Lifetime => has_escaped = false,
                Effect::Load(_) | Effect::Use | Effect::Write(_) => {}
            }
        }
        if has_escaped {
            let index = u32::MAX;
            add_last_read(previous, Point { block, index });
        }
        has_escaped
    }

    /// Solves the dataflow equations.
    fn propagate(&mut self, blocks: &mut BlockStates) -> Option<()> {
        let cfg = self.cfg;
        // Taking the last block in reverse postorder first visits most blocks once.
        let ranked = |block: BlockId| (cfg.rank(block), block);
        let mut pending: BTreeSet<_> = blocks.keys().copied().map(ranked).collect();
        while let Some((_, block)) = pending.pop_last() {
            let state = blocks.entry(block).or_default();
            let steps = state.steps.values();
            let live_in = steps.rfold(state.live_out, |live, step| step.live_before(live));
            if live_in == state.live_in {
                continue;
            }
            state.live_in = live_in;
            self.spend(cfg.predecessors(block).len())?;
            for &predecessor in cfg.predecessors(block) {
                blocks.entry(predecessor).or_default().live_out |= live_in;
                pending.insert(ranked(predecessor));
            }
        }

        let live_out = blocks.iter().map(|(&block, state)| (block, state.live_out));
        let live_out: Vec<_> = live_out.filter(|&(_, live)| live != 0).collect();
        for (block, live) in live_out {
            self.spend(cfg.successors(block).len())?;
            for &next in cfg.successors(block) {
                blocks.entry(next).or_default().arriving |= live;
            }
        }
        Some(())
    }

    /// Adds the changes in one block. At its end just the live parts are shown, unless the function
    /// ends there too.
    fn walk_block(
        &self,
        block: BlockId,
        state: &BlockState,
        subject: &Subject,
        changes: &mut Vec<Change>,
    ) {
        let mut live = state.live_out;
        let mut steps = Vec::with_capacity(state.steps.len());
        for (&index, &step) in state.steps.iter().rev() {
            steps.push((Point { block, index }, step, live));
            live = step.live_before(live);
        }

        let mut walk = Walk {
            lines: self.lines,
            changes,
            shown: state.arriving,
            live: state.arriving,
            deadline: None,
        };
        let start = Point::start_of(block);
        match *self.cfg.predecessors(block) {
            [] if matches!(subject.object, Object::Argument(_)) && subject.is_parameter => {
                walk.advance(start, state.live_in, PartSet::MAX, self.lines.at_entry());
            }
            // A dynamic `alloca` has no address yet.
            [] if matches!(subject.object, Object::Dynamic(_)) => {}
            [only] => walk.advance(start, state.live_in, 0, self.lines.at_exit(only)),
            _ => walk.advance(start, state.live_in, 0, None),
        }
        for (point, step, live) in steps.into_iter().rev() {
            // The statement that loads a variable often assigns to it too, as `stack[--top]` does.
            let is_trusted = !step.is_load || subject.is_parameter;
            let line = self.lines.before(point).filter(|_| is_trusted);
            walk.expire_before(point);
            walk.advance(point, live, step.written, line);
        }
        let index = u32::MAX;
        walk.expire_before(Point { block, index });
    }
}

fn step_at(blocks: &mut BlockStates, point: Point) -> &mut Step {
    let state = blocks.entry(point.block).or_default();
    state.steps.entry(point.index).or_default()
}

/// Follows the shown parts through a block. Those that are shown but not live are *lingering*.
struct Walk<'a> {
    lines: Lines<'a>,
    changes: &'a mut Vec<Change>,
    shown: PartSet,
    live: PartSet,
    /// Where the lingering parts are to be hidden, if anywhere.
    deadline: Option<Point>,
}

impl Walk<'_> {
    /// Moves to a point at which these parts are live, and these others have just been written.
    /// What dies here lingers for as long as the code after `line` allows.
    fn advance(&mut self, point: Point, live: PartSet, written: PartSet, line: Option<Line>) {
        let lingering = self.shown & !self.live & !live;
        let dying = (self.live | written) & !live;
        let mut shown = live | lingering;
        if dying != 0 && line.is_some() {
            shown |= dying;
            // An earlier deadline holds for these too, since nothing was in doubt on the way here.
            if lingering == 0 {
                self.deadline = self.lines.first_doubt(point, line);
            }
        }
        self.live = live;
        self.show(point, shown);
    }

    fn expire_before(&mut self, point: Point) {
        if let Some(deadline) = self.deadline.take_if(|deadline| *deadline < point) {
            self.show(deadline, self.live);
        }
    }

    fn show(&mut self, point: Point, after: PartSet) {
        let before = std::mem::replace(&mut self.shown, after);
        if before != after {
            self.changes.push(Change {
                point,
                before,
                after,
            });
        }
    }
}
