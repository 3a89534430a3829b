//! The order of a reducible graph's blocks in the code. A block's *rank* is its index in it.
//!
//! Invariant: each loop's blocks stay together, and every edge leads forwards or to the header of a
//! loop around it.

use std::mem;

use ir_core::graph::{Lists, Loops};
use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, Edge, EntityRef, SecondaryMap};
use smallvec::smallvec;

/// Splits edges so that only a plain jump passes arguments, which gives their moves a place to go.
pub(super) fn split_edges_with_args(function: &mut Function) {
    for from in function.blocks.keys() {
        if function.blocks[from].terminator == Terminator::Jump {
            continue;
        }
        for index in 0..function.blocks[from].edges.len() {
            let between = function.blocks.next_key();
            let edge = &mut function.blocks[from].edges[index];
            if edge.args.is_empty() {
                continue;
            }
            let onward = mem::replace(edge, Edge::to(between));
            function.blocks.push(Block {
                terminator: Terminator::Jump,
                edges: smallvec![onward],
                ..Block::default()
            });
        }
    }
}

pub(super) struct Order {
    /// The reachable blocks, by rank.
    pub(super) blocks: Vec<BlockId>,
    pub(super) ranks: SecondaryMap<BlockId, u32>,
    pub(super) loops: Loops,
    /// For a loop's header, the rank after the loop's last block.
    pub(super) loop_ends: SecondaryMap<BlockId, u32>,
}

impl Order {
    /// Walks the tree of loops depth first. Within each loop it keeps the order that a register
    /// machine would use.
    pub(super) fn of(function: &Function) -> Self {
        let preferred = crate::order::Order::of(function);
        let members = direct_members(function, &preferred.blocks, &preferred.loops);
        let mut order = Self {
            blocks: vec![BlockId::ENTRY],
            ranks: SecondaryMap::new(),
            loops: preferred.loops,
            loop_ends: SecondaryMap::new(),
        };
        let mut path = vec![(BlockId::ENTRY, members[BlockId::ENTRY.index()].iter())];
        while let Some((header, unplaced)) = path.last_mut() {
            let next_rank = order.blocks.len() as u32;
            if let Some(&block) = unplaced.next() {
                order.ranks[block] = next_rank;
                order.blocks.push(block);
                path.push((block, members[block.index()].iter()));
            } else {
                order.loop_ends[*header] = next_rank;
                path.pop();
            }
        }
        order
    }

    pub(super) fn block_at(&self, rank: u32) -> BlockId {
        self.blocks[rank as usize]
    }

    pub(super) fn is_header(&self, block: BlockId) -> bool {
        self.loops.innermost(block) == Some(block)
    }
}

/// Lists under each loop's header the other blocks that lie directly in the loop, and the headers
/// of the loops that do. What lies in no loop is listed under the entry, which is `blocks[0]`.
fn direct_members(function: &Function, blocks: &[BlockId], loops: &Loops) -> Lists<BlockId> {
    let with_parent = |&block: &BlockId| {
        let header = loops.around(block).find(|&header| header != block);
        (header.unwrap_or(BlockId::ENTRY).index(), block)
    };
    Lists::grouped(function.blocks.len(), blocks[1..].iter().map(with_parent))
}
