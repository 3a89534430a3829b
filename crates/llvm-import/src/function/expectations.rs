//! `llvm.expect`, which unoptimised IR has in place of branch weights.
//!
//! The intrinsic's result is at first a value of its own. That way the simplifier cannot look
//! through it, and a branch can tell that its condition depends on an expectation.

use ir_core::{Recipe, Type, ValueId, Values, evaluate};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A condition is followed back to its expectation through at most this many operations.
const MAX_DEPTH: usize = 4;

#[derive(Clone, Copy)]
struct Expectation {
    actual: ValueId,
    expected: u64,
}

#[derive(Default)]
pub(super) struct Expectations(FxHashMap<ValueId, Expectation>);

impl Expectations {
    /// Returns a value that stands for `actual`, and is likely to equal `expected`.
    pub(super) fn add(
        &mut self,
        actual: ValueId,
        expected: ValueId,
        values: &mut Values,
    ) -> ValueId {
        let Some(expected) = values.as_constant(expected) else {
            return actual;
        };
        let result = values.opaque(values.ty(actual));
        self.0.insert(result, Expectation { actual, expected });
        result
    }

    /// Whether a condition is likely to be true, if an expectation says so.
    pub(super) fn likely_outcome(&self, condition: ValueId, values: &Values) -> Option<bool> {
        if self.0.is_empty() {
            return None;
        }
        let outcome = self.likely_bits(condition, values, MAX_DEPTH)?;
        Some(outcome != 0)
    }

    fn likely_bits(&self, value: ValueId, values: &Values, depth: usize) -> Option<u64> {
        let recipe = values.recipe(value);
        match recipe {
            Recipe::Const(bits) => Some(bits),
            Recipe::Op(op, _) => {
                let mut operands = SmallVec::<[(Type, u64); 3]>::new();
                for &operand in recipe.operands() {
                    let bits = self.likely_bits(operand, values, depth.checked_sub(1)?)?;
                    operands.push((values.ty(operand), bits));
                }
                evaluate(op, values.ty(value), &operands)
            }
            _ => Some(self.0.get(&value)?.expected),
        }
    }

    /// Makes each result a copy of its actual value, once all branches have been read.
    pub(super) fn resolve(&self, values: &mut Values) {
        for (&result, expectation) in &self.0 {
            values.replace(result, expectation.actual);
        }
    }
}
