//! Ways to inspect and edit an SSA function that all passes of legalisation share.

use std::mem;

use ir_core::source::PositionId;
use ir_core::ssa::{Block, Builder, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Edge, Recipe, Slot, Type, ValueId, Values};
use smallvec::SmallVec;

use crate::context::Context;

/// The instructions of all blocks, reachable or not.
pub(crate) fn all_insts(function: &Function) -> impl Iterator<Item = &Inst> {
    function.blocks.values().flat_map(|block| &block.insts)
}

/// The values that an instruction defines, and then those that it uses.
pub(crate) fn mentioned_values<'a>(
    inst: &'a Inst,
    values: &'a Values,
) -> impl Iterator<Item = ValueId> + 'a {
    inst.results().iter().chain(inst.uses(values)).copied()
}

/// The arguments that a block passes along all of its edges.
pub(crate) fn edge_args(block: &Block) -> impl Iterator<Item = ValueId> {
    block.edges.iter().flat_map(|edge| &edge.args).copied()
}

pub(crate) fn types_of(values: &Values, list: &[ValueId]) -> Vec<Type> {
    list.iter().map(|&value| values.ty(value)).collect()
}

/// How many bindings and labels come before the first instruction that makes code.
pub(crate) fn leading_debug_count(insts: &[Inst]) -> usize {
    insts.iter().take_while(|inst| inst.is_debug()).count()
}

/// Empties each reachable block, and has `lower` put back each instruction or something in its
/// place. Definitions are lowered before their uses, and `lower` sees a replaced value as its
/// replacement.
pub(crate) fn rewrite(function: &mut Function, mut lower: impl FnMut(&mut Builder, Inst)) {
    let mut originals = Vec::new();
    for &block in function.cfg().reverse_postorder() {
        originals.append(&mut function.blocks[block].insts);
        let mut builder = Builder::new(function, block);
        for mut inst in originals.drain(..) {
            inst.resolve_copies(&mut builder.function.values);
            builder.position = inst.position;
            builder.origin = inst.origin;
            lower(&mut builder, inst);
        }
        // If `lower` split the block, another block has its terminator.
        let last = builder.block;
        function.blocks[last].resolve_copies(&mut function.values);
    }
}

/// A builder that appends to a block and gives its instructions this position.
pub(crate) fn builder_at(
    function: &mut Function,
    block: BlockId,
    position: Option<PositionId>,
) -> Builder<'_> {
    Builder {
        position,
        ..Builder::new(function, block)
    }
}

/// A builder whose instructions come just before a block's terminator, and share its position.
pub(crate) fn builder_at_exit(function: &mut Function, block: BlockId) -> Builder<'_> {
    let position = function.blocks[block].terminator_position;
    Builder {
        origin: function.blocks[block].terminator_origin,
        ..builder_at(function, block, position)
    }
}

/// Has `build` add code before a block's first instruction, but after the bindings that hold from
/// the block's start.
pub(super) fn insert_at_start<T>(
    function: &mut Function,
    block: BlockId,
    build: impl FnOnce(&mut Builder) -> T,
) -> T {
    let insts = &mut function.blocks[block].insts;
    let body = insts.split_off(leading_debug_count(insts));
    let built = build(&mut Builder::new(function, block));
    function.blocks[block].insts.extend(body);
    built
}

pub(crate) fn edge_with(target: BlockId, args: impl IntoIterator<Item = ValueId>) -> Edge {
    let args = args.into_iter().collect();
    Edge { target, args }
}

/// The two new blocks that [`split_block`] makes.
pub(super) struct Split {
    /// The code so far jumps here, and the builder goes on here.
    pub(super) middle: BlockId,
    /// This block has the original's terminator and edges. The caller has to lead control to it.
    pub(super) end: BlockId,
}

/// Makes room for control flow in the middle of a block. The jump to the middle passes `args`.
pub(super) fn split_block(builder: &mut Builder, args: impl IntoIterator<Item = ValueId>) -> Split {
    let blocks = &mut builder.function.blocks;
    let original = &mut blocks[builder.block];
    let is_cold = original.is_cold;
    let end = Block {
        is_cold,
        terminator: mem::take(&mut original.terminator),
        terminator_position: original.terminator_position,
        terminator_origin: original.terminator_origin,
        edges: mem::take(&mut original.edges),
        ..Block::default()
    };
    let middle = blocks.push(Block {
        is_cold,
        ..Block::default()
    });
    let end = blocks.push(end);
    builder.terminate(Terminator::Jump, [edge_with(middle, args)]);
    builder.block = middle;
    Split { middle, end }
}

/// Adds a slot to the frame, and returns its address.
pub(crate) fn add_slot(function: &mut Function, slot: Slot, address_type: Type) -> ValueId {
    let id = function.frame.slots.push(slot);
    function.values.intern(address_type, Recipe::Slot(id, 0))
}

/// Makes all users of one of the function's parameters use `replacement`. Returns the new value
/// that takes the parameter's place in the entry block.
pub(crate) fn replace_param(
    function: &mut Function,
    index: usize,
    replacement: ValueId,
) -> ValueId {
    let ty = function.values.ty(replacement);
    let incoming = function.values.opaque(ty);
    let params = &mut function.blocks[BlockId::ENTRY].params;
    let original = mem::replace(&mut params[index], incoming);
    function.values.replace(original, replacement);
    incoming
}

/// Adds an intrinsic that has no result.
pub(crate) fn push_intrinsic(builder: &mut Builder, intrinsic: Intrinsic, args: &[ValueId]) {
    builder.push(Opcode::Intrinsic(intrinsic), &[], args);
}

/// The address of a function or variable of the runtime.
pub(super) fn runtime_address(builder: &mut Builder, context: Context, name: &str) -> ValueId {
    let recipe = Recipe::Symbol(context.runtime.symbol(name), 0);
    let address_type = context.target.address_type();
    builder.function.values.intern(address_type, recipe)
}

/// Calls a function of the runtime by the default convention, and returns its results.
pub(super) fn call_runtime(
    builder: &mut Builder,
    context: Context,
    name: &str,
    result_types: &[Type],
    args: &[ValueId],
) -> SmallVec<[ValueId; 2]> {
    let callee = runtime_address(builder, context, name);
    let values = &mut builder.function.values;
    let results: SmallVec<_> = result_types.iter().map(|&ty| values.opaque(ty)).collect();
    let operands = [&[callee], args].concat();
    builder.push(Opcode::Call(Box::default()), &results, &operands);
    results
}
