//! Stack probes, which touch each page of new stack space in turn, so that no access can skip the
//! guard page below the stack.
//!
//! This pass probes the space that a function allocates as it runs, and frame lowering probes the
//! fixed frame. It runs after instructions have been expanded, so it emits only legal ones.

use ir_core::ssa::{Access, Builder, Function, Inst, Intrinsic, Opcode, Order, Terminator};
use ir_core::{Edge, Frame, Op, Type};

use super::edit::{all_insts, edge_with, rewrite, split_block};

const ALLOCATE: Opcode = Opcode::Intrinsic(Intrinsic::Allocate);
/// With more bytes of slots than this, the prologue should probe in a loop.
const UNROLLED_PROBE_LIMIT: u64 = 4 * Frame::PAGE_SIZE as u64;

pub(super) fn add_probes(function: &mut Function) {
    if !function.header.probes_stack {
        return;
    }
    // The prologue can probe in a loop only if the frame is found without the stack pointer.
    let sizes = function.frame.slots.values().map(|slot| slot.size);
    let total_size = sizes.fold(0, u64::saturating_add);
    function.header.wants_frame_pointer |= total_size > UNROLLED_PROBE_LIMIT;

    if !all_insts(function).any(|inst| inst.opcode == ALLOCATE) {
        return;
    }
    rewrite(function, |builder, inst| match inst.opcode {
        ALLOCATE => allocate_by_pages(builder, inst),
        _ => builder.append(inst),
    });
}

/// Replaces an `Allocate` with a loop that takes and probes a page at a time, and then the rest.
fn allocate_by_pages(builder: &mut Builder, mut allocate: Inst) {
    let size = allocate.args()[0];
    let align = allocate.args()[1];
    let ty = builder.ty(size);
    let split = split_block(builder, [size]);

    let remaining = builder.add_param(split.middle, ty);
    let page_size = builder.constant(ty, Frame::PAGE_SIZE.into());
    probe(builder, ty);
    let exceeds_page = builder.binary(Op::UGt, remaining, page_size);
    let take_page = builder.add_block();
    let edges = [Edge::to(take_page), Edge::to(split.end)];
    builder.terminate(Terminator::Branch(exceeds_page), edges);

    builder.block = take_page;
    builder.produce(ALLOCATE, ty, &[page_size, align]);
    let still_remaining = builder.binary(Op::Sub, remaining, page_size);
    let back_edge = edge_with(split.middle, [still_remaining]);
    builder.terminate(Terminator::Jump, [back_edge]);

    builder.block = split.end;
    allocate.args_mut()[0] = remaining;
    builder.append(allocate);
    probe(builder, ty);
}

/// Reads the word at the stack pointer.
fn probe(builder: &mut Builder, address_type: Type) {
    let top = builder.produce(Opcode::Intrinsic(Intrinsic::SaveStack), address_type, &[]);
    let volatile = Access {
        order: Order::Volatile,
        ..Access::PLAIN
    };
    builder.load(address_type, top, 0, volatile);
}
