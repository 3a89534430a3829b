//! Keeps a function within its stack: a protector notices an overrun buffer before the function returns,
//! and probes touch each page of new space in turn, so that none skips the guard page below the stack.

use ir_core::ssa::{
    Access, Block, Builder, Function, Inst, Intrinsic, Opcode, Order, TailCall, Terminator,
};
use ir_core::{BlockId, Edge, Frame, Op, Protector, Recipe, Slot, SlotRole, Type, ValueId};

use super::{call_runtime, insert_at_start, rewrite, split_block};
use crate::Context;

const VOLATILE: Access = Access {
    order: Order::Volatile,
    ..Access::PLAIN
};
const ALLOCATE: Opcode = Opcode::Intrinsic(Intrinsic::Allocate);
/// The size from which [`Protector::Buffers`] takes a slot for a buffer.
const SMALLEST_BUFFER: u64 = 8;

pub(super) fn add_protector(function: &mut Function, context: Context) {
    if !std::mem::take(&mut function.header.protector)
        .is_some_and(|protector| is_at_risk(function, protector))
    {
        return;
    }
    let ty = context.target.address_type();
    let slot = function
        .frame
        .slots
        .push(Slot::new(SlotRole::Guard, ty.bytes().into(), ty.bytes()));
    let copy = function.values.intern(ty, Recipe::Slot(slot, 0));
    insert_at_start(function, BlockId::ENTRY, |builder| {
        let guard = load_guard(builder, context);
        builder.store(guard, copy, 0, VOLATILE);
    });
    for &block in function.cfg().reverse_postorder() {
        if matches!(function.blocks[block].terminator, Terminator::Return(_)) {
            check_guard(function, block, copy, context);
        }
    }
}

/// Memory can be overrun only through an address that is computed with, or passed on.
fn is_at_risk(function: &Function, protector: Protector) -> bool {
    let smallest = match protector {
        Protector::Buffers => SMALLEST_BUFFER,
        Protector::Strong => 0,
        Protector::Always => return true,
    };
    let is_buffer = |&value: &ValueId| {
        let Recipe::Slot(slot, _) = function.values.recipe(value) else {
            return false;
        };
        function.frame.slots[slot].size >= smallest
    };
    let exposes = |inst: &Inst| match inst.opcode {
        Opcode::Load(_) | Opcode::Keep => false,
        Opcode::Store(_) => is_buffer(&inst.args()[0]),
        _ => inst.opcode == ALLOCATE || inst.uses(&function.values).iter().any(is_buffer),
    };
    let passes = |block: &Block| {
        block
            .edges
            .iter()
            .flat_map(|edge| &edge.args)
            .any(is_buffer)
    };
    function
        .blocks
        .values()
        .any(|block| block.insts.iter().any(exposes) || passes(block))
}

fn load_guard(builder: &mut Builder, context: Context) -> ValueId {
    let ty = context.target.address_type();
    let (base, offset) = match context.machine.stack_guard_offset() {
        Some(offset) => (
            builder.produce(Opcode::Intrinsic(Intrinsic::ThreadPointer), ty, &[]),
            offset,
        ),
        None => (
            builder.function.values.intern(
                ty,
                Recipe::Symbol(context.runtime.symbol("__stack_chk_guard"), 0),
            ),
            0,
        ),
    };
    builder.load(ty, base, offset, VOLATILE)
}

/// The check goes before a tail call, whose callee cannot touch the frame.
fn check_guard(function: &mut Function, block: BlockId, copy: ValueId, context: Context) {
    let Block {
        insts,
        terminator_position,
        ..
    } = &mut function.blocks[block];
    let is_tail_call =
        |inst: &Inst| matches!(&inst.opcode, Opcode::Call(call) if call.tail != TailCall::Never);
    let last = insts
        .iter()
        .rposition(|inst| !inst.is_debug())
        .filter(|&last| is_tail_call(&insts[last]));
    let rest = insts.split_off(last.unwrap_or(insts.len()));
    let position = rest
        .first()
        .map_or(*terminator_position, |call| call.position);
    let builder = &mut Builder {
        function,
        block,
        position,
    };
    let (_, intact) = split_block(builder, []);
    let (guard, found) = (
        load_guard(builder, context),
        builder.load(builder.ty(copy), copy, 0, VOLATILE),
    );
    let is_intact = builder.binary(Op::Eq, guard, found);
    let smashed = builder.function.blocks.push(Block {
        is_cold: true,
        ..Block::default()
    });
    builder.terminate(
        Terminator::Branch(is_intact),
        [Edge::to(intact), Edge::to(smashed)],
    );
    builder.block = smashed;
    call_runtime(builder, context, "__stack_chk_fail", &[], &[]);
    builder.terminate(Terminator::Unreachable, []);
    builder.function.blocks[intact].insts = rest;
}

/// Probes the space that legal code allocates as it runs. Frame lowering probes the rest.
pub(super) fn add_probes(function: &mut Function) {
    if !function.header.probes_stack {
        return;
    }
    // The prologue can probe in a loop only if the frame is found without the stack pointer.
    let size = function
        .frame
        .slots
        .values()
        .fold(0, |size, slot| slot.size.saturating_add(size));
    function.header.wants_frame_pointer |= size > 4 * u64::from(Frame::PAGE_SIZE);
    if function
        .blocks
        .values()
        .flat_map(|block| &block.insts)
        .any(|inst| inst.opcode == ALLOCATE)
    {
        rewrite(function, |builder, inst| match inst.opcode {
            ALLOCATE => allocate_by_pages(builder, inst),
            _ => builder.append(inst),
        });
    }
}

fn allocate_by_pages(builder: &mut Builder, mut inst: Inst) {
    let (size, align) = (inst.args()[0], inst.args()[1]);
    let ty = builder.ty(size);
    let (head, done) = split_block(builder, [size]);
    let (left, page) = (
        builder.add_param(head, ty),
        builder.constant(ty, Frame::PAGE_SIZE.into()),
    );
    probe(builder, ty);
    let (is_more, step) = (builder.binary(Op::UGt, left, page), builder.add_block());
    builder.terminate(
        Terminator::Branch(is_more),
        [Edge::to(step), Edge::to(done)],
    );
    builder.block = step;
    builder.produce(ALLOCATE, ty, &[page, align]);
    let less = builder.binary(Op::Sub, left, page);
    builder.terminate(
        Terminator::Jump,
        [Edge {
            target: head,
            args: [less].into_iter().collect(),
        }],
    );
    builder.block = done;
    inst.args_mut()[0] = left;
    builder.append(inst);
    probe(builder, ty);
}

fn probe(builder: &mut Builder, ty: Type) {
    let top = builder.produce(Opcode::Intrinsic(Intrinsic::SaveStack), ty, &[]);
    builder.load(ty, top, 0, VOLATILE);
}
