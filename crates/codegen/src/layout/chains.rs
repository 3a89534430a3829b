//! Orders the blocks so that frequent edges fall through, after Pettis and Hansen (1990).
//!
//! A *chain* is a run of blocks that fall through to each other. Each block starts as one. The edges
//! are taken by falling weight, and each joins two chains if it leads from the end of one to the
//! start of another. So a loop is cut at its lightest edge, which is what rotates it. The chains
//! then keep the order that their blocks came in, so that jumps stay short and cold code last.

use ir_core::allocated::{Function, Opcode, Simple};
use ir_core::{BlockId, EntityRef};

use crate::assemble::JumpTargets;

/// A jump that falls through saves a whole instruction, and a branch only the cost of being taken.
const JUMP_WEIGHT: f32 = 2.0;
/// An edge that brings less than this share of a block's runs is not worth a place next to it.
const MIN_SHARE: f32 = 1.0 / 32.0;

/// An edge that could fall through.
struct Link {
    from: BlockId,
    to: BlockId,
    weight: f32,
}

/// A block's place in its chain.
#[derive(Clone, Copy)]
struct Node {
    previous: Option<BlockId>,
    next: Option<BlockId>,
    /// For the first or the last block of a chain, the one at its other end.
    other_end: BlockId,
}

/// All the blocks. Those without bytes come last, since their places do not matter.
pub(super) fn order_blocks(function: &Function, targets: &JumpTargets) -> Vec<BlockId> {
    let mut links = links(function, targets);
    links.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let alone = |block| Node {
        previous: None,
        next: None,
        other_end: block,
    };
    let mut nodes: Vec<Node> = function.blocks.keys().map(alone).collect();
    for Link { from, to, .. } in links {
        let first = nodes[from.index()].other_end;
        let last = nodes[to.index()].other_end;
        let is_free = nodes[from.index()].next.is_none() && nodes[to.index()].previous.is_none();
        if is_free && first != to {
            nodes[from.index()].next = Some(to);
            nodes[to.index()].previous = Some(from);
            nodes[first.index()].other_end = last;
            nodes[last.index()].other_end = first;
        }
    }

    let mut order = Vec::with_capacity(nodes.len());
    let mut is_placed = vec![false; nodes.len()];
    for block in function.blocks.keys() {
        if is_placed[block.index()] || !targets.has_bytes(block) {
            continue;
        }
        let mut first = block;
        while let Some(previous) = nodes[first.index()].previous {
            first = previous;
        }
        for member in std::iter::successors(Some(first), |it| nodes[it.index()].next) {
            is_placed[member.index()] = true;
            order.push(member);
        }
    }
    order.extend(function.blocks.keys().filter(|it| !is_placed[it.index()]));
    order
}

fn links(function: &Function, targets: &JumpTargets) -> Vec<Link> {
    let blocks = &function.blocks;
    let mut links = Vec::with_capacity(blocks.len());
    for (from, block) in blocks {
        if !targets.has_bytes(from) {
            continue;
        }
        let mut add = |target: BlockId, weight: f32| {
            let to = targets.resolve(target);
            if targets.has_bytes(to) && weight >= blocks[to].frequency * MIN_SHARE {
                links.push(Link { from, to, weight });
            }
        };
        match block.exit().opcode {
            // Only the branch leads to each of these, so their frequencies are those of its edges.
            Opcode::Branch(_) => {
                let mut sides = [0, 1].map(|index| block.edges[index].target);
                sides.sort_unstable();
                for side in sides {
                    add(side, blocks[side].frequency);
                }
            }
            Opcode::Simple(Simple::Jump)
            | Opcode::Call {
                handler: Some(_), ..
            } => {
                add(block.edges[0].target, block.frequency * JUMP_WEIGHT);
            }
            _ => {}
        }
    }
    links
}
