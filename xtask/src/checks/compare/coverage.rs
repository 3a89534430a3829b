//! Compares the share of its scope in which each local variable has a location.
//!
//! A scope is measured in source lines, not in bytes. The two compilers spend different numbers of
//! bytes on each line, which moves the share of bytes by tens of per cent in a short scope although
//! no user would see a difference. A line counts if both compilers begin a statement of it within
//! the scope. The variable *covers* the line if it has a location at the first such statement,
//! where a breakpoint on the line stops.
//!
//! Prologues and epilogues are left out. llc claims that a variable in the frame is there for the
//! whole function, which is wrong wherever the frame does not exist.
//!
//! Ours must cover as many lines as llc's. The tolerance is [`TOLERATED_LINES`], and applies only
//! to a variable that the fixture names as an exception.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Difference;
use super::scopes::{Scope, ScopePath, scopes};
use crate::dwarfdump::{Dump, Entry, LineRow, leading_range};

/// How many lines fewer than llc's a variable that is named as an exception may cover. One line
/// can hang on a single instruction: a breakpoint may fall on either side of the one that makes or
/// destroys the value. More than that is a range that we have lost.
const TOLERATED_LINES: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SourceLine<'a> {
    file: &'a str,
    number: u32,
}

/// For each line of a variable's scope, whether the variable covers it.
type Lines<'a> = BTreeMap<SourceLine<'a>, bool>;

/// The variables that cover fewer lines than llc's. The exception for one is `coverage:SCOPE/NAME`.
pub(super) fn differences(theirs: &Dump, ours: &Dump) -> Vec<Difference> {
    let our_variables = variables(ours);
    let mut differences = Vec::new();
    for (variable, their_lines) in variables(theirs) {
        // If we have no entry, the comparison of trees has shown that llc has no location either.
        let Some(our_lines) = our_variables.get(&variable) else {
            continue;
        };
        let their_covered = covered_among(&their_lines, our_lines);
        let our_covered = covered_among(our_lines, &their_lines);
        let shortfall = their_covered.len().saturating_sub(our_covered.len());
        if shortfall == 0 {
            continue;
        }
        let is_tolerable = shortfall <= TOLERATED_LINES;
        differences.push(Difference {
            exception: is_tolerable.then(|| format!("coverage:{}", variable.names())),
            message: format!("{variable}: llc covers lines {their_covered:?}, we {our_covered:?}"),
        });
    }
    differences
}

/// The numbers of the covered `lines` for which the `other` compiler has a statement too.
fn covered_among(lines: &Lines, other: &Lines) -> Vec<u32> {
    let shared = lines.keys().filter(|line| other.contains_key(line));
    let covered = shared.filter(|line| lines[line]);
    covered.map(|line| line.number).collect()
}

/// The lines of each local variable and parameter.
fn variables(dump: &Dump) -> BTreeMap<ScopePath, Lines<'_>> {
    let mut variables = BTreeMap::<ScopePath, Lines>::new();
    for scope in scopes(dump) {
        let breakpoints = breakpoints(dump, &scope);
        for child in dump.children(scope.entry) {
            if !child.is_variable() {
                continue;
            }
            // Variables from one use of a macro share a path. A line is covered if any covers it.
            let lines = variables.entry(scope.path.enter(dump, child)).or_default();
            for (&line, &address) in &breakpoints {
                *lines.entry(line).or_default() |= has_location_at(dump, child, address);
            }
        }
    }
    variables
}

/// The address of the first statement of each line within a scope.
fn breakpoints<'a>(dump: &'a Dump, scope: &Scope) -> BTreeMap<SourceLine<'a>, u64> {
    let body_start = prologue_end(dump, scope.function).unwrap_or(0);
    let mut addresses = BTreeMap::new();
    for row in rows_within(dump, scope.entry) {
        let is_in_body = row.address >= body_start && !row.is_epilogue_begin;
        if is_in_body && row.is_statement && row.line != 0 {
            let line = SourceLine {
                file: &row.file,
                number: row.line,
            };
            addresses.entry(line).or_insert(row.address);
        }
    }
    addresses
}

fn prologue_end(dump: &Dump, function: &Entry) -> Option<u64> {
    let row = rows_within(dump, function).find(|row| row.is_prologue_end)?;
    Some(row.address)
}

fn rows_within<'a>(dump: &'a Dump, scope: &Entry) -> impl Iterator<Item = &'a LineRow> + use<'a> {
    let ranges = scope.code_ranges();
    let rows = dump.rows.iter();
    rows.filter(move |row| contains(&ranges, row.address))
}

fn has_location_at(dump: &Dump, variable: &Entry, address: u64) -> bool {
    let Some(location) = dump.attribute(variable, "location") else {
        return dump.attribute(variable, "const_value").is_some();
    };
    let is_single_expression = location.starts_with("DW_OP_");
    let ranges: Vec<_> = location.lines().filter_map(leading_range).collect();
    is_single_expression || contains(&ranges, address)
}

fn contains(ranges: &[Range<u64>], address: u64) -> bool {
    ranges.iter().any(|range| range.contains(&address))
}
