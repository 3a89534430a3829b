//! Selects atomic operations, and the way to a thread-local variable.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::ssa::{self, Access, Atomic, Inst, Threads};
use ir_core::{Recipe, ThreadLocal};
use smallvec::SmallVec;

use super::Selector;

impl Selector<'_> {
    pub(super) fn atomic(&mut self, atomic: Atomic, access: Access, inst: &Inst) {
        let opcode = Opcode::Atomic(atomic, access.order);
        match (inst.results(), inst.args()) {
            (&[result], &[address, ref values @ ..]) => {
                let memory = Address::new(Base::Register(self.register(address)), 0);
                let mut operands: SmallVec<[_; 3]> =
                    [Operand::Memory(memory)].into_iter().collect();
                operands.extend(
                    values
                        .iter()
                        .map(|&value| Operand::Register(self.register(value))),
                );
                self.define(opcode, self.values.ty(result), result, &operands);
            }
            // A thread sees its own accesses in order, and selection moves none across a fence.
            _ if access.among == Threads::Own => {}
            _ => self.emit(opcode, self.address_type(), &[]),
        }
    }

    /// In a dynamic model the offset comes from a call, through the variable's *descriptor*.
    pub(super) fn thread_offset(&mut self, inst: &Inst) {
        let Recipe::Symbol(symbol, _) = self.values.recipe(inst.args()[0]) else {
            unreachable!("legalisation wants a symbol")
        };
        if self.backend.symbols[symbol].thread_local < Some(ThreadLocal::InitialExec) {
            self.call(
                &Inst::new(
                    ssa::Opcode::Call(Box::default()),
                    inst.results(),
                    inst.args(),
                    inst.position,
                ),
                false,
            );
        } else {
            let opcode = Opcode::Simple(Simple::ThreadOffset);
            self.define(
                opcode,
                self.address_type(),
                inst.results()[0],
                &[Operand::Symbol(symbol)],
            );
        }
    }
}
