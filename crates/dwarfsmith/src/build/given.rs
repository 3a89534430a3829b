//! The locations and unwind rows of each function that came from a `RangeBuilder`.

use ir_core::{SecondaryMap, SymbolId};

use super::Given;

/// The entries lie in the order of their symbols, which is mostly that in which they are used.
#[derive(Clone, Debug, Default)]
pub(crate) struct GivenFunctions(SecondaryMap<SymbolId, Option<Given>>);

impl GivenFunctions {
    pub(crate) fn get(&self, function: SymbolId) -> Option<&Given> {
        self.0[function].as_ref()
    }

    pub(crate) fn insert(&mut self, function: SymbolId, given: Given) {
        self.0[function] = Some(given);
    }

    pub(crate) fn take(&mut self, function: SymbolId) -> Option<Given> {
        // Indexing for a change would grow the table.
        self.get(function)?;
        self.0[function].take()
    }

    /// Whether nothing was ever inserted.
    #[cfg(feature = "text")]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
