//! What the way to a block tells about values.
//!
//! After `if (status) return;` the status is zero, wherever it may have been. And where two arms of a branch
//! meet, a parameter is a choice between its arguments by the branch's condition.

use ir_core::graph::{Cfg, Dominators, Lists};
use ir_core::{BlockId, EntityRef, Op, Recipe, Type, ValueId, Values};
use smallvec::SmallVec;

use crate::numbering::Program;

pub(crate) struct Premises<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// For each block, pairs of a value and what it equals in all the blocks that this one dominates.
    equations: Lists<(ValueId, ValueId)>,
    /// For each block, the nearest one with equations that dominates it, or else the entry.
    nearest: Vec<BlockId>,
    current: BlockId,
    /// For each value, what it equals in the current block.
    equals: Vec<SmallVec<[ValueId; 2]>>,
    /// For a parameter, a selection that gives the same.
    choices: Vec<Option<ValueId>>,
}

impl<'a> Premises<'a> {
    pub(crate) fn new(program: &mut Program, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let values = &mut program.values;
        let equations: Lists<_> = program
            .premises
            .iter()
            .map(|&premise| consequences(premise, values))
            .collect();
        let (mut nearest, mut chosen) = (vec![BlockId::ENTRY; cfg.block_count()], Vec::new());
        for &block in &cfg.reverse_postorder()[1..] {
            let parent = dominators.parent(block);
            nearest[block.index()] = if equations[block.index()].is_empty() {
                nearest[parent.index()]
            } else {
                block
            };
            let (&[first, second], arms @ [_, _]) =
                (cfg.predecessors(block), cfg.successors(parent))
            else {
                continue;
            };
            let premise_of = |end| {
                program.premises[arms
                    .iter()
                    .find(|&&arm| dominators.dominates(arm, end))?
                    .index()]
            };
            let (Some(condition), Some(otherwise)) = (premise_of(first), premise_of(second)) else {
                continue;
            };
            if values.negation(condition) == otherwise {
                for parameter in &program.parameters[block.index()] {
                    let ty = values.ty(parameter.value);
                    let arguments = parameter.arguments[0].zip(parameter.arguments[1]);
                    if let Some((a, b)) =
                        arguments.filter(|&(a, b)| values.ty(a) == ty && values.ty(b) == ty)
                    {
                        chosen.push((
                            parameter.value,
                            values.expression(Op::Select, ty, &[condition, a, b]),
                        ));
                    }
                }
            }
        }
        let (equals, mut choices) = (
            vec![SmallVec::new(); values.len()],
            vec![None; values.len()],
        );
        chosen
            .into_iter()
            .for_each(|(parameter, choice)| choices[parameter.index()] = Some(choice));
        Self {
            cfg,
            dominators,
            equations,
            nearest,
            current: BlockId::ENTRY,
            equals,
            choices,
        }
    }

    /// Makes a block the current one, and notes the values whose equations that changes.
    pub(crate) fn enter(&mut self, block: BlockId, changed: &mut Vec<ValueId>) {
        let mut new = self.nearest[block.index()];
        let mut old = std::mem::replace(&mut self.current, new);
        let mut gained = SmallVec::<[BlockId; 8]>::new();
        while old != new {
            let is_lost = self.cfg.rank(old) > self.cfg.rank(new);
            let deeper = if is_lost { &mut old } else { &mut new };
            for &(value, _) in &self.equations[deeper.index()] {
                changed.push(value);
                if is_lost {
                    self.equals[value.index()].pop();
                }
            }
            gained.extend((!is_lost).then_some(*deeper));
            *deeper = self.nearest[self.dominators.parent(*deeper).index()];
        }
        for &(value, other) in gained
            .iter()
            .rev()
            .flat_map(|block| &self.equations[block.index()])
        {
            self.equals[value.index()].push(other);
        }
    }

    /// Other values that are the same as this one in the current block.
    pub(crate) fn twins(&self, value: ValueId) -> SmallVec<[ValueId; 4]> {
        self.equals[value.index()]
            .iter()
            .rev()
            .take(3)
            .copied()
            .chain(self.choices[value.index()])
            .collect()
    }

    /// The values that have a twin in some block.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = ValueId> {
        (0..self.equations.len())
            .flat_map(|block| &self.equations[block])
            .map(|equation| equation.0)
    }
}

/// The equations that follow from a true condition.
fn consequences(
    premise: Option<ValueId>,
    values: &mut Values,
) -> SmallVec<[(ValueId, ValueId); 2]> {
    let (mut equations, mut pending) = (
        SmallVec::new(),
        SmallVec::<[_; 4]>::from_iter(premise.map(|premise| (premise, true))),
    );
    // A condition is a small tree, but may be written as a large graph.
    for _ in 0..16 {
        let Some((condition, holds)) = pending.pop() else {
            break;
        };
        match (values.recipe(condition), holds) {
            (Recipe::Op(Op::And, [a, b, _]), true) | (Recipe::Op(Op::Or, [a, b, _]), false) => {
                pending.extend([(a, holds), (b, holds)])
            }
            (Recipe::Op(Op::Xor, [a, b, _]), _) if values.as_constant(b) == Some(1) => {
                pending.push((a, !holds))
            }
            (Recipe::Op(Op::Eq, [a, b, _]), true) | (Recipe::Op(Op::Ne, [a, b, _]), false) => {
                equations.extend([(a, b), (b, a)])
            }
            (Recipe::Op(op, _), _) if op.is_comparison() => {}
            _ => equations.push((condition, values.constant(Type::BOOL, holds.into()))),
        }
    }
    equations.retain(|equation: &mut (ValueId, ValueId)| !values.recipe(equation.0).is_constant());
    equations
}
