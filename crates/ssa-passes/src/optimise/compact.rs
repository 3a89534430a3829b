//! Renumbers a function without its dead values, slots and blocks.
//!
//! Most of what a front end makes is dead after promotion. Later passes size their tables by these
//! numbers, and the frame would still have room for each promoted slot.

use ir_core::ssa::Function;
use ir_core::{BlockId, PrimaryMap};

use super::copier::Copier;

pub(super) fn compact(function: &mut Function) {
    let cfg = function.cfg();
    let mut kept: Vec<BlockId> = function.blocks.keys().collect();
    // Data may hold the address of a block that nothing leads to.
    kept.retain(|&block| cfg.is_reachable(block) || function.blocks[block].label.is_some());

    let mut compacted = Function {
        signature: function.signature.clone(),
        results: function.results.clone(),
        blocks: PrimaryMap::with_capacity(kept.len()),
        ..Function::new(function.header.clone())
    };
    let mut copier = Copier::new(function, &mut compacted, &kept);
    for &block in &kept {
        let id = copier.block_id(block);
        copier.to.blocks[id] = copier.block(block);
    }
    *function = compacted;
}
