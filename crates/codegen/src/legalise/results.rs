//! Results for which a convention has too few registers. They come back in memory, laid out like a struct,
//! at an address that the caller passes before the arguments.

use ir_core::ssa::{
    Access, Builder, Function, Inst, Opcode, Passing, Signature, TailCall, Terminator,
};
use ir_core::target::{ConventionId, Target};
use ir_core::{BlockId, Op, Recipe, Slot, SlotRole, Type, ValueId};

use super::{rewrite, tail_calls};
use crate::abi::result_registers;

/// The offset of each field, and then the size.
fn lay_out(types: &[Type]) -> (Vec<i64>, u64) {
    let mut size = 0u64;
    let place = |ty: &Type| {
        let bytes = u64::from(ty.bytes().next_power_of_two());
        size = size.next_multiple_of(bytes) + bytes;
        (size - bytes) as i64
    };
    (types.iter().map(place).collect(), size)
}

fn add_hidden_argument(signature: &mut Signature) {
    // A convention has one place for such an address, so any other travels as a plain argument.
    signature
        .passing
        .retain(|(_, passing)| !matches!(passing, Passing::StructReturn));
    signature
        .passing
        .iter_mut()
        .for_each(|(index, _)| *index += 1);
    signature.passing.insert(0, (0, Passing::StructReturn));
    signature.fixed_arguments = signature.fixed_arguments.map(|count| count + 1);
}

pub(super) fn return_in_memory(function: &mut Function, target: &Target) {
    let overflows = |convention: ConventionId, types: &mut dyn Iterator<Item = Type>| {
        result_registers(target, convention, types).is_none()
    };
    if overflows(
        function.header.convention,
        &mut function.results.iter().copied(),
    ) {
        store_results(function, target);
    }
    let needs_memory = |function: &Function, inst: &Inst| {
        let mut types = inst
            .results()
            .iter()
            .map(|&result| function.values.ty(result));
        matches!(&inst.opcode, Opcode::Call(call) if overflows(call.convention, &mut types))
    };
    if function
        .blocks
        .values()
        .flat_map(|block| &block.insts)
        .any(|inst| needs_memory(function, inst))
    {
        rewrite(function, |builder, inst| {
            if needs_memory(builder.function, &inst) {
                load_results(builder, &inst, target)
            } else {
                builder.append(inst)
            }
        });
    }
}

fn store_results(function: &mut Function, target: &Target) {
    let (offsets, _) = lay_out(&std::mem::take(&mut function.results));
    let address = function.values.opaque(target.address_type());
    function.blocks[BlockId::ENTRY].params.insert(0, address);
    add_hidden_argument(&mut function.signature);
    for block in function.blocks.keys() {
        let tail_call = tail_calls::ending(&function.blocks[block]);
        let Terminator::Return(results) = &mut function.blocks[block].terminator else {
            continue;
        };
        let (results, position) = (
            std::mem::take(results),
            function.blocks[block].terminator_position,
        );
        if let Some(index) = tail_call {
            let inst = function.blocks[block].insts.split_off(index).swap_remove(0);
            call_with_address(
                &mut Builder {
                    function,
                    block,
                    position: inst.position,
                },
                &inst,
                address,
            );
            continue;
        }
        let mut builder = Builder {
            function,
            block,
            position,
        };
        for (result, &offset) in results.into_iter().zip(&offsets) {
            builder.store(result, address, offset, Access::PLAIN);
        }
    }
}

fn call_with_address(builder: &mut Builder, inst: &Inst, address: ValueId) {
    let Opcode::Call(mut call) = inst.opcode.clone() else {
        unreachable!("only calls are sent here")
    };
    add_hidden_argument(&mut call.signature);
    if call.tail == TailCall::Allowed {
        call.tail = TailCall::Never;
    }
    builder.push(
        Opcode::Call(call),
        &[],
        &[&[inst.args()[0], address], &inst.args()[1..]].concat(),
    );
}

fn load_results(builder: &mut Builder, inst: &Inst, target: &Target) {
    let (offsets, size) = lay_out(
        &inst
            .results()
            .iter()
            .map(|&result| builder.ty(result))
            .collect::<Vec<_>>(),
    );
    // The callee may store a vector with instructions that need its whole alignment.
    let slot = builder.function.frame.slots.push(Slot::new(
        SlotRole::Local,
        size,
        size.next_power_of_two().min(64) as u32,
    ));
    let address = builder
        .function
        .values
        .intern(target.address_type(), Recipe::Slot(slot, 0));
    call_with_address(builder, inst, address);
    for (&result, offset) in inst.results().iter().zip(offsets) {
        let field = builder.binary_with(Op::Add, address, offset);
        builder.push(Opcode::Load(Access::PLAIN), &[result], &[field]);
    }
}
