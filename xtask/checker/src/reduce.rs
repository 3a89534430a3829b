//! Shrinks a program for as long as it still shows a fault, by delta debugging.
//!
//! It terminates because each cut that is kept removes an edge or an instruction, or replaces an
//! instruction by a constant, which is never cut again.

use rustc_hash::FxHashSet;

use crate::program::{
    Action, BlockId, Bound, Exit, Function, Inst, Op, Operand, Program, Recipe, Type, ValueId,
};

/// One way to make a program smaller.
#[derive(Clone, Copy)]
struct Cut {
    function: usize,
    block: BlockId,
    kind: CutKind,
}

#[derive(Clone, Copy)]
enum CutKind {
    /// The block always takes the edge with this index.
    KeepEdge(usize),
    /// The block returns instead of taking an edge.
    Return,
    /// The instruction with this index is removed, and its results become constants.
    RemoveInst(usize),
}

/// Lists the cuts of one sort that a block allows.
type FindCuts = fn(&Function, BlockId) -> Vec<CutKind>;

/// Returns the smallest program found for which `fails` still holds.
pub(crate) fn reduce(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    loop {
        let lost_edges = try_cuts(&mut program, exit_cuts, &fails);
        let lost_insts = try_cuts(&mut program, inst_cuts, &fails);
        if !lost_edges && !lost_insts {
            return program;
        }
    }
}

/// Tries many cuts at once, and then ever fewer. Returns whether the program has shrunk.
fn try_cuts(program: &mut Program, find: FindCuts, fails: impl Fn(&Program) -> bool) -> bool {
    let mut has_shrunk = false;
    let mut cuts = all_cuts(program, find);
    let mut batch_size = cuts.len().div_ceil(2);
    while batch_size > 0 {
        let mut start = 0;
        while start < cuts.len() {
            let end = cuts.len().min(start + batch_size);
            let smaller = with_cuts(program, &cuts[start..end]);
            if fails(&smaller) {
                *program = smaller;
                cuts = all_cuts(program, find);
                has_shrunk = true;
            } else {
                start = end;
            }
        }
        batch_size /= 2;
    }
    has_shrunk
}

fn all_cuts(program: &Program, find: FindCuts) -> Vec<Cut> {
    let mut cuts = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        for block in (0..function.blocks.len()).map(BlockId) {
            for kind in find(function, block) {
                cuts.push(Cut {
                    function: index,
                    block,
                    kind,
                });
            }
        }
    }
    cuts
}

fn exit_cuts(function: &Function, block: BlockId) -> Vec<CutKind> {
    let edge_count = function.blocks[block].edges.len();
    let mut cuts = Vec::new();
    if edge_count > 0 {
        cuts.push(CutKind::Return);
    }
    if edge_count > 1 {
        cuts.extend((0..edge_count).map(CutKind::KeepEdge));
    }
    cuts
}

fn inst_cuts(function: &Function, block: BlockId) -> Vec<CutKind> {
    let insts = &function.blocks[block].insts;
    let removable = (0..insts.len()).filter(|&index| is_removable(&insts[index], function));
    removable.map(CutKind::RemoveInst).collect()
}

/// An instruction stays if it gives a pointer, which no number can replace, or if it is a
/// replacement itself.
fn is_removable(inst: &Inst, function: &Function) -> bool {
    match *inst {
        Inst::Code(Action::Compute(result) | Action::Load { result, .. }, _) => {
            let value = &function.values[result];
            let is_replacement = |recipe: &Recipe| {
                recipe.op == Op::Copy && recipe.operands[0] == replacement(value.ty)
            };
            !value.ty.is_pointer() && !value.recipe.as_ref().is_some_and(is_replacement)
        }
        // The compiler would find a statement again by the line of its code.
        Inst::Code(Action::Statement, position) => {
            let mut blocks = function.blocks.iter();
            !blocks.any(|block| block.has_code_on(position.line))
        }
        Inst::Code(Action::Allocate { .. }, _) | Inst::Let(_) => false,
        Inst::Code(..) | Inst::Bind(_) => true,
    }
}

/// The constant that stands in for a removed value. It is 1, so that it can be a divisor.
fn replacement(ty: Type) -> Operand {
    Operand::Constant(ty, 1)
}

/// A copy of the program with these cuts made, and without what they leave unused.
fn with_cuts(program: &Program, cuts: &[Cut]) -> Program {
    let mut smaller = program.clone();
    // Going from last to first keeps the indices of the remaining cuts valid.
    for cut in cuts.iter().rev() {
        apply_cut(&mut smaller.functions[cut.function], cut);
    }
    for function in &mut smaller.functions {
        remove_unreachable_blocks(function);
        remove_dead_code(function);
    }
    smaller
}

fn apply_cut(function: &mut Function, cut: &Cut) {
    let block = &mut function.blocks[cut.block];
    match cut.kind {
        CutKind::Return => {
            let results = function.results.iter().map(|&ty| replacement(ty));
            block.exit = Exit::Return(results.collect());
            block.edges.clear();
        }
        CutKind::KeepEdge(index) => {
            // Another cut of the same batch may have removed the edge.
            let Some(edge) = block.edges.get(index) else {
                return;
            };
            block.edges = vec![edge.clone()];
            block.exit = Exit::Jump;
        }
        CutKind::RemoveInst(index) => remove_inst(function, cut.block, index),
    }
}

/// Removes an instruction, and defines each of its results by a constant instead.
fn remove_inst(function: &mut Function, block: BlockId, index: usize) {
    let insts = &mut function.blocks[block].insts;
    let removed = insts.remove(index);
    let Inst::Code(action, position) = removed else {
        return;
    };
    let results = match action {
        Action::Compute(result) | Action::Load { result, .. } => vec![result],
        Action::Call { results, .. } => results,
        _ => vec![],
    };
    for &result in &results {
        let value = &mut function.values[result];
        value.recipe = Some(Recipe {
            op: Op::Copy,
            operands: vec![replacement(value.ty)],
        });
        insts.insert(index, Inst::Code(Action::Compute(result), position));
    }
    // A binding that came ahead of the load or call can use the new recipe instead.
    for inst in insts {
        if let Inst::Bind(binding) = inst
            && let Bound::NextLoad { result, .. } | Bound::NextResult(result) = binding.to
            && results.contains(&result)
        {
            binding.to = Bound::Value(Operand::Recomputed(result));
        }
    }
}

/// Keeps the blocks that the entry reaches, renumbered in breadth-first order.
fn remove_unreachable_blocks(function: &mut Function) {
    let mut old_ids = vec![BlockId::ENTRY];
    let mut kept = Vec::new();
    while let Some(&old_id) = old_ids.get(kept.len()) {
        let mut block = std::mem::take(&mut function.blocks[old_id]);
        for edge in &mut block.edges {
            if !old_ids.contains(&edge.target) {
                old_ids.push(edge.target);
            }
            let new_index = old_ids.iter().position(|&id| id == edge.target);
            edge.target = BlockId(new_index.expect("the target is listed"));
        }
        kept.push(block);
    }
    function.blocks = kept;
}

/// Removes the pure instructions and `let`s whose values nothing names.
fn remove_dead_code(function: &mut Function) {
    let named = named_values(function);
    for block in &mut function.blocks {
        block.insts.retain(|inst| match inst {
            Inst::Code(Action::Compute(value), _) | Inst::Let(value) => named.contains(value),
            Inst::Code(..) | Inst::Bind(_) => true,
        });
    }
}

/// The values that an effect, exit or binding names, directly or through recipes.
fn named_values(function: &Function) -> FxHashSet<ValueId> {
    let mut pending: Vec<Operand> = Vec::new();
    for block in &function.blocks {
        pending.extend(block.edges.iter().flat_map(|edge| &edge.args));
        pending.extend(block.exit.operands());
        for inst in &block.insts {
            match inst {
                Inst::Code(action, _) => pending.extend(action.operands()),
                Inst::Bind(binding) => pending.extend(binding.to.operand()),
                Inst::Let(_) => {}
            }
        }
    }
    let mut named = FxHashSet::default();
    while let Some(operand) = pending.pop() {
        let (Operand::Value(value) | Operand::Recomputed(value)) = operand else {
            continue;
        };
        let is_new = named.insert(value);
        if is_new && let Some(recipe) = &function.values[value].recipe {
            pending.extend(&recipe.operands);
        }
    }
    named
}
