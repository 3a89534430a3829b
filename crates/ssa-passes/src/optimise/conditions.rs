//! Decides comparisons from the branches that dominate them: within `if (i < n)`, `i <= n` holds and
//! `i + 1` does not wrap. Inlined library code repeats such checks many times over.

use ir_core::Op::{self, *};
use ir_core::graph::Dominators;
use ir_core::{BlockId, Recipe, SecondaryMap, Type, ValueId, Values};
use rustc_hash::FxHashMap;

/// Only the latest facts about a value are consulted.
const MAX_FACTS: usize = 8;

/// How many levels of `and` and `or` a condition is taken apart.
const MAX_DEPTH: usize = 2;

/// For each value, the first that is known to equal it, if that is another.
pub(super) type Leaders = SecondaryMap<ValueId, Option<ValueId>>;

/// Says that `value op other` holds in all the blocks that `block` dominates.
#[derive(Clone, Copy)]
struct Fact {
    block: BlockId,
    op: Op,
    other: ValueId,
}

/// The least and the greatest that a value may be, as an unsigned number.
#[derive(Clone, Copy)]
struct Bounds {
    min: u64,
    max: u64,
}

pub(super) struct Conditions<'a> {
    dominators: &'a Dominators,
    /// The facts about each leader, in the order in which a walk in reverse postorder found them.
    facts: FxHashMap<ValueId, Vec<Fact>>,
}

/// The point of the walk at which something is learnt or asked.
#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
    pub(super) block: BlockId,
    pub(super) leaders: &'a Leaders,
}

impl Point<'_> {
    fn leader(self, value: ValueId) -> ValueId {
        self.leaders[value].unwrap_or(value)
    }
}

impl<'a> Conditions<'a> {
    pub(super) fn new(dominators: &'a Dominators) -> Self {
        Self {
            dominators,
            facts: FxHashMap::default(),
        }
    }

    /// Notes that a block is entered only if a condition has this value.
    pub(super) fn learn(
        &mut self,
        condition: ValueId,
        holds: bool,
        at: Point,
        values: &mut Values,
    ) {
        self.learn_parts(condition, holds, at, values, MAX_DEPTH);
    }

    fn learn_parts(
        &mut self,
        condition: ValueId,
        holds: bool,
        at: Point,
        values: &mut Values,
        depth: usize,
    ) {
        match values.recipe(condition) {
            Recipe::Op(op, [a, b, _]) if let Some(negated) = negated_comparison(op, a, values) => {
                let op = if holds { op } else { negated };
                self.add(a, op, b, at);
                if let Some(swapped) = op.swapped().filter(|_| values.as_constant(b).is_none()) {
                    self.add(b, swapped, a, at);
                }
            }
            recipe => {
                let truth = values.constant(Type::BOOL, holds.into());
                self.add(condition, Eq, truth, at);
                let decides_both = if holds { And } else { Or };
                if matches!(recipe, Recipe::Op(op, _) if op == decides_both) && depth > 0 {
                    for &part in recipe.operands() {
                        self.learn_parts(part, holds, at, values, depth - 1);
                    }
                }
            }
        }
    }

    fn add(&mut self, value: ValueId, op: Op, other: ValueId, at: Point) {
        self.facts.entry(at.leader(value)).or_default().push(Fact {
            block: at.block,
            op,
            other: at.leader(other),
        });
    }

    fn facts_about(&self, value: ValueId, at: Point) -> impl Iterator<Item = Fact> {
        let facts = self.facts.get(&at.leader(value)).into_iter().flatten();
        let latest = facts.rev().take(MAX_FACTS).copied();
        latest.filter(move |fact| self.dominators.dominates(fact.block, at.block))
    }

    /// The value of an `i1`, if it is known.
    pub(super) fn decide(&self, condition: ValueId, at: Point, values: &Values) -> Option<bool> {
        if let Recipe::Op(op, [a, b, _]) = values.recipe(condition)
            && let Some(negated) = negated_comparison(op, a, values)
        {
            let holds = self.proves(op, a, b, at, values);
            return (holds || self.proves(negated, a, b, at, values)).then_some(holds);
        }
        let Bounds { min, max } = self.bounds(condition, at, values);
        (min == max).then_some(min == 1)
    }

    /// Whether `a op b` is certain.
    fn proves(&self, op: Op, a: ValueId, b: ValueId, at: Point, values: &Values) -> bool {
        let mut facts = self.facts_about(a, at);
        if facts.any(|fact| fact.other == at.leader(b) && implies(fact.op, op)) {
            return true;
        }
        let left = self.bounds(a, at, values);
        let right = self.bounds(b, at, values);
        // This is the test that a sum has not wrapped.
        if op == UGe
            && let Some([term, addend, _]) = values.made_by(Add, a)
            && at.leader(term) == at.leader(b)
        {
            let room = values.ty(a).mask() - right.max;
            return self.bounds(addend, at, values).max <= room;
        }
        match op {
            Eq => left.min == right.max && left.max == right.min,
            Ne => left.max < right.min || left.min > right.max,
            ULt => left.max < right.min,
            ULe => left.max <= right.min,
            UGt => left.min > right.max,
            UGe => left.min >= right.max,
            _ => false,
        }
    }

    /// In code that never runs the facts may contradict each other, and then any answer will do.
    fn bounds(&self, value: ValueId, at: Point, values: &Values) -> Bounds {
        let Bounds { mut min, mut max } = bounds_of_recipe(value, values);
        for fact in self.facts_about(value, at) {
            let other = bounds_of_recipe(fact.other, values);
            match fact.op {
                Eq | ULe => max = max.min(other.max),
                ULt => max = max.min(other.max.saturating_sub(1)),
                _ => {}
            }
            match fact.op {
                Eq | UGe => min = min.max(other.min),
                UGt => min = min.max(other.min.saturating_add(1)),
                Ne if other.max == 0 => min = min.max(1),
                _ => {}
            }
        }
        Bounds { min, max }
    }
}

/// The opposite of an operation, if it compares integers of at most 64 bits.
fn negated_comparison(op: Op, operand: ValueId, values: &Values) -> Option<Op> {
    let is_small_integer = matches!(values.ty(operand), Type::Int(..=64));
    op.negated().filter(|_| is_small_integer)
}

/// Whether one comparison of two values implies another of the same two.
fn implies(known: Op, asked: Op) -> bool {
    let follows = matches!(
        (known, asked),
        (Eq, ULe | UGe | SLe | SGe)
            | (ULt | UGt | SLt | SGt, Ne)
            | (ULt, ULe)
            | (UGt, UGe)
            | (SLt, SLe)
            | (SGt, SGe)
    );
    follows || known == asked
}

fn bounds_of_recipe(value: ValueId, values: &Values) -> Bounds {
    let all_ones = values.ty(value).mask();
    let max = match values.recipe(value) {
        Recipe::Const(bits) => {
            return Bounds {
                min: bits,
                max: bits,
            };
        }
        Recipe::Op(ZExt, [narrow, ..]) => values.ty(narrow).mask(),
        Recipe::Op(And, [_, mask, _]) => values.as_constant(mask).unwrap_or(all_ones),
        _ => all_ones,
    };
    Bounds { min: 0, max }
}
