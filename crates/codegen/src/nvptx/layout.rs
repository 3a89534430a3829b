//! The order of the blocks in the text. In finished code a block's number is its index in it.
//!
//! A block that only splits an edge and passes no arguments gets no code, and branches go straight
//! to its target. It stays in finished code, after all others, because it may carry a premise.

use ir_core::ssa::Function;
use ir_core::{BlockId, Edge, EntityRef};

use crate::order::Order;

pub(super) struct Layout {
    /// The reachable blocks, with those that have code first.
    pub(super) blocks: Vec<BlockId>,
    /// How many of them have code.
    code_count: usize,
    /// For each block of the SSA function, its index in `blocks`.
    indices: Vec<usize>,
}

impl Layout {
    /// The blocks from `original_block_count` on are those that split edges.
    pub(super) fn of(function: &Function, order: &Order, original_block_count: usize) -> Self {
        let has_code = |&block: &BlockId| {
            let splits_edge = block.index() >= original_block_count;
            !splits_edge || !function.blocks[block].edges[0].args.is_empty()
        };
        let (mut blocks, skipped): (Vec<_>, Vec<_>) =
            order.layout().into_iter().partition(has_code);
        let code_count = blocks.len();
        blocks.extend(skipped);
        let mut indices = vec![0; function.blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            indices[block.index()] = index;
        }
        Self {
            blocks,
            code_count,
            indices,
        }
    }

    pub(super) fn blocks_with_code(&self) -> &[BlockId] {
        &self.blocks[..self.code_count]
    }

    pub(super) fn index(&self, block: BlockId) -> usize {
        self.indices[block.index()]
    }

    pub(super) fn has_code(&self, block: BlockId) -> bool {
        self.index(block) < self.code_count
    }

    /// The block whose code follows this one's.
    pub(super) fn next(&self, block: BlockId) -> Option<BlockId> {
        self.blocks_with_code().get(self.index(block) + 1).copied()
    }

    /// The block with code that an edge really leads to.
    pub(super) fn branch_target(&self, function: &Function, edge: &Edge) -> BlockId {
        if self.has_code(edge.target) {
            return edge.target;
        }
        function.blocks[edge.target].edges[0].target
    }

    pub(super) fn label(&self, block: BlockId) -> String {
        format!("$B{}", self.index(block))
    }
}
