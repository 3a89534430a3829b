//! Assembles the locations of a variable's parts into its ranges.
//!
//! Invariant: a variable's ranges are in order and not empty, and two that touch differ. While a
//! variable has a location, its last range is *open*: it reaches to the end of the function, until
//! a change cuts it short.

use ir_core::{Fragment, Location, Op, Piece, SecondaryMap, Values, VariableRange, VariableRanges};
use smallvec::SmallVec;

use crate::parts::{PartId, Partition, VariableId};

type Pieces = SmallVec<[Piece; 1]>;

/// The location of a run of a variable's bits.
struct LocatedBits {
    fragment: Fragment,
    location: Location,
}

/// The ranges so far, and the current location of each part.
pub(crate) struct Ranges<'a> {
    partition: &'a Partition,
    function_size: u32,
    locations: SecondaryMap<PartId, Option<Location>>,
    /// The variables with a part whose location has changed since the last `commit`.
    changed: Vec<VariableId>,
    ranges: SecondaryMap<VariableId, Vec<VariableRange>>,
}

impl<'a> Ranges<'a> {
    pub(crate) fn new(partition: &'a Partition, function_size: u32) -> Self {
        Self {
            partition,
            function_size,
            locations: SecondaryMap::with_capacity(partition.parts.len()),
            changed: Vec::new(),
            ranges: SecondaryMap::with_capacity(partition.variables.len()),
        }
    }

    pub(crate) fn location(&self, part: PartId) -> Option<Location> {
        self.locations[part]
    }

    pub(crate) fn set_location(&mut self, part: PartId, location: Option<Location>) {
        if self.locations[part] != location {
            self.locations[part] = location;
            self.changed.push(self.partition.parts[part].variable);
        }
    }

    /// Makes the locations that were set take effect at `offset`.
    pub(crate) fn commit(&mut self, offset: u32, expressions: &mut Values) {
        self.changed.sort_unstable();
        self.changed.dedup();
        while let Some(variable) = self.changed.pop() {
            let pieces = self.pieces(variable, expressions);
            self.begin_range(variable, offset, pieces);
        }
    }

    pub(crate) fn finish(mut self) -> Vec<VariableRanges> {
        let mut all = Vec::with_capacity(self.partition.variables.len());
        for (id, variable) in &self.partition.variables {
            all.push(VariableRanges {
                variable: variable.instance,
                ranges: std::mem::take(&mut self.ranges[id]),
            });
        }
        all
    }

    /// Closes the variable's open range at `offset`, and opens one for `pieces` if there are any.
    fn begin_range(&mut self, variable: VariableId, offset: u32, pieces: Pieces) {
        let ranges = &mut self.ranges[variable];
        // A range that began at this very offset would be left empty.
        ranges.pop_if(|last| last.code.start == offset);
        // The last range is open, or was closed at this offset by the range that was just dropped.
        if let Some(last) = ranges.last_mut()
            && last.code.end >= offset
        {
            if last.pieces == pieces {
                last.code.end = self.function_size;
                return;
            }
            last.code.end = offset;
        }
        if !pieces.is_empty() {
            let code = offset..self.function_size;
            ranges.push(VariableRange { code, pieces });
        }
    }

    /// The variable's current location. Parts that lie next to each other in memory make one piece.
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
