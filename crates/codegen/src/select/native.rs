//! Selects a native instruction. Its entry in the target's table says what each operand may be.

use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::native::{Kind, Native, NativeOperand, Placement};
use ir_core::ssa::Inst;
use ir_core::target::RegSet;
use ir_core::{Recipe, ValueId};
use smallvec::SmallVec;

use super::selector::Selector;
use crate::machine::{ConstrainedOperand, Constraint, OperandList, SCRATCH};

/// The size of a vector register in bytes.
const VECTOR_SIZE: u32 = 16;

impl Selector<'_> {
    pub(super) fn native(&mut self, native: &'static Native, inst: &Inst) {
        if let &[result] = inst.results()
            && let Some(halves) = self.facts.vector_constant(result)
        {
            let opcode = Opcode::Simple(Simple::Constant);
            let ty = self.values.ty(result);
            return self.define(opcode, ty, result, &[Operand::Vector(halves)]);
        }
        if native == Native::REINTERPRET {
            return self.conceal(inst.results()[0], inst.args()[0]);
        }
        let mut args = SmallVec::<[ValueId; 4]>::from_slice(inst.args());
        if native.is_commutative && self.prefers_swapped(native, args[0], args[1]) {
            args.swap(0, 1);
        }
        let mut operands = OperandList::new();
        for (&result, form) in inst.results().iter().zip(native.results) {
            operands.push(ConstrainedOperand {
                operand: Operand::Result(self.own_register(result), Some(result)),
                constraint: register_constraint(form.placement),
            });
        }
        for (&arg, form) in args.iter().zip(native.args) {
            if form.placement == Placement::Tied {
                operands[0].constraint = Constraint::TiedTo(operands.len());
            }
            operands.push(self.native_argument(arg, form));
        }
        for &register in native.clobbers {
            operands.push(ConstrainedOperand::fixed(SCRATCH, register));
        }
        let opcode = Opcode::Native(native);
        let ty = self.address_type();
        self.output
            .push(opcode, ty, self.position, &operands, RegSet::EMPTY);
    }

    /// Whether a commutative instruction is cheaper with its arguments swapped. Only the second can
    /// be in memory, and the first may be overwritten.
    fn prefers_swapped(&self, native: &Native, a: ValueId, b: ValueId) -> bool {
        let second = &native.args[1];
        let reads_memory =
            |value| self.pooled(value, second).is_some() || self.loaded(value, second).is_some();
        let is_live_after = |value| self.is_needed(self.skip_free_casts(value));
        !reads_memory(b) && (reads_memory(a) || (is_live_after(a) && !is_live_after(b)))
    }

    fn native_argument(&mut self, value: ValueId, form: &NativeOperand) -> ConstrainedOperand {
        let operand = match form.kind {
            Kind::Immediate(_) => self.required_immediate(value),
            Kind::Address => self.memory_operand(value),
            _ if let Some(halves) = self.pooled(value, form) => Operand::Vector(halves),
            _ if let Some(address) = self.loaded(value, form) => self.fold_load(value, address),
            _ => self.register_operand(value),
        };
        let constraint = if self.may_be_in_memory(value, form) {
            Constraint::RegisterOrSlot
        } else {
            register_constraint(form.placement)
        };
        ConstrainedOperand {
            operand,
            constraint,
        }
    }

    /// Whether the instruction can read the value from memory, and would read no more than it.
    fn may_be_in_memory(&self, value: ValueId, form: &NativeOperand) -> bool {
        let is_whole = match form.kind {
            Kind::Vector => self.values.ty(value).bytes() == VECTOR_SIZE,
            Kind::Scalar(_) => true,
            Kind::Narrow | Kind::Immediate(_) | Kind::Address => false,
        };
        is_whole && matches!(form.placement, Placement::Memory | Placement::AlignedMemory)
    }

    /// The halves of a vector constant that the instruction can read from the pool. Zero is cheaper
    /// to make in a register.
    fn pooled(&self, value: ValueId, form: &NativeOperand) -> Option<[u64; 2]> {
        if form.kind != Kind::Vector || !self.may_be_in_memory(value, form) {
            return None;
        }
        match self.values.as_constant(value) {
            Some(0) => None,
            Some(low) => Some([low, 0]),
            None => self.facts.vector_constant(value),
        }
    }

    /// The address of a load that the instruction can perform itself.
    fn loaded(&self, value: ValueId, form: &NativeOperand) -> Option<ValueId> {
        if !self.may_be_in_memory(value, form) {
            return None;
        }
        let address = self.foldable_load(value)?;
        (form.placement == Placement::Memory || self.is_aligned(address)).then_some(address)
    }

    /// Whether an address is known to be aligned for a vector. A load states no alignment.
    fn is_aligned(&self, address: ValueId) -> bool {
        let Recipe::Slot(slot, offset) = self.values.recipe(address) else {
            return false;
        };
        self.frame.slots[slot].align >= VECTOR_SIZE && offset % i64::from(VECTOR_SIZE) == 0
    }
}

/// The constraint on an operand that is in a register. A tie is a constraint on the result.
fn register_constraint(placement: Placement) -> Constraint {
    match placement {
        Placement::Fixed(register) => Constraint::Fixed(register),
        Placement::EarlyClobber => Constraint::EarlyClobber,
        Placement::Register | Placement::Tied | Placement::Memory | Placement::AlignedMemory => {
            Constraint::Register
        }
    }
}
