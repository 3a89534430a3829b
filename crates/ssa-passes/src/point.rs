//! A point within a function's code.

use ir_core::BlockId;
use ir_core::graph::Dominators;

/// The place before an instruction, or at the end of a block.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub(crate) block: BlockId,
    pub(crate) index: usize,
}

impl Point {
    pub(crate) fn dominates(self, other: Self, dominators: &Dominators) -> bool {
        if self.block == other.block {
            self.index < other.index
        } else {
            dominators.dominates(self.block, other.block)
        }
    }
}
