//! The stack protector, which notices an overrun buffer before the function returns.
//!
//! On entry the function copies a secret word, the *guard*, into its frame. Before each return it
//! compares the copy with the guard, and calls `__stack_chk_fail` if they differ.

use ir_core::ssa::{
    Access, Block, Builder, Function, Inst, Intrinsic, Opcode, Order, TailCall, Terminator,
};
use ir_core::{BlockId, Edge, Op, Protector, Recipe, Slot, SlotRole, ValueId};

use super::edit::{
    add_slot, builder_at, call_runtime, edge_args, insert_at_start, runtime_address, split_block,
};
use crate::context::Context;

const VOLATILE: Access = Access {
    order: Order::Volatile,
    ..Access::PLAIN
};
/// The size from which [`Protector::Buffers`] takes a slot for a buffer.
const SMALLEST_BUFFER: u64 = 8;

pub(super) fn add_protector(function: &mut Function, context: Context) {
    let Some(protector) = function.header.protector.take() else {
        return;
    };
    if !is_at_risk(function, protector) {
        return;
    }
    let ty = context.target.address_type();
    let slot = Slot::new(SlotRole::Guard, ty.bytes().into(), ty.bytes());
    let copy_address = add_slot(function, slot, ty);
    insert_at_start(function, BlockId::ENTRY, |builder| {
        let guard = load_guard(builder, context);
        builder.store(guard, copy_address, 0, VOLATILE);
    });
    for &block in function.cfg().reverse_postorder() {
        if matches!(function.blocks[block].terminator, Terminator::Return(_)) {
            check_guard(function, block, copy_address, context);
        }
    }
}

/// Whether the function has a buffer that could be overrun. That takes an address that is computed
/// with or passed on, and not only loaded from and stored to.
fn is_at_risk(function: &Function, protector: Protector) -> bool {
    let smallest_buffer = match protector {
        Protector::Buffers => SMALLEST_BUFFER,
        Protector::Strong => 0,
        Protector::Always => return true,
    };
    let is_buffer = |value: ValueId| match function.values.recipe(value) {
        Recipe::Slot(slot, _) => function.frame.slots[slot].size >= smallest_buffer,
        _ => false,
    };
    let exposes_buffer = |inst: &Inst| match inst.opcode {
        Opcode::Load(_) | Opcode::Keep => false,
        Opcode::Store(_) => is_buffer(inst.args()[0]),
        Opcode::Intrinsic(Intrinsic::Allocate) => true,
        _ => inst.uses(&function.values).iter().copied().any(is_buffer),
    };
    let mut blocks = function.blocks.values();
    blocks.any(|block| block.insts.iter().any(exposes_buffer) || edge_args(block).any(is_buffer))
}

fn load_guard(builder: &mut Builder, context: Context) -> ValueId {
    let ty = context.target.address_type();
    if let Some(offset) = context.machine.stack_guard_offset() {
        let thread = builder.produce(Opcode::Intrinsic(Intrinsic::ThreadPointer), ty, &[]);
        return builder.load(ty, thread, offset, VOLATILE);
    }
    let global = runtime_address(builder, context, "__stack_chk_guard");
    builder.load(ty, global, 0, VOLATILE)
}

/// Checks the guard at the end of a block that returns. The check goes before a tail call, whose
/// callee cannot touch the frame.
fn check_guard(function: &mut Function, id: BlockId, copy_address: ValueId, context: Context) {
    let block = &mut function.blocks[id];
    let check_index = tail_call_index(&block.insts).unwrap_or(block.insts.len());
    let after_check = block.insts.split_off(check_index);
    let position = match after_check.first() {
        Some(tail_call) => tail_call.position,
        None => block.terminator_position,
    };

    let builder = &mut builder_at(function, id, position);
    let intact = split_block(builder, []).end;
    let guard = load_guard(builder, context);
    let copy = builder.load(builder.ty(guard), copy_address, 0, VOLATILE);
    let is_intact = builder.binary(Op::Eq, guard, copy);
    let cold_block = Block {
        is_cold: true,
        ..Block::default()
    };
    let smashed = builder.function.blocks.push(cold_block);
    let edges = [Edge::to(intact), Edge::to(smashed)];
    builder.terminate(Terminator::Branch(is_intact), edges);

    builder.block = smashed;
    call_runtime(builder, context, "__stack_chk_fail", &[], &[]);
    builder.terminate(Terminator::Unreachable, []);
    function.blocks[intact].insts = after_check;
}

/// The index of the last instruction that makes code, if that may become a tail call.
fn tail_call_index(insts: &[Inst]) -> Option<usize> {
    let last = insts.iter().rposition(|inst| !inst.is_debug())?;
    match &insts[last].opcode {
        Opcode::Call(call) if call.tail != TailCall::Never => Some(last),
        _ => None,
    }
}
