//! Natural loops: those with a header that dominates the rest.

use super::{BlockId, Cfg, Dominators};
use crate::EntityRef;

/// A loop is named by its header.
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
        // Inner loops come first, and the walk back from a latch passes each in one move.
        for &header in cfg.reverse_postorder().iter().rev() {
            pending.extend(
                cfg.predecessors(header)
                    .iter()
                    .filter(|&&latch| dominators.dominates(header, latch)),
            );
            if !pending.is_empty() {
                loops.innermost[header.index()] = Some(header);
            }
            while let Some(block) = pending.pop() {
                let reached = match loops.innermost(block).map(|inner| loops.outermost(inner)) {
                    Some(inner) if inner == header => continue,
                    Some(inner) => (inner, &mut loops.outer[inner.index()]),
                    None => (block, &mut loops.innermost[block.index()]),
                };
                *reached.1 = Some(header);
                pending.extend(cfg.predecessors(reached.0));
            }
        }
        for &block in cfg.reverse_postorder() {
            loops.depths[block.index()] = match loops.innermost(block) {
                Some(header) if header == block => {
                    1 + loops.outer(block).map_or(0, |outer| loops.depth(outer))
                }
                Some(header) => loops.depth(header),
                None => 0,
            };
        }
        loops
    }

    pub fn innermost(&self, block: BlockId) -> Option<BlockId> {
        self.innermost[block.index()]
    }

    pub fn outer(&self, header: BlockId) -> Option<BlockId> {
        self.outer[header.index()]
    }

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
