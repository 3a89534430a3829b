//! Locates a local variable within the code of its scope.
//!
//! Invariant: an expression that uses the frame base covers only code in which that base holds.

use std::cell::OnceCell;
use std::ops::Range;

use frame_lowering::FrameBase;
use gimli::write::Expression;
use ir_core::source::{Source, Tag};
use ir_core::target::{Convention, Reg};
use ir_core::{Instance, Piece, Values, VariableRanges};
use smallvec::SmallVec;

use super::LocationAttribute;
use super::constants::const_value;
use crate::expression::{BaseValidity, Encoder};
use crate::lists::{ListBase, LocationEntry};

/// Many variables and many epilogues would make quadratic DWARF. So once a function's ranges have
/// been cut into this many runs, each further range is cut into only a few.
pub(super) const MAX_RUNS_PER_FUNCTION: usize = 100_000;
const FEW_RUNS: usize = 32;

/// Locates the variables of one function.
pub(super) struct Locator<'a> {
    pub source: &'a Source,
    pub values: &'a Values,
    pub frame_base: &'a FrameBase,
    pub list_base: ListBase,
    /// A caller may have recorded the values of this convention's argument registers.
    pub convention: &'a Convention,
    /// Each of those registers with its location, once that is needed.
    pub arguments: OnceCell<Vec<(Reg, Expression)>>,
    /// The function's tail calls may lead back to it.
    pub may_reenter: bool,
    pub encoder: Encoder<'a>,
    /// What is left of [`MAX_RUNS_PER_FUNCTION`].
    pub runs_left: usize,
}

/// The entries of a location list that is being made, in address order.
#[derive(Default)]
struct ListBuilder<'v> {
    list: SmallVec<[LocationEntry; 4]>,
    /// The pieces of the first range that could be encoded.
    first_pieces: Option<&'v [Piece]>,
}

impl Locator<'_> {
    /// Chooses a constant or a single location if one expression covers the whole scope, and else
    /// a list. `scope` has the ranges of the variable's scope, in order.
    pub(super) fn locate(
        &mut self,
        variable: &VariableRanges,
        scope: &[Range<u32>],
    ) -> Option<LocationAttribute> {
        // Entries may span the gaps in a scope, where no debugger reads them.
        let extent = scope.first()?.start..scope.last()?.end;
        if let [only] = &variable.ranges[..]
            && contains(&only.code, &extent)
            && let Some((expression, class)) = self.encoder.in_named_frame(&only.pieces)
        {
            return Some(LocationAttribute::Single {
                expression,
                address_class: Some(class),
            });
        }

        let mut entries = self.encode_ranges(variable, scope, extent);
        let first = &entries.list.first()?.expression;
        let is_uniform = entries.list.iter().all(|entry| entry.expression == *first);
        if !is_uniform || !entries.covers(scope) {
            if let [first, ..] = &mut entries.list[..]
                && first.code.start == 0
            {
                self.prevent_wrong_entry_value(variable.variable, &mut first.expression);
            }
            let list = self.list_base.location_list(&entries.list);
            return Some(LocationAttribute::List(list));
        }

        // All ranges have the same expression, so the pieces of one stand for all.
        let pieces = entries.first_pieces.unwrap_or_default();
        let entity = variable.variable.entity;
        if let Some(constant) = const_value(self.source, entity, self.values, pieces) {
            return Some(LocationAttribute::Constant(constant));
        }
        let mut expression = entries.list.pop()?.expression;
        self.prevent_wrong_entry_value(variable.variable, &mut expression);
        Some(LocationAttribute::Single {
            expression,
            address_class: self.encoder.address_class(pieces),
        })
    }

    /// If a parameter's location on entry to the real function is just a register, gdb prints the
    /// caller's value for that register as `x@entry`, and a single location counts as one on entry.
    /// That value may be another call's. A `DW_OP_nop` keeps gdb from recognising the register.
    fn prevent_wrong_entry_value(&self, variable: Instance, location: &mut Expression) {
        let is_parameter = self.source.entities[variable.entity].tag == Tag::Parameter;
        if !is_parameter || !(variable.inlined_at.is_some() || self.may_reenter) {
            return;
        }
        let arguments = self.arguments.get_or_init(|| self.argument_locations());
        if let Some(&(register, _)) = arguments.iter().find(|(_, plain)| plain == location) {
            *location = self.encoder.disguised_register_location(register);
        }
    }

    fn argument_locations(&self) -> Vec<(Reg, Expression)> {
        let integers = self.convention.integer_arguments.iter();
        let floats = &self.convention.float_arguments;
        let registers = integers.chain(floats).chain(&self.convention.struct_return);
        let with_location = |&register| (register, self.encoder.register_location(register));
        registers.map(with_location).collect()
    }

    /// Encodes the variable's ranges that overlap its scope, and clips them to the scope's extent.
    fn encode_ranges<'v>(
        &mut self,
        variable: &'v VariableRanges,
        scope: &[Range<u32>],
        extent: Range<u32>,
    ) -> ListBuilder<'v> {
        let entity = variable.variable.entity;
        let mut entries = ListBuilder::default();
        for range in &variable.ranges {
            if !overlaps(scope, &range.code) {
                continue;
            }
            let code = range.code.start.max(extent.start)..range.code.end.min(extent.end);
            let pieces = &range.pieces[..];
            let with_base = self.encoder.location(pieces, entity, BaseValidity::Holds);
            if with_base.is_some() && entries.first_pieces.is_none() {
                entries.first_pieces = Some(pieces);
            }
            let needs_frame = self.encoder.last_used_frame();
            if !needs_frame || self.frame_base.holds_throughout(code.clone()) {
                entries.push(code, with_base);
                continue;
            }

            // The range reaches into a prologue or an epilogue, which needs another expression.
            let without_base = self
                .encoder
                .location(pieces, entity, BaseValidity::Unusable);
            let max_runs = self.runs_left.max(FEW_RUNS);
            for (index, (part, holds)) in self.frame_base.split(code.clone()).enumerate() {
                if index == max_runs {
                    // This expression, if there is one, is right whether the base holds or not.
                    entries.push(part.start..code.end, without_base);
                    break;
                }
                self.runs_left = self.runs_left.saturating_sub(1);
                if overlaps(scope, &part) {
                    let expression = if holds { &with_base } else { &without_base };
                    entries.push(part, expression.clone());
                }
            }
        }
        entries
    }
}

impl ListBuilder<'_> {
    /// Adds an entry, or extends the last if that ends here and says the same.
    fn push(&mut self, code: Range<u32>, expression: Option<Expression>) {
        let Some(expression) = expression else { return };
        match self.list.last_mut() {
            Some(last) if last.code.end == code.start && last.expression == expression => {
                last.code.end = code.end;
            }
            _ => self.list.push(LocationEntry { code, expression }),
        }
    }

    /// Whether each range of the scope lies within one entry.
    fn covers(&self, scope: &[Range<u32>]) -> bool {
        scope.iter().all(|range| {
            let ends_before = |entry: &LocationEntry| entry.code.end <= range.start;
            let entry = self.list.get(self.list.partition_point(ends_before));
            entry.is_some_and(|entry| contains(&entry.code, range))
        })
    }
}

fn contains(outer: &Range<u32>, inner: &Range<u32>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether any range of a scope has a byte in common with `code`.
fn overlaps(scope: &[Range<u32>], code: &Range<u32>) -> bool {
    let next = scope.partition_point(|range| range.end <= code.start);
    scope.get(next).is_some_and(|range| range.start < code.end)
}
