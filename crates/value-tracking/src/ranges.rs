//! Assembles the locations of a variable's parts into its ranges.
//!
//! Each range lists all of a variable's pieces, so many parts that change one after another would
//! make quadratic DWARF. Past a bound, one range stands for a batch of changes, and leaves out the
//! parts that change within it.
//!
//! Invariant: a variable's ranges are in order and not empty, and two that touch differ.

use std::ops::Range;

use ir_core::graph::Lists;
use ir_core::{
    EntityRef, Fragment, Location, Op, Piece, Place, Recipe, SecondaryMap, Type, Values,
    VariableRange, VariableRanges,
};
use smallvec::SmallVec;

use crate::budget::max_pieces;
use crate::parts::{PartId, Partition, VariableId};

type Pieces = SmallVec<[Piece; 1]>;

/// The location of a run of a variable's bits.
struct LocatedBits {
    fragment: Fragment,
    location: Location,
}

/// From this offset on, a part has this location.
#[derive(Clone, Copy)]
struct Change {
    offset: u32,
    part: PartId,
    location: Option<Location>,
}

/// The current location of each part, and the changes that led there.
pub(crate) struct Ranges<'a> {
    partition: &'a Partition,
    function_size: u32,
    locations: SecondaryMap<PartId, Option<Location>>,
    /// In the order of their offsets.
    changes: Vec<Change>,
    /// The variables whose changes `finish` had to batch.
    pub(crate) batched: Vec<VariableId>,
}

impl<'a> Ranges<'a> {
    pub(crate) fn new(partition: &'a Partition, function_size: u32) -> Self {
        Self {
            partition,
            function_size,
            locations: SecondaryMap::with_capacity(partition.parts.len()),
            changes: Vec::new(),
            batched: Vec::new(),
        }
    }

    pub(crate) fn location(&self, part: PartId) -> Option<Location> {
        self.locations[part]
    }

    /// Offsets never decrease from one call to the next.
    pub(crate) fn set_location(&mut self, part: PartId, offset: u32, location: Option<Location>) {
        if self.locations[part] != location {
            self.locations[part] = location;
            self.changes.push(Change {
                offset,
                part,
                location,
            });
        }
    }

    /// Replays the changes of each variable in turn.
    pub(crate) fn finish(&mut self, expressions: &mut Values) -> Vec<VariableRanges> {
        let partition = self.partition;
        let changes = std::mem::take(&mut self.changes);
        let with_variable = |it: &Change| (partition.parts[it.part].variable.index(), *it);
        let changes = Lists::grouped(partition.variables.len(), changes.iter().map(with_variable));
        self.locations.clear();

        let mut all = Vec::with_capacity(partition.variables.len());
        for (id, variable) in &partition.variables {
            all.push(VariableRanges {
                variable: variable.instance,
                ranges: self.replay(id, &changes[id.index()], expressions).into(),
            });
        }
        all
    }

    fn replay(
        &mut self,
        variable: VariableId,
        mut changes: &[Change],
        expressions: &mut Values,
    ) -> Vec<VariableRange> {
        let batch_size = self.batch_size(variable, changes);
        if batch_size > 1 {
            self.batched.push(variable);
        }
        let mut ranges = Vec::new();
        while let Some(first) = changes.first() {
            let by_offset = changes.chunk_by(|a, b| a.offset == b.offset);
            let (batch, rest) = changes.split_at(by_offset.take(batch_size).map(<[_]>::len).sum());
            let (at_start, within) =
                batch.split_at(batch.partition_point(|it| it.offset == first.offset));
            self.apply(at_start);
            for change in within {
                self.locations[change.part] = None;
            }
            let end = rest.first().map_or(self.function_size, |next| next.offset);
            add_range(
                &mut ranges,
                first.offset..end,
                self.pieces(variable, expressions),
            );
            self.apply(within);
            changes = rest;
        }
        ranges
    }

    /// How many of the offsets at which a variable changes have to share one range.
    fn batch_size(&self, variable: VariableId, changes: &[Change]) -> usize {
        let parts = self.partition.variables[variable].parts().len();
        let offsets = changes.chunk_by(|a, b| a.offset == b.offset).count();
        (parts * offsets)
            .div_ceil(max_pieces(parts, changes.len()))
            .max(1)
    }

    fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            self.locations[change.part] = change.location;
        }
    }

    /// The variable's current location. Parts that lie next to each other make one piece.
    fn pieces(&self, variable: VariableId, expressions: &mut Values) -> Pieces {
        let variable = &self.partition.variables[variable];
        let mut runs = SmallVec::<[LocatedBits; 4]>::new();
        for part in variable.parts() {
            let Some(location) = self.locations[part] else {
                continue;
            };
            let fragment = self.partition.parts[part].fragment;
            let run = LocatedBits { fragment, location };
            if let Some(last) = runs.last_mut()
                && continues_in_memory(last, &run, expressions)
            {
                last.fragment.bits += fragment.bits;
            } else if let Some(last) = runs.last_mut()
                && let Some(both) = joined_place(last, &run, expressions)
            {
                let held = expressions.intern(Type::Int(both.bits), Recipe::Held(both));
                last.location = Location::Value(held);
                last.fragment.bits += fragment.bits;
            } else {
                runs.push(run);
            }
        }

        let is_whole = matches!(&runs[..], [only] if variable.is_covered_by(only.fragment));
        let piece = |run: &LocatedBits| Piece {
            fragment: (!is_whole).then_some(run.fragment),
            location: run.location,
        };
        runs.iter().map(piece).collect()
    }
}

/// Adds a range, or extends the last if that ends here and says the same.
fn add_range(ranges: &mut Vec<VariableRange>, code: Range<u32>, pieces: Pieces) {
    match ranges.last_mut() {
        _ if pieces.is_empty() => {}
        Some(last) if last.code.end == code.start && last.pieces == pieces => {
            last.code.end = code.end;
        }
        _ => ranges.push(VariableRange { code, pieces }),
    }
}

/// The place that holds both `run` and `next`, if they are neighbours there and in the variable.
fn joined_place(run: &LocatedBits, next: &LocatedBits, expressions: &Values) -> Option<Place> {
    let place_of = |bits: &LocatedBits| match bits.location {
        Location::Value(value) if let Recipe::Held(place) = expressions.recipe(value) => {
            (u32::from(place.bits) == bits.fragment.bits).then_some(place)
        }
        _ => None,
    };
    let low = place_of(run)?;
    let high = place_of(next)?;
    let are_neighbours = run.fragment.end() == next.fragment.offset
        && low.storage == high.storage
        && low.end() == high.offset.into();
    let bits = low.bits.checked_add(high.bits)?;
    (are_neighbours && u32::from(bits) <= Type::MAX_BITS).then_some(Place { bits, ..low })
}

/// Whether `next` begins where `run` ends, both in the variable and in memory.
fn continues_in_memory(run: &LocatedBits, next: &LocatedBits, expressions: &mut Values) -> bool {
    let Location::Memory(start) = run.location else {
        return false;
    };
    if run.fragment.end() != next.fragment.offset || !run.fragment.bits.is_multiple_of(8) {
        return false;
    }
    let ty = expressions.ty(start);
    let length = expressions.constant(ty, (run.fragment.bits / 8).into());
    let end = expressions.expression(Op::Add, ty, &[start, length]);
    next.location == Location::Memory(end)
}
