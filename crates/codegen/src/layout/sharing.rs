//! Lets the edges into a join that make the same moves share one block, as when many tests of a
//! function fail with the same result.

use ir_core::BlockId;
use ir_core::allocated::{Block, Function, Inst, Opcode, Simple};
use smallvec::{SmallVec, smallvec};

use crate::assemble::takes_bytes;

/// A block is compared with this many of the latest different ones that lead to its join.
const MAX_COMPARISONS: usize = 8;

pub(super) fn share_edge_blocks(function: &mut Function) {
    let has_moves = |block: &Block| {
        let only_moves = block.is_synthetic && block.exit().opcode == Opcode::Simple(Simple::Jump);
        only_moves && moves(function, block).next().is_some()
    };
    let mut edges: Vec<(BlockId, BlockId)> = (function.blocks.iter())
        .filter(|(_, block)| has_moves(block))
        .map(|(id, block)| (block.edges[0].target, id))
        .collect();
    edges.sort_unstable();
    for into_join in edges.chunk_by(|(a, _), (b, _)| a == b) {
        let blocks = into_join.iter().map(|&(_, block)| block);
        for group in group_equal_blocks(function, blocks) {
            if group.len() > 1 {
                share(function, &group);
            }
        }
    }
}

fn moves<'a>(function: &'a Function, block: &'a Block) -> impl Iterator<Item = &'a Inst> {
    let before_jump = &block.insts[..block.insts.len() - 1];
    before_jump
        .iter()
        .filter(|inst| takes_bytes(function, inst))
}

type Group = SmallVec<[BlockId; 4]>;

fn group_equal_blocks(
    function: &Function,
    blocks: impl Iterator<Item = BlockId>,
) -> SmallVec<[Group; 4]> {
    let code = |block: BlockId| {
        let moves = moves(function, &function.blocks[block]);
        moves.map(|inst| (inst.opcode, inst.ty, function.operands(inst)))
    };
    let mut groups = SmallVec::<[Group; 4]>::new();
    for block in blocks {
        let mut latest = groups.iter_mut().rev().take(MAX_COMPARISONS);
        match latest.find(|group| code(group[0]).eq(code(block))) {
            Some(group) => group.push(block),
            None => groups.push(smallvec![block]),
        }
    }
    groups
}

/// Takes the moves out of equal blocks, which stay for the sake of their premises.
fn share(function: &mut Function, group: &[BlockId]) {
    let shared = moves(function, &function.blocks[group[0]])
        .cloned()
        .collect();
    for &block in group {
        let insts = &mut function.blocks[block].insts;
        insts.drain(..insts.len() - 1);
    }
    function.join_jumps(group, shared);
}
