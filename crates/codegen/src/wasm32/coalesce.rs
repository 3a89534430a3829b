//! Coalescing: lets a jump's argument share the local of its parameter, so that the jump moves
//! nothing.
//!
//! A *web* is a set of values that share a local for that reason. Each value that a jump reads or
//! writes starts in a web of its own, and two webs are merged if their live ranges do not overlap.
//!
//! Invariant: no two values of a web are live at once.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use ir_core::graph::Cfg;
use ir_core::ssa::Function;
use ir_core::{BlockId, SecondaryMap, ValueId};
use smallvec::SmallVec;

use super::code::{Action, Code, Node};
use super::order::Order;

/// A value that is live in more blocks than this joins no web, which keeps the work linear.
const MAX_BLOCKS: usize = 256;
/// The time at which a range ends that is live out of its block.
const BLOCK_END: u32 = u32::MAX;

/// A moment in the code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    /// The block's rank in the order of the code.
    rank: u32,
    /// Each node of the block reads its operands at an even time, and writes just after.
    time: u32,
}

impl Point {
    fn block_start(rank: u32) -> Self {
        Self { rank, time: 0 }
    }

    fn next(self) -> Self {
        Self {
            time: self.time + 1,
            ..self
        }
    }
}

/// Disjoint ranges, each within one block. The key is a range's start, and the value is the time
/// just after its end.
type LiveRanges = BTreeMap<Point, u32>;

/// A web is stored under its leader. It is empty for a value that may not share a local.
#[derive(Clone, Default)]
struct Web {
    members: Vec<ValueId>,
    ranges: LiveRanges,
}

impl Web {
    fn overlaps(&self, start: Point, end_time: u32) -> bool {
        let end = Point {
            time: end_time,
            ..start
        };
        let mut starting_earlier = self.ranges.range(Point::block_start(start.rank)..end);
        let latest = starting_earlier.next_back();
        latest.is_some_and(|(_, &latest_end)| latest_end > start.time)
    }
}

type Webs = SecondaryMap<ValueId, Web>;

pub(super) fn coalesce(function: &Function, code: &mut Code, order: &Order) {
    let mut webs = initial_webs(function, code, order);
    // Going backwards gives a loop's back edges their turn before the edge that enters it.
    for &block in order.blocks.iter().rev() {
        coalesce_jump(code, block, &mut webs);
    }
}

/// Removes from a block's jump the moves whose two sides can share a local.
fn coalesce_jump(code: &mut Code, block: BlockId, webs: &mut Webs) {
    let mut exit = code.blocks[block].pop().expect("a block has an exit");
    let mut coalesced = SmallVec::new();
    if let Action::Terminator { params } = &mut exit.action
        && !params.is_empty()
    {
        let all_args = mem::take(&mut exit.operands);
        let all_params = mem::take(params);
        for (arg, param) in all_args.into_iter().zip(all_params) {
            let shares_local = try_merge(webs, code, arg, param);
            if shares_local {
                coalesced.push(arg);
            } else {
                exit.operands.push(arg);
                params.push(param);
            }
        }
    }
    if !coalesced.is_empty() {
        // These are no longer operands of the jump, but have to be in their locals at it.
        code.blocks[block].push(Node {
            action: Action::Keep,
            operands: coalesced,
            result: None,
            position: exit.position,
            memory: None,
            pushes: SmallVec::new(),
        });
    }
    code.blocks[block].push(exit);
}

/// Merges the webs of two values if it can, and returns whether they are in one web afterwards.
fn try_merge(webs: &mut Webs, code: &mut Code, arg: ValueId, param: ValueId) -> bool {
    let mut small = code.web_leader(arg);
    let mut large = code.web_leader(param);
    if small == large {
        return true;
    }
    if webs[small].ranges.len() > webs[large].ranges.len() {
        mem::swap(&mut small, &mut large);
    }
    if webs[small].ranges.is_empty() {
        return false;
    }
    let mut small_ranges = webs[small].ranges.iter();
    if small_ranges.any(|(&start, &end)| webs[large].overlaps(start, end)) {
        return false;
    }
    let Web { members, ranges } = mem::take(&mut webs[small]);
    for &member in &members {
        code.web_leaders[member] = Some(large);
    }
    webs[large].members.extend(members);
    webs[large].ranges.extend(ranges);
    true
}

/// Makes a web for each value that a jump reads or writes. Constants, the function's parameters and
/// the frame base get none.
fn initial_webs(function: &Function, code: &Code, order: &Order) -> Webs {
    let occurrences = Occurrences::of(function, code, order);
    let cfg = function.cfg();
    let mut webs = Webs::new();
    for (value, uses) in occurrences.uses.iter() {
        let Some(uses) = uses else {
            continue;
        };
        let Some(definition) = occurrences.definitions[value] else {
            continue;
        };
        if Some(value) == code.frame_base {
            continue;
        }
        if let Some(ranges) = live_ranges(definition, uses, &cfg, order) {
            let members = vec![value];
            webs[value] = Web { members, ranges };
        }
    }
    webs
}

/// Where values are defined and used.
#[derive(Default)]
struct Occurrences {
    definitions: SecondaryMap<ValueId, Option<Point>>,
    /// Uses are collected only for the values that a jump reads or writes.
    uses: SecondaryMap<ValueId, Option<Vec<Point>>>,
}

impl Occurrences {
    fn of(function: &Function, code: &Code, order: &Order) -> Self {
        let mut occurrences = Self::default();
        for &block in &order.blocks {
            if let Some(exit) = code.blocks[block].last()
                && let Action::Terminator { params } = &exit.action
            {
                for (&arg, &param) in exit.operands.iter().zip(params) {
                    occurrences.uses[arg] = Some(Vec::new());
                    occurrences.uses[param] = Some(Vec::new());
                }
            }
        }
        for &block in &order.blocks {
            occurrences.add_block(function, code, block, order.ranks[block]);
        }
        occurrences
    }

    fn add_block(&mut self, function: &Function, code: &Code, id: BlockId, rank: u32) {
        let block = &function.blocks[id];
        if id != BlockId::ENTRY {
            for &param in &block.params {
                self.definitions[param] = Some(Point::block_start(rank));
            }
        }
        for (index, node) in (0..).zip(&code.blocks[id]) {
            let read = Point {
                rank,
                time: 2 * index,
            };
            for &operand in &node.operands {
                self.add_use(operand, read);
            }
            if let Some(result) = node.result {
                self.definitions[result] = Some(read.next());
            }
        }
        // A parameter that is passed to itself is no operand of the jump, but stays live.
        let last_moment = Point {
            rank,
            time: BLOCK_END - 1,
        };
        for edge in &block.edges {
            let params = &function.blocks[edge.target].params;
            for (&arg, &param) in edge.args.iter().zip(params) {
                if arg == param {
                    self.add_use(param, last_moment);
                }
            }
        }
    }

    fn add_use(&mut self, value: ValueId, point: Point) {
        if let Some(uses) = &mut self.uses[value] {
            uses.push(point);
        }
    }
}

/// Finds where a value is live, by following every path from a use back to the definition.
///
/// The state is one range for each block, and ranges in the same block meet by taking the later
/// end. It terminates because a block's predecessors are queued only when it first gets a range.
/// Returns `None` once that has happened to more than [`MAX_BLOCKS`].
fn live_ranges(definition: Point, uses: &[Point], cfg: &Cfg, order: &Order) -> Option<LiveRanges> {
    let mut ranges = LiveRanges::from([(definition, definition.next().time)]);
    let mut pending_ends: BTreeSet<Point> = uses.iter().map(|point| point.next()).collect();
    while let Some(end) = pending_ends.pop_last() {
        let start = if end.rank == definition.rank {
            definition
        } else {
            Point::block_start(end.rank)
        };
        match ranges.entry(start) {
            Entry::Occupied(mut range) => {
                let later_end = end.time.max(*range.get());
                range.insert(later_end);
            }
            Entry::Vacant(range) => {
                range.insert(end.time);
                for &predecessor in cfg.predecessors(order.block_at(end.rank)) {
                    let rank = order.ranks[predecessor];
                    pending_ends.insert(Point {
                        rank,
                        time: BLOCK_END,
                    });
                }
            }
        }
        if ranges.len() > MAX_BLOCKS {
            return None;
        }
    }
    Some(ranges)
}
