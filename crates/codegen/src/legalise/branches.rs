//! Splits a branch on `a and b` or `a or b` in two, so that each comparison fuses with a jump of
//! its own.
//!
//! Only a condition that its block computes for the branch alone is split. Selection then finds it
//! unused, and emits nothing for it.

use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, Edge, Op, Recipe, SecondaryMap, ValueId};

use super::edit::edge_args;

/// The indices of a branch's edges.
const IF_TRUE: usize = 0;
const IF_FALSE: usize = 1;

#[derive(Clone, Copy, Default)]
struct Usage {
    defined_in: Option<BlockId>,
    use_count: u32,
}

pub(super) fn split_conditions(function: &mut Function) {
    let usages = find_usages(function);
    // The blocks that `origin` has been split into, whose conditions may split further.
    let mut pending = Vec::new();
    for origin in function.blocks.keys() {
        pending.push(origin);
        while let Some(id) = pending.pop() {
            let block = &mut function.blocks[id];
            let Terminator::Branch(condition) = block.terminator else {
                continue;
            };
            let usage = usages[condition];
            if usage.defined_in != Some(origin) || usage.use_count != 1 {
                continue;
            }
            let values = &function.values;
            match values.recipe(condition) {
                Recipe::Op(Op::Xor, [negated, mask, _]) if values.as_constant(mask) == Some(1) => {
                    block.terminator = Terminator::Branch(negated);
                    block.edges.swap(IF_TRUE, IF_FALSE);
                    pending.push(id);
                }
                Recipe::Op(op @ (Op::And | Op::Or), [first, second, _]) => {
                    let new_block = short_circuit(function, id, op, first, second);
                    pending.extend([id, new_block]);
                }
                _ => {}
            }
        }
    }
}

fn find_usages(function: &Function) -> SecondaryMap<ValueId, Usage> {
    let mut usages = SecondaryMap::<ValueId, Usage>::with_capacity(function.values.len());
    for (id, block) in &function.blocks {
        for inst in &block.insts {
            for &result in inst.results() {
                usages[result].defined_in = Some(id);
            }
            for &used in inst.uses(&function.values) {
                usages[used].use_count += 1;
            }
        }
        for &used in block.terminator.args() {
            usages[used].use_count += 1;
        }
        for passed in edge_args(block) {
            usages[passed].use_count += 1;
        }
    }
    usages
}

/// Makes a block branch on `first`. Where that does not decide `first op second`, it goes to a new
/// block that branches on `second`, which is returned.
fn short_circuit(
    function: &mut Function,
    id: BlockId,
    op: Op,
    first: ValueId,
    second: ValueId,
) -> BlockId {
    let original = &function.blocks[id];
    let second_test = Block {
        terminator: Terminator::Branch(second),
        terminator_position: original.terminator_position,
        edges: original.edges.clone(),
        ..Block::default()
    };
    let second_test = function.blocks.push(second_test);
    let undecided = if op == Op::And { IF_TRUE } else { IF_FALSE };
    let block = &mut function.blocks[id];
    block.terminator = Terminator::Branch(first);
    block.edges[undecided] = Edge::to(second_test);
    second_test
}
