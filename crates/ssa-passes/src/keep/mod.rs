//! `--keep-values`: makes each variable use its value for as long as it is in scope, so that nothing the IR
//! knows is lost.
//!
//! A `keep` goes where a binding is last seen: before the variable is bound anew, or where its scope ends.
//! It takes no code, but the value stays alive until then: in a stack slot, unless a register is to spare.
//! Where paths bring a variable different values, a new block parameter joins them.
//!
//! This is the one pass that lets debug information change the code. It keeps loads and divisions that the
//! input has, and never makes new ones.

mod supply;
mod visibility;

use ir_core::graph::{Assignment, Cfg, Dominators, Reach, Reaching};
use ir_core::source::Source;
use ir_core::ssa::{Function, Inst, Opcode, TailCall};
use ir_core::{BlockId, Bound, EntityRef};
use supply::Supply;
use visibility::Visibility;

pub fn keep_values(function: &mut Function, source: &Source) {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let visibility = Visibility::new(function, &cfg, source);
    let assignments = visibility
        .bindings
        .iter()
        .map(|list| {
            list.iter().map(|site| Assignment {
                key: site.part,
                value: site.to.known(),
            })
        })
        .collect();
    let reaching = Reaching::new(&cfg, &dominators, visibility.parts.len(), &assignments);
    let can_exit = blocks_that_can_exit(&cfg);
    let mut supply = Supply::new(function, &cfg, &dominators, &reaching, &visibility.parts);
    for &block in cfg.reverse_postorder() {
        // A value is left to the successors only if each of them is sure to keep it, or to pass it on.
        let is_passed_on = |part: usize| {
            let takes_over = |&next: &BlockId| {
                (can_exit[next.index()] || cfg.rank(next) > cfg.rank(block))
                    && visibility.is_seen_on_entry(next, part)
                    && reaching.at_entry(next, part) != Reach::Nothing
            };
            !cfg.successors(block).is_empty() && cfg.successors(block).iter().all(takes_over)
        };
        for (part, bound, index) in visibility.last_sightings(block, is_passed_on) {
            let bound = bound.unwrap_or_else(|| supply.bound(reaching.at_entry(block, part)));
            if let Bound::Value(value) | Bound::Memory(value) = bound {
                supply.keep(value, block, index);
            }
        }
    }
    supply.finish();
    for inst in function
        .blocks
        .values_mut()
        .flat_map(|block| &mut block.insts)
    {
        if let Inst {
            opcode: Opcode::Call(call),
            ..
        } = inst
            && call.tail == TailCall::Allowed
        {
            call.tail = TailCall::Never;
        }
    }
}

fn blocks_that_can_exit(cfg: &Cfg) -> Vec<bool> {
    let mut can_exit = vec![false; cfg.block_count()];
    let mut pending: Vec<_> = cfg
        .reverse_postorder()
        .iter()
        .filter(|&&block| cfg.successors(block).is_empty())
        .collect();
    while let Some(&block) = pending.pop() {
        if !std::mem::replace(&mut can_exit[block.index()], true) {
            pending.extend(cfg.predecessors(block));
        }
    }
    can_exit
}
