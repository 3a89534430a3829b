//! Makes the control-flow graph reducible, because Wasm can enter a loop only at its top.
//!
//! A cycle with several entries gets a *dispatcher*: a new block that every edge to one of the
//! entries leads to instead, and that passes control on by a table. The search then goes on among
//! the cycle's other blocks. It terminates because each cycle has an entry, so regions shrink.

use ir_core::graph::{Cfg, Dominators};
use ir_core::ssa::{Builder, Function, Terminator};
use ir_core::{BlockId, SecondaryMap, Type};
use rustc_hash::FxHashMap;

use crate::legalise::edit::edge_with;

pub(super) fn make_reducible(function: &mut Function) {
    let cfg = function.cfg();
    if is_reducible(&cfg) {
        return;
    }
    let mut finder = ComponentFinder {
        cfg: &cfg,
        sets: SecondaryMap::new(),
        set_count: 0,
    };
    let mut regions = vec![cfg.reverse_postorder().to_vec()];
    while let Some(region) = regions.pop() {
        for component in finder.components(&region) {
            if component.len() <= 1 {
                continue;
            }
            let is_entry = |&block: &BlockId| finder.is_entered_from_outside(block);
            let (entries, inside): (Vec<_>, Vec<_>) = component.into_iter().partition(is_entry);
            if entries.len() > 1 {
                add_dispatcher(function, &cfg, &entries);
            }
            regions.push(inside);
        }
    }
}

/// Whether every edge that leads backwards goes to a block that dominates its source.
fn is_reducible(cfg: &Cfg) -> bool {
    let dominators = Dominators::new(cfg);
    cfg.reverse_postorder().iter().all(|&to| {
        let is_natural =
            |&from: &BlockId| cfg.rank(from) < cfg.rank(to) || dominators.dominates(to, from);
        cfg.predecessors(to).iter().all(is_natural)
    })
}

/// A set of blocks. A new one for each purpose saves clearing the marks of earlier searches.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct SetId(u32);

/// Finds strongly connected components by Kosaraju's algorithm.
struct ComponentFinder<'a> {
    cfg: &'a Cfg,
    /// The set that each block was last put in.
    sets: SecondaryMap<BlockId, SetId>,
    set_count: u32,
}

impl ComponentFinder<'_> {
    fn new_set(&mut self) -> SetId {
        self.set_count += 1;
        SetId(self.set_count)
    }

    /// The components of a region, of which some may be empty. Each is left in a set of its own.
    fn components(&mut self, region: &[BlockId]) -> Vec<Vec<BlockId>> {
        let unassigned = self.new_set();
        let postorder = self.postorder(region, unassigned);
        let mut components = Vec::new();
        for &root in postorder.iter().rev() {
            components.push(self.take_component(root, unassigned));
        }
        components
    }

    /// Searches a region depth first, and leaves its blocks in the set `visited`.
    fn postorder(&mut self, region: &[BlockId], visited: SetId) -> Vec<BlockId> {
        let cfg = self.cfg;
        let unvisited = self.new_set();
        for &block in region {
            self.sets[block] = unvisited;
        }
        let mut postorder = Vec::new();
        // The search starts from no block, whose successors are the whole region.
        let mut path = vec![(None, region.iter())];
        while let Some((block, successors)) = path.last_mut() {
            if let Some(&next) = successors.find(|&&next| self.sets[next] == unvisited) {
                self.sets[next] = visited;
                path.push((Some(next), cfg.successors(next).iter()));
            } else {
                postorder.extend(*block);
                path.pop();
            }
        }
        postorder
    }

    /// Moves the blocks of the set `unassigned` that lead to `root` into a new set.
    fn take_component(&mut self, root: BlockId, unassigned: SetId) -> Vec<BlockId> {
        let own_set = self.new_set();
        let mut component = Vec::new();
        let mut pending = vec![root];
        while let Some(block) = pending.pop() {
            if self.sets[block] == unassigned {
                self.sets[block] = own_set;
                component.push(block);
                pending.extend(self.cfg.predecessors(block));
            }
        }
        component
    }

    fn is_entered_from_outside(&self, block: BlockId) -> bool {
        let mut predecessors = self.cfg.predecessors(block).iter();
        predecessors.any(|&from| self.sets[from] != self.sets[block])
    }
}

/// The index of the dispatcher's parameter that says which entry is meant.
const CHOICE: usize = 0;

/// One of a cycle's entries, as its dispatcher sees it.
struct DispatchedEntry {
    block: BlockId,
    /// For each of the block's parameters, the index of the dispatcher's parameter that carries it.
    param_indices: Vec<usize>,
}

fn add_dispatcher(function: &mut Function, cfg: &Cfg, entries: &[BlockId]) {
    let mut builder = Builder::new(function, BlockId::ENTRY);
    let dispatcher = builder.add_block();
    builder.block = dispatcher;
    let choice = builder.add_param(dispatcher, Type::I32);
    let entries = add_shared_params(&mut builder, entries);

    let params = builder.function.blocks[dispatcher].params.clone();
    let edges = entries.iter().map(|entry| {
        let args = entry.param_indices.iter().map(|&index| params[index]);
        edge_with(entry.block, args)
    });
    let table = (0..entries.len() as u32).collect();
    builder.terminate(Terminator::Table(choice, table), edges);
    redirect_edges(function, cfg, dispatcher, &entries);
}

/// Gives the builder's block the parameters that the entries share: the nth parameter of some type
/// in each entry is carried by the same one.
fn add_shared_params(builder: &mut Builder, entries: &[BlockId]) -> Vec<DispatchedEntry> {
    let dispatcher = builder.block;
    let mut indices_by_type = FxHashMap::<Type, Vec<usize>>::default();
    let mut dispatched = Vec::new();
    for &block in entries {
        let mut used_by_type = FxHashMap::<Type, usize>::default();
        let mut param_indices = Vec::new();
        for param in builder.function.blocks[block].params.clone() {
            let ty = builder.ty(param);
            let indices = indices_by_type.entry(ty).or_default();
            let used = used_by_type.entry(ty).or_default();
            if *used == indices.len() {
                indices.push(builder.function.blocks[dispatcher].params.len());
                builder.add_param(dispatcher, ty);
            }
            param_indices.push(indices[*used]);
            *used += 1;
        }
        dispatched.push(DispatchedEntry {
            block,
            param_indices,
        });
    }
    dispatched
}

/// Leads each of the original edges to an entry to the dispatcher. The parameters that this entry
/// does not use are passed undefined values.
fn redirect_edges(
    function: &mut Function,
    cfg: &Cfg,
    dispatcher: BlockId,
    entries: &[DispatchedEntry],
) {
    let values = &mut function.values;
    let mut default_args = Vec::new();
    for &param in &function.blocks[dispatcher].params {
        default_args.push(values.undefined(values.ty(param)));
    }
    for (number, entry) in (0..).zip(entries) {
        default_args[CHOICE] = values.constant(Type::I32, number);
        for &from in cfg.predecessors(entry.block) {
            let edges = function.blocks[from].edges.iter_mut();
            for edge in edges.filter(|edge| edge.target == entry.block) {
                let mut args = default_args.clone();
                for (&index, &arg) in entry.param_indices.iter().zip(&edge.args) {
                    args[index] = arg;
                }
                edge.target = dispatcher;
                edge.args = args.into();
            }
        }
    }
}
