//! `--keep-values`: makes each variable use its value for as long as it is in scope, so that
//! nothing that the IR knows is lost.
//!
//! A `keep` goes where a binding is last visible: before the variable is bound again, or where its
//! scope ends. It takes no code, but its value stays alive until then, in a stack slot unless a
//! register is free. Where paths bring a variable different values, a new block parameter joins
//! them.
//!
//! This is the one pass that lets debug information change the code. It keeps loads and divisions
//! that the input has, and never makes new ones.

mod keeper;
mod visibility;

use ir_core::graph::{Cfg, Dominators, Reach, Reaching};
use ir_core::source::Source;
use ir_core::ssa::{Function, Opcode, TailCall};
use ir_core::{BlockId, EntityRef};
use keeper::Keeper;
use visibility::{PartId, Visibility};

pub fn keep_values(function: &mut Function, source: &Source) {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let visibility = Visibility::new(function, &cfg, source);
    let part_count = visibility.parts.len();
    let reaching = Reaching::new(&cfg, &dominators, part_count, &visibility.assignments());
    let can_exit = blocks_that_can_exit(&cfg);

    let mut keeper = Keeper::new(function, &cfg, &dominators, &reaching, &visibility.parts);
    for &block in cfg.reverse_postorder() {
        // A value is left to the successors only if each of them is sure to keep it or to pass it
        // on. The blocks of an endless loop would pass it round for ever.
        let is_passed_on = |part: PartId| {
            let takes_over = |&next: &BlockId| {
                (can_exit[next.index()] || cfg.rank(next) > cfg.rank(block))
                    && visibility.is_visible_on_entry(next, part)
                    && reaching.at_entry(next, part.index()) != Reach::Nothing
            };
            let successors = cfg.successors(block);
            !successors.is_empty() && successors.iter().all(takes_over)
        };
        for end in visibility.binding_ends(block, is_passed_on) {
            let bound = match end.bound {
                Some(bound) => bound,
                None => keeper.bound(reaching.at_entry(block, end.part.index())),
            };
            if let Some(value) = bound.value() {
                keeper.keep(value, block, end.until);
            }
        }
    }
    keeper.finish();
    forbid_tail_calls(function);
}

/// A tail call would drop the frame, and its variables with it.
fn forbid_tail_calls(function: &mut Function) {
    for block in function.blocks.values_mut() {
        for inst in &mut block.insts {
            if let Opcode::Call(call) = &mut inst.opcode
                && call.tail == TailCall::Allowed
            {
                call.tail = TailCall::Never;
            }
        }
    }
}

/// Whether a path leads from each block out of the function, by the block's index.
fn blocks_that_can_exit(cfg: &Cfg) -> Vec<bool> {
    let mut can_exit = vec![false; cfg.block_count()];
    let mut pending = cfg.reverse_postorder().to_vec();
    pending.retain(|&block| cfg.successors(block).is_empty());
    while let Some(block) = pending.pop() {
        if !can_exit[block.index()] {
            can_exit[block.index()] = true;
            pending.extend(cfg.predecessors(block));
        }
    }
    can_exit
}
