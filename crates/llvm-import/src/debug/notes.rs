//! What is noted about debug information while a function's code is translated, to be read when
//! the code is complete.
//!
//! Invariant: records and stores are noted in the order of their points.

use ir_core::BlockId;
use rustc_hash::FxHashSet;

use crate::Result;
use crate::syntax::Cursor;

/// The gap before an instruction, or at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Point {
    pub block: BlockId,
    /// How many of the block's instructions come before it.
    pub index: u32,
}

impl Point {
    pub(super) const FUNCTION_START: Self = Self::start_of(BlockId::ENTRY);

    pub(super) const fn start_of(block: BlockId) -> Self {
        Self { block, index: 0 }
    }
}

/// A `DIAssignID`, which links a `#dbg_assign` with its stores. Such a node has no fields, so its
/// number is all there is to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct AssignId(u32);

impl AssignId {
    /// Reads a reference to the node.
    pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.expect(b'!')?;
        cursor.number().map(Self)
    }
}

/// A debug record that has only been skipped.
pub(super) struct SkippedRecord<'a> {
    pub point: Point,
    /// Stands at the record's name.
    pub text: Cursor<'a>,
}

/// The code that an LLVM instruction with a `DIAssignID` became.
pub(super) struct TaggedStore {
    pub id: AssignId,
    pub start: Point,
    pub end: Point,
}

#[derive(Default)]
pub(crate) struct Notes<'a> {
    pub(super) records: Vec<SkippedRecord<'a>>,
    pub(super) stores: Vec<TaggedStore>,
    /// The `DIAssignID` of each `alloca` that has one.
    pub(super) allocations: FxHashSet<AssignId>,
}

impl<'a> Notes<'a> {
    pub(crate) fn add_record(&mut self, point: Point, text: Cursor<'a>) {
        self.records.push(SkippedRecord { point, text });
    }

    pub(crate) fn tag_allocation(&mut self, id: AssignId) {
        self.allocations.insert(id);
    }

    pub(crate) fn tag_store(&mut self, id: AssignId, start: Point, end: Point) {
        self.stores.push(TaggedStore { id, start, end });
    }
}
