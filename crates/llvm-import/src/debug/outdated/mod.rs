//! Finds the records that LLVM's optimiser has outdated, and withholds their variables.
//!
//! A record holds until its variable's next one. A pass that drops that next record, or changes what
//! a record's operand computes, therefore makes a debugger show a wrong value. Some leave traces:
//!
//! - [`vector_loops`]: the vectoriser copies a loop without its records. [`starts`] guesses which
//!   variables such a loop assigns if no scalar copy of it is left.
//!
//! All this is evidence and not proof. It only withholds a variable, or binds it to a value that
//! follows from the meaning of the code.

mod starts;
mod vector_loops;

use ir_core::source::{Position, PositionId, Source};
use ir_core::ssa::Function;
use ir_core::{Binding, BlockId, Bound, ValueId, Withheld};

use super::assignments::ValueRecord;
use super::notes::{Notes, Point};

const OUTDATED: Bound = Bound::Withheld(Withheld::Outdated);

/// Corrects the records of a function that LLVM has optimised. They stay in the order of their
/// points.
pub(super) fn correct(
    function: &Function,
    source: &Source,
    notes: &Notes<'_>,
    records: &mut Vec<ValueRecord>,
) {
    let code = Code {
        function,
        source,
        records,
    };
    let added = vector_loops::missing_records(code, &notes.vectorised_latches);
    if !added.is_empty() {
        records.extend(added);
        records.sort_by_key(|record| record.point);
    }
}

/// A record that binds the same bits of the same variable as `binding`.
fn rebind(binding: Binding, point: Point, to: Bound) -> ValueRecord {
    ValueRecord {
        point,
        binding: Binding { to, ..binding },
        marker: None,
    }
}

/// An expression of the source, which all copies of its instruction share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Site {
    line: u32,
    column: u32,
    inlined_at: Option<PositionId>,
}

/// A function with its records. It has not been verified yet.
#[derive(Clone, Copy)]
struct Code<'a> {
    function: &'a Function,
    source: &'a Source,
    records: &'a [ValueRecord],
}

impl<'a> Code<'a> {
    fn records_in(self, block: BlockId) -> &'a [ValueRecord] {
        let start = self.records.partition_point(|it| it.point.block < block);
        let rest = &self.records[start..];
        &rest[..rest.partition_point(|it| it.point.block == block)]
    }

    /// The records of a point's block that stand at or before the point.
    fn records_up_to(self, point: Point) -> &'a [ValueRecord] {
        let records = self.records_in(point.block);
        &records[..records.partition_point(|it| it.point <= point)]
    }

    /// The position, unless it belongs to no line.
    fn position(self, id: Option<PositionId>) -> Option<&'a Position> {
        Some(&self.source.positions[id?]).filter(|position| position.line != 0)
    }

    fn site(self, id: Option<PositionId>) -> Option<Site> {
        let position = self.position(id)?;
        Some(Site {
            line: position.line,
            column: position.column,
            inlined_at: position.inlined_at,
        })
    }

    fn end_of(self, block: BlockId) -> Point {
        let index = self.function.blocks[block].insts.len() as u32;
        Point { block, index }
    }

    /// What the edge between two blocks passes for the parameters of the second.
    fn arguments(self, from: BlockId, to: BlockId) -> &'a [ValueId] {
        let mut edges = self.function.blocks[from].edges.iter();
        edges
            .find(|edge| edge.target == to)
            .map_or(&[], |edge| &edge.args)
    }

    /// The value that a record gives its variable, unless it gives none or an address.
    fn value_of(self, record: &ValueRecord) -> Option<ValueId> {
        match record.binding.to {
            Bound::Value(value) => Some(self.function.values.resolve(value)),
            _ => None,
        }
    }
}
