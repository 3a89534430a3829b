//! Dominators, by the iterative method of Cooper, Harvey and Kennedy.

use std::ops::Range;

use super::{BlockId, Cfg, Lists};
use crate::EntityRef;

pub struct Dominators {
    /// The entry's is itself.
    parents: Vec<Option<BlockId>>,
    /// Numbers the tree in preorder: a block's own number, up to the end of those that it dominates.
    spans: Vec<Range<u32>>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let mut tree = Self {
            parents: vec![None; cfg.block_count()],
            spans: vec![0..0; cfg.block_count()],
        };
        let (entry, others) = (BlockId::ENTRY, &cfg.reverse_postorder()[1..]);
        tree.parents[0] = Some(entry);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in others {
                // From the last, so that a block with many predecessors walks up the tree only once.
                let known = cfg
                    .predecessors(block)
                    .iter()
                    .rev()
                    .filter(|from| tree.parents[from.index()].is_some());
                let parent = known.copied().reduce(|a, b| tree.common(cfg, a, b));
                changed |= std::mem::replace(&mut tree.parents[block.index()], parent) != parent;
            }
        }
        let mut sizes = vec![1; cfg.block_count()];
        for &block in others.iter().rev() {
            sizes[tree.parent(block).index()] += sizes[block.index()];
        }
        tree.spans[0] = 0..1;
        for &block in others {
            let siblings = tree.parent(block).index();
            let start = tree.spans[siblings].end;
            tree.spans[siblings].end += sizes[block.index()];
            tree.spans[block.index()] = start..start + 1;
        }
        tree
    }

    /// The immediate dominator of a reachable block. The entry's is itself.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parents[block.index()].expect("only reachable blocks have dominators")
    }

    /// Whether every path to `b` passes `a`. True if they are the same, false if either is unreachable.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let inner = &self.spans[b.index()];
        !inner.is_empty() && self.spans[a.index()].contains(&inner.start)
    }

    /// The nearest block that dominates both.
    pub fn common(&self, cfg: &Cfg, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if cfg.rank(a) > cfg.rank(b) {
                &mut a
            } else {
                &mut b
            };
            *later = self.parent(*later);
        }
        a
    }

    /// For each block, the joins at which its dominance ends.
    pub fn frontiers(&self, cfg: &Cfg) -> Lists<BlockId> {
        let mut pairs = Vec::new();
        let mut last_join = vec![None; cfg.block_count()];
        for &join in cfg
            .reverse_postorder()
            .iter()
            .filter(|&&block| cfg.predecessors(block).len() > 1)
        {
            for &(mut runner) in cfg.predecessors(join) {
                while runner != self.parent(join)
                    && last_join[runner.index()].replace(join) != Some(join)
                {
                    pairs.push((runner.index(), join));
                    runner = self.parent(runner);
                }
            }
        }
        Lists::grouped(cfg.block_count(), pairs.iter().copied())
    }
}
