//! Guesses how often each block runs, without a profile.
//!
//! One forward pass shares each block's frequency among its successors, by odds like those of Ball
//! and Larus (1993). What enters a loop is multiplied by a guess at its trip count.

use ir_core::ssa::{Block, Function, Opcode, Terminator};
use ir_core::{BlockId, EntityRef, Op, Recipe, Values};

use crate::order::Order;

const TRIP_COUNT: f32 = 8.0;
/// All loops that are nested deeper than this allows count as equally hot.
const MAX_FREQUENCY: f32 = 1e12;

// The odds of an edge against an ordinary one.
const COLD_ODDS: f32 = 1.0 / 64.0;
const EXIT_ODDS: f32 = 1.0 / TRIP_COUNT;
const CALL_ODDS: f32 = 0.5;
const UNLIKELY_ODDS: f32 = 0.6;

/// For each block, by index, its runs for each call of the function.
pub(crate) fn estimate(function: &Function, order: &Order) -> Vec<f32> {
    let Order { cfg, loops, .. } = order;
    let mut frequencies = vec![0.0f32; cfg.block_count()];
    frequencies[BlockId::ENTRY.index()] = 1.0;
    let mut is_final = vec![false; cfg.block_count()];
    let mut odds = Vec::new();
    for &block in &order.blocks {
        // The exits of a loop may add up to more than entered it, which must not compound.
        let around = loops.around(block).find(|&header| header != block);
        let limit = frequencies[around.unwrap_or(BlockId::ENTRY).index()];
        let mut frequency = frequencies[block.index()].min(limit);
        if loops.innermost(block) == Some(block) {
            frequency = MAX_FREQUENCY.min(frequency * TRIP_COUNT);
        }
        frequencies[block.index()] = frequency;
        is_final[block.index()] = true;

        let successors = cfg.successors(block);
        let leaves_loop = |next: BlockId| loops.depth(next) < loops.depth(block);
        let unlikely = unlikely_successor(&function.blocks[block], &function.values)
            .filter(|_| !successors.iter().copied().any(leaves_loop));
        let odds_of = |&next: &BlockId| {
            if order.is_cold[next.index()] {
                COLD_ODDS
            } else if leaves_loop(next) {
                EXIT_ODDS
            } else if unlikely == Some(next) {
                UNLIKELY_ODDS
            } else if successors.len() > 1 && makes_call(&function.blocks[next]) {
                CALL_ODDS
            } else {
                1.0
            }
        };
        odds.clear();
        odds.extend(successors.iter().map(odds_of));
        let total: f32 = odds.iter().sum();
        for (&next, odds) in successors.iter().zip(&odds) {
            if !is_final[next.index()] {
                frequencies[next.index()] += frequency * odds / total;
            }
        }
    }
    frequencies
}

fn makes_call(block: &Block) -> bool {
    block
        .insts
        .iter()
        .any(|inst| matches!(inst.opcode, Opcode::Call(_)))
}

/// The side of a branch that its condition speaks against: a pointer is seldom null or equal to
/// another, and a number seldom negative.
fn unlikely_successor(block: &Block, values: &Values) -> Option<BlockId> {
    let Terminator::Branch(condition) = block.terminator else {
        return None;
    };
    let Recipe::Op(op, [left, right, _]) = values.recipe(condition) else {
        return None;
    };
    let may_be_pointer = values.ty(left).bits() == 64 && values.made_by(Op::And, left).is_none();
    let unlikely_edge = match (op, values.as_signed(right)) {
        (Op::Eq, None | Some(0)) if may_be_pointer => 0,
        (Op::Ne, None | Some(0)) if may_be_pointer => 1,
        (Op::SLt, Some(0 | 1)) => 0,
        (Op::SGt, Some(-1 | 0)) => 1,
        _ => return None,
    };
    Some(block.edges[unlikely_edge].target)
}
