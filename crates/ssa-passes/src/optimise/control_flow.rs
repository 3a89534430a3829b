//! Simplifies control flow: threads jumps, and joins blocks that always run together.

use ir_core::BlockId;
use ir_core::graph::Cfg;
use ir_core::ssa::{Function, Terminator};

use super::threading::thread_jumps;

/// Each round threads a jump past one more branch.
const MAX_THREADING_ROUNDS: usize = 3;

pub(super) fn simplify_control_flow(function: &mut Function) {
    merge_blocks(function);
    for _ in 0..MAX_THREADING_ROUNDS {
        if !thread_jumps(function) {
            break;
        }
        crate::combine(function);
        crate::remove_dead_code(function);
        merge_blocks(function);
    }
}

/// Appends to each block the successor that it jumps to, if nothing else leads there.
fn merge_blocks(function: &mut Function) {
    let cfg = function.cfg();
    for &id in cfg.reverse_postorder() {
        while let Some(next) = sole_successor(function, id, &cfg) {
            let absorbed = std::mem::take(&mut function.blocks[next]);
            let block = &mut function.blocks[id];
            for (&param, &arg) in absorbed.params.iter().zip(&block.edges[0].args) {
                function.values.replace(param, arg);
            }
            block.insts.extend(absorbed.insts);
            block.is_cold |= absorbed.is_cold && id != BlockId::ENTRY;
            block.terminator = absorbed.terminator;
            block.terminator_position = absorbed.terminator_position;
            block.terminator_origin = absorbed.terminator_origin;
            block.edges = absorbed.edges;
        }
    }
    for block in function.blocks.values_mut() {
        block.resolve_copies(&mut function.values);
    }
}

fn sole_successor(function: &Function, id: BlockId, cfg: &Cfg) -> Option<BlockId> {
    let block = &function.blocks[id];
    if block.terminator != Terminator::Jump {
        return None;
    }
    let next = block.edges[0].target;
    let is_absorbable = cfg.predecessors(next).len() == 1 && function.blocks[next].label.is_none();
    is_absorbable.then_some(next)
}
