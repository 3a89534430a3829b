//! Picks the loops that are worth the padding that aligns them: the hot and tight ones.
//!
//! Here a loop is a run of blocks whose last jumps back to the first, which in turn leads to it.

use ir_core::allocated::{Function, Opcode};
use ir_core::{BlockId, EntityRef};

use crate::assemble::JumpTargets;

/// A loop is hot if it turns this often for each call of the function.
const MIN_FREQUENCY: f32 = 0.5;
/// One more fetch hardly matters to a loop of more blocks than this.
const MAX_BLOCKS: usize = 8;

/// `order` has the blocks in their final order.
pub(super) fn align_loops(function: &mut Function, targets: &JumpTargets, order: &[BlockId]) {
    let mut places = vec![None; order.len()];
    for (place, &id) in order.iter().enumerate() {
        places[id.index()] = Some(place);
        let block = &function.blocks[id];
        if !targets.has_bytes(id) || block.frequency < MIN_FREQUENCY {
            continue;
        }
        let successors = targets.successors(block);
        if let Some(top) = successors.filter_map(|next| places[next.index()]).max()
            && is_tight_loop(function, targets, &order[top..=place])
        {
            function.blocks[order[top]].is_aligned = true;
        }
    }
}

/// Whether a few blocks make no call, and a path within them leads from the first to the last.
fn is_tight_loop(function: &Function, targets: &JumpTargets, body: &[BlockId]) -> bool {
    if body.len() > MAX_BLOCKS {
        return false;
    }
    let mut is_reached = [false; MAX_BLOCKS];
    is_reached[0] = true;
    for (index, &id) in body.iter().enumerate() {
        let block = &function.blocks[id];
        let mut insts = block.insts.iter();
        if insts.any(|inst| matches!(inst.opcode, Opcode::Call { .. })) {
            return false;
        }
        for next in targets.successors(block) {
            if let Some(later) = body.iter().position(|&it| it == next) {
                is_reached[later] |= is_reached[index];
            }
        }
    }
    is_reached[body.len() - 1]
}
