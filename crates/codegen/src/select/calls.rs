//! Selects calls, tail calls and returns, which pass values in fixed registers and on the stack.
//!
//! A constant argument gets no virtual register. A hidden instruction puts it straight into its
//! physical register, after the allocator's moves and just before the call.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::ssa::{self, Call, Inst};
use ir_core::target::{ConventionId, Reg, RegSet};
use ir_core::{BlockId, Recipe, Type, ValueId};
use smallvec::SmallVec;

use super::entry::is_by_value;
use super::operands::Materialisation;
use super::selector::Selector;
use super::tail_calls::returned_struct_address;
use crate::abi::{ArgumentPlace, Arguments, result_registers};
use crate::machine::{ConstrainedOperand, OperandList};

/// A call or a return whose operands are being collected.
#[derive(Default)]
struct Pending {
    operands: OperandList,
    clobbers: RegSet,
    constants: Vec<LateConstant>,
}

impl Pending {
    fn constant_registers(&self) -> RegSet {
        self.constants.iter().map(|each| each.register).collect()
    }
}

/// A constant that goes into a physical register after the allocator's moves.
struct LateConstant {
    ty: Type,
    register: Reg,
    value: Option<ValueId>,
    materialisation: Materialisation,
}

impl Selector<'_> {
    pub(super) fn return_results(&mut self, results: &[ValueId]) {
        let struct_return = returned_struct_address(self.function, self.context.target);
        let results = match &struct_return {
            Some(address) => std::slice::from_ref(address),
            None => results,
        };
        let registers = self.result_registers(self.function.header.convention, results);
        let mut pending = Pending::default();
        for (&result, physical) in results.iter().zip(registers) {
            self.add_register_argument(result, physical, &mut pending);
        }
        self.emit_pending(Opcode::Simple(Simple::Return), &pending);
    }

    /// Selects a call. Its operands are the results, the callee and the register arguments.
    pub(super) fn call(&mut self, inst: &Inst, is_tail: bool) {
        let ssa::Opcode::Call(call) = &inst.opcode else {
            unreachable!("the instruction is a call")
        };
        let callee = inst.args()[0];
        let args = &inst.args()[1..];
        let arguments = self.assign_arguments(call, args);

        let mut pending = Pending::default();
        if !is_tail {
            self.store_stack_arguments(call, args, &arguments);
            pending.clobbers = self.context.target.clobbered_by(call.convention);
        }
        if call.handler.is_some() {
            self.add_invoke_outputs(&mut pending);
        } else if !is_tail {
            self.add_results(call.convention, inst.results(), &mut pending);
        }
        let callee = self.callee_operand(callee, &arguments);
        pending.operands.push(callee);
        for (&arg, &place) in args.iter().zip(&arguments.places) {
            if let ArgumentPlace::Register(physical) = place {
                self.add_register_argument(arg, physical, &mut pending);
            }
        }
        if is_tail && arguments.stack_size != 0 {
            self.overwrite_incoming_arguments(args, &arguments);
        }
        if call.signature.fixed_arguments.is_some() {
            self.add_float_count(&arguments, &mut pending);
        }
        if !is_tail {
            // The allocator does not see the constants, and must keep nothing in their registers.
            let preserved = self.context.target.conventions[call.convention].preserved;
            pending.clobbers = pending.clobbers | (pending.constant_registers() & preserved);
        }

        let opcode = Opcode::Call {
            convention: call.convention,
            is_tail,
            returns_twice: call.returns_twice,
            is_untracked: call.is_untracked,
            handler: call.handler,
        };
        self.emit_pending(opcode, &pending);
    }

    fn assign_arguments(&self, call: &Call, args: &[ValueId]) -> Arguments {
        let types = args.iter().map(|&arg| self.values.ty(arg));
        Arguments::assign(self.context.target, call.convention, &call.signature, types)
    }

    /// The physical register of each result.
    pub(super) fn result_registers(
        &self,
        convention: ConventionId,
        results: &[ValueId],
    ) -> SmallVec<[Reg; 2]> {
        let types = results.iter().map(|&result| self.values.ty(result));
        let registers = result_registers(self.context.target, convention, types);
        registers.expect("legalisation leaves only results that fit in registers")
    }

    fn add_results(&mut self, convention: ConventionId, results: &[ValueId], call: &mut Pending) {
        let registers = self.result_registers(convention, results);
        for (&result, physical) in results.iter().zip(registers) {
            // An instruction may not both define and clobber a register.
            if self.is_needed(result) {
                call.clobbers = call.clobbers - RegSet::of(physical);
            }
            call.operands.push(self.fixed_result(result, physical));
        }
    }

    /// Makes a call that may unwind write the registers that its successors read.
    fn add_invoke_outputs(&mut self, call: &mut Pending) {
        let Some(outputs) = self.invoke_outputs.remove(&self.block) else {
            return;
        };
        for output in outputs {
            call.clobbers = call.clobbers - RegSet::of(output.physical);
            let result = Operand::Result(output.register, None);
            let result = ConstrainedOperand::fixed(result, output.physical);
            call.operands.push(result);
        }
    }

    /// A symbol for a direct call. Otherwise a fixed register that carries no argument.
    fn callee_operand(&mut self, callee: ValueId, arguments: &Arguments) -> ConstrainedOperand {
        if let Recipe::Symbol(symbol, 0) = self.values.recipe(callee) {
            return ConstrainedOperand::new(Operand::Symbol(symbol));
        }
        let is_free = |&&register: &&Reg| {
            let place = ArgumentPlace::Register(register);
            !arguments.places.contains(&place)
        };
        let candidates = self.context.machine.callee_registers();
        let physical = candidates.iter().find(is_free);
        let physical = *physical.expect("a checked convention leaves one free");
        ConstrainedOperand::fixed(self.register_operand(callee), physical)
    }

    /// Passes a value to a callee, or back to the caller, in a physical register.
    fn add_register_argument(&mut self, value: ValueId, physical: Reg, pending: &mut Pending) {
        let ty = self.values.ty(value);
        let register = match self.materialisation(value) {
            Some(materialisation) => {
                pending.constants.push(LateConstant {
                    ty,
                    register: physical,
                    value: Some(value),
                    materialisation,
                });
                physical
            }
            None => self.register(value),
        };
        let argument = Operand::Argument(register, ty.bits() as u16);
        let argument = ConstrainedOperand::fixed(argument, physical);
        pending.operands.push(argument);
    }

    /// Selects a move of a vector register's upper parts. `args` are the register's number, the
    /// count of its parts, and an address.
    pub(super) fn move_upper(&mut self, opcode: Simple, args: &[ValueId]) {
        let [register, count] = [args[0], args[1]].map(|arg| {
            let number = self.values.as_signed(arg);
            Operand::Immediate(number.expect("the verifier requires a constant"))
        });
        let operands = [register, count, self.register_operand(args[2])];
        self.emit(Opcode::Simple(opcode), self.address_type(), &operands);
    }

    /// Tells a variadic callee how many float registers carry arguments, if the machine does so.
    fn add_float_count(&self, arguments: &Arguments, call: &mut Pending) {
        let Some(register) = self.context.machine.float_count_register() else {
            return;
        };
        let count = arguments.register_counts.float as i64;
        call.constants.push(LateConstant {
            ty: Type::I32,
            register,
            value: None,
            materialisation: Materialisation::constant(count),
        });
    }

    fn emit_pending(&mut self, opcode: Opcode, pending: &Pending) {
        for constant in &pending.constants {
            let Materialisation { opcode, input } = constant.materialisation;
            let result = Operand::Result(constant.register, constant.value);
            let operands: &[Operand] = match input {
                Some(input) => &[result, input],
                None => &[result],
            };
            self.emit_hidden(opcode, constant.ty, operands);
        }
        let ty = self.address_type();
        let operands = &pending.operands;
        let output = &mut self.output;
        output.push(opcode, ty, self.position, operands, pending.clobbers);
    }

    /// Stores the stack arguments of an ordinary call in an outgoing slot.
    fn store_stack_arguments(&mut self, call: &Call, args: &[ValueId], arguments: &Arguments) {
        if arguments.stack_size == 0 {
            return;
        }
        let slot = arguments.outgoing_slot(self.context.target);
        let slot = self.frame.slots.push(slot);
        for (index, &arg) in args.iter().enumerate() {
            let ArgumentPlace::Stack(offset) = arguments.places[index] else {
                continue;
            };
            if is_by_value(&call.signature, index) {
                continue;
            }
            let ty = self.move_type(arg);
            let source = match self.store_immediate(ty, arg) {
                Some(immediate) => immediate,
                None => self.register_operand(arg),
            };
            let memory = Operand::Memory(Address::new(Base::Slot(slot), offset as i32));
            self.emit(Opcode::Store, ty, &[memory, source]);
        }
    }

    /// Stores the stack arguments of a tail call over the function's own. This has to come after
    /// everything else that reads those, and loads all new arguments before it stores the first.
    fn overwrite_incoming_arguments(&mut self, args: &[ValueId], arguments: &Arguments) {
        let params = &self.function.blocks[BlockId::ENTRY].params;
        let mut stores = Vec::new();
        for (index, (&arg, &param)) in args.iter().zip(params).enumerate() {
            let is_on_stack = matches!(arguments.places[index], ArgumentPlace::Stack(_));
            if !is_on_stack || arg == param || is_by_value(&self.function.signature, index) {
                continue;
            }
            if let Some(slot) = self.pinned_slots[param] {
                let operands = [Operand::Slot(slot), self.register_operand(arg)];
                stores.push((self.move_type(param), operands));
            }
        }
        for (ty, operands) in stores {
            self.emit(Opcode::Simple(Simple::Move), ty, &operands);
        }
    }
}
