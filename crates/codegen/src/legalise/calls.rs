//! The parts of a calling convention that are plain memory traffic: arguments by value, and `va_list`s.

use ir_core::ssa::{Access, Builder, Function, Inst, Intrinsic, Opcode, Passing};
use ir_core::target::Target;
use ir_core::{Binding, BlockId, Bound, Error, Op, Recipe, Slot, SlotRole, Type, ValueId};

use super::{Legaliser, insert_at_start, results, rewrite, tail_calls};
use crate::Context;
use crate::abi::{ArgumentPlace, Arguments};

/// The convention of a register machine: an argument passed by value is copied onto the stack.
pub(crate) fn pass_on_stack(function: &mut Function, target: &Target) -> Result<(), Error> {
    results::return_in_memory(function, target);
    find_arguments(function, target);
    let passes_by_value = |inst: &Inst| matches!(&inst.opcode, Opcode::Call(call) if !call.signature.passing.is_empty());
    if function
        .blocks
        .values()
        .flat_map(|block| &block.insts)
        .any(passes_by_value)
    {
        let residents = tail_calls::residents(function);
        rewrite(function, |builder, inst| {
            copy_arguments(builder, inst, target, &residents)
        });
    }
    Ok(())
}

/// Points each parameter passed by value at the caller's copy.
fn find_arguments(function: &mut Function, target: &Target) {
    let places = Arguments::of_entry(function, target).places;
    for (index, place) in places.into_iter().enumerate() {
        if let (Some(Passing::ByValue { size, align }), ArgumentPlace::Stack(offset)) =
            (function.signature.passing(index), place)
        {
            let ty = target.address_type();
            let slot = function.frame.slots.push(Slot {
                role: SlotRole::Incoming,
                size: size.into(),
                align,
                offset,
            });
            let address = function.values.intern(ty, Recipe::Slot(slot, 0));
            let param = std::mem::replace(
                &mut function.blocks[BlockId::ENTRY].params[index],
                function.values.opaque(ty),
            );
            function.values.replace(param, address);
        }
    }
}

/// Copies the arguments passed by value onto the stack. Selection passes the rest.
fn copy_arguments(builder: &mut Builder, inst: Inst, target: &Target, residents: &[Binding]) {
    let Opcode::Call(call) = &inst.opcode else {
        return builder.append(inst);
    };
    let (args, ty) = (&inst.args()[1..], target.address_type());
    let align = |&(_, passing): &(_, Passing)| {
        if let Passing::ByValue { align, .. } = passing {
            align
        } else {
            1
        }
    };
    if let Some(align) = call
        .signature
        .passing
        .iter()
        .map(align)
        .max()
        .filter(|&align| align > target.stack_align)
    {
        align_stack(builder, ty, align);
    }
    let mut copies = Vec::new();
    for &(index, passing) in &call.signature.passing {
        let Passing::ByValue { size, .. } = passing else {
            continue;
        };
        let arguments = Arguments::assign(
            target,
            call.convention,
            &call.signature,
            args.iter().map(|&arg| builder.ty(arg)),
        );
        let ArgumentPlace::Stack(offset) = arguments.places[index as usize] else {
            continue;
        };
        let area = builder
            .function
            .frame
            .slots
            .push(arguments.outgoing_slot(target));
        let (to, size) = (
            builder
                .function
                .values
                .intern(ty, Recipe::Slot(area, offset)),
            builder.constant(ty, size.into()),
        );
        builder.push(
            Opcode::Intrinsic(Intrinsic::MemCopy),
            &[],
            &[to, args[index as usize], size],
        );
        copies.push((offset, to, size));
    }
    // Only now that all have been read may they replace the function's own.
    copies.retain(|_| tail_calls::is_required(&inst));
    if !copies.is_empty() {
        residents.iter().for_each(|&it| {
            builder.push(
                Opcode::Bind(Binding {
                    to: Bound::Unknown,
                    ..it
                }),
                &[],
                &[],
            )
        });
    }
    for (offset, from, size) in copies {
        let is_there =
            |(_, slot): &(_, &Slot)| slot.role == SlotRole::Incoming && slot.offset == offset;
        let Some((own, _)) = builder.function.frame.slots.iter().find(is_there) else {
            continue;
        };
        let to = builder.function.values.intern(ty, Recipe::Slot(own, 0));
        builder.push(
            Opcode::Intrinsic(Intrinsic::MemCopy),
            &[],
            &[to, from, size],
        );
    }
    builder.append(inst);
}

/// Rounds the stack pointer down. Doing so again changes nothing, so only the epilogue has to undo it.
fn align_stack(builder: &mut Builder, address: Type, align: u32) {
    let pointer = builder.function.values.opaque(address);
    builder.push(Opcode::Intrinsic(Intrinsic::SaveStack), &[pointer], &[]);
    let mask = builder.constant(address, u64::from(align).wrapping_neg());
    let aligned = builder.compute(Op::And, address, &[pointer, mask]);
    builder.push(Opcode::Intrinsic(Intrinsic::RestoreStack), &[], &[aligned]);
}

/// Returns what `va_start` has to store.
pub(super) fn prepare_va_list(function: &mut Function, context: Context) -> Vec<(ValueId, i64)> {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    if !insts.any(|inst| inst.opcode == Opcode::Intrinsic(Intrinsic::VaStart)) {
        return Vec::new();
    }
    insert_at_start(function, BlockId::ENTRY, |builder| {
        context.machine.prepare_va_list(builder, context.target)
    })
}

impl Legaliser<'_, '_> {
    pub(super) fn va_start(&mut self, inst: &Inst, fields: &[(ValueId, i64)]) {
        for &(value, offset) in fields {
            self.builder
                .store(value, inst.args()[0], offset, Access::PLAIN);
        }
    }
}
