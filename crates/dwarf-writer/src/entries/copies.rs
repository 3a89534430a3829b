//! Chooses the lexical blocks that give each copy of a line a breakpoint.
//!
//! gdb and lldb break on a line only at its lowest address in each block. So each hidden stop gets a
//! block that the source does not have. Neighbouring ones share a block, to save space.
//!
//! Invariant: such a block holds no other scope, and no stop that is not hidden.

use std::ops::Range;

use gimli::write::UnitEntryId;
use ir_core::finished::{ScopeId, Scopes, Stop};

/// The most stops that share a block, which bounds the search for a line that it has already.
const MAX_STOPS: usize = 32;

/// The parent and the code of each block. `entry_of` gives the entry that a scope's contents go in.
pub(super) fn breakpoint_blocks(
    scopes: &Scopes,
    entry_of: impl Fn(ScopeId) -> UnitEntryId,
) -> Vec<(UnitEntryId, Range<u32>)> {
    let mut blocks = Vec::new();
    let mut rest = &scopes.stops[..];
    let mut boundaries = None;
    while let Some(index) = rest.iter().position(|stop| stop.is_hidden) {
        rest = &rest[index..];
        let start = rest[0].code.start;
        let boundaries = boundaries.get_or_insert_with(|| scope_boundaries(scopes, &entry_of));
        let later = &boundaries[boundaries.partition_point(|&offset| offset <= start)..];
        let limit = later.first().copied().unwrap_or(u32::MAX);
        let count = shareable_count(rest, limit);
        let scope = scopes.get(rest[0].position.scope_instance());
        let parent = entry_of(scope.unwrap_or(ScopeId::ROOT));
        blocks.push((parent, start..rest[count - 1].code.end));
        rest = &rest[count..];
    }
    blocks
}

/// The offsets at which the scopes that have entries of their own begin and end, in order.
fn scope_boundaries(scopes: &Scopes, entry_of: impl Fn(ScopeId) -> UnitEntryId) -> Vec<u32> {
    let mut offsets = Vec::new();
    for (id, scope) in &scopes.list {
        if scope
            .parent
            .is_some_and(|parent| entry_of(parent) != entry_of(id))
        {
            offsets.extend(
                scope
                    .ranges
                    .iter()
                    .flat_map(|range| [range.start, range.end]),
            );
        }
    }
    offsets.sort_unstable();
    offsets
}

/// How many of the first stops are hidden, begin before `limit`, and are on different lines.
fn shareable_count(stops: &[Stop], limit: u32) -> usize {
    let can_share = |&(index, stop): &(usize, &Stop)| {
        let is_on_its_line = |earlier: &Stop| earlier.position.line == stop.position.line;
        stop.is_hidden && stop.code.start < limit && !stops[..index].iter().any(is_on_its_line)
    };
    let candidates = stops.iter().enumerate().take(MAX_STOPS);
    candidates.take_while(can_share).count()
}
