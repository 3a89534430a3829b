//! Places the candidate joins of [`Reaching`](super::Reaching): for each key, at the iterated
//! dominance frontier of its assignments.
//!
//! A key's *region* is the blocks that one block strictly dominates, where that block dominates
//! all that give the key a value. Any other block has a path on which the key is never assigned,
//! so it needs no join.
//!
//! Many keys and a join of many edges still make a quadratic problem. A *bounded* placement that
//! runs out of work abandons the keys that cost far more than their own assignments.

use std::cmp::Reverse;

use super::{Assignment, BlockId, Cfg, Dominators, Lists};
use crate::EntityRef;

/// The work that any function may take. One unit is an edge into a candidate join.
const BASE_WORK: usize = 250_000;
/// The further work for each edge of the function, and for each assignment.
const WORK_PER_ITEM: usize = 32;
/// How many entries of dominance frontiers cost as much as one unit of work.
const FRONTIER_ENTRIES_PER_UNIT: usize = 4;
/// How far up the dominator tree we look for the top of a region, before we take the entry.
const MAX_CLIMB: usize = 64;

pub(super) struct Placement {
    /// For each block, the keys that have a candidate join there.
    pub(super) contested: Lists<usize>,
    /// The keys that got no joins although they need some, in order.
    pub(super) abandoned: Vec<usize>,
}

/// The last assignment to a key in one block.
#[derive(Clone, Copy)]
struct Site<T> {
    block: BlockId,
    value: Option<T>,
}

pub(super) fn place_joins<T: Copy + Eq>(
    cfg: &Cfg,
    dominators: &Dominators,
    key_count: usize,
    assignments: &Lists<Assignment<T>>,
    is_bounded: bool,
) -> Placement {
    let sites = sites_by_key(cfg, key_count, assignments);
    let blocks = cfg.reverse_postorder().iter();
    let items = blocks.map(|&it| cfg.successors(it).len() + assignments[it.index()].len());
    let mut work_left = if is_bounded {
        BASE_WORK + WORK_PER_ITEM * items.sum::<usize>()
    } else {
        usize::MAX
    };
    let max_entries = work_left.saturating_mul(FRONTIER_ENTRIES_PER_UNIT);
    let mut placer = Placer {
        cfg,
        dominators,
        frontiers: reduced_frontiers(cfg, dominators, max_entries),
        last_key: vec![usize::MAX; cfg.block_count()],
        pending: Vec::new(),
        contested: Vec::new(),
    };

    let mut is_exhausted = false;
    let mut costly = Vec::new();
    for key in 0..key_count {
        let allowance = WORK_PER_ITEM * sites[key].len();
        match placer.place(key, &sites[key], allowance.max(work_left)) {
            Some(work) if work <= allowance => continue,
            Some(work) => work_left -= work,
            None => {
                is_exhausted = true;
                work_left = 0;
            }
        }
        costly.push(key);
    }

    let abandoned = if is_exhausted { costly } else { Vec::new() };
    let is_kept = |(_, key): &(usize, usize)| abandoned.binary_search(key).is_err();
    let kept = placer.contested.iter().copied().filter(is_kept);
    Placement {
        contested: Lists::grouped(cfg.block_count(), kept),
        abandoned,
    }
}

/// For each key its sites, in reverse postorder.
fn sites_by_key<T: Copy>(
    cfg: &Cfg,
    key_count: usize,
    assignments: &Lists<Assignment<T>>,
) -> Lists<Site<T>> {
    let mut last_block = vec![None; key_count];
    let mut sites = Vec::new();
    for &block in cfg.reverse_postorder() {
        for &Assignment { key, value } in assignments[block.index()].iter().rev() {
            if last_block[key].replace(block) != Some(block) {
                sites.push((key, Site { block, value }));
            }
        }
    }
    Lists::grouped(key_count, sites.iter().copied())
}

struct Placer<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// `None` if they are too large.
    frontiers: Option<Lists<BlockId>>,
    /// The key that each block was last contested for, so that no block is listed twice.
    last_key: Vec<usize>,
    pending: Vec<BlockId>,
    /// Pairs of a block's index and a key.
    contested: Vec<(usize, usize)>,
}

impl Placer<'_> {
    /// Adds a key's candidates. Returns the work that they take, unless that is above `max_work`.
    fn place<T: Eq>(&mut self, key: usize, sites: &[Site<T>], max_work: usize) -> Option<usize> {
        let Some(top) = self.top_of_region(sites) else {
            return Some(0);
        };
        let dominators = self.dominators;
        let is_below_top = |block| dominators.dominates(top, block);
        let inside = sites.iter().filter(|site| is_below_top(site.block));
        // One value that is first assigned at the top is all that can reach the region.
        let first = inside.clone().next()?;
        if first.block == top && inside.clone().all(|site| site.value == first.value) {
            return Some(0);
        }

        let frontiers = self.frontiers.as_ref()?;
        let mut work = 0;
        self.pending.clear();
        self.pending.extend(inside.map(|site| site.block));
        while let Some(block) = self.pending.pop() {
            let frontier = frontiers[block.index()].iter().copied();
            for join in frontier.take_while(|&join| join != top && is_below_top(join)) {
                work += 1;
                if self.last_key[join.index()] != key {
                    self.last_key[join.index()] = key;
                    self.contested.push((join.index(), key));
                    self.pending.push(join);
                    work += self.cfg.predecessors(join).len() - 1;
                }
                if work > max_work {
                    return None;
                }
            }
        }
        Some(work)
    }

    /// A block that dominates all sites that give a value, if there are any.
    fn top_of_region<T>(&self, sites: &[Site<T>]) -> Option<BlockId> {
        let mut giving = sites.iter().filter(|site| site.value.is_some());
        let mut top = giving.next()?.block;
        let mut climbed = 0;
        for site in giving {
            while !self.dominators.dominates(top, site.block) {
                if climbed == MAX_CLIMB {
                    return Some(BlockId::ENTRY);
                }
                climbed += 1;
                top = self.dominators.parent(top);
            }
        }
        Some(top)
    }
}

/// Each block's dominance frontier, deepest join first, or `None` if there are too many entries.
///
/// A frontier ends at the first loop header that dominates its block, because the header's own
/// frontier has the rest. So iterating gives the same joins, and a nest of loops takes linear room.
fn reduced_frontiers(
    cfg: &Cfg,
    dominators: &Dominators,
    max_entries: usize,
) -> Option<Lists<BlockId>> {
    let blocks = cfg.reverse_postorder().iter().copied();
    let is_join = |&block: &BlockId| cfg.predecessors(block).len() > 1;
    let mut joins: Vec<_> = blocks.filter(is_join).collect();
    joins.sort_by_key(|&join| Reverse(cfg.rank(dominators.parent(join))));

    let mut entries = Vec::new();
    // The join that was last added to each block's frontier. A walk that meets it again can stop.
    let mut last_join = vec![None; cfg.block_count()];
    // The header that ends each block's frontier, or else the block itself.
    let mut headers: Vec<_> = (0..cfg.block_count()).map(BlockId::new).collect();
    for join in joins {
        for &predecessor in cfg.predecessors(join) {
            let is_back_edge = dominators.dominates(join, predecessor);
            let mut runner = predecessor;
            while runner != dominators.parent(join) {
                runner = outermost_header(&mut headers, runner);
                if last_join[runner.index()].replace(join) == Some(join) {
                    break;
                }
                entries.push((runner.index(), join));
                if is_back_edge {
                    headers[runner.index()] = join;
                }
                runner = dominators.parent(runner);
            }
            if entries.len() > max_entries {
                return None;
            }
        }
    }
    Some(Lists::grouped(cfg.block_count(), entries.iter().copied()))
}

/// The find of a union-find, with path halving.
fn outermost_header(headers: &mut [BlockId], mut block: BlockId) -> BlockId {
    while headers[block.index()] != block {
        let next = headers[block.index()];
        headers[block.index()] = headers[next.index()];
        block = headers[block.index()];
    }
    block
}
