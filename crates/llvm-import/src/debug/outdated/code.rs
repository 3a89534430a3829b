//! Questions about a function's code, positions and records, which several rules ask.

use std::ops::Range;

use ir_core::source::{Position, PositionId, Source};
use ir_core::ssa::Function;
use ir_core::{BlockId, Bound, EntityRef, ValueId, Values};

use crate::debug::assignments::ValueRecord;
use crate::debug::notes::Point;

/// How deep a recipe is searched for an operand.
const MAX_DEPTH: usize = 4;

/// An expression of the source, which all copies of its instruction share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Site {
    line: u32,
    column: u32,
    inlined_at: Option<PositionId>,
}

/// A function with its records. It has not been verified yet.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub function: &'a Function,
    pub source: &'a Source,
    pub records: &'a [ValueRecord],
    /// See [`first_records`].
    pub first_records: &'a [usize],
}

impl<'a> Code<'a> {
    /// The indices of a block's records.
    pub(super) fn indices_in(self, block: BlockId) -> Range<usize> {
        self.first_records[block.index()]..self.first_records[block.index() + 1]
    }

    pub(super) fn records_in(self, block: BlockId) -> &'a [ValueRecord] {
        &self.records[self.indices_in(block)]
    }

    /// The records of a point's block that stand at or before the point.
    pub(super) fn records_up_to(self, point: Point) -> &'a [ValueRecord] {
        let records = self.records_in(point.block);
        &records[..records.partition_point(|it| it.point <= point)]
    }

    /// The position, unless it belongs to no line.
    pub(super) fn position(self, id: Option<PositionId>) -> Option<&'a Position> {
        Some(&self.source.positions[id?]).filter(|position| position.line != 0)
    }

    pub(super) fn site(self, id: Option<PositionId>) -> Option<Site> {
        let position = self.position(id)?;
        Some(Site {
            line: position.line,
            column: position.column,
            inlined_at: position.inlined_at,
        })
    }

    pub(super) fn end_of(self, block: BlockId) -> Point {
        let index = self.function.blocks[block].insts.len() as u32;
        Point { block, index }
    }

    /// What the edge between two blocks passes for the parameters of the second.
    pub(super) fn arguments(self, from: BlockId, to: BlockId) -> &'a [ValueId] {
        let mut edges = self.function.blocks[from].edges.iter();
        edges
            .find(|edge| edge.target == to)
            .map_or(&[], |edge| &edge.args)
    }

    /// The value that a record gives its variable, unless it gives none or an address.
    pub(super) fn value_of(self, record: &ValueRecord) -> Option<ValueId> {
        match record.binding.to {
            Bound::Value(value) => Some(self.function.values.resolve(value)),
            _ => None,
        }
    }

    /// Whether a value is `operand`, or is computed from it in a few steps.
    pub(super) fn uses(self, value: ValueId, operand: ValueId) -> bool {
        uses(&self.function.values, value, operand, MAX_DEPTH)
    }
}

fn uses(values: &Values, value: ValueId, operand: ValueId, depth: usize) -> bool {
    let mut operands = values.operands(value).iter();
    value == operand || (depth > 0 && operands.any(|&it| uses(values, it, operand, depth - 1)))
}

/// For each block, and for one more, how many records the blocks before it have.
pub(super) fn first_records(function: &Function, records: &[ValueRecord]) -> Vec<usize> {
    let mut counts = vec![0; function.blocks.len() + 1];
    for record in records {
        counts[record.point.block.index() + 1] += 1;
    }
    for index in 1..counts.len() {
        counts[index] += counts[index - 1];
    }
    counts
}

/// A position, and those of the inlined calls around it.
pub(super) fn frames<'a>(
    source: &'a Source,
    position: &'a Position,
) -> impl Iterator<Item = &'a Position> {
    let caller = |it: &&Position| it.inlined_at.map(|call| &source.positions[call]);
    std::iter::successors(Some(position), caller)
}

/// The position itself, or that of the inlined call around it, whichever is in the same copy of the
/// same function as `other`.
pub(super) fn in_frame_of<'a>(
    source: &'a Source,
    position: &'a Position,
    other: &Position,
) -> Option<&'a Position> {
    frames(source, position).find(|it| it.inlined_at == other.inlined_at)
}
