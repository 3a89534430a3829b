//! Which code belongs to which unit.
//!
//! A *run* is a stretch of one section that holds only functions of one unit. The linker moves it
//! as a whole, so each run needs one relocation, one address range and one line sequence.

use gimli::write::Address;
use ir_core::SecondaryMap;
use ir_core::source::{Attr, EntityId, Source};
use object_writer::{Anchor, PlacedFunction, SectionId, Site};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::input::{Function, FunctionDebug};
use crate::lists::ListBase;
use crate::recorder::site_address;

/// The code of one unit.
#[derive(Default)]
pub(crate) struct UnitCode<'a> {
    /// These are in the order of the input, which within a run is the order of their addresses.
    pub functions: Vec<UnitFunction<'a>>,
    pub runs: Vec<CodeRun>,
    /// Whether the unit's entries go into a `.dwo` file.
    pub is_split: bool,
}

/// A function that has debug information and at least one byte of code.
pub(crate) struct UnitFunction<'a> {
    pub input: &'a Function,
    pub debug: &'a FunctionDebug,
    pub entity: EntityId,
    pub start: Site,
    /// The start of its frame, if the container gives that a name.
    pub named_frame: Option<Anchor>,
    /// The index of its run among those of its unit.
    pub run: usize,
}

/// One run. It includes the padding between its functions.
pub(crate) struct CodeRun {
    pub start: Site,
    pub size: u64,
}

/// The run that ends a section so far, and which the section's next function may extend.
#[derive(Clone, Copy)]
struct OpenRun {
    unit: usize,
    run: usize,
}

impl<'a> UnitCode<'a> {
    /// Divides the functions among the source's units. One that names no unit goes to the first.
    pub(crate) fn of_each_unit(
        source: &Source,
        functions: &'a [Function],
        placements: &[PlacedFunction],
    ) -> Vec<Self> {
        let unit_indices: FxHashMap<&EntityId, usize> = source.units.iter().zip(0..).collect();
        let mut units: Vec<Self> = source.units.iter().map(|_| Self::default()).collect();
        let mut open_runs = SecondaryMap::<SectionId, Option<OpenRun>>::new();
        for (function, placed) in functions.iter().zip(placements) {
            let start = placed.start;
            let size = function.code.size();
            // If this function is skipped, it ends the run before it.
            let open = open_runs[start.section].take();
            let (Some(debug), Some(entity)) = (&function.debug, function.code.header.entity) else {
                continue;
            };
            if size == 0 || units.is_empty() {
                continue;
            }
            let named_unit = source.entities[entity].entity(Attr::Unit);
            let unit = named_unit.and_then(|unit| unit_indices.get(&unit).copied());
            let unit = unit.unwrap_or(0);

            let code = &mut units[unit];
            let run = match open {
                Some(open) if open.unit == unit => open.run,
                _ => code.begin_run(start),
            };
            code.runs[run].size = start.plus(size).offset - code.runs[run].start.offset;
            code.functions.push(UnitFunction {
                input: function,
                debug,
                entity,
                start,
                named_frame: placed.named_frame,
                run,
            });
            open_runs[start.section] = Some(OpenRun { unit, run });
        }
        units
    }

    pub(crate) fn size(&self) -> u64 {
        self.runs.iter().map(|run| run.size).sum()
    }

    /// Returns the index of the new run.
    fn begin_run(&mut self, start: Site) -> usize {
        self.runs.push(CodeRun { start, size: 0 });
        self.runs.len() - 1
    }

    /// The cheapest way for the lists of one of this unit's functions to address its code.
    pub(crate) fn list_base(&self, function: &UnitFunction, context: &Context) -> ListBase {
        if !context.capabilities.has_code_offsets {
            return ListBase::Absolute(function.start);
        }
        match &self.runs[..] {
            [only] => ListBase::Unit {
                distance: function.start.offset - only.start.offset,
            },
            _ => ListBase::Function(function.start),
        }
    }

    /// The same for its location lists. In a `.dwo` file gdb 13 ignores their base addresses, and
    /// would show a variable's value from the wrong place.
    pub(crate) fn location_base(&self, function: &UnitFunction, context: &Context) -> ListBase {
        if self.is_split {
            return ListBase::Entry(function.start);
        }
        self.list_base(function, context)
    }
}

impl UnitFunction<'_> {
    /// The address of an offset in the function's code.
    pub(crate) fn address(&self, offset: u32) -> Address {
        site_address(self.start.plus(offset))
    }
}
