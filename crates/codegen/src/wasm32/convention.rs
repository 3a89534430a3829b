//! The parts of the tool conventions' C ABI that go through memory.
//!
//! The caller copies an argument that is passed by value, and passes the copy's address. It puts
//! variadic arguments in a buffer, whose address comes last. Several results come back at an
//! address that comes first.
//!
//! Invariant: afterwards the function and its calls have plain signatures and at most one result.

use ir_core::ssa::{
    Access, Builder, Call, Function, Inst, Intrinsic, Opcode, Passing, Signature, TailCall,
};
use ir_core::target::{Extension, Target};
use ir_core::{BlockId, Error, Recipe, Slot, SlotId, SlotRole, Type, ValueId};

use super::code::wasm_type;
use crate::legalise::edit::{all_insts, push_intrinsic, rewrite, types_of};
use crate::legalise::results::ResultLayout;

const ADDRESS: Type = Type::I32;
const CATCHING: &str = "catching an exception";

pub(super) fn lower(function: &mut Function, target: &Target) -> Result<(), Error> {
    refuse_unsupported(function)?;
    if function.signature.fixed_arguments.is_some() {
        let buffer = function.values.opaque(ADDRESS);
        function.blocks[BlockId::ENTRY].params.push(buffer);
    }
    function.signature = Signature::default();
    if function.results.len() > 1 {
        return_in_memory(function);
    }
    let mut area = CallArea {
        slot: None,
        used: 0,
        stack_align: target.stack_align,
    };
    rewrite(function, |builder, inst| match &inst.opcode {
        Opcode::Call(call) => area.lower_call(builder, &inst, call),
        _ => builder.append(inst),
    });
    Ok(())
}

fn refuse_unsupported(function: &Function) -> Result<(), Error> {
    let message = |what| format!("{what} is not supported on wasm32");
    let has_simd = function.header.extensions.contains(Extension::Simd128);
    for inst in all_insts(function) {
        if !has_simd && let Opcode::Native(native) = inst.opcode {
            let message = format!("`{}` needs the extension `simd128`", native.name);
            return Err(inst.origin.error(message));
        }
        if let Some(what) = unsupported_feature(inst) {
            return Err(inst.origin.error(message(what)));
        }
    }
    if function.header.exceptions.is_some() {
        return Err(Error::new(message(CATCHING)));
    }
    Ok(())
}

/// Names what an instruction does, if Wasm cannot do that.
fn unsupported_feature(inst: &Inst) -> Option<&'static str> {
    match &inst.opcode {
        Opcode::Call(call) if call.handler.is_some() => Some(CATCHING),
        Opcode::Call(call) if call.returns_twice => {
            Some("`setjmp`, or any call that returns twice,")
        }
        Opcode::Call(call) if call.tail == TailCall::Required && needs_call_area(inst, call) => {
            Some("`musttail` with a struct by value, variadic arguments or several results")
        }
        Opcode::Intrinsic(Intrinsic::ReturnAddress) => Some("taking the return address"),
        Opcode::Intrinsic(Intrinsic::ThreadPointer) => Some("taking the thread pointer"),
        _ => None,
    }
}

/// Whether a call needs memory in the caller's frame.
fn needs_call_area(inst: &Inst, call: &Call) -> bool {
    let mut passing = call.signature.passing.iter();
    let has_copies = passing.any(|(_, how)| matches!(how, Passing::ByValue { .. }));
    let is_variadic = call.signature.fixed_arguments.is_some();
    has_copies || is_variadic || inst.results().len() > 1
}

/// Gives the function a first parameter, at which each return stores its results.
fn return_in_memory(function: &mut Function) {
    let layout = ResultLayout::of(&function.results);
    function.results.clear();
    let address = function.values.opaque(ADDRESS);
    function.blocks[BlockId::ENTRY].params.insert(0, address);
    for block in function.blocks.keys() {
        layout.store_returned(function, block, address);
    }
}

/// One slot that serves every call of a function in turn. It is added on first use, and grows to
/// what the largest call needs.
struct CallArea {
    slot: Option<SlotId>,
    /// How many bytes of it the current call has taken.
    used: u64,
    stack_align: u32,
}

impl CallArea {
    /// Takes space for the current call, and returns its address.
    fn allocate(&mut self, builder: &mut Builder, size: u64, align: u32) -> ValueId {
        let slots = &mut builder.function.frame.slots;
        let add_slot = || slots.push(Slot::new(SlotRole::Local, 0, self.stack_align));
        let id = *self.slot.get_or_insert_with(add_slot);

        let offset = self.used.next_multiple_of(align.into());
        self.used = offset + size;
        let slot = &mut slots[id];
        slot.size = slot.size.max(self.used);
        slot.align = slot.align.max(align);
        let address = Recipe::Slot(id, offset as i64);
        builder.function.values.intern(ADDRESS, address)
    }

    fn lower_call(&mut self, builder: &mut Builder, inst: &Inst, call: &Call) {
        self.used = 0;
        let callee = inst.args()[0];
        let mut args = inst.args()[1..].to_vec();
        self.copy_by_value(builder, &mut args, &call.signature);
        if let Some(fixed) = call.signature.fixed_arguments {
            let buffer = self.store_variadic(builder, &args, fixed as usize, &call.signature);
            args.truncate(fixed as usize);
            args.push(buffer);
        }
        let plain_call = Opcode::Call(Box::new(Call {
            convention: call.convention,
            tail: call.tail,
            ..Call::default()
        }));
        let results = inst.results();
        if results.len() <= 1 {
            let operands = [&[callee], &args[..]].concat();
            let mut lowered = Inst::new(plain_call, results, &operands, inst.position);
            if !needs_call_area(inst, call) {
                lowered.promise = inst.promise;
            }
            return builder.append(lowered.with_origin(inst.origin));
        }
        let layout = ResultLayout::of(&types_of(&builder.function.values, results));
        let address = self.allocate(builder, layout.size, self.stack_align);
        let operands = [&[callee, address], &args[..]].concat();
        builder.push(plain_call, &[], &operands);
        layout.load(builder, results, address);
    }

    /// Replaces each argument that is passed by value with the address of a copy.
    fn copy_by_value(
        &mut self,
        builder: &mut Builder,
        args: &mut [ValueId],
        signature: &Signature,
    ) {
        for &(index, passing) in &signature.passing {
            let Passing::ByValue { size, align } = passing else {
                continue;
            };
            let arg = &mut args[index as usize];
            let copy = self.allocate(builder, size.into(), align);
            let size = builder.constant(Type::I32, size.into());
            push_intrinsic(builder, Intrinsic::MemCopy, &[copy, *arg, size]);
            *arg = copy;
        }
    }

    /// Stores the arguments after the first `fixed` in a buffer. Returns its address, which is null
    /// if there are none.
    fn store_variadic(
        &mut self,
        builder: &mut Builder,
        args: &[ValueId],
        fixed: usize,
        signature: &Signature,
    ) -> ValueId {
        if fixed == args.len() {
            return builder.constant(ADDRESS, 0);
        }
        let buffer = self.allocate(builder, 0, self.stack_align);
        for (index, &arg) in args.iter().enumerate().skip(fixed) {
            let size = wasm_type(builder.ty(arg)).bytes();
            let align = match signature.passing(index) {
                Some(Passing::Together { align, .. }) => align,
                _ => size,
            };
            let field = self.allocate(builder, size.into(), align);
            builder.store(arg, field, 0, Access::PLAIN);
        }
        buffer
    }
}
