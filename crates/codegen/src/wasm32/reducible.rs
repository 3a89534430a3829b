//! Wasm can enter a loop only at its top. A cycle with several entries gets a new block, which every edge to
//! one of them leads to instead, and which passes control on by a table.

use ir_core::graph::{Cfg, Dominators};
use ir_core::ssa::{Builder, Function, Terminator};
use ir_core::{BlockId, Edge, SecondaryMap, Type};
use rustc_hash::FxHashMap;

pub(super) fn give_loops_one_entry(function: &mut Function) {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let is_natural = |&to: &BlockId| {
        cfg.predecessors(to)
            .iter()
            .all(|&from| cfg.rank(from) < cfg.rank(to) || dominators.dominates(to, from))
    };
    if cfg.reverse_postorder().iter().all(is_natural) {
        return;
    }
    let mut finder = Finder {
        cfg: &cfg,
        sets: SecondaryMap::new(),
        set_count: 0,
    };
    let mut regions = vec![cfg.reverse_postorder().to_vec()];
    while let Some(region) = regions.pop() {
        for cycle in finder
            .components(&region)
            .into_iter()
            .filter(|component| component.len() > 1)
        {
            let is_entry = |&block: &BlockId| {
                cfg.predecessors(block)
                    .iter()
                    .any(|&from| finder.sets[from] != finder.sets[block])
            };
            let (entries, inside): (Vec<_>, Vec<_>) = cycle.into_iter().partition(is_entry);
            if entries.len() > 1 {
                add_dispatcher(function, &cfg, &entries);
            }
            regions.push(inside);
        }
    }
}

struct Finder<'a> {
    cfg: &'a Cfg,
    /// The set that each block was last put in.
    sets: SecondaryMap<BlockId, u32>,
    set_count: u32,
}

impl Finder<'_> {
    fn new_set(&mut self) -> u32 {
        self.set_count += 1;
        self.set_count
    }

    /// Moves a block to set `to` if it is in `from`, and says whether it was.
    fn claim(&mut self, block: BlockId, from: u32, to: u32) -> bool {
        let is_there = self.sets[block] == from;
        if is_there {
            self.sets[block] = to;
        }
        is_there
    }

    /// The strongly connected components of a region, by Kosaraju's method. Each is left in a set of its own.
    fn components(&mut self, region: &[BlockId]) -> Vec<Vec<BlockId>> {
        let (cfg, unseen, seen) = (self.cfg, self.new_set(), self.new_set());
        region.iter().for_each(|&block| self.sets[block] = unseen);
        let (mut postorder, mut path) = (Vec::new(), vec![(None, region.iter())]);
        while let Some((block, unvisited)) = path.last_mut() {
            match unvisited.find(|&&next| self.claim(next, unseen, seen)) {
                Some(&next) => path.push((Some(next), cfg.successors(next).iter())),
                None => {
                    postorder.extend(*block);
                    path.pop();
                }
            }
        }
        let mut components = Vec::new();
        for &root in postorder.iter().rev() {
            let (own, mut component, mut pending) = (self.new_set(), Vec::new(), vec![root]);
            while let Some(block) = pending.pop() {
                if self.claim(block, seen, own) {
                    component.push(block);
                    pending.extend(cfg.predecessors(block));
                }
            }
            components.push(component);
        }
        components
    }
}

/// Its first parameter is the number of the entry that is meant. The entries share the others, by type and in order.
fn add_dispatcher(function: &mut Function, cfg: &Cfg, entries: &[BlockId]) {
    let mut builder = Builder::new(function, BlockId::ENTRY);
    let dispatcher = builder.add_block();
    let choice = builder.add_param(dispatcher, Type::I32);
    let (mut params, mut shared) = (vec![choice], FxHashMap::default());
    let place_params = |&entry: &BlockId| -> Vec<usize> {
        let mut counts = FxHashMap::<Type, u32>::default();
        let own = builder.function.blocks[entry].params.clone();
        let place = |param| {
            let ty = builder.ty(param);
            let nth = *counts
                .entry(ty)
                .and_modify(|count| *count += 1)
                .or_default();
            *shared.entry((ty, nth)).or_insert_with(|| {
                params.push(builder.add_param(dispatcher, ty));
                params.len() - 1
            })
        };
        own.into_iter().map(place).collect()
    };
    let places: Vec<_> = entries.iter().map(place_params).collect();
    let onward = |(&target, places): (_, &Vec<usize>)| Edge {
        target,
        args: places.iter().map(|&at| params[at]).collect(),
    };
    builder.block = dispatcher;
    builder.terminate(
        Terminator::Table(choice, (0..entries.len() as u32).collect()),
        entries.iter().zip(&places).map(onward),
    );
    let mut filler: Vec<_> = params
        .iter()
        .map(|&param| function.values.undefined(function.values.ty(param)))
        .collect();
    for ((number, &entry), places) in (0..).zip(entries).zip(places) {
        filler[0] = function.values.constant(Type::I32, number);
        for &from in cfg.predecessors(entry) {
            for edge in function.blocks[from]
                .edges
                .iter_mut()
                .filter(|edge| edge.target == entry)
            {
                let mut args = filler.clone();
                places
                    .iter()
                    .zip(&edge.args)
                    .for_each(|(&at, &arg)| args[at] = arg);
                *edge = Edge {
                    target: dispatcher,
                    args: args.into(),
                };
            }
        }
    }
}
