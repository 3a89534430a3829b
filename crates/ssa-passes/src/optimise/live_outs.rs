//! Makes blocks self-contained, so that jumps can be threaded past them.
//!
//! A *live-out* of a block is a value that it defines and another block uses, such as the payload of
//! an `Option` whose tag it tests. If each such use lies under a successor that only this block leads
//! to, the value can be passed to that successor as an argument.

use ir_core::graph::{Cfg, Dominators};
use ir_core::ssa::{Function, Opcode};
use ir_core::{BlockId, SecondaryMap, ValueId};
use rustc_hash::FxHashMap;

/// A block's edges are searched for each use of its values.
const MAX_EDGES: usize = 16;

struct LiveOuts<'a> {
    cfg: &'a Cfg,
    dominators: Dominators,
    defining_blocks: SecondaryMap<ValueId, Option<BlockId>>,
    /// Whether a block's live-outs are to be passed on.
    is_chosen: SecondaryMap<BlockId, bool>,
    /// The parameter that takes a live-out's place under a successor.
    params: FxHashMap<(ValueId, BlockId), ValueId>,
}

/// Does so for each of `blocks` whose live-outs all allow it.
pub(super) fn pass_live_outs_as_arguments(function: &mut Function, cfg: &Cfg, blocks: &[BlockId]) {
    if blocks.is_empty() {
        return;
    }
    let mut live_outs = LiveOuts {
        cfg,
        dominators: Dominators::new(cfg),
        defining_blocks: function.defining_blocks(),
        is_chosen: SecondaryMap::new(),
        params: FxHashMap::default(),
    };
    for &block in blocks {
        live_outs.is_chosen[block] = cfg.successors(block).len() <= MAX_EDGES;
    }
    let uses = live_outs.uses(function);
    for &(value, user) in &uses {
        live_outs.add_param(function, value, user);
    }
    if !live_outs.params.is_empty() {
        for &block in cfg.reverse_postorder() {
            live_outs.rename(function, block);
        }
    }
}

impl LiveOuts<'_> {
    /// The block that defines a value, if that is chosen and is not the value's user.
    fn origin(&self, value: ValueId, user: BlockId) -> Option<BlockId> {
        self.defining_blocks[value].filter(|&block| block != user && self.is_chosen[block])
    }

    /// The index of the edge out of `origin` that every path to `user` takes.
    fn edge_towards(&self, origin: BlockId, user: BlockId) -> Option<usize> {
        self.cfg.successors(origin).iter().position(|&successor| {
            self.cfg.predecessors(successor).len() == 1
                && self.dominators.dominates(successor, user)
        })
    }

    /// Each live-out with a block that uses it. Gives up on the origin of one that no edge leads to.
    fn uses(&mut self, function: &Function) -> Vec<(ValueId, BlockId)> {
        let mut uses = Vec::new();
        for &user in self.cfg.reverse_postorder() {
            for value in function.blocks[user].uses(&function.values) {
                if let Some(origin) = self.origin(value, user) {
                    self.is_chosen[origin] = self.edge_towards(origin, user).is_some();
                    uses.push((value, user));
                }
            }
        }
        uses
    }

    fn add_param(&mut self, function: &mut Function, value: ValueId, user: BlockId) -> Option<()> {
        let origin = self.origin(value, user)?;
        let index = self.edge_towards(origin, user)?;
        let successor = self.cfg.successors(origin)[index];
        self.params.entry((value, successor)).or_insert_with(|| {
            let param = function.values.opaque(function.values.ty(value));
            function.blocks[successor].params.push(param);
            function.blocks[origin].edges[index].args.push(value);
            param
        });
        Some(())
    }

    fn param_for(&self, value: ValueId, user: BlockId) -> Option<ValueId> {
        let origin = self.origin(value, user)?;
        let successor = self.cfg.successors(origin)[self.edge_towards(origin, user)?];
        self.params.get(&(value, successor)).copied()
    }

    fn rename(&self, function: &mut Function, id: BlockId) {
        let renamed = |value| self.param_for(value, id).unwrap_or(value);
        let block = &mut function.blocks[id];
        for inst in &mut block.insts {
            match &mut inst.opcode {
                Opcode::Compute => {
                    let result = inst.results()[0];
                    let recipe = function.values.recipe(result).map_operands(renamed);
                    function.values.set_recipe(result, recipe);
                }
                Opcode::Bind(binding) => binding.to = binding.to.map(renamed),
                _ => {
                    for arg in inst.args_mut() {
                        *arg = renamed(*arg);
                    }
                }
            }
        }
        let edge_args = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
        for arg in block.terminator.args_mut().iter_mut().chain(edge_args) {
            *arg = renamed(*arg);
        }
    }
}
