//! Selects calls, returns and the function's entry, where values meet the calling convention.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::ssa::{self, Block, Call, Inst, Passing, TailCall, Terminator};
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, Recipe, Slot, SlotRole, Type, ValueId};
use smallvec::SmallVec;

use super::Selector;
use crate::abi::{ArgumentPlace, Arguments, result_registers};
use crate::machine::{Constrained, Constraint};

/// An instruction that puts a constant in a real register, once the allocator has made its own moves.
type LateConstant = (Opcode, Type, SmallVec<[Operand; 2]>);

impl Selector<'_> {
    /// An argument on the stack stays there, and is loaded for each use.
    pub(super) fn home_stack_arguments(&mut self) {
        let (function, places) = (
            self.function,
            Arguments::of_entry(self.function, self.backend.target).places,
        );
        for (index, (&param, place)) in function.blocks[BlockId::ENTRY]
            .params
            .iter()
            .zip(places)
            .enumerate()
        {
            let is_by_value = matches!(
                function.signature.passing(index),
                Some(Passing::ByValue { .. })
            );
            if let (ArgumentPlace::Stack(offset), false) = (place, is_by_value) {
                let size = self.container(param).bytes();
                self.homes[param] = Some(self.frame.slots.push(Slot {
                    role: SlotRole::Incoming,
                    size: size.into(),
                    align: size,
                    offset,
                }));
                self.facts.needs_no_home(param);
            }
        }
    }

    pub(super) fn entry(&mut self) {
        let (function, places) = (
            self.function,
            Arguments::of_entry(self.function, self.backend.target).places,
        );
        let mut operands = Constrained::new();
        for (&param, place) in function.blocks[BlockId::ENTRY].params.iter().zip(places) {
            match (place, self.homes[param]) {
                (ArgumentPlace::Register(register), _) => {
                    operands.push(self.arriving(param, register))
                }
                (_, Some(slot)) => {
                    operands.push((Operand::Incoming(slot, param), Constraint::Register))
                }
                _ => {}
            }
        }
        self.output.push(
            Opcode::Simple(Simple::Entry),
            self.address_type(),
            None,
            &operands,
            Some(RegSet::EMPTY),
        );
    }

    /// A value that appears in a real register. If no code needs it, it is named all the same, for the debugger.
    fn arriving(&mut self, value: ValueId, real: Reg) -> (Operand, Constraint) {
        let register = if self.is_needed(value) {
            self.own_register(value)
        } else {
            real
        };
        (
            Operand::Result(register, Some(value)),
            Constraint::Fixed(real),
        )
    }

    /// A value that has to be in a real register.
    fn leaving(
        &mut self,
        value: ValueId,
        real: Reg,
        late: &mut Vec<LateConstant>,
    ) -> (Operand, Constraint) {
        let ty = self.values.ty(value);
        let register = match self.constant(value) {
            Some((opcode, operand)) => {
                late.push((
                    opcode,
                    ty,
                    [Operand::Result(real, Some(value))]
                        .into_iter()
                        .chain(operand)
                        .collect(),
                ));
                real
            }
            None => self.register(value),
        };
        (
            Operand::Argument(register, ty.bits() as u16),
            Constraint::Fixed(real),
        )
    }

    fn emit_with_constants(
        &mut self,
        opcode: Opcode,
        operands: &Constrained,
        clobbers: RegSet,
        late: Vec<LateConstant>,
    ) {
        for (opcode, ty, operands) in late {
            self.emit_unallocated(opcode, ty, &operands);
        }
        self.output.push(
            opcode,
            self.address_type(),
            self.position,
            operands,
            Some(clobbers),
        );
    }

    /// The parameter whose address a function has to give back, as well as filling in what it points to.
    fn struct_return(&self) -> Option<ValueId> {
        let (index, _) = self
            .function
            .signature
            .passing
            .iter()
            .find(|(_, passing)| *passing == Passing::StructReturn)?;
        let convention = &self.backend.target.conventions[self.function.header.convention];
        let is_returned = self.function.results.is_empty() && convention.struct_return.is_none();
        is_returned.then(|| self.function.blocks[BlockId::ENTRY].params[*index as usize])
    }

    pub(super) fn return_results(&mut self, results: &[ValueId]) {
        let implicit = self.struct_return();
        let results = results.iter().chain(&implicit);
        let types = results.clone().map(|&result| self.values.ty(result));
        let registers =
            result_registers(self.backend.target, self.function.header.convention, types);
        let mut late = Vec::new();
        let pairs = results.zip(registers.expect("legalisation counts the results"));
        let operands = pairs
            .map(|(&result, register)| self.leaving(result, register, &mut late))
            .collect();
        self.emit_with_constants(
            Opcode::Simple(Simple::Return),
            &operands,
            RegSet::EMPTY,
            late,
        );
    }

    fn arguments(&self, call: &Call, args: &[ValueId]) -> Arguments {
        Arguments::assign(
            self.backend.target,
            call.convention,
            &call.signature,
            args.iter().map(|&arg| self.values.ty(arg)),
        )
    }

    /// The index of a call that can leave the function in place of the block's return.
    pub(super) fn tail_call(&self, block: &Block) -> Option<usize> {
        let Terminator::Return(returned) = &block.terminator else {
            return None;
        };
        let index = block.insts.iter().rposition(|inst| !inst.is_debug())?;
        let inst = &block.insts[index];
        let ssa::Opcode::Call(call) = &inst.opcode else {
            return None;
        };
        let is_possible = call.tail != TailCall::Never
            && inst.results().starts_with(returned)
            && call.convention == self.function.header.convention
            && self.arguments(call, &inst.args()[1..]).stack_size == 0
            && self.struct_return().is_none()
            && !self.facts.calls_setjmp;
        // Legalisation has checked one that is required.
        (is_possible || call.tail == TailCall::Required).then_some(index)
    }

    pub(super) fn call(&mut self, inst: &Inst, is_tail: bool) {
        let ssa::Opcode::Call(call) = &inst.opcode else {
            unreachable!("only calls are sent here")
        };
        let (target, machine) = (self.backend.target, self.backend.machine);
        let (callee, args) = (inst.args()[0], &inst.args()[1..]);
        let arguments = self.arguments(call, args);
        if !is_tail {
            self.store_stack_arguments(call, args, &arguments);
        }

        let (mut operands, mut late) = (Constrained::new(), Vec::new());
        let mut clobbers = if is_tail {
            RegSet::EMPTY
        } else {
            target.clobbered_by(call.convention)
        };
        for (real, register) in call
            .handler
            .and_then(|_| self.delivered.remove(&self.block))
            .unwrap_or_default()
        {
            clobbers = clobbers - RegSet::of(real);
            operands.push((Operand::Result(register, None), Constraint::Fixed(real)));
        }
        let results = if is_tail || call.handler.is_some() {
            &[]
        } else {
            inst.results()
        };
        let registers = result_registers(
            target,
            call.convention,
            results.iter().map(|&result| self.values.ty(result)),
        );
        for (&result, register) in results
            .iter()
            .zip(registers.expect("legalisation counts the results"))
        {
            if self.is_needed(result) {
                clobbers = clobbers - RegSet::of(register);
            }
            operands.push(self.arriving(result, register));
        }
        operands.push(match self.values.recipe(callee) {
            Recipe::Symbol(symbol, 0) => (Operand::Symbol(symbol), Constraint::Register),
            _ => {
                let is_free = |&&register: &&Reg| {
                    !arguments
                        .places
                        .contains(&ArgumentPlace::Register(register))
                };
                let real = machine
                    .callee_registers()
                    .iter()
                    .find(is_free)
                    .expect("a convention leaves one free");
                (
                    Operand::Register(self.register(callee)),
                    Constraint::Fixed(*real),
                )
            }
        });
        for (&arg, &place) in args.iter().zip(&arguments.places) {
            if let ArgumentPlace::Register(register) = place {
                operands.push(self.leaving(arg, register, &mut late));
            }
        }
        if is_tail && arguments.stack_size != 0 {
            self.replace_stack_arguments(args, &arguments);
        }
        if let (Some(_), Some(register)) = (
            call.signature.fixed_arguments,
            machine.float_count_register(),
        ) {
            let count = [
                Operand::Result(register, None),
                Operand::Immediate(arguments.register_counts[1] as i64),
            ];
            late.push((Opcode::Simple(Simple::Constant), Type::I32, count.into()));
        }
        let Call {
            convention,
            returns_twice,
            handler,
            ..
        } = **call;
        let opcode = Opcode::Call {
            convention,
            is_tail,
            returns_twice,
            handler,
        };
        self.emit_with_constants(opcode, &operands, clobbers, late);
    }

    /// Overwrites the function's own arguments, and so comes after all else that reads them.
    fn replace_stack_arguments(&mut self, args: &[ValueId], arguments: &Arguments) {
        let (params, mut moves) = (&self.function.blocks[BlockId::ENTRY].params, Vec::new());
        for (index, (&arg, &param)) in args.iter().zip(params).enumerate() {
            let is_copied = matches!(
                self.function.signature.passing(index),
                Some(Passing::ByValue { .. })
            );
            if let (ArgumentPlace::Stack(_), Some(slot)) =
                (arguments.places[index], self.homes[param])
                && !is_copied
                && arg != param
            {
                moves.push((
                    self.container(param),
                    [Operand::Slot(slot), Operand::Register(self.register(arg))],
                ));
            }
        }
        for (ty, operands) in moves {
            self.emit(Opcode::Simple(Simple::Move), ty, &operands);
        }
    }

    fn store_stack_arguments(&mut self, call: &Call, args: &[ValueId], arguments: &Arguments) {
        if arguments.stack_size == 0 {
            return;
        }
        let area = self
            .frame
            .slots
            .push(arguments.outgoing_slot(self.backend.target));
        for (index, (&arg, &place)) in args.iter().zip(&arguments.places).enumerate() {
            let is_copied = matches!(call.signature.passing(index), Some(Passing::ByValue { .. }));
            if let (ArgumentPlace::Stack(offset), false) = (place, is_copied) {
                let ty = self.container(arg);
                let source = self
                    .immediate(None, ty, arg)
                    .unwrap_or_else(|| Operand::Register(self.register(arg)));
                self.emit(
                    Opcode::Store,
                    ty,
                    &[
                        Operand::Memory(Address::new(Base::Slot(area), offset as i32)),
                        source,
                    ],
                );
            }
        }
    }
}
