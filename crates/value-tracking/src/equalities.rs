//! Equalities that branches imply.
//!
//! After `if (status) return;` the status is zero, wherever it may have been. And where the two
//! arms of a branch meet, a parameter equals a `select` of its arguments by the branch's condition.
//!
//! This needs no fixed point and no meet. A block's premise is true in all the blocks that it
//! dominates, so the state at a block is the equations of its dominators. We keep that state for
//! one block at a time, and move it along the dominator tree.

use ir_core::graph::{Cfg, Dominators, Lists};
use ir_core::{BlockId, EntityRef, Op, Recipe, SecondaryMap, Type, ValueId, Values};
use smallvec::{SmallVec, smallvec};

use crate::program::{Program, value_map};

/// How many terms of one premise we look at. A condition is usually a small tree, but one with
/// shared terms could take exponential time.
const MAX_TERMS: usize = 16;
/// How many of the equations for one value a search tries, innermost first.
const MAX_EQUATIONS: usize = 3;

/// Says that `value` can be described as `equal`.
#[derive(Clone, Copy)]
struct Equation {
    value: ValueId,
    equal: ValueId,
}

/// What each value is known to equal in the current block.
pub(crate) struct Equalities<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// For each block, what its own premise implies.
    equations: Lists<Equation>,
    /// For each block, its nearest dominator that has equations, itself included, or else the
    /// entry. These links skip the parts of the dominator tree that change nothing.
    nearest: SecondaryMap<BlockId, BlockId>,
    /// The `nearest` of the current block.
    current: BlockId,
    /// For each value, a stack of what it equals in the current block, with the innermost on top.
    in_force: SecondaryMap<ValueId, SmallVec<[ValueId; 2]>>,
    /// For a block parameter, a `select` that has the same value.
    selects: SecondaryMap<ValueId, Option<ValueId>>,
}

impl<'a> Equalities<'a> {
    /// Adds the constants and selects that the equalities need to the program's values.
    pub(crate) fn new(program: &mut Program, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let blocks = program.function.blocks.keys();
        let equations_of = |block| implied_equations(program.premises[block], &mut program.values);
        let equations: Lists<_> = blocks.map(equations_of).collect();

        let mut nearest = SecondaryMap::with_default(BlockId::ENTRY);
        nearest.resize(cfg.block_count());
        let mut selects = SecondaryMap::new();
        for &block in &cfg.reverse_postorder()[1..] {
            nearest[block] = if equations[block.index()].is_empty() {
                nearest[dominators.parent(block)]
            } else {
                block
            };
            if let Some(condition) = join_condition(program, cfg, dominators, block) {
                add_selects(program, block, condition, &mut selects);
            }
        }
        Self {
            cfg,
            dominators,
            equations,
            nearest,
            current: BlockId::ENTRY,
            in_force: value_map(&program.values),
            selects,
        }
    }

    /// Makes a block the current one, and adds the values whose equations change to `changed`.
    pub(crate) fn enter(&mut self, block: BlockId, changed: &mut Vec<ValueId>) {
        let mut old = self.current;
        let mut new = self.nearest[block];
        self.current = new;

        // Both ends climb the tree until they meet. The later one in reverse postorder cannot
        // dominate the other, so it is the one to climb.
        let mut entered = SmallVec::<[BlockId; 8]>::new();
        while old != new {
            if self.cfg.rank(old) > self.cfg.rank(new) {
                for equation in &self.equations[old.index()] {
                    changed.push(equation.value);
                    self.in_force[equation.value].pop();
                }
                old = self.outer(old);
            } else {
                let equations = self.equations[new.index()].iter();
                changed.extend(equations.map(|equation| equation.value));
                entered.push(new);
                new = self.outer(new);
            }
        }
        for block in entered.iter().rev() {
            for equation in &self.equations[block.index()] {
                self.in_force[equation.value].push(equation.equal);
            }
        }
    }

    /// The nearest strict dominator that has equations, or else the entry.
    fn outer(&self, block: BlockId) -> BlockId {
        self.nearest[self.dominators.parent(block)]
    }

    /// Other values that are the same as this one in the current block.
    pub(crate) fn equal_values(&self, value: ValueId) -> SmallVec<[ValueId; MAX_EQUATIONS + 1]> {
        let innermost = self.in_force[value].iter().rev().take(MAX_EQUATIONS);
        innermost.copied().chain(self.selects[value]).collect()
    }

    /// The values that have an equation in some block.
    pub(crate) fn values_with_equations(&self) -> impl Iterator<Item = ValueId> {
        let blocks = 0..self.equations.len();
        let equations = blocks.flat_map(|block| &self.equations[block]);
        equations.map(|equation| equation.value)
    }
}

/// If a block joins the two arms of a branch, the condition that is true when control comes from
/// its first predecessor, and false when it comes from the second.
fn join_condition(
    program: &mut Program,
    cfg: &Cfg,
    dominators: &Dominators,
    block: BlockId,
) -> Option<ValueId> {
    let &[first, second] = cfg.predecessors(block) else {
        return None;
    };
    let arms @ [_, _] = cfg.successors(dominators.parent(block)) else {
        return None;
    };
    let premise_of_arm = |end| {
        let arm = arms.iter().find(|&&arm| dominators.dominates(arm, end))?;
        program.premises[*arm]
    };
    let condition = premise_of_arm(first)?;
    let otherwise = premise_of_arm(second)?;
    (program.values.negation(condition) == otherwise).then_some(condition)
}

/// Expresses each parameter of a block with two predecessors as a `select` by `condition`.
fn add_selects(
    program: &mut Program,
    block: BlockId,
    condition: ValueId,
    selects: &mut SecondaryMap<ValueId, Option<ValueId>>,
) {
    let values = &mut program.values;
    for parameter in &program.parameters[block] {
        let [Some(if_true), Some(if_false)] = parameter.arguments[..] else {
            continue;
        };
        let ty = values.ty(parameter.value);
        if values.ty(if_true) == ty && values.ty(if_false) == ty {
            let select = values.expression(Op::Select, ty, &[condition, if_true, if_false]);
            selects[parameter.value] = Some(select);
        }
    }
}

/// The equations that follow from a premise being true.
fn implied_equations(premise: Option<ValueId>, values: &mut Values) -> SmallVec<[Equation; 2]> {
    let mut equations = SmallVec::<[Equation; 2]>::new();
    let Some(premise) = premise else {
        return equations;
    };
    // Each term that is left to look at, and whether it is known to be true or to be false.
    let mut pending: SmallVec<[(ValueId, bool); 4]> = smallvec![(premise, true)];
    for _ in 0..MAX_TERMS {
        let Some((term, is_true)) = pending.pop() else {
            break;
        };
        match (values.recipe(term), is_true) {
            (Recipe::Op(Op::And, [a, b, _]), true) | (Recipe::Op(Op::Or, [a, b, _]), false) => {
                pending.push((a, is_true));
                pending.push((b, is_true));
            }
            // This is how a negation is spelled.
            (Recipe::Op(Op::Xor, [a, b, _]), _) if values.as_constant(b) == Some(1) => {
                pending.push((a, !is_true));
            }
            (Recipe::Op(Op::Eq, [a, b, _]), true) | (Recipe::Op(Op::Ne, [a, b, _]), false) => {
                equations.push(Equation { value: a, equal: b });
                equations.push(Equation { value: b, equal: a });
            }
            // Any other comparison makes no two values equal, and we do not record its own truth.
            (Recipe::Op(op, _), _) if op.is_comparison() => {}
            _ => {
                let equal = values.constant(Type::BOOL, is_true.into());
                equations.push(Equation { value: term, equal });
            }
        }
    }
    // A constant needs no other description.
    equations.retain(|equation| !values.recipe(equation.value).is_constant());
    equations
}
