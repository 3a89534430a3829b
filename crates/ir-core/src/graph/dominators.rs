//! The dominator tree, and the dominance frontiers that follow from it.

use std::ops::Range;

use super::lengauer_tarjan::immediate_dominators;
use super::{BlockId, Cfg, Lists};
use crate::EntityRef;

/// The dominator tree of the reachable blocks.
pub struct Dominators {
    /// Each block's immediate dominator. The entry is its own, and an unreachable block has none.
    parents: Vec<Option<BlockId>>,
    /// The preorder numbers of each block's subtree, of which the first is the block's own.
    spans: Vec<Range<u32>>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let mut tree = Self {
            parents: immediate_dominators(cfg),
            spans: vec![0..0; cfg.block_count()],
        };
        tree.number_in_preorder(cfg);
        tree
    }

    /// Fills in `spans`. It needs no recursion, since a parent precedes its children in reverse
    /// postorder.
    fn number_in_preorder(&mut self, cfg: &Cfg) {
        let below_entry = &cfg.reverse_postorder()[1..];
        let mut subtree_sizes = vec![1; cfg.block_count()];
        for &block in below_entry.iter().rev() {
            subtree_sizes[self.parent(block).index()] += subtree_sizes[block.index()];
        }
        // A span begins with the block's own number, and grows as each child claims a part.
        self.spans[BlockId::ENTRY.index()] = 0..1;
        for &block in below_entry {
            let parent = self.parent(block).index();
            let start = self.spans[parent].end;
            self.spans[parent].end += subtree_sizes[block.index()];
            self.spans[block.index()] = start..start + 1;
        }
    }

    /// The immediate dominator of a reachable block. The entry is its own.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parents[block.index()].expect("only reachable blocks have dominators")
    }

    /// Whether every path to `b` passes `a`. A block dominates itself, and an unreachable block
    /// neither dominates nor is dominated.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let inner = &self.spans[b.index()];
        !inner.is_empty() && self.spans[a.index()].contains(&inner.start)
    }

    /// The nearest block that dominates both.
    pub fn common(&self, cfg: &Cfg, mut a: BlockId, mut b: BlockId) -> BlockId {
        // Only the earlier block climbs. It is the nearer to the top when many are folded into one.
        if cfg.rank(a) > cfg.rank(b) {
            std::mem::swap(&mut a, &mut b);
        }
        while !self.dominates(a, b) && a != BlockId::ENTRY {
            a = self.parent(a);
        }
        a
    }

    /// The dominance frontier of each block: the joins at which its dominance ends.
    ///
    /// A nest of loops has quadratic frontiers. So a block takes no more than `max_len` joins, and
    /// its dominators may then lack those that it turned away.
    pub fn frontiers(&self, cfg: &Cfg, max_len: usize) -> Lists<BlockId> {
        let mut pairs = Vec::new();
        let mut lengths = vec![0; cfg.block_count()];
        // The join that was last added to each block's frontier. A walk that meets it again can
        // stop.
        let mut last_join = vec![None; cfg.block_count()];
        for &join in cfg.reverse_postorder() {
            let predecessors = cfg.predecessors(join);
            if predecessors.len() < 2 {
                continue;
            }
            for &predecessor in predecessors {
                let mut runner = predecessor;
                while runner != self.parent(join)
                    && last_join[runner.index()] != Some(join)
                    && lengths[runner.index()] < max_len
                {
                    lengths[runner.index()] += 1;
                    last_join[runner.index()] = Some(join);
                    pairs.push((runner.index(), join));
                    runner = self.parent(runner);
                }
            }
        }
        Lists::grouped(cfg.block_count(), pairs.iter().copied())
    }
}
