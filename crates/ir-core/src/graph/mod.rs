//! Control-flow graphs and their analyses, for every stage of code.

mod dominators;
mod lists;
mod loops;
mod reaching;
mod shared_vec;

pub use dominators::Dominators;
pub use lists::Lists;
pub use loops::Loops;
pub use reaching::{Assignable, Assignment, Join, JoinId, Reach, Reaching};
use smallvec::SmallVec;

use crate::{EntityRef, ValueId};

index!(BlockId, "b");

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

/// Leads to a block and gives its parameters their values, all at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub args: SmallVec<[ValueId; 4]>,
}

impl Edge {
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
    order: Vec<BlockId>,
    rank: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new<'a>(blocks: impl Iterator<Item = &'a [Edge]>) -> Self {
        let successors: Lists<BlockId> = blocks
            .map(|edges| edges.iter().map(|edge| edge.target))
            .collect();
        let mut rank = vec![UNREACHED; successors.len()];
        let mut order = Vec::with_capacity(successors.len());
        // Visiting the last successor first puts the first one first in reverse postorder.
        let mut stack = vec![(BlockId::ENTRY, successors[0].iter().rev())];
        rank[0] = 0;
        while let Some((block, unvisited)) = stack.last_mut() {
            match unvisited.find(|next| rank[next.index()] == UNREACHED) {
                Some(&next) => {
                    rank[next.index()] = 0;
                    stack.push((next, successors[next.index()].iter().rev()));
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
        let edges = order.iter().flat_map(|&from| {
            successors[from.index()]
                .iter()
                .map(move |to| (to.index(), from))
        });
        let predecessors = Lists::grouped(successors.len(), edges);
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

    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.successors[block.index()]
    }

    /// One for each edge, in reverse postorder.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.order
    }

    /// A reachable block's place in reverse postorder.
    pub fn rank(&self, block: BlockId) -> u32 {
        self.rank[block.index()]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank(block) != UNREACHED
    }

    /// For each block, whether some path leads from it back to it. Irreducible loops count.
    pub fn cyclic_blocks(&self) -> Vec<bool> {
        let (mut is_cyclic, mut is_seen) = (
            vec![false; self.block_count()],
            vec![false; self.block_count()],
        );
        let mut pending = Vec::new();
        // Kosaraju's method: walking back from each block in reverse postorder stays in its component.
        for &first in &self.order {
            if is_seen[first.index()] {
                continue;
            }
            pending.push(first);
            while let Some(block) = pending.pop() {
                for &before in self.predecessors(block) {
                    if !std::mem::replace(&mut is_seen[before.index()], true) {
                        is_cyclic[before.index()] = true;
                        pending.push(before);
                    }
                }
            }
            is_seen[first.index()] = true;
        }
        is_cyclic
    }
}
