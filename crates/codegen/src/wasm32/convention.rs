//! The parts of the tool conventions' C ABI that go through memory.
//!
//! The caller copies an argument that is passed by value, and passes the copy's address. It puts variadic
//! arguments in a buffer, whose address comes last. Several results come back at an address that comes first.

use ir_core::ssa::{
    Access, Builder, Call, Function, Inst, Intrinsic, Opcode, Passing, Signature, TailCall,
    Terminator,
};
use ir_core::target::Target;
use ir_core::{BlockId, Error, Op, Recipe, Slot, SlotId, SlotRole, Type, ValueId};

use super::holder;
use crate::legalise::rewrite;

pub(super) fn lower(function: &mut Function, target: &Target) -> Result<(), Error> {
    refuse_unsupported(function)?;
    if std::mem::take(&mut function.signature)
        .fixed_arguments
        .is_some()
    {
        Builder::new(function, BlockId::ENTRY).add_param(BlockId::ENTRY, Type::I32);
    }
    if function.results.len() > 1 {
        return_through_memory(function);
    }
    let mut area = CallArea {
        slot: None,
        used: 0,
        stack_align: target.stack_align,
    };
    rewrite(function, |builder, inst| match &inst.opcode {
        Opcode::Call(call) => area.call(builder, &inst, call),
        _ => builder.append(inst),
    });
    Ok(())
}

fn refuse_unsupported(function: &Function) -> Result<(), Error> {
    let refuse = |what: &str| Err(Error::new(format!("{what} is not supported on wasm32")));
    if function.header.exceptions.is_some() {
        return refuse("catching an exception");
    }
    for block in function.blocks.values() {
        for inst in &block.insts {
            match &inst.opcode {
                Opcode::Call(call) if call.returns_twice => {
                    return refuse("`setjmp`, or any call that returns twice,");
                }
                Opcode::Call(call)
                    if call.tail == TailCall::Required && passes_memory(inst, call) =>
                {
                    return refuse(
                        "`musttail` with a struct by value, variadic arguments or several results",
                    );
                }
                Opcode::Intrinsic(Intrinsic::ReturnAddress) => {
                    return refuse("taking the return address");
                }
                Opcode::Intrinsic(Intrinsic::ThreadPointer) => {
                    return refuse("taking the thread pointer");
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Whether the call needs memory in the caller's frame.
fn passes_memory(inst: &Inst, call: &Call) -> bool {
    let has_copies = call
        .signature
        .passing
        .iter()
        .any(|(_, passing)| matches!(passing, Passing::ByValue { .. }));
    has_copies || call.signature.fixed_arguments.is_some() || inst.results().len() > 1
}

/// The offsets of a struct's fields, and then its size.
fn offsets(types: impl Iterator<Item = Type>) -> (Vec<i64>, u64) {
    let mut size = 0u64;
    let place = |ty: Type| {
        let bytes = u64::from(ty.bytes().next_power_of_two());
        size = size.next_multiple_of(bytes) + bytes;
        (size - bytes) as i64
    };
    (types.map(place).collect(), size)
}

fn return_through_memory(function: &mut Function) {
    let (offsets, _) = offsets(std::mem::take(&mut function.results).into_iter());
    let address = function.values.opaque(Type::I32);
    function.blocks[BlockId::ENTRY].params.insert(0, address);
    for block in function.blocks.keys() {
        let Terminator::Return(results) = &mut function.blocks[block].terminator else {
            continue;
        };
        let (results, position) = (
            std::mem::take(results),
            function.blocks[block].terminator_position,
        );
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

/// One slot that serves every call of a function in turn.
struct CallArea {
    slot: Option<SlotId>,
    /// How much of it the current call has taken.
    used: u64,
    stack_align: u32,
}

impl CallArea {
    fn take(&mut self, builder: &mut Builder, size: u64, align: u32) -> ValueId {
        let slots = &mut builder.function.frame.slots;
        let id = *self
            .slot
            .get_or_insert_with(|| slots.push(Slot::new(SlotRole::Local, 0, self.stack_align)));
        let offset = self.used.next_multiple_of(align.into());
        self.used = offset + size;
        (slots[id].size, slots[id].align) =
            (slots[id].size.max(self.used), slots[id].align.max(align));
        builder
            .function
            .values
            .intern(Type::I32, Recipe::Slot(id, offset as i64))
    }

    fn call(&mut self, builder: &mut Builder, inst: &Inst, call: &Call) {
        self.used = 0;
        let (callee, mut args, results) =
            (inst.args()[0], inst.args()[1..].to_vec(), inst.results());
        for &(index, passing) in &call.signature.passing {
            let Passing::ByValue { size, align } = passing else {
                continue;
            };
            let copy = self.take(builder, size.into(), align);
            let (original, size) = (
                std::mem::replace(&mut args[index as usize], copy),
                builder.constant(Type::I32, size.into()),
            );
            builder.push(
                Opcode::Intrinsic(Intrinsic::MemCopy),
                &[],
                &[copy, original, size],
            );
        }
        if let Some(fixed) = call.signature.fixed_arguments {
            let buffer = self.fill_buffer(builder, &args, fixed as usize, &call.signature);
            args.splice(fixed as usize.., [buffer]);
        }
        let plain = Opcode::Call(Box::new(Call {
            convention: call.convention,
            tail: call.tail,
            ..Call::default()
        }));
        if results.len() <= 1 {
            return builder.push(plain, results, &[&[callee], &args[..]].concat());
        }
        let (offsets, size) = offsets(results.iter().map(|&result| builder.ty(result)));
        let address = self.take(builder, size, self.stack_align);
        builder.push(plain, &[], &[&[callee, address], &args[..]].concat());
        for (&result, offset) in results.iter().zip(offsets) {
            let field = builder.binary_with(Op::Add, address, offset);
            builder.push(Opcode::Load(Access::PLAIN), &[result], &[field]);
        }
    }

    /// Stores the arguments after the fixed ones, and gives their address.
    fn fill_buffer(
        &mut self,
        builder: &mut Builder,
        args: &[ValueId],
        fixed: usize,
        signature: &Signature,
    ) -> ValueId {
        if fixed == args.len() {
            return builder.constant(Type::I32, 0);
        }
        let buffer = self.take(builder, 0, self.stack_align);
        for (index, &arg) in args.iter().enumerate().skip(fixed) {
            let size = holder(builder.ty(arg)).bytes();
            let align = if let Some(Passing::Together { align, .. }) = signature.passing(index) {
                align
            } else {
                size
            };
            let field = self.take(builder, size.into(), align);
            builder.store(arg, field, 0, Access::PLAIN);
        }
        buffer
    }
}
