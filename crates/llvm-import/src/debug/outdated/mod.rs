//! Finds the records that LLVM's optimiser has outdated, and withholds their variables.
//!
//! A record holds until its variable's next one. A pass that drops that next record, or changes what
//! a record's operand computes, therefore makes a debugger show a wrong value. Some leave traces:
//!
//! - [`vector_loops`]: the vectoriser copies a loop without its records. [`starts`] guesses which
//!   variables such a loop assigns if no scalar copy of it is left.
//! - [`selects`]: a branch becomes a `select`, and the records of its arms move up or are dropped.
//! - [`string_lengths`]: a loop becomes a call, and the records of its first pass stay.
//! - [`folded_phis`]: a phi takes over the records of another, which computed something else.
//! - [`early_steps`]: a loop's step is moved above its test, together with its record.
//! - [`coroutines`]: a variable is pointed at memory that holds only one of its values.
//!
//! All this is evidence and not proof. It only withholds a variable, or gives it a value that
//! follows from the meaning of the code.

mod coroutines;
mod early_steps;
mod folded_phis;
mod selects;
mod starts;
mod string_lengths;
mod vector_loops;

use std::ops::Range;

use ir_core::source::{Position, PositionId, Source};
use ir_core::ssa::Function;
use ir_core::{Binding, BlockId, Bound, EntityRef, ValueId, Withheld};

pub(super) use self::folded_phis::negates_a_truth;
use self::selects::Select;
use super::assignments::ValueRecord;
use super::notes::{Notes, Point};
use crate::Context;

pub(super) const OUTDATED: Bound = Bound::Withheld(Withheld::Outdated);

/// Corrects the records of a function that LLVM has optimised. They stay in the order of their
/// points.
pub(super) fn correct(
    context: &Context<'_>,
    function: &Function,
    notes: &Notes<'_>,
    records: &mut Vec<ValueRecord>,
) {
    let first_records = first_records(function, records);
    let code = Code {
        function,
        source: &context.metadata.source,
        records,
        first_records: &first_records,
    };
    let mut withheld = folded_phis::records(code, notes);
    withheld.extend(coroutines::records(code));
    let is_strlen = |symbol| matches!(&context.symbols.table[symbol].name[..], "strlen" | "wcslen");
    withheld.extend(string_lengths::records(code, is_strlen));
    let dropped = early_steps::records(code);
    let mut added = vector_loops::missing_records(code, &notes.vectorised_blocks);
    let selects = selects::find(code, notes);
    let closed_forms: Vec<_> = selects.iter().filter_map(Select::replaced_loop).collect();
    added.extend(starts::missing_records(code, &closed_forms));
    let speculated: Vec<_> = selects
        .iter()
        .flat_map(Select::speculated_records)
        .collect();

    for (index, value) in speculated {
        records[index].binding.to = Bound::Value(value);
    }
    for index in withheld {
        records[index].binding.to = OUTDATED;
    }
    if !dropped.is_empty() {
        let mut is_kept = (0..).map(|index| dropped.binary_search(&index).is_err());
        records.retain(|_| is_kept.next() == Some(true));
    }
    if !added.is_empty() {
        records.extend(added);
        records.sort_by_key(|record| record.point);
    }
}

/// For each block, and for one more, how many records the blocks before it have.
fn first_records(function: &Function, records: &[ValueRecord]) -> Vec<usize> {
    let mut counts = vec![0; function.blocks.len() + 1];
    for record in records {
        counts[record.point.block.index() + 1] += 1;
    }
    for index in 1..counts.len() {
        counts[index] += counts[index - 1];
    }
    counts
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
    first_records: &'a [usize],
}

impl<'a> Code<'a> {
    /// The indices of a block's records.
    fn indices_in(self, block: BlockId) -> Range<usize> {
        self.first_records[block.index()]..self.first_records[block.index() + 1]
    }

    fn records_in(self, block: BlockId) -> &'a [ValueRecord] {
        &self.records[self.indices_in(block)]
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
