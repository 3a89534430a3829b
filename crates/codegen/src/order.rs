//! Prepares the control-flow graph for the register allocator, and decides the order of blocks.
//!
//! Invariant: in [`Order::blocks`], each block comes after those that dominate it, and the blocks
//! of a loop stay together.

use std::cmp::Reverse;

use ir_core::graph::{Cfg, Dominators, Loops};
use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, Edge, EntityRef};

use crate::frequency;

/// Splits critical edges, so that the allocator has a block for the moves of each edge.
///
/// Afterwards only an unconditional jump passes arguments or leads to a join, and a call that may
/// unwind is the last instruction of its block.
pub(crate) fn split_edges(function: &mut Function) {
    function.end_blocks_at_invokes();
    let cfg = function.cfg();
    for &from in cfg.reverse_postorder() {
        if function.blocks[from].terminator == Terminator::Jump {
            continue;
        }
        for index in 0..function.blocks[from].edges.len() {
            let edge = &function.blocks[from].edges[index];
            let leads_to_join = cfg.predecessors(edge.target).len() > 1;
            if leads_to_join || !edge.args.is_empty() {
                split_edge(function, from, index);
            }
        }
    }
}

/// Routes one edge through a new block that only jumps.
fn split_edge(function: &mut Function, from: BlockId, index: usize) {
    let new_block = function.blocks.next_key();
    let edge = &mut function.blocks[from].edges[index];
    let original = std::mem::replace(edge, Edge::to(new_block));
    function.blocks.push(Block {
        is_synthetic: true,
        terminator: Terminator::Jump,
        edges: [original].into_iter().collect(),
        ..Block::default()
    });
}

/// The order of a function's blocks, with the graph analyses that it was computed from.
pub(crate) struct Order {
    pub(crate) cfg: Cfg,
    pub(crate) dominators: Dominators,
    /// The reachable blocks, in a reverse postorder.
    pub(crate) blocks: Vec<BlockId>,
    /// For each block, by index, whether it is unlikely to run.
    pub(crate) is_cold: Vec<bool>,
    pub(crate) loops: Loops,
    /// For each block, by index, a guess at its runs for each call of the function.
    pub(crate) frequencies: Vec<f32>,
}

impl Order {
    pub(crate) fn of(function: &Function) -> Self {
        let cfg = function.cfg();
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let is_cold = cold_blocks(function, &cfg);
        let blocks = reverse_postorder(&cfg, &loops, &is_cold);
        let mut order = Self {
            cfg,
            dominators,
            blocks,
            is_cold,
            loops,
            frequencies: Vec::new(),
        };
        order.frequencies = frequency::estimate(function, &order);
        order
    }

    /// The order that `layout` starts from: that of [`Self::blocks`], but with cold blocks last.
    pub(crate) fn layout(&self) -> Vec<BlockId> {
        let is_hot = |block: &&BlockId| !self.is_cold[block.index()];
        let (mut layout, cold): (Vec<BlockId>, Vec<BlockId>) = self.blocks.iter().partition(is_hot);
        layout.extend(cold);
        layout
    }
}

/// A reverse postorder in which each block is followed by its best fall-through successor.
///
/// The best is the one in the deepest loop, then one that is not cold, and then the one that the
/// front end wrote first.
fn reverse_postorder(cfg: &Cfg, loops: &Loops, is_cold: &[bool]) -> Vec<BlockId> {
    struct Visit {
        block: BlockId,
        /// The successors still to visit, best first. The search takes them from the end.
        successors: Vec<BlockId>,
    }
    let visit = |block: BlockId| {
        let mut successors = cfg.successors(block).to_vec();
        successors.sort_by_key(|&next| (Reverse(loops.depth(next)), is_cold[next.index()], next));
        Visit { block, successors }
    };

    let mut is_seen = vec![false; cfg.block_count()];
    let mut stack = vec![visit(BlockId::ENTRY)];
    let mut blocks = Vec::with_capacity(cfg.block_count());
    while let Some(top) = stack.last_mut() {
        let Some(next) = top.successors.pop() else {
            blocks.push(top.block);
            stack.pop();
            continue;
        };
        if !is_seen[next.index()] {
            is_seen[next.index()] = true;
            stack.push(visit(next));
        }
    }
    blocks.reverse();
    blocks
}

/// Finds the blocks that are unlikely to run, in one backward and one forward pass.
///
/// A block is cold if it is marked so, if it ends in `unreachable`, if all its successors are
/// cold, or if all its predecessors are cold, not counting back edges.
fn cold_blocks(function: &Function, cfg: &Cfg) -> Vec<bool> {
    let mut is_cold = vec![false; cfg.block_count()];
    for &id in cfg.reverse_postorder().iter().rev() {
        let block = &function.blocks[id];
        let successors = cfg.successors(id);
        let leads_to_cold =
            !successors.is_empty() && successors.iter().all(|next| is_cold[next.index()]);
        let never_returns = block.terminator == Terminator::Unreachable;
        is_cold[id.index()] = block.is_cold || never_returns || leads_to_cold;
    }
    // Coldness is relative. In a function that always ends in `exit`, no block counts as cold.
    if is_cold[BlockId::ENTRY.index()] {
        return vec![false; cfg.block_count()];
    }
    for &id in &cfg.reverse_postorder()[1..] {
        let is_back_edge = |from: BlockId| cfg.rank(from) >= cfg.rank(id);
        let mut predecessors = cfg.predecessors(id).iter();
        let follows_cold = predecessors.all(|&from| is_back_edge(from) || is_cold[from.index()]);
        is_cold[id.index()] |= follows_cold;
    }
    is_cold
}
