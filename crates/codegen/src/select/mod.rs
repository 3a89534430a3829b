//! Instruction selection: legal SSA becomes machine instructions over virtual registers.
//!
//! Blocks and instructions are visited last to first. A pure instruction is selected only if some user has
//! asked for its value in a register, so one that all its users folded costs nothing, and stays behind as a
//! recipe. Constants are made afresh at each use.

mod arithmetic;
mod calls;
mod exits;
mod facts;
mod invokes;
mod operands;
mod output;
mod slow_path;
mod threads;

use facts::Facts;
use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::source::PositionId;
use ir_core::ssa::{self, Access, Inst, Intrinsic};
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, Frame, SecondaryMap, SlotId, Type, ValueId, Values};
pub(crate) use output::{Selected, SelectedInst, is_virtual};

use rustc_hash::FxHashMap;
use slow_path::SlowPath;

use crate::Backend;
use crate::machine::{Constrained, Constraint};
use crate::order::Order;

pub(crate) fn select(function: &mut ssa::Function, order: &Order, backend: Backend) -> Selected {
    let mut frame = std::mem::take(&mut function.frame);
    let mut selector = Selector {
        function,
        values: &function.values,
        frame: &mut frame,
        backend,
        order,
        delivered: FxHashMap::default(),
        facts: Facts::of(function, order),
        registers: SecondaryMap::with_capacity(function.values.len()),
        homes: SecondaryMap::new(),
        slow_path: None,
        output: Selected::new(function.blocks.len()),
        block: BlockId::ENTRY,
        epoch: 0,
        position: None,
    };
    let is_tail_call = |block, index| selector.tail_call(&function.blocks[block]) == Some(index);
    selector.slow_path = SlowPath::of(function, order, is_tail_call);
    selector.home_stack_arguments();
    for &block in order.blocks.iter().rev() {
        selector.block(block);
    }
    let selected = selector.output.finish();
    function.frame = frame;
    selected
}

struct Selector<'a> {
    function: &'a ssa::Function,
    values: &'a Values,
    frame: &'a mut Frame,
    backend: Backend<'a>,
    order: &'a Order,
    /// For each block that ends with a call.
    delivered: FxHashMap<BlockId, invokes::Delivered>,
    facts: Facts,
    /// The register of each value that a later instruction has asked for.
    registers: SecondaryMap<ValueId, Option<Reg>>,
    /// Values that live in a slot of their own, and are reloaded for each use.
    homes: SecondaryMap<ValueId, Option<SlotId>>,
    slow_path: Option<SlowPath>,
    output: Selected,
    block: BlockId,
    /// As [`facts::Definition::epoch`], for the instruction being selected.
    epoch: u32,
    position: Option<PositionId>,
}

impl Selector<'_> {
    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let mut insts = &block.insts[..];
        self.block = id;
        self.epoch = insts.iter().filter(|inst| facts::has_effect(inst)).count() as u32;
        self.output.begin_block();
        match self.tail_call(block) {
            Some(index) => {
                self.position = insts[index].position;
                self.call(&insts[index], true);
                insts = &insts[..index];
                self.epoch -= 1;
            }
            None => {
                self.position = block.terminator_position;
                self.exit(block);
            }
        }
        self.output.end_group();
        for inst in insts.iter().rev() {
            self.epoch -= u32::from(facts::has_effect(inst));
            self.position = inst.position;
            if !inst.is_removable() || self.is_needed(inst.results()[0]) {
                self.inst(inst);
                if inst.handler().is_none() {
                    self.store_homes(inst.results());
                }
                self.output.end_group();
            }
        }
        self.position = None;
        if id == BlockId::ENTRY {
            self.entry();
        } else {
            self.output.blocks[id].params = block
                .params
                .iter()
                .map(|&param| self.own_register(param))
                .collect();
        }
        self.receive_results();
        self.store_homes(&block.params);
        for (value, copy) in self
            .slow_path
            .take_if(|path| path.start == id)
            .map(|path| path.copied)
            .unwrap_or_default()
        {
            let original = Operand::Register(self.own_register(value));
            self.define_in(
                copy,
                Opcode::Simple(Simple::Move),
                self.container(value),
                None,
                &[original],
            );
        }
        self.output.end_group();
        self.output.end_block(id);
    }

    fn inst(&mut self, inst: &Inst) {
        match (&inst.opcode, inst.results(), inst.args()) {
            (ssa::Opcode::Compute, &[result], _) => self.compute(result),
            (&ssa::Opcode::Load(access), &[result], &[address]) => {
                let opcode = if access.order >= ssa::Order::AcquireRelease {
                    Opcode::Simple(Simple::AcquireLoad)
                } else {
                    Opcode::Load
                };
                let memory = Operand::Memory(self.address(address));
                self.define(opcode, self.values.ty(result), result, &[memory]);
            }
            (&ssa::Opcode::Store(access), _, &[value, address]) => {
                self.store(value, address, access)
            }
            (ssa::Opcode::Call(_), ..) => self.call(inst, false),
            (&ssa::Opcode::Atomic(atomic, access), ..) => self.atomic(atomic, access, inst),
            (ssa::Opcode::Intrinsic(Intrinsic::ThreadOffset), ..) => self.thread_offset(inst),
            (ssa::Opcode::Intrinsic(Intrinsic::X87), _, &[number, address]) => {
                let number = self
                    .values
                    .as_signed(number)
                    .expect("the verifier wants a constant");
                let operands = [
                    Operand::Immediate(number),
                    Operand::Memory(self.address(address)),
                ];
                self.emit(Opcode::Simple(Simple::X87), Type::F80, &operands);
            }
            (ssa::Opcode::Intrinsic(Intrinsic::Caught), caught, _) => {
                self.receive_exception(caught)
            }
            (&ssa::Opcode::Intrinsic(intrinsic), results, args) => {
                self.intrinsic(intrinsic, results.first(), args)
            }
            (ssa::Opcode::Keep, _, &[value]) => self.keep(value),
            (&ssa::Opcode::Bind(binding), ..) => {
                self.emit_unallocated(Opcode::Bind(binding), Type::I64, &[])
            }
            (&ssa::Opcode::Label(label), ..) => {
                self.emit_unallocated(Opcode::Label(label), Type::I64, &[])
            }
            _ => unreachable!("the verifier checks the shape of {inst:?}"),
        }
    }

    fn store(&mut self, value: ValueId, address: ValueId, access: Access) {
        if access == Access::PLAIN && self.update_in_place(value, address) {
            return;
        }
        let ty = self.values.ty(value);
        let (source, ty) = match self.immediate(None, ty.as_int(), value) {
            Some(immediate) => (immediate, ty.as_int()),
            None => (Operand::Register(self.register(value)), ty),
        };
        let opcode = match access.order {
            ssa::Order::Sequential => Opcode::Simple(Simple::SequentialStore),
            ssa::Order::AcquireRelease => Opcode::Simple(Simple::ReleaseStore),
            _ => Opcode::Store,
        };
        let memory = Operand::Memory(self.address(address));
        self.emit(opcode, ty, &[memory, source]);
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, result: Option<&ValueId>, args: &[ValueId]) {
        let opcode = Opcode::Simple(match intrinsic {
            Intrinsic::Allocate => Simple::Allocate,
            Intrinsic::SaveStack => Simple::SaveStack,
            Intrinsic::RestoreStack => Simple::RestoreStack,
            Intrinsic::FrameAddress => Simple::FrameAddress,
            Intrinsic::ReturnAddress => Simple::ReturnAddress,
            Intrinsic::Trap => Simple::Trap,
            Intrinsic::Breakpoint => Simple::Breakpoint,
            Intrinsic::Nop => Simple::Nop,
            Intrinsic::Pause => Simple::Pause,
            Intrinsic::ThreadPointer => Simple::ThreadPointer,
            _ => unreachable!("legalisation expands `{intrinsic}`"),
        });
        let (operand, ty) = (
            args.first()
                .map(|&arg| Operand::Register(self.register(arg))),
            self.address_type(),
        );
        match result {
            Some(&result) => self.define(opcode, ty, result, operand.as_slice()),
            None => self.emit(opcode, ty, operand.as_slice()),
        }
    }

    fn store_homes(&mut self, defined: &[ValueId]) {
        for &value in defined {
            if let (Some(slot), true) = (self.homes[value], self.facts.outlives_setjmp(value)) {
                let register = self.own_register(value);
                let operands = [Operand::Slot(slot), Operand::Register(register)];
                self.emit(
                    Opcode::Simple(Simple::Move),
                    self.container(value),
                    &operands,
                );
            }
        }
    }

    fn keep(&mut self, value: ValueId) {
        let value = self.source(value);
        if !self.values.recipe(value).is_constant() && self.home(value).is_none() {
            let operand = (
                Operand::Register(self.register(value)),
                Constraint::Anywhere,
            );
            self.output.push(
                Opcode::Simple(Simple::Keep),
                self.address_type(),
                None,
                &[operand],
                Some(RegSet::EMPTY),
            );
        }
    }

    fn address_type(&self) -> Type {
        self.backend.target.address_type()
    }

    /// The type at which a value is moved: an integer takes all of its register along.
    fn container(&self, value: ValueId) -> Type {
        let ty = self.values.ty(value);
        if ty.is_float() {
            ty
        } else {
            self.address_type()
        }
    }

    /// Emits an instruction whose result is `value`.
    fn define(&mut self, opcode: Opcode, ty: Type, value: ValueId, inputs: &[Operand]) {
        let register = self.own_register(value);
        self.define_in(register, opcode, ty, Some(value), inputs);
    }

    fn define_in(
        &mut self,
        register: Reg,
        opcode: Opcode,
        ty: Type,
        value: Option<ValueId>,
        inputs: &[Operand],
    ) {
        let operands = [Operand::Result(register, value)]
            .into_iter()
            .chain(inputs.iter().copied());
        self.emit(
            opcode,
            ty,
            &operands.collect::<smallvec::SmallVec<[_; 5]>>(),
        );
    }

    fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Operand]) {
        let mut constrained = operands
            .iter()
            .map(|&operand| (operand, Constraint::Register))
            .collect();
        self.backend.machine.constrain(opcode, ty, &mut constrained);
        self.output
            .push(opcode, ty, self.position, &constrained, Some(RegSet::EMPTY));
    }

    /// Emits an instruction that the register allocator does not see.
    fn emit_unallocated(&mut self, opcode: Opcode, ty: Type, operands: &[Operand]) {
        let constrained = operands
            .iter()
            .map(|&operand| (operand, Constraint::Register));
        self.output.push(
            opcode,
            ty,
            self.position,
            &constrained.collect::<Constrained>(),
            None,
        );
    }
}
