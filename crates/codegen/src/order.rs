//! Prepares the control-flow graph for the register allocator, and decides the order of blocks.

use ir_core::graph::{Cfg, Dominators, Loops};
use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, Edge, EntityRef};

/// Gives moves a place to go: afterwards only a plain jump passes arguments or leads to a join, and a
/// call that may unwind is the last instruction of its block.
pub(crate) fn split_edges(function: &mut Function) {
    let cfg = function.cfg();
    for &from in cfg.reverse_postorder() {
        if let Some(call) = function.blocks[from].invoke() {
            let (rest, next) = (
                function.blocks[from].insts.split_off(call + 1),
                function.blocks[from].edges[0].target,
            );
            function.blocks[next].insts.splice(0..0, rest);
        }
        if function.blocks[from].terminator == Terminator::Jump {
            continue;
        }
        for index in 0..function.blocks[from].edges.len() {
            let between = function.blocks.next_key();
            let edge = &mut function.blocks[from].edges[index];
            if cfg.predecessors(edge.target).len() > 1 || !edge.args.is_empty() {
                let onward = std::mem::replace(edge, Edge::to(between));
                function.blocks.push(Block {
                    terminator: Terminator::Jump,
                    edges: [onward].into_iter().collect(),
                    ..Block::default()
                });
            }
        }
    }
}

pub(crate) struct Order {
    pub(crate) cfg: Cfg,
    pub(crate) dominators: Dominators,
    /// The reachable blocks. Each comes after those that dominate it, and a loop's blocks stay together.
    pub(crate) blocks: Vec<BlockId>,
    pub(crate) is_cold: Vec<bool>,
    pub(crate) loops: Loops,
}

impl Order {
    pub(crate) fn of(function: &Function) -> Self {
        let cfg = function.cfg();
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let is_cold = cold_blocks(function, &cfg);
        // A reverse postorder in which the successor most worth falling into comes first. All else being
        // equal, that is the one that the front end wrote first.
        let successors_by_worth = |block: BlockId| {
            let mut successors = cfg.successors(block).to_vec();
            successors.sort_by_key(|&next| {
                (
                    std::cmp::Reverse(loops.depth(next)),
                    is_cold[next.index()],
                    next,
                )
            });
            successors
        };
        let mut is_seen = vec![false; cfg.block_count()];
        let mut stack = vec![(BlockId::ENTRY, successors_by_worth(BlockId::ENTRY))];
        let mut blocks = Vec::with_capacity(cfg.block_count());
        while let Some((block, unvisited)) = stack.last_mut() {
            match unvisited.pop() {
                Some(next) if std::mem::replace(&mut is_seen[next.index()], true) => {}
                Some(next) => stack.push((next, successors_by_worth(next))),
                None => {
                    blocks.push(*block);
                    stack.pop();
                }
            }
        }
        blocks.reverse();
        Self {
            cfg,
            dominators,
            blocks,
            is_cold,
            loops,
        }
    }

    /// The order of the code: cold blocks go last.
    pub(crate) fn layout(&self) -> Vec<BlockId> {
        let (mut hot, cold): (Vec<_>, Vec<_>) = self
            .blocks
            .iter()
            .partition(|block| !self.is_cold[block.index()]);
        hot.extend(cold);
        hot
    }
}

/// A block is cold if it is marked so or never returns, or if only cold blocks follow it or lead to it.
fn cold_blocks(function: &Function, cfg: &Cfg) -> Vec<bool> {
    let mut is_cold = vec![false; cfg.block_count()];
    for &id in cfg.reverse_postorder().iter().rev() {
        let (block, next) = (&function.blocks[id], cfg.successors(id));
        let leads_to_cold = !next.is_empty() && next.iter().all(|next| is_cold[next.index()]);
        is_cold[id.index()] =
            block.is_cold || block.terminator == Terminator::Unreachable || leads_to_cold;
    }
    // Cold is only colder than the rest, which a function that always ends in `exit` does not have.
    if is_cold[BlockId::ENTRY.index()] {
        return vec![false; cfg.block_count()];
    }
    for &id in &cfg.reverse_postorder()[1..] {
        let mut earlier = cfg
            .predecessors(id)
            .iter()
            .filter(|&&from| cfg.rank(from) < cfg.rank(id));
        is_cold[id.index()] |= earlier.all(|from| is_cold[from.index()]);
    }
    is_cold
}
