//! The stack protector, which notices an overrun buffer before the function returns.
//!
//! On entry the function copies a secret word, the *guard*, into its frame. Before each return, and
//! before it throws, it compares the copy with the guard, and calls the C library if they differ.

use ir_core::ssa::{
    Access, Block, Builder, Function, Inst, Intrinsic, Opcode, Order, TailCall, Terminator,
};
use ir_core::target::{GuardBase, StackGuard};
use ir_core::{
    BlockId, Edge, Op, Protector, Recipe, Risk, SecondaryMap, Slot, SlotId, SlotRole, Type, ValueId,
};

use super::edit::{
    add_slot, all_insts, builder_at, call_runtime, edge_args, insert_at_start, runtime_address,
    split_block,
};
use crate::context::Context;
use crate::runtime::{OPENBSD_GUARD, OPENBSD_HANDLER, STACK_GUARD};

const VOLATILE: Access = Access {
    order: Order::Volatile,
    ..Access::PLAIN
};
/// The size from which [`Protector::Buffers`] takes a slot of unknown risk for a buffer.
const SMALLEST_BUFFER: u64 = 8;

pub(super) fn add_protector(function: &mut Function, context: Context) {
    let Some(protector) = function.header.protector.take() else {
        return;
    };
    let exposed = exposed_slots(function);
    if !is_at_risk(function, &exposed, protector) {
        return;
    }
    for (id, slot) in function.frame.slots.iter_mut() {
        if exposed[id] {
            slot.risk = slot.risk.max(Some(Risk::AddressTaken));
        }
    }
    let ty = context.target.address_type();
    let slot = Slot::new(SlotRole::Guard, ty.bytes().into(), ty.bytes());
    let copy_address = add_slot(function, slot, ty);
    insert_at_start(function, BlockId::ENTRY, |builder| {
        let guard = load_guard(builder, context);
        builder.store(guard, copy_address, 0, VOLATILE);
    });
    for &block in function.cfg().reverse_postorder() {
        if let Some(index) = exit_index(function, &function.blocks[block]) {
            check_guard(function, block, index, copy_address, context);
        }
    }
}

/// The slots whose addresses are computed with or passed on, and not only used to load and store
/// within their bounds.
fn exposed_slots(function: &Function) -> SecondaryMap<SlotId, bool> {
    let values = &function.values;
    let mut exposed = SecondaryMap::new();
    let mut expose = |value: ValueId| {
        if let Recipe::Slot(slot, _) = values.recipe(values.resolve(value)) {
            exposed[slot] = true;
        }
    };
    let overruns = |address: ValueId, accessed: ValueId| {
        let Recipe::Slot(slot, offset) = values.recipe(values.resolve(address)) else {
            return false;
        };
        let end = (offset as u64).saturating_add(values.ty(accessed).bytes().into());
        end > function.frame.slots[slot].size
    };
    for inst in all_insts(function) {
        match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Keep, ..) => {}
            (Opcode::Load(_), &[loaded], &[address]) => {
                if overruns(address, loaded) {
                    expose(address);
                }
            }
            (Opcode::Store(_), _, &[stored, address]) => {
                expose(stored);
                if overruns(address, stored) {
                    expose(address);
                }
            }
            _ => inst.uses(values).iter().copied().for_each(&mut expose),
        }
    }
    function
        .blocks
        .values()
        .flat_map(edge_args)
        .for_each(expose);
    exposed
}

/// Whether the function has the kind of memory that `protector` is for.
fn is_at_risk(
    function: &Function,
    exposed: &SecondaryMap<SlotId, bool>,
    protector: Protector,
) -> bool {
    let needs_guard = |(id, slot): (SlotId, &Slot)| match (protector, slot.risk) {
        _ if slot.role != SlotRole::Local => false,
        (Protector::Buffers, Some(risk)) => risk == Risk::Buffer,
        (Protector::Buffers, None) => exposed[id] && slot.size >= SMALLEST_BUFFER,
        (Protector::Strong | Protector::Always, risk) => exposed[id] || risk > Some(Risk::Low),
    };
    let allocates = |inst: &Inst| inst.opcode == Opcode::Intrinsic(Intrinsic::Allocate);
    protector == Protector::Always
        || function.frame.slots.iter().any(needs_guard)
        || all_insts(function).any(allocates)
}

fn load_guard(builder: &mut Builder, context: Context) -> ValueId {
    let ty = context.target.address_type();
    let StackGuard { base, offset } = context.target.abi.stack_guard;
    let base = match base {
        GuardBase::Global => runtime_address(builder, context, STACK_GUARD),
        GuardBase::OpenBsd => runtime_address(builder, context, OPENBSD_GUARD),
        GuardBase::ThreadPointer => {
            builder.produce(Opcode::Intrinsic(Intrinsic::ThreadPointer), ty, &[])
        }
        GuardBase::Fs | GuardBase::Gs => {
            return builder.produce(Opcode::Intrinsic(Intrinsic::SegmentGuard), ty, &[]);
        }
    };
    builder.load(ty, base, offset.into(), VOLATILE)
}

/// Checks the guard before the instruction of a block that has this index.
fn check_guard(
    function: &mut Function,
    id: BlockId,
    check_index: usize,
    copy_address: ValueId,
    context: Context,
) {
    let block = &mut function.blocks[id];
    let after_check = block.insts.split_off(check_index);
    let position = match after_check.first() {
        Some(exit) => exit.position,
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
    report_overrun(builder, context);
    builder.terminate(Terminator::Unreachable, []);
    function.blocks[intact].insts = after_check;
}

fn report_overrun(builder: &mut Builder, context: Context) {
    if context.target.abi.stack_guard.base == GuardBase::OpenBsd {
        let name = store_function_name(builder, context);
        call_runtime(builder, context, OPENBSD_HANDLER, &[], &[name]);
    } else {
        call_runtime(builder, context, "__stack_chk_fail", &[], &[]);
    }
}

/// Writes the function's name to a new slot, as a C string, and returns its address. Functions
/// compile in parallel, and so cannot add data to the module.
fn store_function_name(builder: &mut Builder, context: Context) -> ValueId {
    let name = &context.symbols[builder.function.header.symbol].name;
    let size = (name.len() + 1).next_multiple_of(size_of::<u64>());
    let mut bytes = name.clone().into_bytes();
    bytes.resize(size, 0);
    let slot = Slot::new(SlotRole::Local, size as u64, Type::I64.bytes());
    let address = add_slot(builder.function, slot, context.target.address_type());
    for (index, &chunk) in bytes.as_chunks().0.iter().enumerate() {
        let word = builder.constant(Type::I64, u64::from_le_bytes(chunk));
        builder.store(word, address, (index * chunk.len()) as i64, Access::PLAIN);
    }
    address
}

/// If a block leaves the function, the index before which the guard is checked. That is before a
/// tail call, whose callee cannot touch the frame, and before a throw, which trusts the saved
/// registers as a return does.
fn exit_index(function: &Function, block: &Block) -> Option<usize> {
    let last = block.insts.iter().rposition(Inst::has_effect);
    let last_opcode = last.map(|index| &block.insts[index].opcode);
    match (&block.terminator, last_opcode) {
        (Terminator::Return(_), Some(Opcode::Call(call))) if call.tail != TailCall::Never => last,
        (Terminator::Return(_), _) => Some(block.insts.len()),
        (Terminator::Unreachable, Some(Opcode::Call(call))) if !call.never_unwinds => last,
        (Terminator::Unreachable, Some(Opcode::Intrinsic(Intrinsic::Resume))) => last,
        (Terminator::Invoke, _) if is_dead_end(function, block.edges[0].target) => {
            block.insts.iter().position(|inst| inst.handler().is_some())
        }
        _ => None,
    }
}

/// Whether the block to which an `invoke` returns leads straight to `unreachable`. Throws may share
/// the block that says so, and then each jumps there.
fn is_dead_end(function: &Function, id: BlockId) -> bool {
    let first = &function.blocks[id];
    let last = match first.terminator {
        Terminator::Jump => &function.blocks[first.edges[0].target],
        _ => first,
    };
    let mut insts = first.insts.iter().chain(&last.insts);
    last.terminator == Terminator::Unreachable && !insts.any(Inst::has_effect)
}
