//! Puts a copy of a callee's body in the place of one call.

use ir_core::source::Source;
use ir_core::ssa::{Block, Builder, Function, Inst, Intrinsic, Opcode, Passing, Terminator};
use ir_core::{BlockId, Edge, Recipe, Slot, SlotRole, ValueId};

use super::positions::InlinedPositions;
use super::unwinding::Unwinding;
use crate::optimise::copier::Copier;

/// Inlines the call at `index`. The block then ends there, and its rest goes to a new one.
pub(super) fn splice(
    caller: &mut Function,
    block: BlockId,
    index: usize,
    callee: &Function,
    source: &mut Source,
) {
    let rest = caller.blocks[block].insts.split_off(index + 1);
    let call = caller.blocks[block].insts.pop().expect("the call is there");
    let mut unwinding = Unwinding::new(caller, block, &call, callee);
    let continuation = add_continuation(caller, block, &call, rest);
    let arguments = pass_arguments(caller, block, &call, callee);
    if allocates(callee) {
        free_stack_on_return(caller, block, continuation, &call);
    }
    inherit_requirements(caller, callee);

    let is_cold = caller.blocks[block].is_cold;
    let mut positions = InlinedPositions::new(caller, callee, call.position, source);
    let originals: Vec<BlockId> = callee.blocks.keys().collect();
    let mut copier = Copier::new(callee, caller, &originals);
    for (&param, argument) in callee.blocks[BlockId::ENTRY].params.iter().zip(arguments) {
        copier.substitute(param, argument);
    }
    let copies: Vec<BlockId> = originals.iter().map(|&it| copier.block_id(it)).collect();
    for (&original, &id) in originals.iter().zip(&copies) {
        let mut copy = copier.block(original);
        positions.rewrite(&mut copy, &mut copier.to.values);
        copy.is_cold |= is_cold;
        if let Terminator::Return(results) = &copy.terminator {
            copy.edges.push(Edge {
                target: continuation,
                args: results.iter().copied().collect(),
            });
            copy.terminator = Terminator::Jump;
        }
        copier.to.blocks[id] = copy;
    }

    let entry = copies[0];
    caller.blocks[entry].params.clear();
    let mut builder = Builder::new(caller, block);
    builder.terminate(Terminator::Jump, [Edge::to(entry)]);
    for id in copies {
        unwinding.connect(caller, id);
    }
}

/// Makes the block that the callee returns to. Its parameters are the call's results.
fn add_continuation(
    caller: &mut Function,
    block: BlockId,
    call: &Inst,
    rest: Vec<Inst>,
) -> BlockId {
    let split = &mut caller.blocks[block];
    let mut continuation = Block {
        is_synthetic: false,
        label: None,
        is_cold: split.is_cold,
        params: call.results().to_vec(),
        insts: rest,
        terminator: std::mem::take(&mut split.terminator),
        terminator_position: split.terminator_position,
        terminator_origin: split.terminator_origin,
        edges: std::mem::take(&mut split.edges),
    };
    if call.handler().is_some() {
        continuation.terminator = Terminator::Jump;
        continuation.edges.truncate(1);
    }
    caller.blocks.push(continuation)
}

/// The values of the callee's parameters. One that is passed by value gets its copy here.
fn pass_arguments(
    caller: &mut Function,
    block: BlockId,
    call: &Inst,
    callee: &Function,
) -> Vec<ValueId> {
    let mut builder = Builder::new(caller, block);
    builder.position = call.position;
    let mut arguments = call.args()[1..].to_vec();
    for &(index, passing) in &callee.signature.passing {
        let Passing::ByValue { size, align } = passing else {
            continue;
        };
        let original = arguments[index as usize];
        let address_type = builder.ty(original);
        let function = &mut *builder.function;
        let slot = function
            .frame
            .slots
            .push(Slot::new(SlotRole::Local, size.into(), align));
        let copy = function.values.intern(address_type, Recipe::Slot(slot, 0));
        let size = builder.constant(address_type, size.into());
        builder.push(
            Opcode::Intrinsic(Intrinsic::MemCopy),
            &[],
            &[copy, original, size],
        );
        arguments[index as usize] = copy;
    }
    arguments
}

fn allocates(function: &Function) -> bool {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    insts.any(|inst| inst.opcode == Opcode::Intrinsic(Intrinsic::Allocate))
}

/// A return would have freed what the callee allocates, and a loop must not run out of stack.
fn free_stack_on_return(caller: &mut Function, block: BlockId, continuation: BlockId, call: &Inst) {
    let mut builder = Builder::new(caller, block);
    let address_type = builder.ty(call.args()[0]);
    let saved = builder.produce(Opcode::Intrinsic(Intrinsic::SaveStack), address_type, &[]);
    let restore = Inst::new(
        Opcode::Intrinsic(Intrinsic::RestoreStack),
        &[],
        &[saved],
        call.position,
    );
    caller.blocks[continuation].insts.insert(0, restore);
}

/// The caller's frame holds the callee's slots, and so needs their protection.
fn inherit_requirements(caller: &mut Function, callee: &Function) {
    let header = &mut caller.header;
    header.probes_stack |= callee.header.probes_stack;
    if header.protector.is_some() {
        header.protector = header.protector.max(callee.header.protector);
    }
}
