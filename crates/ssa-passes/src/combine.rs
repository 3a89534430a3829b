//! Simplifies instructions, and folds away copies, needless block parameters and decided branches.
//!
//! Afterwards no instruction, edge or binding names a copy: each names the value's own definition.

use ir_core::graph::Lists;
use ir_core::ssa::{Block, Function, Inst, Opcode, Terminator};
use ir_core::{BlockId, EntityRef, Simplified, ValueId, Values};

pub fn combine(function: &mut Function) {
    let cfg = function.cfg();
    let edges = cfg.reverse_postorder().iter().flat_map(|&from| {
        let edges = function.blocks[from].edges.iter().enumerate();
        edges
            .filter(|(_, edge)| !edge.args.is_empty())
            .map(move |(index, edge)| (edge.target.index(), (from, index)))
    });
    let incoming = Lists::grouped(function.blocks.len(), edges);
    for &id in cfg.reverse_postorder() {
        if id != BlockId::ENTRY {
            fold_params(function, id, &incoming[id.index()]);
        }
        function.blocks[id]
            .insts
            .retain(|inst| simplify(inst, &mut function.values));
    }
    // Only now are all replacements known: an edge or a binding may come before its value's definition.
    for &id in cfg.reverse_postorder() {
        function.blocks[id].resolve_copies(&mut function.values);
        fold_exit(&mut function.blocks[id], &function.values);
    }
}

/// Replaces each parameter that gets one and the same value on every edge. Dead-code removal drops it.
fn fold_params(function: &mut Function, block: BlockId, incoming: &[(BlockId, usize)]) {
    for index in 0..function.blocks[block].params.len() {
        let param = function.blocks[block].params[index];
        let argument =
            |&(from, edge): &(BlockId, usize)| function.blocks[from].edges[edge].args[index];
        let mut others = incoming
            .iter()
            .map(|edge| function.values.resolve(argument(edge)))
            .filter(|&arg| arg != param);
        if let Some(only) = others
            .next()
            .filter(|&first| others.all(|other| other == first))
        {
            function.blocks[block].params[index] =
                function.values.opaque(function.values.ty(param));
            function.values.replace(param, only);
        }
    }
}

/// Returns whether the instruction is still needed.
fn simplify(inst: &Inst, values: &mut Values) -> bool {
    let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results()) else {
        return true;
    };
    let recipe @ ir_core::Recipe::Op(op, _) = values.recipe(result) else {
        return false;
    };
    match values.simplify(op, values.ty(result), recipe.operands()) {
        Simplified::Value(same) => {
            values.replace(result, same);
            false
        }
        Simplified::Recipe(simpler) => {
            values.set_recipe(result, simpler);
            true
        }
    }
}

fn fold_exit(block: &mut Block, values: &Values) {
    let known = |value: &ValueId| values.as_constant(*value);
    let taken = match &block.terminator {
        Terminator::Branch(_) if block.edges[0] == block.edges[1] => Some(0),
        Terminator::Branch(condition) => known(condition).map(|holds| usize::from(holds == 0)),
        Terminator::Switch(value, cases) => known(value).map(|number| {
            cases
                .iter()
                .find(|case| case.number == number)
                .map_or(0, |case| case.edge as usize)
        }),
        _ => None,
    };
    if let Some(taken) = taken {
        block.edges.swap(0, taken);
        block.edges.truncate(1);
        block.terminator = Terminator::Jump;
    }
}
