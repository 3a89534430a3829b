//! Shrinks a program for as long as it still shows a fault.

use rustc_hash::FxHashSet;

use crate::program::{Action, Bound, Exit, Function, Inst, Op, Operand, Program, Type};

#[derive(Clone, Copy)]
enum Cut {
    /// A block always takes this edge.
    Edge(usize),
    /// A block returns at once.
    Return,
    /// An instruction goes, or gives a constant.
    Inst(usize),
}

pub(crate) fn reduce(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    loop {
        let mut has_shrunk = false;
        for list in [exit_cuts, inst_cuts] {
            // Try many cuts at once, and then ever fewer.
            let mut size = list(&program).len().div_ceil(2);
            while size > 0 {
                let mut start = 0;
                while let Some(cuts) = list(&program).get(start..).filter(|cuts| !cuts.is_empty()) {
                    let mut smaller = program.clone();
                    // Last to first, so that the indices of the rest hold.
                    for &(function, block, cut) in cuts.iter().take(size).rev() {
                        make(&mut smaller.functions[function], block, cut);
                    }
                    smaller.functions.iter_mut().for_each(sweep);
                    if fails(&smaller) {
                        (program, has_shrunk) = (smaller, true);
                    } else {
                        start += size;
                    }
                }
                size /= 2;
            }
        }
        if !has_shrunk {
            return program;
        }
    }
}

fn blocks(program: &Program) -> impl Iterator<Item = (usize, usize, &Function)> {
    let functions = program.functions.iter().enumerate();
    functions.flat_map(|(index, function)| {
        (0..function.blocks.len()).map(move |block| (index, block, function))
    })
}

fn exit_cuts(program: &Program) -> Vec<(usize, usize, Cut)> {
    let mut cuts = Vec::new();
    for (index, block, function) in blocks(program) {
        let count = function.blocks[block].edges.len();
        cuts.extend((count > 0).then_some((index, block, Cut::Return)));
        cuts.extend(
            (0..count)
                .filter(|_| count > 1)
                .map(|edge| (index, block, Cut::Edge(edge))),
        );
    }
    cuts
}

fn inst_cuts(program: &Program) -> Vec<(usize, usize, Cut)> {
    let mut cuts = Vec::new();
    for (index, block, function) in blocks(program) {
        let can_go = |inst: &Inst| match *inst {
            Inst::Code(Action::Compute(value) | Action::Load { result: value, .. }, _) => {
                let value = &function.values[value];
                !value.ty.is_pointer()
                    && !matches!(&value.recipe, Some((Op::Copy, from)) if from[0] == one(value.ty))
            }
            Inst::Code(Action::Allocate { .. }, _) | Inst::Let(_) => false,
            _ => true,
        };
        let insts = function.blocks[block].insts.iter().enumerate();
        cuts.extend(
            insts
                .filter(|(_, inst)| can_go(inst))
                .map(|(inst, _)| (index, block, Cut::Inst(inst))),
        );
    }
    cuts
}

fn one(ty: Type) -> Operand {
    Operand::Constant(ty, 1)
}

fn make(function: &mut Function, block: usize, cut: Cut) {
    let block = &mut function.blocks[block];
    match cut {
        Cut::Return => {
            (block.exit, block.edges) = (
                Exit::Return(function.results.iter().copied().map(one).collect()),
                vec![],
            )
        }
        Cut::Edge(edge) if edge < block.edges.len() => {
            (block.exit, block.edges) = (Exit::Jump, vec![block.edges[edge].clone()])
        }
        Cut::Edge(_) => {}
        Cut::Inst(index) => {
            let Inst::Code(action, position) = block.insts.remove(index) else {
                return;
            };
            let results = match action {
                Action::Compute(result) | Action::Load { result, .. } => vec![result],
                Action::Call { results, .. } => results,
                _ => vec![],
            };
            for &result in &results {
                function.values[result].recipe =
                    Some((Op::Copy, vec![one(function.values[result].ty)]));
                block
                    .insts
                    .insert(index, Inst::Code(Action::Compute(result), position));
            }
            for inst in &mut block.insts {
                if let Inst::Bind(binding) = inst
                    && let Bound::NextLoad { result, .. } | Bound::NextResult(result) = binding.to
                    && results.contains(&result)
                {
                    binding.to = Bound::Value(Operand::Recomputed(result));
                }
            }
        }
    }
}

/// Drops the blocks that nothing leads to, and the pure instructions that nothing names.
fn sweep(function: &mut Function) {
    let mut order = vec![0];
    for next in 0.. {
        let Some(&block) = order.get(next) else { break };
        for edge in &mut function.blocks[block].edges {
            order.extend((!order.contains(&edge.target)).then_some(edge.target));
            edge.target = order
                .iter()
                .position(|&block| block == edge.target)
                .expect("it has just been added");
        }
    }
    function.blocks = order
        .iter()
        .map(|&block| std::mem::take(&mut function.blocks[block]))
        .collect();
    let mut pending = Vec::new();
    for block in &function.blocks {
        pending.extend(
            block
                .edges
                .iter()
                .flat_map(|edge| &edge.args)
                .chain(block.exit.operands()),
        );
        pending.extend(block.insts.iter().flat_map(operands));
    }
    let mut named = FxHashSet::default();
    while let Some(operand) = pending.pop() {
        if let Operand::Value(value) | Operand::Recomputed(value) = operand
            && named.insert(value)
        {
            pending.extend(
                function.values[value]
                    .recipe
                    .iter()
                    .flat_map(|(_, operands)| operands),
            );
        }
    }
    for block in &mut function.blocks {
        block.insts.retain(|inst| match inst {
            Inst::Code(Action::Compute(value), _) | Inst::Let(value) => named.contains(value),
            _ => true,
        });
    }
}

/// What an instruction needs, unless it is pure.
fn operands(inst: &Inst) -> Vec<Operand> {
    match *inst {
        Inst::Let(_) | Inst::Code(Action::Compute(_), _) => vec![],
        Inst::Code(
            Action::Load { address: only, .. }
            | Action::Allocate { size: only, .. }
            | Action::Reveal(only),
            _,
        ) => vec![only],
        Inst::Code(Action::Store { value, address, .. }, _) => vec![value, address],
        Inst::Code(
            Action::Call {
                callee, ref args, ..
            },
            _,
        ) => [&args[..], &[callee]].concat(),
        Inst::Code(
            Action::Copy { to, from, size, .. }
            | Action::Fill {
                to,
                byte: from,
                size,
            },
            _,
        ) => {
            vec![to, from, size]
        }
        Inst::Bind(binding) => match binding.to {
            Bound::Value(only) | Bound::Memory(only) | Bound::NextLoad { address: only, .. } => {
                vec![only]
            }
            Bound::Lost(value) => vec![Operand::Value(value)],
            Bound::Unknown | Bound::Undefined(_) | Bound::NextResult(_) => vec![],
        },
    }
}
