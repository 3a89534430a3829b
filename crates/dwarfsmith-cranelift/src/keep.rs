//! Changes a function so that all its variables stay visible.
//!
//! Cranelift has no instruction that only keeps a value alive, and reports no locations in cold
//! blocks. So each binding stores its value or address to the variable's *mirror*, a stack slot.
//!
//! A mirror follows the order in which the code runs, but the optimiser moves pure instructions far
//! from their statements. So a *mark*, a `sequence_point`, opens each run of instructions that have
//! one position and one set of bindings. Cranelift never moves a mark, reports its offset, and
//! deletes no store across it. All code up to the next mark is shown as that mark's statement.
//!
//! Invariant: every block of the compiled code has a mark, which only the register allocator's
//! moves precede.

use std::collections::{HashMap, HashSet};

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{
    Block, BlockArg, BlockCall, Function, Inst, InstBuilder, Opcode, SourceLoc, StackSlot,
    StackSlotData, StackSlotKind, Value, ValueDef,
};
use dwarfsmith::Variable;

use crate::architecture::ADDRESS_TYPE;
use crate::function::{Binding, Bound, Holder, Role};

/// Cranelift's stack is aligned to no more than this many bytes.
const STACK_ALIGN: u32 = 16;

/// Adds the mirrors and the marks, and makes each binding name its mirror.
pub(crate) fn keep_values(function: &mut Function, bindings: &mut Vec<Binding>) {
    if function.layout.entry_block().is_none() {
        return;
    }
    split_critical_edges(function);
    *bindings = store_to_mirrors(function, bindings);
    insert_marks(function, bindings);
}

/// Gives a block to each edge for which Cranelift would make one, because its own would have no
/// mark.
fn split_critical_edges(function: &mut Function) {
    let blocks = function.layout.blocks();
    let branches: Vec<Inst> = blocks
        .filter_map(|block| function.layout.last_inst(block))
        .collect();
    let mut incoming = SecondaryMap::<Block, u32>::new();
    for &branch in &branches {
        for edge in edges(function, branch) {
            incoming[edge.block(&function.dfg.value_lists)] += 1;
        }
    }
    for branch in branches {
        if function.dfg.insts[branch].opcode() == Opcode::Jump {
            continue;
        }
        for (index, edge) in edges(function, branch).into_iter().enumerate() {
            let target = edge.block(&function.dfg.value_lists);
            if incoming[target] > 1 {
                let middle = forwarding_block(function, branch, target);
                let dfg = &mut function.dfg;
                let edges = dfg.insts[branch]
                    .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables);
                edges[index].set_block(middle, &mut dfg.value_lists);
            }
        }
    }
}

fn edges(function: &Function, branch: Inst) -> Vec<BlockCall> {
    let dfg = &function.dfg;
    let edges = dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
    edges.to_vec()
}

/// Makes a block that passes its parameters on to `target`, as a part of `branch`'s statement.
fn forwarding_block(function: &mut Function, branch: Inst, target: Block) -> Block {
    let block = function.dfg.make_block();
    function.layout.append_block(block);
    let mut ends = function
        .layout
        .inst_block(branch)
        .into_iter()
        .chain([target]);
    if ends.any(|end| function.is_effectively_cold(end)) {
        function.layout.set_cold(block);
    }
    let mut arguments = Vec::new();
    for parameter in function.dfg.block_params(target).to_vec() {
        let ty = function.dfg.value_type(parameter);
        arguments.push(BlockArg::Value(function.dfg.append_block_param(block, ty)));
    }
    let statement = function.srcloc(branch);
    let cursor = FuncCursor::new(function).with_srcloc(statement);
    cursor.at_bottom(block).ins().jump(target, &arguments);
    block
}

/// Inserts a store for each binding, and returns the bindings that hold after those stores.
fn store_to_mirrors(function: &mut Function, bindings: &[Binding]) -> Vec<Binding> {
    let cfg = ControlFlowGraph::with_function(function);
    let dominators = DominatorTree::with_function(function, &cfg);
    // These are found first, so that the stores at one point keep the order of their bindings.
    let placed: Vec<(&Binding, Inst)> = bindings
        .iter()
        .filter_map(|binding| Some((binding, next_inst(function, binding)?)))
        .collect();
    let mut mirrors = Mirrors::default();
    let mut mirrored = Vec::new();
    for (binding, next) in placed {
        let bound = binding.bound.and_then(|bound| {
            let value = function.dfg.resolve_aliases(bound.value()?);
            let can_store = is_defined_before(function, &dominators, value, next);
            can_store.then(|| mirrors.store(function, binding, bound.role, value, next))
        });
        mirrored.push(Binding {
            after: function.layout.prev_inst(next),
            bound,
            ..*binding
        });
    }
    mirrored
}

/// The instruction before which a binding takes effect, or `None` if its block is empty.
fn next_inst(function: &Function, binding: &Binding) -> Option<Inst> {
    let layout = &function.layout;
    match binding.after {
        // No store can follow a terminator, so it goes just before.
        Some(inst) => layout.next_inst(inst).or(Some(inst)),
        None => layout.first_inst(binding.block.or(layout.entry_block())?),
    }
}

/// Whether `value` has a known size, and is defined on every path to `inst`.
fn is_defined_before(
    function: &Function,
    dominators: &DominatorTree,
    value: Value,
    inst: Inst,
) -> bool {
    let layout = &function.layout;
    let is_reachable = |inst| {
        layout
            .inst_block(inst)
            .is_some_and(|it| dominators.is_reachable(it))
    };
    if !function.dfg.value_is_attached(value)
        || function.dfg.value_type(value).is_dynamic_vector()
        || !is_reachable(inst)
    {
        return false;
    }
    match function.dfg.value_def(value) {
        ValueDef::Result(definition, _) => {
            definition != inst
                && is_reachable(definition)
                && dominators.dominates(definition, inst, layout)
        }
        ValueDef::Param(block, _) => {
            dominators.is_reachable(block) && dominators.dominates(block, inst, layout)
        }
        ValueDef::Union(..) => false,
    }
}

/// The mirrors of one function.
#[derive(Default)]
struct Mirrors {
    /// A variable's value and its address have separate mirrors, so that neither is ever read as
    /// the other.
    slots: HashMap<(Variable, Role), StackSlot>,
    /// The function's arguments that have been stored.
    stored_arguments: HashSet<Value>,
}

impl Mirrors {
    /// Stores `value` to the variable's mirror before `next`, and returns what then holds.
    fn store(
        &mut self,
        function: &mut Function,
        binding: &Binding,
        role: Role,
        value: Value,
        next: Inst,
    ) -> Bound {
        let slot = *self
            .slots
            .entry((binding.variable, role))
            .or_insert_with(|| {
                function.create_sized_stack_slot(StackSlotData::new(
                    StackSlotKind::ExplicitSlot,
                    0,
                    0,
                ))
            });
        let size = function.dfg.value_type(value).bytes();
        let data = &mut function.sized_stack_slots[slot];
        data.size = data.size.max(size);
        data.align_shift = data.size.min(STACK_ALIGN).ilog2() as u8;

        // An argument is stored as a part of the prologue, so a breakpoint on the function sees it.
        let is_prologue = binding.after.is_none()
            && is_argument(function, value)
            && self.stored_arguments.insert(value);
        let statement = if is_prologue {
            SourceLoc::default()
        } else {
            binding.statement
        };
        let mut cursor = FuncCursor::new(function)
            .with_srcloc(statement)
            .at_inst(next);
        cursor.ins().stack_store(ADDRESS_TYPE, value, slot, 0);
        let holder = Holder::Mirror(slot);
        Bound { role, holder }
    }
}

fn is_argument(function: &Function, value: Value) -> bool {
    match function.dfg.value_def(value) {
        ValueDef::Param(block, _) => function.layout.entry_block() == Some(block),
        ValueDef::Result(..) | ValueDef::Union(..) => false,
    }
}

/// Inserts a mark at the start of each block and each statement, and after each binding.
fn insert_marks(function: &mut Function, bindings: &[Binding]) {
    let before_binding: HashSet<Inst> = bindings.iter().filter_map(|it| it.after).collect();
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        let mut marked_statement = None;
        while let Some(inst) = cursor.next_inst() {
            let statement = cursor.func.srcloc(inst);
            if marked_statement != Some(statement) {
                cursor.set_srcloc(statement);
                cursor.ins().sequence_point();
                marked_statement = Some(statement);
            }
            if before_binding.contains(&inst) {
                marked_statement = None;
            }
        }
    }
}
