//! Says why a search found no expression.
//!
//! A failed search is common and its reason is seldom wanted, so the reason is worked out only on
//! request. We follow the value's recipe down through the operands that the search cannot find,
//! until we come to one that nothing could have given.

use ir_core::{Recipe, ValueId};
use rustc_hash::FxHashSet;

use super::{Attempt, Limits, Search};
use crate::holdings::Holdings;

/// Why a value has no expression at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It depends on an undefined value.
    Undefined,
    /// It depends on an opaque value that the code has not produced yet.
    NotComputed,
    /// The code has produced all that it depends on, but no expression gives it from what the
    /// places still hold.
    NotHeld,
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
        while let Some(value) = pending.pop() {
            // A value that was computed and then lost leads to `NotHeld`, whatever its operands.
            let is_new = seen.insert(value);
            if !is_new || is_computed(value) || attempt.find(value).is_some() {
                continue;
            }
            match attempt.values.recipe(value) {
                Recipe::Undefined => return Failure::Undefined,
                Recipe::Opaque => return Failure::NotComputed,
                recipe => pending.extend(recipe.operands()),
            }
        }
        Failure::NotHeld
    }
}
