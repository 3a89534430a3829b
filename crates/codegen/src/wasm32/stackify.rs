//! Decides which results wait on the operand stack, and where every other operand is pushed.
//!
//! No instruction moves, so lines and bindings keep their order. A *tree* is a run of nodes in which each result
//! but the last is used once, within the run. A node takes over the trees just before it that make its operands,
//! and its other operands are pushed between them.

use ir_core::{SecondaryMap, ValueId};

use super::code::{Action, Code, Home, Node};
use super::structure::Order;

pub(super) fn remove_unused(code: &mut Code, order: &Order) {
    let mut is_used = SecondaryMap::<ValueId, bool>::new();
    // Every use comes later in the order than its definition, but for those that pass a block's parameters.
    for &block in order.blocks.iter().rev() {
        let nodes = &mut code.blocks[block];
        nodes.reverse();
        nodes.retain(|node| {
            let is_removable = matches!(node.action, Action::Pure(_) | Action::GetStackPointer);
            let is_needed = !is_removable || node.result.is_some_and(|result| is_used[result]);
            node.operands
                .iter()
                .for_each(|&operand| is_used[operand] |= is_needed);
            is_needed
        });
        nodes.reverse();
    }
}

pub(super) fn stackify(code: &mut Code, order: &Order) {
    let mut uses = SecondaryMap::<ValueId, u32>::new();
    for node in code.blocks.values().flatten() {
        // A value that is kept has to be in a local, like one that is used twice.
        node.operands
            .iter()
            .for_each(|&operand| uses[operand] += if node.is_code() { 1 } else { 2 });
    }
    let Code {
        blocks,
        frame_base,
        homes,
        ..
    } = code;
    for &block in &order.blocks {
        let nodes = &mut blocks[block];
        // The result and the first node of each tree in the run that ends here.
        let mut trees = Vec::new();
        for index in 0..nodes.len() {
            if !nodes[index].is_code() {
                continue;
            }
            let start = take_operands(nodes, index, &mut trees, homes);
            match nodes[index]
                .result
                .filter(|&result| Some(result) != *frame_base)
            {
                Some(result) if uses[result] == 1 => trees.push((result, start)),
                result => {
                    result
                        .into_iter()
                        .filter(|&result| uses[result] == 0)
                        .for_each(|result| homes[result] = Home::Nowhere);
                    trees.clear();
                }
            }
        }
    }
}

/// Returns where the node's own tree starts.
fn take_operands(
    nodes: &mut [Node],
    index: usize,
    trees: &mut Vec<(ValueId, usize)>,
    homes: &mut SecondaryMap<ValueId, Home>,
) -> usize {
    let mut start = index;
    for operand in nodes[index].operands.clone().into_iter().rev() {
        match trees.pop_if(|tree| tree.0 == operand) {
            Some((_, first)) => (homes[operand], start) = (Home::Stack, first),
            None => nodes[start].pushes.push(operand),
        }
    }
    start
}
