//! Passes extra floats to and from functions, which is where their twins' types will not do.
//!
//! A *carrier* is the value that travels in a register in a float's stead: on a register machine an
//! `f32` whose low bits are a 16-bit float, and otherwise the twin. An `f80` travels on the stack
//! as an argument, and on the x87 as a result.

use ir_core::ssa::{Access, Call, Function, Inst, Opcode, Passing, Signature, Terminator};
use ir_core::target::{ConventionId, Target};
use ir_core::{BlockId, Error, Op, Type, ValueId, Values};
use smallvec::SmallVec;

use super::lowering::Lowering;
use super::twins::{needs_twin, set_twin, twin};
use crate::abi::{ArgumentPlace, Arguments};
use crate::legalise::edit::{all_insts, types_of};
use crate::legalise::scratch::Scratch;

pub(super) type ValueList = SmallVec<[ValueId; 4]>;

/// With more `f80` results than this, all of them come back in memory.
const MAX_X87_RESULTS: usize = 2;

fn carrier_type(ty: Type, target: &Target) -> Type {
    match ty {
        Type::F16 | Type::BF16 if target.features.has_registers => Type::F32,
        _ if needs_twin(ty, target) => ty.as_int(),
        _ => ty,
    }
}

/// Whether the `f80`s among results of these types come back on the x87.
fn returns_on_x87(types: impl Iterator<Item = Type>) -> bool {
    types.filter(|&ty| ty == Type::F80).count() <= MAX_X87_RESULTS
}

/// The types of the carriers of those results that do not come back on the x87.
pub(super) fn result_carriers(types: &[Type], target: &Target) -> Vec<Type> {
    let uses_x87 = returns_on_x87(types.iter().copied());
    let carried = types.iter().filter(|&&ty| !(uses_x87 && ty == Type::F80));
    carried.map(|&ty| carrier_type(ty, target)).collect()
}

/// Marks an argument as the address of an `f80` that is passed by value.
fn pass_in_memory(signature: &mut Signature, index: usize) {
    let index = index as u32;
    let by_value = Passing::ByValue {
        size: Scratch::CELL_SIZE,
        align: Scratch::CELL_SIZE,
    };
    signature.passing.retain(|(other, _)| *other != index);
    signature.passing.push((index, by_value));
    signature.passing.sort_by_key(|&(index, _)| index);
}

/// Refuses a function that takes or passes a struct of 16-bit floats on the stack. There the
/// members lie closer together than their carriers would.
pub(super) fn refuse_groups_on_stack(function: &Function, target: &Target) -> Result<(), Error> {
    if !target.features.has_registers {
        return Ok(());
    }
    let check = |convention, signature: &Signature, args: &[ValueId]| {
        if has_group_on_stack(&function.values, target, convention, signature, args) {
            return Err(Error::new(
                "a struct of 16-bit floats that finds no registers left is not supported",
            ));
        }
        Ok(())
    };
    let params = &function.blocks[BlockId::ENTRY].params;
    check(function.header.convention, &function.signature, params)?;
    for inst in all_insts(function) {
        if let Opcode::Call(call) = &inst.opcode {
            check(call.convention, &call.signature, &inst.args()[1..])
                .map_err(|error| inst.origin.blame(error))?;
        }
    }
    Ok(())
}

fn has_group_on_stack(
    values: &Values,
    target: &Target,
    convention: ConventionId,
    signature: &Signature,
    args: &[ValueId],
) -> bool {
    let is_16_bit_float = |&arg: &ValueId| matches!(values.ty(arg), Type::F16 | Type::BF16);
    signature.passing.iter().any(|&(index, passing)| {
        let index = index as usize;
        let is_group = matches!(passing, Passing::Together { count: 2.., .. });
        if !is_group || !args.get(index).is_some_and(is_16_bit_float) {
            return false;
        }
        let types = args.iter().map(|&arg| values.ty(arg));
        let arguments = Arguments::assign(target, convention, signature, types);
        matches!(arguments.places[index], ArgumentPlace::Stack(_))
    })
}

/// Lets the results of each required tail call pass through as they come, in their carriers or on
/// the x87, since no code can run after such a call.
pub(super) fn forward_tail_call_results(function: &mut Function, target: &Target) {
    if !function.results.iter().any(|&ty| needs_twin(ty, target)) {
        return;
    }
    let values = &mut function.values;
    for block in function.blocks.values_mut() {
        let Terminator::Return(returned) = &mut block.terminator else {
            continue;
        };
        let Some(last) = block.insts.iter_mut().rfind(|inst| !inst.is_debug()) else {
            continue;
        };
        if !last.is_required_tail_call() || returned[..] != *last.results() {
            continue;
        }
        let carrier_types = result_carriers(&types_of(values, last.results()), target);
        let carriers: ValueList = carrier_types.iter().map(|&ty| values.opaque(ty)).collect();
        *last = Inst::new(last.opcode.clone(), &carriers, last.args(), last.position)
            .with_origin(last.origin);
        *returned = carriers.into_iter().collect();
    }
}

/// Results, sorted by how they travel.
#[derive(Default)]
struct SortedResults {
    on_x87: ValueList,
    in_carriers: ValueList,
}

impl Lowering<'_, '_> {
    fn twin(&mut self, value: ValueId) -> ValueId {
        let target = self.context.target;
        twin(self.values(), value, target)
    }

    /// Puts an outgoing value in its carrier.
    fn pack(&mut self, value: ValueId) -> ValueId {
        let twin = self.twin(value);
        let ty = carrier_type(self.ty(value), self.context.target);
        if self.ty(twin) == ty {
            return twin;
        }
        let bits = self.builder.resize(twin, ty.as_int(), false);
        self.builder.compute(Op::Bitcast, ty, &[bits])
    }

    /// Makes the carrier of an incoming value. The caller has to define it, and then unpack it.
    fn new_carrier(&mut self, value: ValueId) -> ValueId {
        let ty = carrier_type(self.ty(value), self.context.target);
        if ty == self.ty(value) {
            return value;
        }
        self.values().opaque(ty)
    }

    /// Takes the twin of an incoming value out of its carrier.
    fn unpack(&mut self, value: ValueId, carrier: ValueId) {
        if carrier == value {
            return;
        }
        let bits_type = self.ty(carrier).as_int();
        let bits = self.builder.compute(Op::Bitcast, bits_type, &[carrier]);
        let twin = self.builder.resize(bits, self.ty(value).as_int(), false);
        set_twin(self.values(), value, twin);
    }

    /// Replaces each of the function's parameters with its carrier, or an `f80` with its address.
    pub(super) fn receive_parameters(&mut self) {
        let params = self.builder.function.blocks[BlockId::ENTRY].params.clone();
        for (index, param) in params.into_iter().enumerate() {
            let received = if self.ty(param) == Type::F80 {
                pass_in_memory(&mut self.builder.function.signature, index);
                let address_type = self.context.target.address_type();
                let address = self.values().opaque(address_type);
                let bits = self
                    .builder
                    .load(Type::F80.as_int(), address, 0, Access::PLAIN);
                self.unpack(param, bits);
                address
            } else {
                let carrier = self.new_carrier(param);
                self.unpack(param, carrier);
                carrier
            };
            self.builder.function.blocks[BlockId::ENTRY].params[index] = received;
        }
    }

    fn sort_results(&self, results: &[ValueId], uses_x87: bool) -> SortedResults {
        let mut sorted = SortedResults::default();
        for &result in results {
            if uses_x87 && self.ty(result) == Type::F80 {
                sorted.on_x87.push(result);
            } else {
                sorted.in_carriers.push(result);
            }
        }
        sorted
    }

    /// If the builder's block returns, makes it return its results in carriers and on the x87.
    pub(super) fn return_results(&mut self) {
        let block = self.builder.block;
        let function = &*self.builder.function;
        let Terminator::Return(results) = &function.blocks[block].terminator else {
            return;
        };
        let uses_x87 = returns_on_x87(function.results.iter().copied());
        let results = self.sort_results(results, uses_x87);
        // The first result ends up on top.
        for &result in results.on_x87.iter().rev() {
            let twin = self.twin(result);
            self.push_x87(twin);
        }
        let carriers = results.in_carriers.iter().map(|&result| self.pack(result));
        let terminator = Terminator::Return(carriers.collect());
        self.builder.function.blocks[block].terminator = terminator;
    }

    /// Emits a call again. `operands` are the callee and then the arguments.
    pub(super) fn call_with_carriers(
        &mut self,
        mut call: Box<Call>,
        results: &[ValueId],
        operands: &[ValueId],
    ) {
        let operands = self.pack_operands(&mut call.signature, operands);
        let uses_x87 = returns_on_x87(results.iter().map(|&result| self.ty(result)));
        let SortedResults {
            on_x87,
            in_carriers,
        } = self.sort_results(results, uses_x87);
        let carriers: ValueList = in_carriers
            .iter()
            .map(|&result| self.new_carrier(result))
            .collect();
        self.builder.push(Opcode::Call(call), &carriers, &operands);
        for (result, carrier) in in_carriers.into_iter().zip(carriers) {
            self.unpack(result, carrier);
        }
        for result in on_x87 {
            let bits = self.pop_x87(Type::F80.as_int());
            self.unpack(result, bits);
        }
    }

    /// Puts a call's operands in their carriers, and each `f80` in a scratch cell of its own.
    fn pack_operands(&mut self, signature: &mut Signature, operands: &[ValueId]) -> ValueList {
        let mut packed: ValueList = operands.iter().map(|&operand| self.pack(operand)).collect();
        let packed_args = &mut packed[1..];
        let mut used_cells = 0;
        for (index, &arg) in operands[1..].iter().enumerate() {
            if self.ty(arg) != Type::F80 {
                continue;
            }
            let cell = self.cell(used_cells);
            used_cells += 1;
            self.builder
                .store(packed_args[index], cell, 0, Access::PLAIN);
            packed_args[index] = cell;
            pass_in_memory(signature, index);
        }
        packed
    }
}
