//! Lowers LLVM's assignment tracking to plain bindings.
//!
//! A `#dbg_assign` is a *marker*. It stands where the source assigns to a variable, and shares an
//! id with the store that does so, which may since have been moved or deleted. It also gives the
//! address of the variable's *storage*: the memory that the store writes.
//!
//! 1. [`parts`] cuts each variable into *parts* that no record or store divides, and lists the
//!    [`events`] of each part. [`writes`] finds the stores and calls that have no marker.
//! 2. A part whose markers all directly follow their stores is always in its storage, and gets
//!    one binding.
//! 3. [`flow`] follows each other part along all paths.
//!
//! Invariant: a part is bound to its storage only while that holds what the source last assigned.

mod events;
mod flow;
mod parts;
mod writes;

use std::ops::Range;

use ir_core::source::{Source, Tag};
use ir_core::ssa::Function;
use ir_core::{Binding, BlockId, Bound, Instance, ValueId};
use rustc_hash::FxHashSet;

pub(super) use self::events::{Marker, ValueRecord};
use self::flow::MovingPart;
use self::parts::{Part, Splitter, Variable, add_bit_offset, restrict};
use super::insertions::Insertions;
use super::notes::{AssignId, Notes, Point};
use super::operands::is_argument;

/// The most records that are taken as a parameter's incoming arguments.
const MAX_ARGUMENT_RECORDS: usize = 8;

/// Adds the bindings that a function's `#dbg_value` and `#dbg_assign` records amount to.
pub(super) fn lower(
    function: &mut Function,
    source: &Source,
    notes: &Notes<'_>,
    records: Vec<ValueRecord>,
    insertions: &mut Insertions,
) {
    let mut tracked = bind_untracked(records, insertions);
    if tracked.is_empty() {
        return;
    }
    tracked.sort_by_key(|record| record.binding.variable);
    let mut lowering = Lowering {
        splitter: Splitter::new(function, notes),
        function,
        source,
        notes,
        insertions,
        moving_parts: Vec::new(),
    };
    for records in tracked.chunk_by(|a, b| a.binding.variable == b.binding.variable) {
        lowering.lower_variable(records);
    }
    let moving_parts = lowering.moving_parts;
    flow::solve(function, &moving_parts, insertions);
}

/// Turns each record of a variable that has no storage straight into a binding, and returns the
/// other records.
fn bind_untracked(records: Vec<ValueRecord>, insertions: &mut Insertions) -> Vec<ValueRecord> {
    let mut have_storage = FxHashSet::<Instance>::default();
    for record in &records {
        if record.storage().is_some() {
            have_storage.insert(record.binding.variable);
        }
    }
    let mut tracked = Vec::new();
    for record in records {
        if have_storage.contains(&record.binding.variable) {
            tracked.push(record);
        } else {
            insertions.bind(record.point, record.binding);
        }
    }
    tracked
}

/// Neighbouring parts that are always in their storage, and are neighbours there too.
struct FixedRange {
    bits: Range<u32>,
    address: ValueId,
}

struct Lowering<'a> {
    function: &'a mut Function,
    source: &'a Source,
    notes: &'a Notes<'a>,
    splitter: Splitter<'a>,
    insertions: &'a mut Insertions,
    /// The parts that are not always in their storage, of all variables so far.
    moving_parts: Vec<MovingPart>,
}

impl Lowering<'_> {
    /// Binds the fixed parts of the variable that `records` are about, and collects the others.
    fn lower_variable(&mut self, records: &[ValueRecord]) {
        let variable = Variable::new(records[0].binding.variable, self.source);
        let values = &mut self.function.values;
        let parts = self.splitter.split(values, variable, records);
        let markers = records.iter().filter_map(|record| record.marker);
        let marker_ids: FxHashSet<AssignId> = markers.map(|marker| marker.id).collect();
        let argument_records = self.argument_records(records);

        let mut fixed_ranges = Vec::new();
        for mut part in parts {
            let initial = self.initial_value(variable, &argument_records, &part);
            if let Some(address) = part.fixed_storage(&self.function.values) {
                if let Some(initial) = initial {
                    let binding = variable.binding(&part.bits, initial);
                    self.insertions.bind(Point::FUNCTION_START, binding);
                }
                self.add_fixed_range(&mut fixed_ranges, part.bits, address);
                continue;
            }
            if let Some(initial) = initial {
                part.start_with(initial);
            }
            let splitter = &self.splitter;
            splitter.add_unmarked_writes(self.function, &mut part, &marker_ids);
            self.moving_parts.push(MovingPart {
                binding: variable.binding(&part.bits, Bound::Unknown),
                events: part.events,
            });
        }

        // A parameter stays in its arguments until the last of them has been stored.
        let in_storage_from = match argument_records.last() {
            Some(record) => record.point,
            None => Point::FUNCTION_START,
        };
        for range in fixed_ranges {
            let binding = variable.binding(&range.bits, Bound::Memory(range.address));
            self.insertions.bind(in_storage_from, binding);
        }
    }

    /// For one of the function's own parameters, the first records, which assign the incoming
    /// arguments to distinct fragments of it.
    fn argument_records<'r>(&self, records: &'r [ValueRecord]) -> Vec<&'r ValueRecord> {
        let mut found = Vec::<&ValueRecord>::new();
        let variable = records[0].binding.variable;
        let is_parameter = self.source.entities[variable.entity].tag == Tag::Parameter;
        if !is_parameter || variable.inlined_at.is_some() {
            return found;
        }
        for record in records {
            if let Some(marker) = record.marker
                && self.notes.allocations.contains(&marker.id)
            {
                continue;
            }
            let Binding { fragment, to, .. } = record.binding;
            let assigns_argument =
                matches!(to, Bound::Value(value) if is_argument(self.function, value));
            let is_repeated = found.iter().any(|it| it.binding.fragment == fragment);
            if !assigns_argument || record.point.block != BlockId::ENTRY || is_repeated {
                break;
            }
            found.push(record);
            if found.len() == MAX_ARGUMENT_RECORDS {
                break;
            }
        }
        found
    }

    /// What a part of a parameter is on entry to the function, if an argument gives it.
    fn initial_value(
        &mut self,
        variable: Variable,
        argument_records: &[&ValueRecord],
        part: &Part,
    ) -> Option<Bound> {
        for record in argument_records {
            let assigned = variable.bits_of(record);
            if assigned.contains(&part.bits.start) {
                let values = &mut self.function.values;
                return Some(restrict(values, record.binding.to, &assigned, &part.bits));
            }
        }
        None
    }

    /// Appends a fixed part to `ranges`, merging it into the last one if it continues that.
    fn add_fixed_range(
        &mut self,
        ranges: &mut Vec<FixedRange>,
        bits: Range<u32>,
        address: ValueId,
    ) {
        if let Some(last) = ranges.last_mut()
            && last.bits.end == bits.start
        {
            let length = last.bits.end - last.bits.start;
            let end_address = add_bit_offset(&mut self.function.values, last.address, length);
            if end_address == Some(address) {
                last.bits.end = bits.end;
                return;
            }
        }
        ranges.push(FixedRange { bits, address });
    }
}
