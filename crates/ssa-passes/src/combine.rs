//! Simplifies instructions, and folds away copies, redundant block parameters and constant branches.
//!
//! Afterwards no instruction, edge or binding names a copy: each names the value's own definition.

use ir_core::graph::{Cfg, Lists};
use ir_core::ssa::{Block, Function, Inst, Opcode, Terminator};
use ir_core::{BlockId, EntityRef, Frame, Recipe, Simplified, ValueId, Values};

/// One edge of a block.
#[derive(Clone, Copy)]
struct EdgeRef {
    from: BlockId,
    index: usize,
}

pub fn combine(function: &mut Function) {
    combine_with(function, |_, _, _| None);
}

/// `known_result` may give the constant that an instruction other than a pure operation comes to.
pub(crate) fn combine_with(
    function: &mut Function,
    known_result: impl Fn(&Inst, &mut Values, &Frame) -> Option<ValueId>,
) {
    let cfg = function.cfg();
    let incoming = edges_with_arguments(function, &cfg);
    for &block in cfg.reverse_postorder() {
        if block != BlockId::ENTRY {
            fold_params(function, block, &incoming[block.index()]);
        }
        let insts = &mut function.blocks[block].insts;
        let values = &mut function.values;
        insts.retain(|inst| {
            if inst.opcode == Opcode::Compute {
                return simplify(inst.results()[0], values) == Outcome::Needed;
            }
            let Some(known) = known_result(inst, values, &function.frame) else {
                return true;
            };
            values.replace(inst.results()[0], known);
            false
        });
    }
    // An edge or a binding may come before its value's definition, so this needs a second walk.
    for &block in cfg.reverse_postorder() {
        let block = &mut function.blocks[block];
        block.resolve_copies(&mut function.values);
        fold_terminator(block, &function.values);
    }
}

/// For each block with parameters, the edges that lead to it.
fn edges_with_arguments(function: &Function, cfg: &Cfg) -> Lists<EdgeRef> {
    let mut edges = Vec::new();
    for &from in cfg.reverse_postorder() {
        for (index, edge) in function.blocks[from].edges.iter().enumerate() {
            if !edge.args.is_empty() {
                edges.push((edge.target.index(), EdgeRef { from, index }));
            }
        }
    }
    Lists::grouped(function.blocks.len(), edges.iter().copied())
}

/// Replaces each parameter that gets the same value on every edge. An unused parameter takes its
/// place, for dead-code removal to drop together with its arguments.
fn fold_params(function: &mut Function, block: BlockId, incoming: &[EdgeRef]) {
    for index in 0..function.blocks[block].params.len() {
        let param = function.blocks[block].params[index];
        let Some(argument) = sole_argument(function, incoming, index, param) else {
            continue;
        };
        let unused = function.values.opaque(function.values.ty(param));
        function.blocks[block].params[index] = unused;
        function.values.replace(param, argument);
    }
}

/// The one value that the edges give a parameter, apart from the parameter itself.
fn sole_argument(
    function: &Function,
    incoming: &[EdgeRef],
    index: usize,
    param: ValueId,
) -> Option<ValueId> {
    let mut sole = None;
    for edge in incoming {
        let argument = function.blocks[edge.from].edges[edge.index].args[index];
        let argument = function.values.resolve(argument);
        if argument == param {
            continue;
        }
        if sole.is_some_and(|other| other != argument) {
            return None;
        }
        sole = Some(argument);
    }
    sole
}

#[derive(PartialEq, Eq)]
enum Outcome {
    Needed,
    /// The instruction's result is a constant or a copy of another value.
    Replaced,
}

/// Gives a pure instruction's result its simplest recipe.
fn simplify(result: ValueId, values: &mut Values) -> Outcome {
    let recipe = values.recipe(result);
    let Recipe::Op(op, _) = recipe else {
        return Outcome::Replaced;
    };
    match values.simplify(op, values.ty(result), recipe.operands()) {
        Simplified::Value(same) => {
            values.replace(result, same);
            Outcome::Replaced
        }
        Simplified::Recipe(simpler) => {
            values.set_recipe(result, simpler);
            Outcome::Needed
        }
    }
}

/// Turns a branch or switch that always takes the same edge into a jump.
fn fold_terminator(block: &mut Block, values: &Values) {
    let Some(taken) = edge_always_taken(block, values) else {
        return;
    };
    block.edges.swap(0, taken);
    block.edges.truncate(1);
    block.terminator = Terminator::Jump;
}

fn edge_always_taken(block: &Block, values: &Values) -> Option<usize> {
    match block.terminator {
        Terminator::Branch(_) if block.edges[0] == block.edges[1] => Some(0),
        Terminator::Branch(selector) | Terminator::Switch(selector, _) => {
            let number = values.as_constant(selector)?;
            Some(edge_taken_for(&block.terminator, number))
        }
        _ => None,
    }
}

/// The index of the edge that a branch or switch takes when its operand is this number.
pub(crate) fn edge_taken_for(terminator: &Terminator, number: u64) -> usize {
    match terminator {
        Terminator::Branch(_) => usize::from(number == 0),
        Terminator::Switch(_, cases) => {
            let case = cases.iter().find(|case| case.number == number);
            case.map_or(0, |case| case.edge as usize)
        }
        _ => unreachable!("only a branch or a switch is folded"),
    }
}
