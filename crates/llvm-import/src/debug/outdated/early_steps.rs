//! Finds the records of loop steps that were moved above the loop's test.
//!
//! In `while (*p == ' ') p++;`, loop rotation computes `p + 1` before it branches, and moves the
//! record there too. So `p` appears to be one too far after the loop. Such a record stands between a
//! condition and its branch, where the source has no room for an assignment.
//!
//! It can be left out if the next pass begins with a record of the same value. The variable then
//! keeps its old value on the way out, which is right.

use ir_core::source::Position;
use ir_core::ssa::{Block, Terminator};
use ir_core::{BlockId, Edge};

use super::Code;
use crate::debug::assignments::ValueRecord;

/// How many instructions may stand between a condition and its branch.
const MAX_DISTANCE: usize = 8;

/// How many records are looked at on each side of an edge.
const MAX_RECORDS: usize = 16;

/// The indices of the records to leave out, in order.
pub(super) fn records(code: Code<'_>) -> Vec<usize> {
    let mut found = Vec::new();
    for (id, block) in &code.function.blocks {
        if !code.records_in(id).is_empty()
            && let Some(test) = index_of_test(code, block)
        {
            let is_early = |&index: &usize| is_early_step(code, &code.records[index], id, test);
            let last_few = code.indices_in(id).rev().take(MAX_RECORDS);
            found.extend(last_few.rev().filter(is_early));
        }
    }
    found
}

/// Where a block computes the condition of its branch, if the same statement does both.
fn index_of_test(code: Code<'_>, block: &Block) -> Option<usize> {
    let Terminator::Branch(condition) = block.terminator else {
        return None;
    };
    let mut last_few = block.insts.iter().enumerate().rev().take(MAX_DISTANCE);
    let (index, test) = last_few.find(|(_, inst)| inst.results() == [condition])?;
    let line = |it: &Position| (it.line, it.inlined_at);
    let test = code.position(test.position)?;
    let branch = code.position(block.terminator_position)?;
    (line(test) == line(branch)).then_some(index)
}

fn is_early_step(code: Code<'_>, record: &ValueRecord, block: BlockId, test: usize) -> bool {
    let mut edges = code.function.blocks[block].edges.iter();
    record.point.index as usize > test
        && record.marker.is_none()
        && edges.any(|edge| is_repeated(code, record, edge))
}

/// Whether the target of an edge begins by giving a record's variable the same value.
fn is_repeated(code: Code<'_>, record: &ValueRecord, edge: &Edge) -> bool {
    let mut first_few = code.records_in(edge.target).iter().take(MAX_RECORDS);
    let next = first_few.find(|it| it.point.index == 0 && it.has_same_subject(record));
    let Some(value) = next.and_then(|it| code.value_of(it)) else {
        return false;
    };
    let mut parameters = code.function.blocks[edge.target].params.iter();
    let index = parameters.position(|&it| it == value);
    let passed = index.and_then(|index| edge.args.get(index));
    let value = passed.map_or(value, |&it| code.function.values.resolve(it));
    code.value_of(record) == Some(value)
}
