//! Immediate dominators, by the simple version of Lengauer and Tarjan's algorithm.
//!
//! It takes O(m log n) on any graph. The iterative method is quadratic where many edges lead from
//! deep in the tree to joins near its top, as those to a shared landing pad do.
//!
//! Blocks are numbered in the preorder of a depth-first search. A block's *semidominator* is the
//! lowest-numbered block with a path to it on which all blocks in between have higher numbers.

use super::{BlockId, Cfg};
use crate::EntityRef;

/// A reachable block. The other fields are preorder numbers.
#[derive(Clone, Copy)]
struct Node {
    block: BlockId,
    /// Its parent in the search, until path compression replaces that with a higher ancestor.
    ancestor: usize,
    /// The node with the least semidominator on the path up to `ancestor`, which is left out.
    best: usize,
    semidominator: usize,
    dominator: usize,
    /// The head of the list of nodes that have this semidominator, and this node's link in one.
    first_in_bucket: Option<usize>,
    next_in_bucket: Option<usize>,
}

/// Each block's immediate dominator. The entry is its own, and an unreachable block has none.
pub(super) fn immediate_dominators(cfg: &Cfg) -> Vec<Option<BlockId>> {
    let mut numbers = vec![None; cfg.block_count()];
    let mut nodes = search(cfg, &mut numbers);
    let mut path = Vec::new();
    for number in (0..nodes.len()).rev() {
        // The nodes above this number are done, and are linked to their parents.
        let mut waiting = nodes[number].first_in_bucket;
        while let Some(node) = waiting {
            let best = best_on_path(&mut nodes, node, number, &mut path);
            let is_final = nodes[best].semidominator == number;
            nodes[node].dominator = if is_final { number } else { best };
            waiting = nodes[node].next_in_bucket;
        }
        let mut least = number;
        let predecessors = cfg.predecessors(nodes[number].block).iter();
        for from in predecessors.filter_map(|from| numbers[from.index()]) {
            let best = best_on_path(&mut nodes, from, number, &mut path);
            least = least.min(nodes[best].semidominator);
        }
        nodes[number].semidominator = least;
        nodes[number].next_in_bucket = nodes[least].first_in_bucket.replace(number);
    }

    let mut dominators = vec![None; cfg.block_count()];
    for number in 0..nodes.len() {
        let node = nodes[number];
        // It was put off as "the same as that of another node", which by now is known.
        if node.dominator != node.semidominator {
            nodes[number].dominator = nodes[node.dominator].dominator;
        }
        dominators[node.block.index()] = Some(nodes[nodes[number].dominator].block);
    }
    dominators
}

/// Lists the reachable blocks in preorder, and notes the number of each.
fn search(cfg: &Cfg, numbers: &mut [Option<usize>]) -> Vec<Node> {
    let mut nodes = Vec::with_capacity(cfg.block_count());
    let mut pending = vec![(BlockId::ENTRY, 0)];
    while let Some((block, parent)) = pending.pop() {
        if numbers[block.index()].is_some() {
            continue;
        }
        let number = nodes.len();
        numbers[block.index()] = Some(number);
        nodes.push(Node {
            block,
            ancestor: parent,
            best: number,
            semidominator: number,
            dominator: 0,
            first_in_bucket: None,
            next_in_bucket: None,
        });
        pending.extend(cfg.successors(block).iter().map(|&next| (next, number)));
    }
    nodes
}

/// Of a node and those of its ancestors that are numbered above `limit`, the one with the least
/// semidominator. `path` is scratch space.
fn best_on_path(nodes: &mut [Node], start: usize, limit: usize, path: &mut Vec<usize>) -> usize {
    let mut node = start;
    while nodes[node].ancestor > limit {
        path.push(node);
        node = nodes[node].ancestor;
    }
    while let Some(below) = path.pop() {
        let above = nodes[nodes[below].ancestor];
        if nodes[above.best].semidominator < nodes[nodes[below].best].semidominator {
            nodes[below].best = above.best;
        }
        nodes[below].ancestor = above.ancestor;
    }
    nodes[start].best
}
