//! Selects the instructions that access memory: loads, stores, atomic operations and the x87's,
//! and the offset of a thread-local variable.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::ssa::{self, Access, Atomic, Inst, Threads};
use ir_core::{Recipe, ThreadLocal, Type, ValueId};
use smallvec::SmallVec;

use super::selector::Selector;

impl Selector<'_> {
    pub(super) fn load(&mut self, result: ValueId, address: ValueId, access: Access) {
        let opcode = if access.order >= ssa::Order::AcquireRelease {
            Opcode::Simple(Simple::AcquireLoad)
        } else if self.is_loaded_signed(result) {
            Opcode::Simple(Simple::SignedLoad)
        } else {
            Opcode::Load
        };
        let memory = self.memory_operand(address);
        self.define(opcode, self.values.ty(result), result, &[memory]);
    }

    pub(super) fn store(&mut self, value: ValueId, address: ValueId, access: Access) {
        if access == Access::PLAIN && self.try_update_in_place(value, address) {
            return;
        }
        let opcode = match access.order {
            ssa::Order::Sequential => Opcode::Simple(Simple::SequentialStore),
            ssa::Order::AcquireRelease => Opcode::Simple(Simple::ReleaseStore),
            _ => Opcode::Store,
        };
        let ty = self.values.ty(value);
        // A float constant is stored as the integer with the same bits.
        let (source, ty) = match self.store_immediate(ty.as_int(), value) {
            Some(immediate) => (immediate, ty.as_int()),
            None => (self.register_operand(value), ty),
        };
        let memory = self.memory_operand(address);
        self.emit(opcode, ty, &[memory, source]);
    }

    /// Selects `*address = *address op x` as one instruction, if that is what storing `value`
    /// does. Returns whether it did so.
    fn try_update_in_place(&mut self, value: ValueId, address: ValueId) -> bool {
        let Recipe::Op(op, [a, b, _]) = self.values.recipe(value) else {
            return false;
        };
        let ty = self.values.ty(value);
        if self.facts.get(value).uses > 1 || !self.context.machine.updates_memory(op, ty) {
            return false;
        }
        let is_old_contents = |operand| self.foldable_load(operand) == Some(address);
        let is_commutative = op.swapped() == Some(op);
        let (old_contents, other) = if is_old_contents(a) {
            (a, b)
        } else if is_commutative && is_old_contents(b) {
            (b, a)
        } else {
            return false;
        };
        let other = match self.immediate(op, ty, other) {
            Some(immediate) => immediate,
            None => self.register_operand(other),
        };
        let memory = self.fold_load(old_contents, address);
        self.emit(Opcode::Update(op), ty, &[memory, other]);
        true
    }

    /// Selects an atomic read-modify-write operation, or a fence.
    pub(super) fn atomic(&mut self, atomic: Atomic, access: Access, inst: &Inst) {
        let opcode = Opcode::Atomic(atomic, access.order);
        let (&[result], &[address, ref values @ ..]) = (inst.results(), inst.args()) else {
            // A fence within one thread needs no instruction: a thread sees its own accesses in
            // order, and selection moves none across a fence.
            if access.among == Threads::Own {
                // This takes no bytes, and only carries the fence's effect on memory.
                self.emit_hidden(Opcode::Simple(Simple::Keep), self.address_type(), &[]);
            } else {
                self.emit(opcode, self.address_type(), &[]);
            }
            return;
        };
        let mut operands = SmallVec::<[Operand; 3]>::new();
        operands.push(self.memory_in_register(address));
        for &value in values {
            operands.push(self.register_operand(value));
        }
        self.define(opcode, self.values.ty(result), result, &operands);
    }

    /// The memory at an address, for an instruction that has no addressing mode but a register.
    pub(super) fn memory_in_register(&mut self, address: ValueId) -> Operand {
        let base = Base::Register(self.register(address));
        Operand::Memory(Address::new(base, 0))
    }

    pub(super) fn prefetch(&mut self, address: ValueId, locality: ValueId, is_write: ValueId) {
        let operands = [
            self.memory_in_register(address),
            self.required_immediate(locality),
            self.required_immediate(is_write),
        ];
        self.emit(Opcode::Simple(Simple::Prefetch), Type::I8, &operands);
    }

    /// Selects the x87 instruction with this number, which may read or write at `address`.
    pub(super) fn x87(&mut self, number: ValueId, address: ValueId) {
        let number = self.required_immediate(number);
        let memory = self.memory_operand(address);
        self.emit(Opcode::Simple(Simple::X87), Type::F80, &[number, memory]);
    }

    /// Selects the distance of a thread-local variable from the thread pointer.
    pub(super) fn thread_offset(&mut self, inst: &Inst) {
        let Recipe::Symbol(symbol, _) = self.values.recipe(inst.args()[0]) else {
            unreachable!("legalisation requires a symbol")
        };
        match self.context.symbols[symbol].thread_local {
            Some(ThreadLocal::InitialExec | ThreadLocal::LocalExec) => {
                let opcode = Opcode::Simple(Simple::ThreadOffset);
                let ty = self.address_type();
                self.define(opcode, ty, inst.results()[0], &[Operand::Symbol(symbol)]);
            }
            // In the dynamic models the offset comes from a call through the variable's TLS
            // descriptor. Allocated code writes that as a call of the variable itself.
            Some(ThreadLocal::GeneralDynamic | ThreadLocal::LocalDynamic) | None => {
                let opcode = ssa::Opcode::Call(Box::default());
                let call = Inst::new(opcode, inst.results(), inst.args(), inst.position);
                self.call(&call, false);
            }
        }
    }
}
