//! Says why a search found no expression.
//!
//! A failed search is common and its reason is seldom wanted, so the reason is worked out only on
//! request. We follow the value's recipe down through the operands that the search cannot find,
//! until we come to one that nothing could have given.

use ir_core::{Recipe, ValueId};
use rustc_hash::FxHashSet;

use super::{Attempt, Limits, MAX_VISITS, Search};
use crate::holdings::Holdings;
use crate::memory::MemoryGap;

/// Why a value has no expression at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It depends on an undefined value.
    Undefined,
    /// It depends on an opaque value that the code has not produced yet.
    NotComputed,
    /// It depends on a value that the code has produced, and that no place holds any more. If that
    /// has been in memory, this says why it cannot be read there.
    NotHeld(Option<MemoryGap>),
    /// All that it depends on is at hand, but its expression is too wide or too long, or has an
    /// operation that the output lacks.
    Inexpressible,
    /// A bound on the work has stopped the search, or has hidden a place from it.
    Limit,
}

impl Search<'_> {
    /// Why [`Self::describe`] finds nothing for a value. `is_computed` says whether the code has
    /// put a value in a place before this point.
    pub(crate) fn failure(
        &mut self,
        value: ValueId,
        holdings: &Holdings,
        limits: Limits,
        is_computed: impl Fn(ValueId) -> bool,
    ) -> Failure {
        let mut attempt = Attempt::new(self, holdings, limits);
        let mut pending = vec![value];
        let mut seen = FxHashSet::default();
        let mut failure = Failure::Inexpressible;
        let mut memory_gap = None;
        while let Some(value) = pending.pop() {
            let is_new = seen.insert(value);
            if !is_new || attempt.find(value).is_some() {
                continue;
            }
            // A value that was computed and then lost leads to `NotHeld`, whatever its operands.
            if is_computed(value) {
                memory_gap = memory_gap.or_else(|| attempt.memory_gap(value));
                failure = Failure::NotHeld(memory_gap);
                continue;
            }
            match attempt.values.recipe(value) {
                Recipe::Undefined => return Failure::Undefined,
                Recipe::Opaque => return Failure::NotComputed,
                recipe => pending.extend(recipe.operands()),
            }
        }
        failure
    }
}

impl Attempt<'_, '_> {
    /// Why memory gives neither a value that is not found, nor the operands that it lacks.
    fn memory_gap(&mut self, value: ValueId) -> Option<MemoryGap> {
        let mut pending = vec![value];
        for _ in 0..MAX_VISITS {
            let value = pending.pop()?;
            if let Some(gap) = self.search.memory.gap(value) {
                return Some(gap);
            }
            let operands = self.values.operands(value).iter().copied();
            pending.extend(operands.filter(|&operand| self.find(operand).is_none()));
        }
        None
    }
}
