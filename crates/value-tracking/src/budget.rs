//! The bounds that keep tracking linear in an extreme function. Past one, we show less.
//!
//! Each only ever forgets a holding or a location, so none can make a value wrong. Large
//! hand-written functions, such as the interpreters of Lua and SQLite, stay well within them.

use ir_core::ValueId;
use rustc_hash::FxHashSet;

use crate::program::Program;

/// How many places a value is known to be in, before only registers are added.
pub(crate) const MAX_PLACES_PER_VALUE: usize = 64;
/// How many values one storage is known to hold.
pub(crate) const MAX_HOLDINGS_PER_STORAGE: usize = 64;
/// How many slots a pop looks at to find those that it gives up, before it gives up all.
pub(crate) const MAX_SLOTS_PER_POP: usize = 256;
/// How many values are known to be in the program's memory at one point.
pub(crate) const MAX_CELLS: usize = 24;
/// How often `flow` runs a block, before it assumes that nothing is held there.
pub(crate) const MAX_RUNS_PER_BLOCK: u32 = 64;
/// How many searches each binding of a part pays for. Further ones come out of a [`Budget`].
pub(crate) const SEARCHES_PER_BINDING: u8 = 8;
/// How many parts of a variable are followed, if its bindings cover too many in all.
pub(crate) const MAX_PARTS_IF_OFTEN_BOUND: usize = 64;

const BASE_WORK: usize = 100_000;
const BASE_PIECES: usize = 16_384;
const WORK_PER_ITEM: usize = 8;

/// How many pieces one variable may cost, given the number of its parts and of their changes.
pub(crate) fn max_pieces(parts: usize, changes: usize) -> usize {
    BASE_PIECES + WORK_PER_ITEM * (parts + changes)
}

/// An amount of work that is linear in the size of a function.
pub(crate) struct Budget {
    left: usize,
}

impl Budget {
    pub(crate) fn new(program: &Program) -> Self {
        let left = BASE_WORK + WORK_PER_ITEM * program.function.steps.len();
        Self { left }
    }

    pub(crate) fn spend(&mut self, work: usize) {
        self.left = self.left.saturating_sub(work);
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left == 0
    }
}

/// The values that have lost a holding to a bound, which may be why a search fails.
#[derive(Default)]
pub(crate) struct Forgotten {
    pub(crate) values: FxHashSet<ValueId>,
    /// Holdings were dropped wholesale, without a look at their values.
    pub(crate) is_any_value: bool,
}

impl Forgotten {
    pub(crate) fn includes(&self, value: ValueId) -> bool {
        self.is_any_value || self.values.contains(&value)
    }
}
