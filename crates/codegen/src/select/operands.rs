//! Brings a value into the form that an instruction takes: a register, an immediate, or a load
//! that is folded into the instruction.
//!
//! These methods may emit instructions that reload or rematerialise the value. So they must be
//! called before the instruction that uses the operand is emitted.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::target::Reg;
use ir_core::{Op, Recipe, Slot, SlotId, SlotRole, Type, ValueId};

use super::selector::Selector;

/// An instruction that makes a constant or an address, without its result.
#[derive(Clone, Copy)]
pub(super) struct Materialisation {
    pub(super) opcode: Opcode,
    /// `None` for an undefined value, for which any bits will do.
    pub(super) input: Option<Operand>,
}

impl Materialisation {
    pub(super) fn constant(bits: i64) -> Self {
        Self {
            opcode: Opcode::Simple(Simple::Constant),
            input: Some(Operand::Immediate(bits)),
        }
    }

    fn address(input: Operand) -> Self {
        Self {
            opcode: Opcode::Simple(Simple::Address),
            input: Some(input),
        }
    }
}

impl Selector<'_> {
    /// A virtual register that holds the value, for the next instruction to read.
    pub(super) fn register(&mut self, value: ValueId) -> Reg {
        let value = self.skip_free_casts(value);
        if let Some(slot) = self.pinned_slot(value) {
            return self.reload(value, slot);
        }
        // A vector constant that this block makes for several uses is worth a register.
        let definition = self.facts.get(value);
        let is_shared_here = definition.uses > 1 && definition.block == Some(self.block);
        let is_cheap_vector = || {
            self.facts.vector_constant(value).is_some()
                && !is_shared_here
                && self.context.machine.rematerialises_vectors()
        };
        if self.values.recipe(value).is_constant() || is_cheap_vector() {
            return match self.hoisted_constant(value) {
                Some(register) => register,
                None => self.rematerialise(value),
            };
        }
        let own = self.own_register(value);
        self.slow_path_copy(value).unwrap_or(own)
    }

    pub(super) fn register_operand(&mut self, value: ValueId) -> Operand {
        Operand::Register(self.register(value))
    }

    /// The copy of the value that the current instruction should read, if it is on the slow path.
    fn slow_path_copy(&mut self, value: ValueId) -> Option<Reg> {
        let path = self.slow_path.as_mut()?;
        let defined_in = self.facts.get(value).block?;
        let new_register = || self.output.new_register(self.values.ty(value));
        path.copy_to_read(value, defined_in, self.block, self.epoch, new_register)
    }

    /// The slot of a pinned value. A reserved slot is made at the value's first use.
    pub(super) fn pinned_slot(&mut self, value: ValueId) -> Option<SlotId> {
        if self.pinned_slots[value].is_none() && self.facts.needs_reserved_slot(value) {
            let size = self.move_type(value).bytes();
            let slot = Slot::new(SlotRole::Reserved, size.into(), size);
            self.pinned_slots[value] = Some(self.frame.slots.push(slot));
        }
        self.pinned_slots[value]
    }

    /// Stores each of these newly defined values in its reserved slot, if it has one.
    pub(super) fn store_to_reserved_slots(&mut self, defined: &[ValueId]) {
        for &value in defined {
            if let Some(slot) = self.pinned_slots[value]
                && self.facts.needs_reserved_slot(value)
            {
                let register = Operand::Register(self.own_register(value));
                self.emit_move(value, Operand::Slot(slot), register);
            }
        }
    }

    /// Loads a pinned value into a new register.
    fn reload(&mut self, value: ValueId, slot: SlotId) -> Reg {
        let register = self.output.new_register(self.values.ty(value));
        self.emit_move(value, Operand::Result(register, None), Operand::Slot(slot));
        register
    }

    /// Makes a constant in a new register.
    pub(super) fn rematerialise(&mut self, value: ValueId) -> Reg {
        let register = self.output.new_register(self.values.ty(value));
        self.materialise(value, register);
        register
    }

    pub(super) fn materialise(&mut self, value: ValueId, register: Reg) {
        let ty = self.values.ty(value);
        let last = match self.materialisation(value) {
            Some(only) => only,
            None => Materialisation::address(Operand::Memory(self.address_in_steps(value))),
        };
        let result = Operand::Result(register, Some(value));
        self.emit_with_result(last.opcode, ty, result, last.input.as_slice());
    }

    /// The one instruction that makes the value without reading a register, if there is one.
    pub(super) fn materialisation(&self, value: ValueId) -> Option<Materialisation> {
        let materialisation = match self.values.recipe(value) {
            Recipe::Undefined => Materialisation {
                opcode: Opcode::Simple(Simple::Constant),
                input: None,
            },
            Recipe::Const(bits) => Materialisation::constant(bits as i64),
            Recipe::Opaque => Materialisation {
                opcode: Opcode::Simple(Simple::Constant),
                input: Some(Operand::Vector(self.facts.vector_constant(value)?)),
            },
            Recipe::Symbol(symbol, 0) if !self.context.symbols[symbol].is_near => {
                Materialisation::address(Operand::Symbol(symbol))
            }
            _ => Materialisation::address(Operand::Memory(self.fixed_address(value)?)),
        };
        Some(materialisation)
    }

    /// Handles a constant address that takes several instructions: a far symbol with an offset, or
    /// anything with a huge offset. Emits its parts, and returns the address that adds them up.
    fn address_in_steps(&mut self, value: ValueId) -> Address {
        let start_of = |base| Operand::Memory(Address::new(base, 0));
        let (start, offset) = match self.values.recipe(value) {
            Recipe::Symbol(symbol, offset) if !self.context.symbols[symbol].is_near => {
                (Operand::Symbol(symbol), offset)
            }
            Recipe::Symbol(symbol, offset) => (start_of(Base::Symbol(symbol)), offset),
            Recipe::Slot(slot, offset) => (start_of(Base::Slot(slot)), offset),
            other => unreachable!("{other:?} is not an address"),
        };
        let start = self.temporary(Materialisation::address(start));
        let mut sum = Address::new(Base::Register(start), 0);
        match self.address_limits.offset(offset) {
            Some(offset) => sum.offset = offset,
            None => sum.index = Some(self.temporary(Materialisation::constant(offset))),
        }
        sum
    }

    /// Makes part of an address in a new register, which stands for no value.
    fn temporary(&mut self, part: Materialisation) -> Reg {
        let ty = self.address_type();
        let register = self.output.new_register(ty);
        let result = Operand::Result(register, None);
        self.emit_with_result(part.opcode, ty, result, part.input.as_slice());
        register
    }

    /// The value as an immediate, if it is a constant that `op` takes as its last operand.
    pub(super) fn immediate(&self, op: Op, ty: Type, value: ValueId) -> Option<Operand> {
        let immediate = self.values.as_signed(value)?;
        let is_accepted = self.context.machine.accepts_immediate(op, ty, immediate);
        is_accepted.then_some(Operand::Immediate(immediate))
    }

    /// The value as an immediate, if it is a constant that a store takes.
    pub(super) fn store_immediate(&self, ty: Type, value: ValueId) -> Option<Operand> {
        let immediate = self.values.as_signed(value)?;
        let is_accepted = self.context.machine.stores_immediate(ty, immediate);
        is_accepted.then_some(Operand::Immediate(immediate))
    }

    /// The last operand of `op`, in the cheapest form that the machine takes.
    pub(super) fn last_operand(&mut self, op: Op, value: ValueId) -> Operand {
        match self.immediate(op, self.values.ty(value), value) {
            Some(immediate) => immediate,
            None => self.register_or_memory(op, value),
        }
    }

    /// An operand of `op` that reads memory itself, if the value is a load that can be folded.
    pub(super) fn register_or_memory(&mut self, op: Op, value: ValueId) -> Operand {
        let machine = self.context.machine;
        if let Some(address) = self.foldable_load(value)
            && machine.accepts_memory(op, self.values.ty(value))
        {
            return self.fold_load(value, address);
        }
        self.register_operand(value)
    }

    /// The operands of the value, if it is an `op` in this block that is not needed in a register.
    pub(super) fn foldable(&self, op: Op, value: ValueId) -> Option<[ValueId; 3]> {
        let operands = self.values.made_by(op, value)?;
        let is_in_this_block = self.facts.get(value).block == Some(self.block);
        (is_in_this_block && !self.is_needed(value)).then_some(operands)
    }
}
