//! The control-flow graph: successors, predecessors and reverse postorder.
//!
//! Invariant: a block that the entry does not reach is nobody's predecessor, and is not in the
//! order. An analysis that follows those never sees it.

use smallvec::{SmallVec, smallvec};

use super::Lists;
use crate::{EntityRef, ValueId};

index!(BlockId, "b");

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

/// An edge leads to a block and assigns all of its parameters at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub args: SmallVec<[ValueId; 4]>,
}

impl Edge {
    /// An edge with no arguments.
    pub fn to(target: BlockId) -> Self {
        Self {
            target,
            args: SmallVec::new(),
        }
    }
}

/// The edges among the blocks that the entry reaches.
pub struct Cfg {
    successors: Lists<BlockId>,
    predecessors: Lists<BlockId>,
    /// The reachable blocks in reverse postorder.
    order: Vec<BlockId>,
    /// Each block's index in `order`, or [`UNREACHED`].
    rank: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// Builds the graph from the outgoing edges of each block.
    pub fn new<'a>(blocks: impl Iterator<Item = &'a [Edge]>) -> Self {
        let targets = |edges: &'a [Edge]| edges.iter().map(|edge| edge.target);
        let successors: Lists<BlockId> = blocks.map(targets).collect();
        let mut rank = vec![UNREACHED; successors.len()];
        let order = rank_blocks(&successors, &mut rank);
        let reversed_edges = order.iter().flat_map(|&from| {
            let targets = successors[from.index()].iter();
            targets.map(move |to| (to.index(), from))
        });
        let predecessors = Lists::grouped(successors.len(), reversed_edges);
        Self {
            successors,
            predecessors,
            order,
            rank,
        }
    }

    /// How many blocks there are, reachable or not.
    pub fn block_count(&self) -> usize {
        self.rank.len()
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.successors[block.index()]
    }

    /// The source of each edge to a block, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    #[inline]
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.order
    }

    /// A reachable block's index in reverse postorder.
    #[inline]
    pub fn rank(&self, block: BlockId) -> u32 {
        self.rank[block.index()]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank(block) != UNREACHED
    }

    /// For each block, whether some path leads from it back to it. Irreducible loops count.
    pub fn cyclic_blocks(&self) -> Vec<bool> {
        let mut is_cyclic = vec![false; self.block_count()];
        let mut is_seen = vec![false; self.block_count()];
        let mut pending = Vec::new();
        // This is Kosaraju's algorithm: a backward walk from each block in reverse postorder stays
        // in its strongly connected component.
        for &first in &self.order {
            if is_seen[first.index()] {
                continue;
            }
            pending.push(first);
            while let Some(block) = pending.pop() {
                for &predecessor in self.predecessors(block) {
                    if !is_seen[predecessor.index()] {
                        is_seen[predecessor.index()] = true;
                        is_cyclic[predecessor.index()] = true;
                        pending.push(predecessor);
                    }
                }
            }
            // The first block is marked last, so that only a cycle can make it cyclic.
            is_seen[first.index()] = true;
        }
        is_cyclic
    }
}

/// Returns the reachable blocks in reverse postorder, and sets the rank of each.
fn rank_blocks(successors: &Lists<BlockId>, rank: &mut [u32]) -> Vec<BlockId> {
    /// A block has this rank from when the search finds it until the order is known.
    const FOUND: u32 = 0;

    // Visiting the last successor first puts the first one first in reverse postorder.
    let frame = |block: BlockId| (block, successors[block.index()].iter().rev());
    let mut order = Vec::with_capacity(successors.len());
    let mut stack: SmallVec<[_; 8]> = smallvec![frame(BlockId::ENTRY)];
    rank[BlockId::ENTRY.index()] = FOUND;
    while let Some((block, unvisited)) = stack.last_mut() {
        match unvisited.find(|next| rank[next.index()] == UNREACHED) {
            Some(&next) => {
                rank[next.index()] = FOUND;
                stack.push(frame(next));
            }
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    for (index, block) in order.iter().enumerate() {
        rank[block.index()] = index as u32;
    }
    order
}
