//! Equalities that branches imply.
//!
//! After `if (status) return;` the status is zero, wherever it may have been.
//!
//! This needs no fixed point and no meet. A block's premise is true in all the blocks that it
//! dominates, so the state at a block is the equations of its dominators. We keep that state for
//! one block at a time, and move it along the dominator tree.

use std::cell::OnceCell;

use ir_core::graph::{Cfg, Dominators, Lists};
use ir_core::{BlockId, EntityRef, Op, Recipe, SecondaryMap, Type, ValueId, Values};
use smallvec::{SmallVec, smallvec};

use crate::program::{Program, value_map};

/// How many terms of one premise we look at. A condition is usually a small tree, but one with
/// shared terms could take exponential time.
const MAX_TERMS: usize = 16;
/// How many of the equations for one value a search tries, innermost first.
const MAX_EQUATIONS: usize = 3;
/// How many of the branches that compare one value with a number are looked at.
const MAX_TESTS: usize = 16;

/// Says that `value` can be described as `equal`.
#[derive(Clone, Copy)]
struct Equation {
    value: ValueId,
    equal: ValueId,
}

/// Says that a value is `number` in the blocks that `block` dominates.
#[derive(Clone, Copy)]
struct Test {
    block: BlockId,
    number: u64,
}

/// What each value is known to equal in the current block.
pub(crate) struct Equalities<'a> {
    pub(crate) cfg: &'a Cfg,
    pub(crate) dominators: &'a Dominators,
    /// For each block, what its own premise implies.
    equations: Lists<Equation>,
    /// For each block, its nearest dominator that has equations, itself included, or else the
    /// entry. These links skip the parts of the dominator tree that change nothing.
    nearest: SecondaryMap<BlockId, BlockId>,
    /// The `nearest` of the current block.
    current: BlockId,
    /// For each value, a stack of what it equals in the current block, with the innermost on top.
    in_force: SecondaryMap<ValueId, SmallVec<[ValueId; 2]>>,
    /// For each value, its equations with numbers. Only joins that no place holds need these.
    tests: OnceCell<Lists<Test>>,
}

impl<'a> Equalities<'a> {
    /// Adds the constants that the equalities need to the program's values.
    pub(crate) fn new(program: &mut Program, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let blocks = program.function.blocks.keys();
        let equations_of = |block| implied_equations(program.premises[block], &mut program.values);
        let equations: Lists<_> = blocks.map(equations_of).collect();

        let mut nearest = SecondaryMap::with_default(BlockId::ENTRY);
        nearest.resize(cfg.block_count());
        for &block in &cfg.reverse_postorder()[1..] {
            nearest[block] = if equations[block.index()].is_empty() {
                nearest[dominators.parent(block)]
            } else {
                block
            };
        }
        Self {
            cfg,
            dominators,
            equations,
            nearest,
            current: BlockId::ENTRY,
            in_force: value_map(&program.values),
            tests: OnceCell::new(),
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
    pub(crate) fn equal_values(&self, value: ValueId) -> SmallVec<[ValueId; MAX_EQUATIONS]> {
        let innermost = self.in_force[value].iter().rev().take(MAX_EQUATIONS);
        innermost.copied().collect()
    }

    /// The number that a value is in some block, if it is a constant or a branch has shown that.
    pub(crate) fn constant_in(
        &self,
        block: BlockId,
        value: ValueId,
        values: &Values,
    ) -> Option<u64> {
        if let Some(number) = values.as_constant(value) {
            return Some(number);
        }
        let tests = self.tests.get_or_init(|| self.find_tests(values));
        let mut tests = tests[value.index()].iter().take(MAX_TESTS);
        let passed = tests.find(|test| self.dominators.dominates(test.block, block))?;
        Some(passed.number)
    }

    fn find_tests(&self, values: &Values) -> Lists<Test> {
        let mut tests = Vec::new();
        for &block in self.cfg.reverse_postorder() {
            for equation in &self.equations[block.index()] {
                if let Some(number) = values.as_constant(equation.equal) {
                    tests.push((equation.value.index(), Test { block, number }));
                }
            }
        }
        Lists::grouped(values.len(), tests.iter().copied())
    }

    /// The values that have an equation in some block.
    pub(crate) fn values_with_equations(&self) -> impl Iterator<Item = ValueId> {
        let blocks = 0..self.equations.len();
        let equations = blocks.flat_map(|block| &self.equations[block]);
        equations.map(|equation| equation.value)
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
