//! Estimates how often each block runs, from the shape of the graph alone.
//!
//! One forward pass shares each block's frequency among its successors, and multiplies what enters
//! a loop by a guess at its trip count.

use ir_core::{BlockId, EntityRef};

use crate::order::Order;

const TRIP_COUNT: f32 = 8.0;
/// Deeper loops than this allows count as equally hot, so that sums of costs stay finite.
const MAX_FREQUENCY: f32 = 1e12;
/// The odds of an edge against an ordinary one, if it leads to a cold block or to a call.
const COLD_ODDS: f32 = 1.0 / 64.0;
const CALL_ODDS: f32 = 0.5;

/// For each block, by index, its runs for each call of the function.
pub(super) fn estimate(order: &Order, makes_call: impl Fn(BlockId) -> bool) -> Vec<f32> {
    let mut frequencies = vec![0.0f32; order.cfg.block_count()];
    let mut is_final = vec![false; order.cfg.block_count()];
    frequencies[BlockId::ENTRY.index()] = 1.0;
    for &block in &order.blocks {
        let innermost = order.loops.innermost(block);
        let is_header = innermost == Some(block);
        // The exits of a loop may add up to more than entered it, which must not compound.
        let around = innermost.and_then(|header| match is_header {
            true => order.loops.outer(header),
            false => Some(header),
        });
        let limit = frequencies[around.unwrap_or(BlockId::ENTRY).index()];
        let mut frequency = frequencies[block.index()].min(limit);
        if is_header {
            frequency = MAX_FREQUENCY.min(frequency * TRIP_COUNT);
        }
        frequencies[block.index()] = frequency;
        is_final[block.index()] = true;

        let odds = |next: BlockId| {
            if order.is_cold[next.index()] {
                COLD_ODDS
            } else if order.loops.depth(next) < order.loops.depth(block) {
                1.0 / TRIP_COUNT
            } else if makes_call(next) {
                CALL_ODDS
            } else {
                1.0
            }
        };
        let successors = order.cfg.successors(block);
        let total: f32 = successors.iter().map(|&next| odds(next)).sum();
        for &next in successors {
            if !is_final[next.index()] {
                frequencies[next.index()] += frequency * odds(next) / total;
            }
        }
    }
    frequencies
}
