//! Arguments that a register machine passes by value: the caller copies them onto the stack, and
//! the callee uses that copy where it lies.
//!
//! In SSA such an argument is the address of its bytes. Selection passes all other arguments.

use ir_core::ssa::{Builder, Call, Function, Inst, Intrinsic, Opcode, Passing};
use ir_core::target::Target;
use ir_core::{Binding, Bound, Error, Op, Recipe, Slot, SlotRole, Type, ValueId};

use super::edit::{add_slot, all_insts, push_intrinsic, replace_param, rewrite};
use super::{results, tail_calls};
use crate::abi::{ArgumentPlace, Arguments, vector_size};

/// Lowers the parts of a register machine's calling convention that go through memory.
pub(crate) fn pass_on_stack(function: &mut Function, target: &Target) -> Result<(), Error> {
    results::return_in_memory(function, target);
    receive_by_value(function, target);
    let may_pass_by_value = |inst: &Inst| match &inst.opcode {
        Opcode::Call(call) => !call.signature.passing.is_empty(),
        _ => false,
    };
    if !all_insts(function).any(may_pass_by_value) {
        return Ok(());
    }
    let bindings_at_risk = tail_calls::bindings_at_risk(function);
    rewrite(function, |builder, inst| {
        if let Opcode::Call(call) = &inst.opcode {
            let copies = copy_arguments(builder, call, &inst.args()[1..], target);
            if inst.is_required_tail_call() && !copies.is_empty() {
                unbind(builder, &bindings_at_risk);
                overwrite_incoming(builder, &copies, target);
            }
        }
        builder.append(inst);
    });
    Ok(())
}

/// Points each parameter that is passed by value at the caller's copy.
fn receive_by_value(function: &mut Function, target: &Target) {
    let places = Arguments::of_entry(function, target).places;
    for (index, place) in places.into_iter().enumerate() {
        let Some(Passing::ByValue { size, align }) = function.signature.passing(index) else {
            continue;
        };
        let ArgumentPlace::Stack(offset) = place else {
            continue;
        };
        let slot = Slot {
            role: SlotRole::Incoming,
            size: size.into(),
            align,
            offset,
            risk: None,
        };
        let address = add_slot(function, slot, target.address_type());
        replace_param(function, index, address);
    }
}

/// An argument that has been copied to the area for outgoing arguments.
struct StackCopy {
    /// Its distance above the stack pointer at the call.
    offset: i64,
    address: ValueId,
    size: ValueId,
}

/// Copies the arguments that a call passes by value onto the stack.
fn copy_arguments(
    builder: &mut Builder,
    call: &Call,
    args: &[ValueId],
    target: &Target,
) -> Vec<StackCopy> {
    let address_type = target.address_type();
    let align = largest_stack_align(builder, call, args, target);
    if align > target.stack_align {
        align_stack_pointer(builder, address_type, align);
    }
    let mut copies = Vec::new();
    for &(index, passing) in &call.signature.passing {
        let Passing::ByValue { size, .. } = passing else {
            continue;
        };
        let types = args.iter().map(|&arg| builder.ty(arg));
        let arguments = Arguments::assign(target, call.convention, &call.signature, types);
        let ArgumentPlace::Stack(offset) = arguments.places[index as usize] else {
            continue;
        };
        let function = &mut *builder.function;
        let area = function.frame.slots.push(arguments.outgoing_slot(target));
        let address = function
            .values
            .intern(address_type, Recipe::Slot(area, offset));
        let size = builder.constant(address_type, size.into());
        let original = args[index as usize];
        push_intrinsic(builder, Intrinsic::MemCopy, &[address, original, size]);
        copies.push(StackCopy {
            offset,
            address,
            size,
        });
    }
    copies
}

/// The alignment that the copies and the vectors among a call's stack arguments need.
fn largest_stack_align(builder: &Builder, call: &Call, args: &[ValueId], target: &Target) -> u32 {
    let types = args.iter().map(|&arg| builder.ty(arg));
    let places = Arguments::assign(target, call.convention, &call.signature, types).places;
    let mut largest = 1;
    for &(index, passing) in &call.signature.passing {
        let align = match (passing, places[index as usize]) {
            (Passing::ByValue { align, .. }, _) => align,
            (Passing::Vector { count }, ArgumentPlace::Stack(_)) => vector_size(count),
            _ => 1,
        };
        largest = largest.max(align);
    }
    largest
}

/// Rounds the stack pointer down. Doing so again changes nothing, so only the epilogue has to undo
/// it.
fn align_stack_pointer(builder: &mut Builder, address_type: Type, align: u32) {
    let pointer = builder.produce(Opcode::Intrinsic(Intrinsic::SaveStack), address_type, &[]);
    let mask = builder.constant(address_type, u64::from(align).wrapping_neg());
    let aligned = builder.compute(Op::And, address_type, &[pointer, mask]);
    push_intrinsic(builder, Intrinsic::RestoreStack, &[aligned]);
}

/// Marks the variables of these bindings as unknown from here on.
fn unbind(builder: &mut Builder, bindings: &[Binding]) {
    for &binding in bindings {
        let unknown = Binding {
            to: Bound::Unknown,
            ..binding
        };
        builder.push(Opcode::Bind(unknown), &[], &[]);
    }
}

/// Copies the arguments of a required tail call over the function's own, where the callee will look
/// for them. They go by way of the outgoing area because each has to be read before any of the
/// function's own is overwritten.
fn overwrite_incoming(builder: &mut Builder, copies: &[StackCopy], target: &Target) {
    for copy in copies {
        let function = &mut *builder.function;
        let is_same_place =
            |slot: &Slot| slot.role == SlotRole::Incoming && slot.offset == copy.offset;
        let mut slots = function.frame.slots.iter();
        let Some((own, _)) = slots.find(|(_, slot)| is_same_place(slot)) else {
            continue;
        };
        let to = function
            .values
            .intern(target.address_type(), Recipe::Slot(own, 0));
        push_intrinsic(builder, Intrinsic::MemCopy, &[to, copy.address, copy.size]);
    }
}
