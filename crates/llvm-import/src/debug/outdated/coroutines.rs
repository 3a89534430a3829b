//! Finds the records that point a coroutine's variables at the wrong memory.
//!
//! When LLVM splits a coroutine, it describes a variable by the memory that one of its values was
//! loaded from, or was saved in. It moves a record of the second kind to the function's start, where
//! it claims to hold at every point of resumption.

use ir_core::source::Attr;
use ir_core::{BlockId, Bound, Op, Recipe, ValueId, Values};
use rustc_hash::FxHashSet;

use super::code::Code;
use crate::debug::assignments::ValueRecord;

/// The variable by which LLVM describes a coroutine's frame.
const FRAME_VARIABLE: &str = "__coro_frame";

/// The indices of the records that name memory which may not hold their variable.
pub(super) fn records(code: Code<'_>) -> Vec<usize> {
    if !code.records.iter().any(|it| address(it).is_some()) || !is_coroutine(code) {
        return Vec::new();
    }
    let by_value = code.records.iter().filter(|it| address(it).is_none());
    let by_value = by_value.filter(|record| record.marker.is_none());
    let assigned: FxHashSet<_> = by_value.map(|record| record.binding.variable).collect();
    let is_outdated = |record: &ValueRecord| {
        let Some(address) = address(record) else {
            return false;
        };
        let base = base_of(&code.function.values, address);
        if let Recipe::Slot(..) = code.function.values.recipe(base) {
            return false;
        }
        // The frame is the only argument of the functions that resume and destroy a coroutine.
        let is_in_frame = code.function.blocks[BlockId::ENTRY].params == [base];
        !is_in_frame || assigned.contains(&record.binding.variable)
    };
    let indices = 0..code.records.len();
    indices
        .filter(|&it| is_outdated(&code.records[it]))
        .collect()
}

/// The address at which a `#dbg_value` puts its variable.
fn address(record: &ValueRecord) -> Option<ValueId> {
    match (record.binding.to, record.marker) {
        (Bound::Memory(address), None) => Some(address),
        _ => None,
    }
}

/// An address without its constant offset.
fn base_of(values: &Values, address: ValueId) -> ValueId {
    match values.recipe(address) {
        Recipe::Op(Op::Add, [base, offset, _]) if values.as_constant(offset).is_some() => base,
        _ => address,
    }
}

fn is_coroutine(code: Code<'_>) -> bool {
    let entities = &code.source.entities;
    let function = code.function.header.entity;
    let mut members = function.iter().flat_map(|&it| &entities[it].members);
    members.any(|&it| entities[it].text(Attr::Name) == Some(FRAME_VARIABLE))
}
