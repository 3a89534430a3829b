//! Removes the instructions and block parameters that no effect depends on, and empties
//! unreachable blocks.
//!
//! Liveness is reachability in a graph of values. The roots are the arguments of effects and
//! terminators, and a live value makes live whatever computing it needs. Each value is visited
//! once. A binding is not a root, so debug information keeps no code alive.

use ir_core::graph::Lists;
use ir_core::ssa::{Block, Function};
use ir_core::{BlockId, EntityRef, ValueId};

pub fn remove_dead_code(function: &mut Function) {
    empty_unreachable_blocks(function);
    let live = live_values(function);
    let is_live = |value: &ValueId| live[value.index()];
    for id in function.blocks.keys() {
        let insts = &mut function.blocks[id].insts;
        insts.retain(|inst| !inst.is_removable() || inst.results().iter().any(is_live));

        let mut edges = std::mem::take(&mut function.blocks[id].edges);
        for edge in &mut edges {
            let params = &function.blocks[edge.target].params;
            let passed = params.iter().zip(&edge.args);
            let needed = passed.filter(|(param, _)| is_live(param));
            edge.args = needed.map(|(_, &arg)| arg).collect();
        }
        function.blocks[id].edges = edges;
    }
    for (id, block) in &mut function.blocks {
        // The entry's parameters are the function's signature.
        if id != BlockId::ENTRY {
            block.params.retain(is_live);
        }
    }
}

fn empty_unreachable_blocks(function: &mut Function) {
    let cfg = function.cfg();
    for (id, block) in &mut function.blocks {
        if !cfg.is_reachable(id) {
            // The label stays, because data may still hold the block's address.
            *block = Block {
                label: block.label,
                ..Block::default()
            };
        }
    }
}

/// Whether each value is live, by its index.
fn live_values(function: &Function) -> Vec<bool> {
    let values = &function.values;
    let mut pending: Vec<ValueId> = Vec::new();
    // What a value needs besides its recipe's operands: a load's address, a parameter's arguments.
    let mut needs = Vec::new();
    for block in function.blocks.values() {
        for inst in &block.insts {
            if inst.is_removable() {
                let result = inst.results()[0];
                needs.extend(inst.args().iter().map(|&arg| (result.index(), arg)));
            } else {
                pending.extend(inst.args());
            }
        }
        pending.extend(block.terminator.args());
        for edge in &block.edges {
            let params = &function.blocks[edge.target].params;
            for (param, &arg) in params.iter().zip(&edge.args) {
                needs.push((param.index(), arg));
            }
        }
    }
    let needs = Lists::grouped(values.len(), needs.iter().copied());

    let mut live = vec![false; values.len()];
    while let Some(value) = pending.pop() {
        if !live[value.index()] {
            live[value.index()] = true;
            pending.extend(values.operands(value));
            pending.extend(&needs[value.index()]);
        }
    }
    live
}
