//! Lays out the blocks of allocated code, now that it is known which edges carry moves.
//!
//! `dispatcher` clears the way for an interpreter's jump, `sharing` lets edges with the same moves use
//! one block, `chains` orders the blocks so that the frequent edges fall through, and `alignment`
//! picks the loops to align.
//!
//! Invariant: no instruction of the source is copied, merged or taken out of its block.

mod alignment;
mod chains;
mod dispatcher;
mod sharing;

use ir_core::allocated::{Function, Opcode, Simple};
use ir_core::{BlockId, EntityRef, PrimaryMap};

use crate::assemble::JumpTargets;

pub(crate) fn lay_out(function: &mut Function) {
    if function.blocks.len() == 1 {
        return;
    }
    dispatcher::hoist_moves(function);
    sharing::share_edge_blocks(function);
    let targets = JumpTargets::of(function);
    let order = if keeps_source_order(function) {
        function.blocks.keys().collect()
    } else {
        chains::order_blocks(function, &targets)
    };
    alignment::align_loops(function, &targets, &order);
    reorder(function, &order);
}

/// A breakpoint on a line goes to its lowest address, which has to be that of its first statement.
/// Only in code from another optimiser are the stops worked out so that any order will do.
fn keeps_source_order(function: &Function) -> bool {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    !function.header.is_reorderable
        || insts.any(|inst| inst.opcode == Opcode::Simple(Simple::Statement))
}

fn reorder(function: &mut Function, order: &[BlockId]) {
    let mut new_ids = vec![BlockId::ENTRY; order.len()];
    let mut blocks = PrimaryMap::with_capacity(order.len());
    for &id in order {
        new_ids[id.index()] = blocks.push(std::mem::take(&mut function.blocks[id]));
    }
    for edge in blocks.values_mut().flat_map(|block| &mut block.edges) {
        edge.target = new_ids[edge.target.index()];
    }
    function.blocks = blocks;
}
