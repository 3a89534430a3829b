//! Decides which results stay on the operand stack, and where every other operand is pushed.
//!
//! A *tree* is a run of nodes in which each result but the last is used once, within the run. A
//! node takes over the trees just before it that make its operands, and its other operands are
//! pushed between them.
//!
//! Invariant: no instruction moves, so lines and bindings keep their order.

use ir_core::{BlockId, SecondaryMap, ValueId};

use super::code::{Code, Destination};
use super::order::Order;

/// Removes the pure nodes whose results nothing uses.
pub(super) fn remove_unused(code: &mut Code, order: &Order) {
    let mut is_used = SecondaryMap::<ValueId, bool>::new();
    // One backward pass is enough, since every use of a result comes later in the order.
    for &block in order.blocks.iter().rev() {
        let nodes = &mut code.blocks[block];
        nodes.reverse();
        nodes.retain(|node| {
            if node.is_pure() && !node.result.is_some_and(|result| is_used[result]) {
                return false;
            }
            for &operand in &node.operands {
                is_used[operand] = true;
            }
            true
        });
        nodes.reverse();
    }
}

pub(super) type UseCounts = SecondaryMap<ValueId, u32>;

pub(super) fn count_uses(code: &Code) -> UseCounts {
    let mut use_counts = UseCounts::new();
    for node in code.blocks.values().flatten() {
        // A value that is kept has to be in a local, like one that is used twice.
        let weight = if node.is_code() { 1 } else { 2 };
        for &operand in &node.operands {
            use_counts[operand] += weight;
        }
    }
    use_counts
}

/// Fills in the destination of each result, and the pushes of each node.
pub(super) fn stackify(code: &mut Code, order: &Order) {
    let use_counts = count_uses(code);
    for &block in &order.blocks {
        stackify_block(code, block, &use_counts);
    }
}

/// A tree whose result can stay on the stack, if its one user comes soon enough to take it.
struct Tree {
    result: ValueId,
    /// The index of its first node.
    start: usize,
}

fn stackify_block(code: &mut Code, block: BlockId, use_counts: &UseCounts) {
    let nodes = &mut code.blocks[block];
    // The trees that come directly before the current node, with no other code between them.
    let mut trees = Vec::<Tree>::new();
    for index in 0..nodes.len() {
        if !nodes[index].is_code() {
            continue;
        }
        // The node's own tree grows backwards, from its last operand to its first.
        let mut start = index;
        for operand in nodes[index].operands.clone().into_iter().rev() {
            if let Some(tree) = trees.pop_if(|tree| tree.result == operand) {
                code.destinations[operand] = Destination::Stack;
                start = tree.start;
            } else {
                nodes[start].pushes.push(operand);
            }
        }
        // The frame base goes to its local, however often it is used.
        let result = nodes[index]
            .result
            .filter(|&result| Some(result) != code.frame_base);
        match result {
            Some(result) if use_counts[result] == 1 => trees.push(Tree { result, start }),
            Some(result) if use_counts[result] == 0 => {
                code.destinations[result] = Destination::Dropped;
                trees.clear();
            }
            _ => trees.clear(),
        }
    }
}
