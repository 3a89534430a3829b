//! Results for which a convention has too few registers.
//!
//! They come back in memory, laid out like a struct, at an address that the caller passes as a
//! hidden first argument.

use std::mem;

use ir_core::ssa::{
    Access, Builder, Function, Inst, Opcode, Passing, Signature, TailCall, Terminator,
};
use ir_core::target::Target;
use ir_core::{BlockId, Op, Slot, SlotRole, Type, ValueId};

use super::edit::{add_slot, all_insts, builder_at, builder_at_exit, rewrite, types_of};
use super::tail_calls;
use crate::abi::result_registers;

/// The alignment of the widest vector that a callee may store.
const MAX_RESULT_ALIGN: u64 = 64;

/// Where each of several results lies in the memory that they come back in.
pub(crate) struct ResultLayout {
    offsets: Vec<i64>,
    pub(crate) size: u64,
}

impl ResultLayout {
    /// Gives each result a size that is a power of two, and aligns it to that.
    pub(crate) fn of(types: &[Type]) -> Self {
        let mut offsets = Vec::with_capacity(types.len());
        let mut size = 0u64;
        for ty in types {
            let bytes = u64::from(ty.bytes().next_power_of_two());
            let offset = size.next_multiple_of(bytes);
            offsets.push(offset as i64);
            size = offset + bytes;
        }
        Self { offsets, size }
    }

    /// If a block returns, makes it store its results at `address` and return nothing.
    pub(crate) fn store_returned(&self, function: &mut Function, block: BlockId, address: ValueId) {
        let Terminator::Return(results) = &mut function.blocks[block].terminator else {
            return;
        };
        let results = mem::take(results);
        let mut builder = builder_at_exit(function, block);
        for (result, &offset) in results.into_iter().zip(&self.offsets) {
            builder.store(result, address, offset, Access::PLAIN);
        }
    }

    /// Defines the results of a call by loading them from `address`.
    pub(crate) fn load(&self, builder: &mut Builder, results: &[ValueId], address: ValueId) {
        for (&result, &offset) in results.iter().zip(&self.offsets) {
            let field = builder.binary_with(Op::Add, address, offset);
            builder.push(Opcode::Load(Access::PLAIN), &[result], &[field]);
        }
    }
}

/// Rewrites a register machine's function and its calls, wherever their results do not fit.
pub(super) fn return_in_memory(function: &mut Function, target: &Target) {
    let own_types = function.results.iter().copied();
    if result_registers(target, function.header.convention, own_types).is_none() {
        store_own_results(function, target);
    }
    if !all_insts(function).any(|inst| returns_in_memory(function, inst, target)) {
        return;
    }
    rewrite(function, |builder, inst| {
        if returns_in_memory(builder.function, &inst, target) {
            call_and_load_results(builder, &inst, target);
        } else {
            builder.append(inst);
        }
    });
}

/// Whether an instruction is a call whose results do not fit in registers.
fn returns_in_memory(function: &Function, inst: &Inst, target: &Target) -> bool {
    let Opcode::Call(call) = &inst.opcode else {
        return false;
    };
    let types = inst
        .results()
        .iter()
        .map(|&result| function.values.ty(result));
    result_registers(target, call.convention, types).is_none()
}

fn add_hidden_argument(signature: &mut Signature) {
    let passing = &mut signature.passing;
    // A convention has one place for such an address, so any other travels as a plain argument.
    passing.retain(|(_, how)| !matches!(how, Passing::StructReturn));
    for (index, _) in passing.iter_mut() {
        *index += 1;
    }
    passing.insert(0, (0, Passing::StructReturn));
    if let Some(count) = &mut signature.fixed_arguments {
        *count += 1;
    }
}

/// Gives the function the hidden parameter, and has each return store its results there.
fn store_own_results(function: &mut Function, target: &Target) {
    let layout = ResultLayout::of(&function.results);
    function.results.clear();
    let address = function.values.opaque(target.address_type());
    function.blocks[BlockId::ENTRY].params.insert(0, address);
    add_hidden_argument(&mut function.signature);
    for id in function.blocks.keys() {
        let block = &mut function.blocks[id];
        let Some(tail_call) = tail_calls::ending_call(block) else {
            layout.store_returned(function, id, address);
            continue;
        };
        // The callee of a required tail call stores the results itself.
        let inst = block.insts.remove(tail_call);
        block.insts.truncate(tail_call);
        block.terminator = Terminator::Return(Default::default());
        let mut builder = builder_at(function, id, inst.position);
        call_with_address(&mut builder, &inst, address);
    }
}

/// Emits a call again, with the hidden argument and without results.
fn call_with_address(builder: &mut Builder, inst: &Inst, address: ValueId) {
    let Opcode::Call(mut call) = inst.opcode.clone() else {
        unreachable!("only calls are sent here")
    };
    add_hidden_argument(&mut call.signature);
    // The address may point into the caller's frame.
    if call.tail == TailCall::Allowed {
        call.tail = TailCall::Never;
    }
    let callee = inst.args()[0];
    let operands = [&[callee, address], &inst.args()[1..]].concat();
    builder.push(Opcode::Call(call), &[], &operands);
}

fn call_and_load_results(builder: &mut Builder, inst: &Inst, target: &Target) {
    let types = types_of(&builder.function.values, inst.results());
    let layout = ResultLayout::of(&types);
    // The callee may store a vector with instructions that need its whole alignment.
    let align = layout.size.next_power_of_two().min(MAX_RESULT_ALIGN);
    let slot = Slot::new(SlotRole::Local, layout.size, align as u32);
    let address = add_slot(builder.function, slot, target.address_type());
    call_with_address(builder, inst, address);
    layout.load(builder, inst.results(), address);
}
