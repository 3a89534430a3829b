//! Copies an interpreter's dispatch to the end of each handler, so that a handler jumps straight to
//! the next, and the processor predicts each of those jumps apart.
//!
//! An edge from each copy to each handler would make the graph quadratic. So the indirect jump moves
//! to a block of its own, the *dispatcher*, whose parameters are the values that the handlers need.
//! Only the code before it is copied, and the allocator sees an ordinary join, with its moves at the
//! end of each copy. The assembler then encodes each jump to the dispatcher as the indirect jump.
//!
//! Invariant: a copy has values of its own, and the positions and bindings of the original.

use ir_core::graph::{Cfg, Dominators};
use ir_core::ssa::{Block, Function, Inst, Opcode, Terminator};
use ir_core::{BlockId, Edge, EntityRef, Recipe, SecondaryMap, ValueId, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A jump with fewer targets than this is not taken for an interpreter's.
pub(crate) const MIN_HANDLERS: usize = 8;
/// The most SSA instructions that one copy may have. Many of them fold into others.
const MAX_COPIED: usize = 12;
/// A binding's expression is copied down to this depth, and beyond it is given up.
const MAX_EXPRESSION_DEPTH: u32 = 8;

/// Copies the dispatch of the function's largest indirect jump, if that is in a loop.
pub(crate) fn duplicate_dispatch(function: &mut Function) {
    if !function.header.is_reorderable {
        return;
    }
    let is_indirect = |&id: &BlockId| {
        let block = &function.blocks[id];
        block.edges.len() >= MIN_HANDLERS
            && matches!(
                block.terminator,
                Terminator::Indirect(_) | Terminator::Table(..)
            )
    };
    let jumps = function.blocks.keys().filter(is_indirect);
    let Some(head) = jumps.max_by_key(|&id| function.blocks[id].edges.len()) else {
        return;
    };
    let cfg = function.cfg();
    if !cfg.cyclic_blocks()[head.index()] {
        return;
    }
    let copies = plan_copies(function, &cfg, head);
    if copies.len() < MIN_HANDLERS / 2 {
        return;
    }
    add_dispatcher(function, head);
    for block in copies {
        append_successor(function, block);
    }
}

/// The blocks that get a copy of their successor. Each comes after that successor, if it gets one.
fn plan_copies(function: &Function, cfg: &Cfg, head: BlockId) -> Vec<BlockId> {
    // Of the blocks that jump towards `head`, only one that dominates it can define values for the
    // handlers. A copy of that block would leave them undefined.
    let preheader = Dominators::new(cfg).parent(head);
    let mut copies = Vec::new();
    // Each of these has the size that it gains from its successor.
    let mut pending = vec![(head, 0)];
    while let Some((id, gained)) = pending.pop() {
        let predecessors = cfg.predecessors(id);
        let size = copied_size(&function.blocks[id]).map(|own| own + gained);
        let Some(size) = size.filter(|&size| size <= MAX_COPIED && predecessors.len() > 1) else {
            continue;
        };
        for &from in predecessors {
            let block = &function.blocks[from];
            if block.terminator == Terminator::Jump && !block.is_cold {
                copies.push(from);
                if from != preheader {
                    pending.push((from, size));
                }
            }
        }
    }
    copies
}

/// The number of a block's instructions, if all of them can be copied.
fn copied_size(block: &Block) -> Option<usize> {
    let mut size = 0;
    for inst in block.insts.iter().filter(|inst| !inst.is_debug()) {
        if !matches!(
            inst.opcode,
            Opcode::Compute | Opcode::Load(_) | Opcode::Store(_)
        ) {
            return None;
        }
        size += 1;
    }
    Some(size)
}

/// Moves the terminator of `head` to a new block. Afterwards no code outside `head` uses its values.
fn add_dispatcher(function: &mut Function, head: BlockId) {
    let block = &mut function.blocks[head];
    let dispatcher = Block {
        is_synthetic: true,
        terminator: std::mem::replace(&mut block.terminator, Terminator::Jump),
        terminator_position: block.terminator_position,
        edges: std::mem::take(&mut block.edges),
        ..Block::default()
    };
    let dispatcher = function.blocks.push(dispatcher);

    let live_outs = live_outs(function, head);
    function.blocks[head].edges.push(Edge {
        target: dispatcher,
        args: live_outs.iter().copied().collect(),
    });
    // The head takes new values, which leaves the old ones free to stand for the parameters.
    let mut copier = Copier::new(&mut function.values);
    let block = &mut function.blocks[head];
    for param in &mut block.params {
        *param = copier.define(*param);
    }
    block.insts = block.insts.iter().map(|inst| copier.inst(inst)).collect();
    block.edges[0] = copier.edge(&block.edges[0]);

    for value in live_outs {
        let param = function.values.opaque(function.values.ty(value));
        function.values.replace(value, param);
        function.blocks[dispatcher].params.push(param);
    }
    for block in function.blocks.values_mut() {
        block.resolve_copies(&mut function.values);
    }
}

/// The values that a block defines and the code of another uses, in the order of their definitions.
fn live_outs(function: &Function, id: BlockId) -> Vec<ValueId> {
    let mut is_used = SecondaryMap::with_capacity(function.values.len());
    for (_, other) in function.blocks.iter().filter(|&(other, _)| other != id) {
        for value in other.uses(&function.values) {
            is_used[value] = true;
        }
    }
    let block = &function.blocks[id];
    let results = block.insts.iter().flat_map(Inst::results);
    let defined = block.params.iter().chain(results).copied();
    defined.filter(|&value| is_used[value]).collect()
}

/// Replaces a block's jump with a copy of its successor, whose values no other block's code uses.
fn append_successor(function: &mut Function, id: BlockId) {
    let edge = &function.blocks[id].edges[0];
    let successor = &function.blocks[edge.target];
    let mut copier = Copier::new(&mut function.values);
    let passed = successor
        .params
        .iter()
        .copied()
        .zip(edge.args.iter().copied());
    copier.copies.extend(passed);
    // A label can have only one address.
    let insts = (successor.insts.iter()).filter(|inst| !matches!(inst.opcode, Opcode::Label(_)));
    let insts: Vec<Inst> = insts.map(|inst| copier.inst(inst)).collect();
    let edge = copier.edge(&successor.edges[0]);
    let position = successor.terminator_position;

    let block = &mut function.blocks[id];
    block.insts.extend(insts);
    block.edges[0] = edge;
    block.terminator_position = position;
}

/// Copies the instructions of one block.
struct Copier<'a> {
    values: &'a mut Values,
    /// What the copy has in place of each value of the block.
    copies: FxHashMap<ValueId, ValueId>,
}

impl<'a> Copier<'a> {
    fn new(values: &'a mut Values) -> Self {
        let copies = FxHashMap::default();
        Self { values, copies }
    }

    fn copy_of(&self, value: ValueId) -> ValueId {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    /// Makes the copy of a parameter or a result.
    fn define(&mut self, value: ValueId) -> ValueId {
        let recipe = self.values.recipe(value);
        let recipe = recipe.map_operands(|operand| self.copy_of(operand));
        let copy = self.values.add(self.values.ty(value), recipe);
        self.copies.insert(value, copy);
        copy
    }

    fn inst(&mut self, original: &Inst) -> Inst {
        let mut inst = original.clone();
        if let Opcode::Bind(binding) = &mut inst.opcode {
            binding.to = binding
                .to
                .map(|value| self.expression(value, MAX_EXPRESSION_DEPTH));
        }
        for arg in inst.args_mut() {
            *arg = self.copy_of(*arg);
        }
        for result in inst.results_mut() {
            *result = self.define(*result);
        }
        inst
    }

    fn edge(&self, edge: &Edge) -> Edge {
        let args: SmallVec<_> = edge.args.iter().map(|&arg| self.copy_of(arg)).collect();
        Edge { args, ..*edge }
    }

    /// A value that a binding names, in terms of the copy's values.
    fn expression(&mut self, value: ValueId, depth: u32) -> ValueId {
        if let Some(&copy) = self.copies.get(&value) {
            return copy;
        }
        let ty = self.values.ty(value);
        let recipe @ Recipe::Op(..) = self.values.recipe(value) else {
            return value;
        };
        if depth == 0 {
            return self.values.undefined(ty);
        }
        let copied = recipe.map_operands(|operand| self.expression(operand, depth - 1));
        if copied == recipe {
            value
        } else {
            self.values.intern(ty, copied)
        }
    }
}
