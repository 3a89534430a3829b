//! The forest of natural loops, which are those whose header dominates the rest.
//!
//! A loop's body is found by walking back from its latches to its header. The walk terminates
//! because it enters each block, and each inner loop, only once.

use super::{BlockId, Cfg, Dominators};
use crate::EntityRef;

/// The loops of a function. Each is named by its header.
pub struct Loops {
    innermost: Vec<Option<BlockId>>,
    /// For a header, the loop around its own.
    outer: Vec<Option<BlockId>>,
    depths: Vec<u32>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let count = cfg.block_count();
        let mut loops = Self {
            innermost: vec![None; count],
            outer: vec![None; count],
            depths: vec![0; count],
        };
        let mut pending = Vec::new();
        // In postorder, inner loops are found before those around them.
        for &header in cfg.reverse_postorder().iter().rev() {
            let predecessors = cfg.predecessors(header).iter();
            let latches = predecessors.filter(|&&from| dominators.dominates(header, from));
            pending.extend(latches);
            if !pending.is_empty() {
                loops.add_loop(cfg, header, &mut pending);
            }
        }
        for &block in cfg.reverse_postorder() {
            loops.depths[block.index()] = loops.depth_from_header(block);
        }
        loops
    }

    /// Walks back from the latches in `pending`, and adds all that it passes to the header's loop.
    fn add_loop(&mut self, cfg: &Cfg, header: BlockId, pending: &mut Vec<BlockId>) {
        self.innermost[header.index()] = Some(header);
        while let Some(block) = pending.pop() {
            let Some(innermost) = self.innermost(block) else {
                self.innermost[block.index()] = Some(header);
                pending.extend(cfg.predecessors(block));
                continue;
            };
            // The walk crosses an inner loop in one move, by going on from its header.
            let inner = self.outermost(innermost);
            if inner != header {
                self.outer[inner.index()] = Some(header);
                pending.extend(cfg.predecessors(inner));
            }
        }
    }

    /// Computes a block's depth from those of the headers before it in reverse postorder.
    fn depth_from_header(&self, block: BlockId) -> u32 {
        let Some(header) = self.innermost(block) else {
            return 0;
        };
        if header != block {
            return self.depth(header);
        }
        1 + self.outer(header).map_or(0, |outer| self.depth(outer))
    }

    /// The innermost loop that contains a block.
    pub fn innermost(&self, block: BlockId) -> Option<BlockId> {
        self.innermost[block.index()]
    }

    /// The loop immediately around the loop with this header.
    pub fn outer(&self, header: BlockId) -> Option<BlockId> {
        self.outer[header.index()]
    }

    /// How many loops contain a block.
    pub fn depth(&self, block: BlockId) -> u32 {
        self.depths[block.index()]
    }

    /// The loops around a block, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost(block), |&header| self.outer(header))
    }

    fn outermost(&self, header: BlockId) -> BlockId {
        self.around(header).last().unwrap_or(header)
    }
}
