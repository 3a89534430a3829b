//! Finds the holdings that are true on entry to each block, whichever way it is reached.
//!
//! The first edge to reach a block proposes its state, and each later visit can only take holdings away.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir_core::graph::{Cfg, Lists};
use ir_core::{BlockId, EntityRef};

use crate::holdings::{Holding, Holdings};
use crate::numbering::{Parameter, Program};

/// For each block a sorted state, or `None` if it is unreachable.
pub(crate) fn holdings_at_entry(program: &Program, cfg: &Cfg) -> Vec<Option<Vec<Holding>>> {
    let order = cfg.reverse_postorder();
    let mut holdings = Holdings::new(program);
    let mut at_entry = vec![None; cfg.block_count()];
    for &(place, value) in &program.arguments {
        holdings.add(Holding { place, value }, program);
    }
    at_entry[BlockId::ENTRY.index()] = Some(sorted(holdings.all().collect()));

    // For each block, its edges: where each leads, and which of that block's predecessors it is.
    let edges = order.iter().flat_map(|&to| {
        cfg.predecessors(to)
            .iter()
            .enumerate()
            .map(move |(nth, from)| (from.index(), (to, nth)))
    });
    let edges = Lists::grouped(cfg.block_count(), edges);
    let mut owners = vec![None; program.values.len()];
    for (block, parameters) in program.parameters.iter().enumerate() {
        parameters.iter().for_each(|parameter| {
            owners[parameter.value.index()] = Some((BlockId::new(block), parameter))
        });
    }

    // A back edge puts its target into the next round, so that all latches of a loop are seen before it is redone.
    let (mut pending, mut is_pending) = (
        BinaryHeap::from([Reverse((0, 0))]),
        vec![false; cfg.block_count()],
    );
    while let Some(Reverse((round, rank))) = pending.pop() {
        let block = order[rank as usize];
        is_pending[block.index()] = false;
        holdings.load(
            at_entry[block.index()]
                .as_deref()
                .expect("an edge gave it a state"),
        );
        program
            .actions(program.function.blocks[block].steps.clone())
            .iter()
            .for_each(|action| holdings.apply(action, program));
        holdings.moved.clear();
        for &(to, nth) in &edges[block.index()] {
            let parameter_of = |holding: &Holding| {
                owners[holding.value.index()]
                    .filter(|owner| owner.0 == to)
                    .map(|owner| owner.1)
            };
            let homes = |parameter: &Parameter| {
                let bits = program.values.ty(parameter.value).bits() as u16;
                parameter.arguments[nth]
                    .map(|argument| holdings.homes(&program.values, argument, bits))
                    .into_iter()
                    .flatten()
            };
            let mut is_changed = false;
            match &mut at_entry[to.index()] {
                Some(state) => state.retain_mut(|holding| {
                    let bits = match parameter_of(holding) {
                        Some(parameter) => homes(parameter)
                            .find(|&place| place == holding.place)
                            .map(|place| place.bits),
                        None => holdings
                            .width(*holding)
                            .map(|bits| bits.min(holding.place.bits)),
                    };
                    is_changed |= bits != Some(holding.place.bits);
                    bits.map(|bits| holding.place.bits = bits).is_some()
                }),
                unvisited => {
                    let mut state: Vec<_> = holdings
                        .all()
                        .filter(|holding| parameter_of(holding).is_none())
                        .collect();
                    for parameter in &program.parameters[to.index()] {
                        state.extend(homes(parameter).map(|place| Holding {
                            place,
                            value: parameter.value,
                        }));
                    }
                    (*unvisited, is_changed) = (Some(state), true);
                }
            }
            if is_changed {
                at_entry[to.index()] = at_entry[to.index()].take().map(sorted);
                if !std::mem::replace(&mut is_pending[to.index()], true) {
                    pending.push(Reverse((
                        round + u32::from(cfg.rank(to) <= rank),
                        cfg.rank(to),
                    )));
                }
            }
        }
    }
    at_entry
}

fn sorted(mut state: Vec<Holding>) -> Vec<Holding> {
    state.sort_unstable();
    state.dedup();
    state
}
