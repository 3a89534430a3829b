//! The state of instruction selection, and the ways to emit an instruction.
//!
//! A value is *pinned* if it lives in a slot of its own and is reloaded for each use. That is so
//! for arguments on the stack, for values that may be needed after `setjmp` returns again, and for
//! those that `pressure` picks.
//!
//! Invariant: when selection reaches a definition, it has seen all its uses, so
//! [`Selector::is_needed`] is final for that value.

use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::source::PositionId;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, Frame, SecondaryMap, SlotId, Type, ValueId, Values, ssa};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::facts::{Epoch, Facts};
use super::loop_constants::LoopConstants;
use super::output::Output;
use super::slow_path::SlowPath;
use crate::machine::{AddressLimits, ConstrainedOperand, MachineContext, OperandList};
use crate::order::Order;
use crate::regions::Regions;

pub(super) struct Selector<'a> {
    pub(super) function: &'a ssa::Function,
    pub(super) values: &'a Values,
    pub(super) frame: &'a mut Frame,
    pub(super) order: &'a Order,
    pub(super) context: MachineContext<'a>,
    pub(super) address_limits: AddressLimits,
    pub(super) facts: Facts,
    pub(super) regions: Regions,

    /// The virtual register of each value that a later instruction has asked for.
    registers: SecondaryMap<ValueId, Option<Reg>>,
    /// The slot of each pinned value.
    pub(super) pinned_slots: SecondaryMap<ValueId, Option<SlotId>>,
    /// For each block that ends in a call that may unwind, what its successors read of the call.
    pub(super) invoke_outputs: FxHashMap<BlockId, SmallVec<[InvokeOutput; 2]>>,
    /// For each block that leads into a loop, the constants that it has to make for that loop.
    pub(super) loop_constants: FxHashMap<BlockId, LoopConstants>,
    pub(super) slow_path: Option<SlowPath>,
    pub(super) output: Output,

    /// The block, epoch and source position of the instruction being selected.
    pub(super) block: BlockId,
    pub(super) epoch: Epoch,
    pub(super) position: Option<PositionId>,
    /// The instructions of the block that come before it.
    pub(super) earlier: &'a [ssa::Inst],
    /// A load that has been folded into an instruction of another line, until selection reaches it.
    pub(super) load_to_mark: Option<ValueId>,
}

/// A physical register that a call writes and its successors read.
#[derive(Clone, Copy)]
pub(super) struct InvokeOutput {
    pub(super) physical: Reg,
    /// The virtual register that stands for it on the edges.
    pub(super) register: Reg,
}

impl<'a> Selector<'a> {
    pub(super) fn new(
        function: &'a ssa::Function,
        frame: &'a mut Frame,
        order: &'a Order,
        context: MachineContext<'a>,
    ) -> Self {
        Self {
            function,
            values: &function.values,
            regions: Regions::of(function, frame, &order.blocks),
            frame,
            order,
            context,
            address_limits: context.machine.address_limits(),
            facts: Facts::of(function, order),
            registers: SecondaryMap::with_capacity(function.values.len()),
            pinned_slots: SecondaryMap::new(),
            invoke_outputs: FxHashMap::default(),
            loop_constants: FxHashMap::default(),
            slow_path: None,
            output: Output::for_function(function),
            block: BlockId::ENTRY,
            epoch: Epoch::FIRST,
            position: None,
            earlier: &[],
            load_to_mark: None,
        }
    }

    /// Whether some later instruction reads the value from its register or its slot.
    pub(super) fn is_needed(&self, value: ValueId) -> bool {
        self.registers[value].is_some() || self.pinned_slots[value].is_some()
    }

    /// The virtual register that the value's definition writes. Asking makes the value needed.
    pub(super) fn own_register(&mut self, value: ValueId) -> Reg {
        let new_register = || self.output.new_register(self.values.ty(value));
        *self.registers[value].get_or_insert_with(new_register)
    }

    pub(super) fn address_type(&self) -> Type {
        self.context.target.address_type()
    }

    /// The type at which a value is moved. An integer takes its whole register along.
    pub(super) fn move_type(&self, value: ValueId) -> Type {
        let ty = self.values.ty(value);
        if ty.is_float() {
            ty
        } else {
            self.address_type()
        }
    }

    /// Emits an instruction whose result is `value`, in that value's own register.
    pub(super) fn define(&mut self, opcode: Opcode, ty: Type, value: ValueId, inputs: &[Operand]) {
        let result = Operand::Result(self.own_register(value), Some(value));
        self.emit_with_result(opcode, ty, result, inputs);
    }

    pub(super) fn emit_with_result(
        &mut self,
        opcode: Opcode,
        ty: Type,
        result: Operand,
        inputs: &[Operand],
    ) {
        let mut operands = SmallVec::<[Operand; 5]>::new();
        operands.push(result);
        operands.extend_from_slice(inputs);
        self.emit(opcode, ty, &operands);
    }

    /// Emits a move of `value` between registers and slots.
    pub(super) fn emit_move(&mut self, value: ValueId, to: Operand, from: Operand) {
        let ty = self.move_type(value);
        self.emit(Opcode::Simple(Simple::Move), ty, &[to, from]);
    }

    /// Emits an instruction with the constraints that the machine puts on it.
    pub(super) fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Operand]) {
        let mut operands = with_default_constraints(operands);
        self.context.machine.constrain(opcode, ty, &mut operands);
        let position = self.position;
        let clobbers = RegSet::EMPTY;
        self.output.push(opcode, ty, position, &operands, clobbers);
    }

    /// Emits an instruction that takes no bytes, and only constrains the register allocator.
    pub(super) fn emit_pseudo(&mut self, opcode: Simple, operands: &[ConstrainedOperand]) {
        let opcode = Opcode::Simple(opcode);
        let ty = self.address_type();
        self.output.push(opcode, ty, None, operands, RegSet::EMPTY);
    }

    /// Emits an instruction that the register allocator does not see. It has no virtual registers.
    pub(super) fn emit_hidden(&mut self, opcode: Opcode, ty: Type, operands: &[Operand]) {
        self.output.push_hidden(opcode, ty, self.position, operands);
    }
}

fn with_default_constraints(operands: &[Operand]) -> OperandList {
    let operands = operands.iter().copied();
    operands.map(ConstrainedOperand::new).collect()
}
