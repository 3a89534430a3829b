//! Jump threading: redirects each edge that passes a constant to a block which does nothing but
//! branch on it. That is how a front end writes `a && b`, and what an inlined predicate leaves.
//!
//! No statement is ever copied, because a debugger sets only one breakpoint for a line in a scope.

use ir_core::graph::{Cfg, Dominators};
use ir_core::ssa::{Block, Function, Inst, Opcode, Terminator};
use ir_core::{BlockId, Bound, Edge, Recipe, SecondaryMap, Simplified, ValueId, Values};
use smallvec::{SmallVec, smallvec};

use super::live_outs::pass_live_outs_as_arguments;
use crate::combine::edge_taken_for;

/// A jump is threaded through at most this many operations.
const MAX_THREADED_OPERATIONS: usize = 6;

/// A binding is given up if checking its expression takes more steps than this.
const MAX_EXPRESSION_SIZE: usize = 256;

/// Returns whether any edge was redirected.
pub(super) fn thread_jumps(function: &mut Function) -> bool {
    let cfg = function.cfg();
    // A binding's expression could be left without its operands, which only system code may suffer.
    if !function
        .blocks
        .values()
        .flat_map(|it| &it.insts)
        .any(Inst::is_statement)
    {
        let decided = decided_blocks(function, &cfg);
        pass_live_outs_as_arguments(function, &cfg, &decided);
    }
    let is_self_contained = self_contained_blocks(function);
    let mut is_bypassed = SecondaryMap::<BlockId, bool>::new();
    for &id in cfg.reverse_postorder() {
        let mut predecessors = cfg.predecessors(id).to_vec();
        if !is_self_contained[id]
            || !is_threadable(&function.blocks[id])
            || is_loop_header(id, &cfg)
        {
            continue;
        }
        predecessors.dedup();
        for from in predecessors {
            for index in 0..function.blocks[from].edges.len() {
                if function.blocks[from].edges[index].target == id {
                    is_bypassed[id] |= thread_edge(function, from, index);
                }
            }
        }
    }
    let has_threaded = is_bypassed.values().any(|&it| it);
    if has_threaded {
        unbind_bypassed_values(function, &is_bypassed);
    }
    has_threaded
}

/// Threading into a loop would give it a second entry.
fn is_loop_header(block: BlockId, cfg: &Cfg) -> bool {
    let mut predecessors = cfg.predecessors(block).iter();
    predecessors.any(|&it| cfg.rank(it) >= cfg.rank(block))
}

/// The blocks that some edge could bypass, if no other block used their values.
fn decided_blocks(function: &mut Function, cfg: &Cfg) -> Vec<BlockId> {
    let mut is_candidate = SecondaryMap::<BlockId, bool>::new();
    for &id in cfg.reverse_postorder() {
        is_candidate[id] = is_threadable(&function.blocks[id]) && !is_loop_header(id, cfg);
    }
    let mut decided = Vec::new();
    for &from in cfg.reverse_postorder() {
        for (index, &target) in cfg.successors(from).iter().enumerate() {
            if is_candidate[target] && decide_edge(function, from, index).is_some() {
                is_candidate[target] = false;
                decided.push(target);
            }
        }
    }
    decided
}

/// Makes a variable unknown wherever it is bound to a value of a block that may not have run.
///
/// A binding is not a use, so it does not stop a block from being bypassed. Left alone, it would
/// show what the value comes to along the remaining edges, whichever way the program came.
fn unbind_bypassed_values(function: &mut Function, is_bypassed: &SecondaryMap<BlockId, bool>) {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let defining_blocks = function.defining_blocks();
    let values = &function.values;
    let is_valid = |root: ValueId, block: BlockId| {
        let mut pending: SmallVec<[ValueId; 8]> = smallvec![root];
        for _ in 0..MAX_EXPRESSION_SIZE {
            let Some(value) = pending.pop() else {
                return true;
            };
            let Some(defining) = defining_blocks[value] else {
                pending.extend_from_slice(values.operands(value));
                continue;
            };
            if is_bypassed[defining] && !dominators.dominates(defining, block) {
                return false;
            }
        }
        false
    };
    for &block in cfg.reverse_postorder() {
        for inst in &mut function.blocks[block].insts {
            if let Opcode::Bind(binding) = &mut inst.opcode
                && let Some(value) = binding.to.value()
                && !is_valid(value, block)
            {
                binding.to = Bound::Unknown;
            }
        }
    }
}

/// Whether each block's values are used in that block only, so that an edge may bypass it.
fn self_contained_blocks(function: &Function) -> SecondaryMap<BlockId, bool> {
    let defining_blocks = function.defining_blocks();
    let mut is_self_contained = SecondaryMap::with_default(true);
    for (id, block) in &function.blocks {
        for used in block.uses(&function.values) {
            if let Some(defining) = defining_blocks[used]
                && defining != id
            {
                is_self_contained[defining] = false;
            }
        }
    }
    is_self_contained
}

fn is_threadable(block: &Block) -> bool {
    let is_threadable_terminator = matches!(
        block.terminator,
        Terminator::Branch(_) | Terminator::Switch(..) | Terminator::Jump
    );
    let mut code = block.insts.iter().filter(|inst| !inst.is_debug());
    !block.params.is_empty()
        && is_threadable_terminator
        && code.clone().count() <= MAX_THREADED_OPERATIONS
        && code.all(|inst| inst.opcode == Opcode::Compute)
}

/// What the values of a bypassed block come to along one edge.
struct Substitution(SmallVec<[(ValueId, ValueId); 8]>);

impl Substitution {
    fn apply(&self, value: ValueId) -> ValueId {
        let pair = self.0.iter().find(|&&(original, _)| original == value);
        pair.map_or(value, |&(_, replacement)| replacement)
    }

    /// Evaluates a block for an edge's arguments. Fails if any of its code would have to run.
    fn of(block: &Block, edge: &Edge, values: &mut Values) -> Option<Self> {
        let passed = block.params.iter().copied().zip(edge.args.iter().copied());
        let mut substitution = Self(passed.collect());
        for inst in block.insts.iter().filter(|inst| !inst.is_debug()) {
            let result = inst.results()[0];
            let recipe = values.recipe(result);
            let recipe = recipe.map_operands(|operand| substitution.apply(operand));
            let Recipe::Op(op, _) = recipe else {
                return None;
            };
            match values.simplify(op, values.ty(result), recipe.operands()) {
                Simplified::Value(value) => {
                    let value = substitution.apply(value);
                    substitution.0.push((result, value));
                }
                Simplified::Recipe(_) => return None,
            }
        }
        Some(substitution)
    }
}

/// What the values of an edge's target come to, and the edge by which it will be left, if the
/// arguments decide that.
fn decide_edge(
    function: &mut Function,
    from: BlockId,
    index: usize,
) -> Option<(Substitution, usize)> {
    let edge = &function.blocks[from].edges[index];
    let bypassed = &function.blocks[edge.target];
    let is_constant = |&arg: &ValueId| function.values.as_constant(arg).is_some();
    if !edge.args.iter().any(is_constant) {
        return None;
    }
    let substitution = Substitution::of(bypassed, edge, &mut function.values)?;
    let taken = match *bypassed.terminator.args() {
        [selector] => {
            let number = function.values.as_constant(substitution.apply(selector))?;
            edge_taken_for(&bypassed.terminator, number)
        }
        _ => 0,
    };
    Some((substitution, taken))
}

/// Leads an edge past its target through a new block, which has the target's bindings.
fn thread_edge(function: &mut Function, from: BlockId, index: usize) -> bool {
    let Some((substitution, taken)) = decide_edge(function, from, index) else {
        return false;
    };
    let bypassed = &function.blocks[function.blocks[from].edges[index].target];
    let mut onward = bypassed.edges[taken].clone();
    for arg in &mut onward.args {
        *arg = substitution.apply(*arg);
    }
    let mut insts: Vec<Inst> = bypassed.insts.clone();
    insts.retain(Inst::is_debug);
    for inst in &mut insts {
        if let Opcode::Bind(binding) = &mut inst.opcode {
            binding.to = binding.to.map(|value| substitution.apply(value));
        }
    }
    let bypass = function.blocks.push(Block {
        insts,
        terminator: Terminator::Jump,
        edges: [onward].into_iter().collect(),
        ..Block::default()
    });
    function.blocks[from].edges[index] = Edge::to(bypass);
    true
}
