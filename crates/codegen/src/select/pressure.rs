//! Picks the values that the register allocator is spared, in a function too large for it.
//!
//! The allocator's work grows with the number of pairs of a value and a block that it is live in.
//! Thousands of values that are live through thousands of blocks would nearly all be spilled
//! anyway. So past a bound, each value that is live in many blocks for each of its uses is pinned
//! to a slot, and the allocator sees only its store and its reloads.

use ir_core::graph::Lists;
use ir_core::ssa::Function;
use ir_core::{BlockId, EntityRef, ValueId};

use super::facts::Facts;
use crate::order::Order;

/// The pairs that any function may have, and how many more for each of its blocks.
const BASE_PAIRS: usize = 250_000;
const PAIRS_PER_BLOCK: usize = 128;
/// A value is long-lived if it is live in more blocks than this for each block that uses it.
const BLOCKS_PER_USE: usize = 16;

/// The long-lived values if they make too many pairs together, and otherwise none.
pub(super) fn values_to_pin(function: &Function, order: &Order, facts: &Facts) -> Vec<ValueId> {
    let mut pairs_left = BASE_PAIRS + PAIRS_PER_BLOCK * order.blocks.len();
    if function.values.len() * order.blocks.len() <= pairs_left {
        return Vec::new();
    }
    let uses = uses_in_other_blocks(function, order, facts);
    let mut liveness = Liveness {
        order,
        last_value: vec![None; function.blocks.len()],
    };
    let mut is_exhausted = false;
    let mut long_lived = Vec::new();
    for value in (0..uses.len()).map(ValueId::new) {
        let Some(defined_in) = facts.get(value).block else {
            continue;
        };
        let using = &uses[value.index()];
        let allowance = BLOCKS_PER_USE * using.len();
        match liveness.count_blocks(value, defined_in, using, allowance.max(pairs_left)) {
            Some(count) if count <= allowance => continue,
            Some(count) => pairs_left -= count,
            None => {
                is_exhausted = true;
                pairs_left = 0;
            }
        }
        long_lived.push(value);
    }
    if is_exhausted { long_lived } else { Vec::new() }
}

/// For each value that no slot holds yet, the blocks that use it apart from its own.
fn uses_in_other_blocks(function: &Function, order: &Order, facts: &Facts) -> Lists<BlockId> {
    let mut last_block = vec![None; function.values.len()];
    let mut uses = Vec::new();
    for &block in &order.blocks {
        for value in function.blocks[block].uses(&function.values) {
            let is_foreign = facts.get(value).block.is_some_and(|own| own != block);
            let is_new = last_block[value.index()].replace(block) != Some(block);
            if is_foreign && is_new && !facts.needs_reserved_slot(value) {
                uses.push((value.index(), block));
            }
        }
    }
    Lists::grouped(function.values.len(), uses.iter().copied())
}

struct Liveness<'a> {
    order: &'a Order,
    /// The value that was last found to be live on entry to each block.
    last_value: Vec<Option<ValueId>>,
}

impl Liveness<'_> {
    /// Walks back from a value's uses to its definition, and counts the blocks up to `max`.
    fn count_blocks(
        &mut self,
        value: ValueId,
        defined_in: BlockId,
        using: &[BlockId],
        max: usize,
    ) -> Option<usize> {
        let mut count = 0;
        // Lists are stacked whole, so that a join of many edges costs only those that are followed.
        let mut pending = vec![using];
        while let Some(blocks) = pending.pop() {
            let Some((&block, rest)) = blocks.split_first() else {
                continue;
            };
            pending.push(rest);
            if block == defined_in || self.last_value[block.index()].replace(value) == Some(value) {
                continue;
            }
            count += 1;
            if count > max {
                return None;
            }
            pending.push(self.order.cfg.predecessors(block));
        }
        Some(count)
    }
}
