//! Splits a branch on `a and b` or `a or b` in two, so that each comparison fuses with a jump of its own.

use ir_core::ssa::{Block, Function, Terminator};
use ir_core::{BlockId, Edge, Op, Recipe, SecondaryMap, ValueId};

pub(super) fn split_conditions(function: &mut Function) {
    // For each value, the block that computes it and how often it is used.
    let mut facts: SecondaryMap<ValueId, (Option<BlockId>, u32)> =
        SecondaryMap::with_capacity(function.values.len());
    for (id, block) in &function.blocks {
        for inst in &block.insts {
            inst.results()
                .iter()
                .for_each(|&result| facts[result].0 = Some(id));
            inst.uses(&function.values)
                .iter()
                .for_each(|&used| facts[used].1 += 1);
        }
        block
            .terminator
            .args()
            .iter()
            .chain(block.edges.iter().flat_map(|edge| &edge.args))
            .for_each(|&used| facts[used].1 += 1);
    }
    for origin in function.blocks.keys() {
        let mut pending = vec![origin];
        while let Some(id) = pending.pop() {
            let second = function.blocks.next_key();
            let block = &mut function.blocks[id];
            let Terminator::Branch(condition) = block.terminator else {
                continue;
            };
            match function.values.recipe(condition) {
                _ if facts[condition] != (Some(origin), 1) => {}
                Recipe::Op(Op::Xor, [inner, mask, _])
                    if function.values.as_constant(mask) == Some(1) =>
                {
                    block.terminator = Terminator::Branch(inner);
                    block.edges.swap(0, 1);
                    pending.push(id);
                }
                Recipe::Op(op @ (Op::And | Op::Or), [a, b, _]) => {
                    let (edges, terminator_position) =
                        (block.edges.clone(), block.terminator_position);
                    block.terminator = Terminator::Branch(a);
                    block.edges[usize::from(op == Op::Or)] = Edge::to(second);
                    function.blocks.push(Block {
                        terminator: Terminator::Branch(b),
                        terminator_position,
                        edges,
                        ..Block::default()
                    });
                    pending.extend([id, second]);
                }
                _ => {}
            }
        }
    }
}
