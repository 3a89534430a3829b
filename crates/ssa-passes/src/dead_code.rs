//! Removes the instructions and block parameters that no effect depends on, and empties unreachable blocks.

use ir_core::graph::Lists;
use ir_core::ssa::{Block, Function, Inst};
use ir_core::{BlockId, EntityRef, ValueId};

pub fn remove_dead_code(function: &mut Function) {
    let cfg = function.cfg();
    for (_, block) in function
        .blocks
        .iter_mut()
        .filter(|&(id, _)| !cfg.is_reachable(id))
    {
        // Data may still hold its address.
        *block = Block {
            label: block.label,
            ..Block::default()
        };
    }
    let is_live = live_values(function);
    let is_live = |value: &ValueId| is_live[value.index()];
    for id in function.blocks.keys() {
        function.blocks[id]
            .insts
            .retain(|inst| !inst.is_removable() || inst.results().iter().any(is_live));
        let mut edges = std::mem::take(&mut function.blocks[id].edges);
        for edge in &mut edges {
            let mut params = function.blocks[edge.target].params.iter();
            edge.args.retain(|_| params.next().is_some_and(is_live));
        }
        function.blocks[id].edges = edges;
    }
    for (_, block) in function
        .blocks
        .iter_mut()
        .filter(|&(id, _)| id != BlockId::ENTRY)
    {
        block.params.retain(is_live);
    }
}

fn live_values(function: &Function) -> Vec<bool> {
    let values = &function.values;
    // What a value needs beyond the operands of its recipe: a load its address, a parameter its arguments.
    let (mut needs, mut pending) = (Vec::new(), Vec::new());
    for block in function.blocks.values() {
        let roots = block
            .insts
            .iter()
            .filter(|inst| !inst.is_removable())
            .flat_map(Inst::args);
        pending.extend(roots.chain(block.terminator.args()).copied());
        for inst in block.insts.iter().filter(|inst| inst.is_removable()) {
            needs.extend(
                inst.args()
                    .iter()
                    .map(|&arg| (inst.results()[0].index(), arg)),
            );
        }
        for edge in &block.edges {
            let params = function.blocks[edge.target].params.iter();
            needs.extend(
                params
                    .zip(&edge.args)
                    .map(|(param, &arg)| (param.index(), arg)),
            );
        }
    }
    let needs = Lists::grouped(values.len(), needs.iter().copied());
    let mut is_live = vec![false; values.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[ValueId::index(value)], true) {
            pending.extend(values.operands(value).iter().chain(&needs[value.index()]));
        }
    }
    is_live
}
