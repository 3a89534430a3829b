//! Selects what follows an *invoke*: a call that may unwind.
//!
//! An invoke ends its block, so the allocator's moves go into the successors. It writes registers
//! that stand for no value, and each successor *receives* its own values from them: the results
//! in the one that the call returns to, and the exception in the landing pad.
//!
//! Invariant: the call itself defines no value, so value tracking never finds a result on the way
//! to the landing pad.

use ir_core::allocated::{Operand, Simple};
use ir_core::target::{ConventionId, Reg};
use ir_core::{BlockId, Type, ValueId, ssa};

use super::selector::{InvokeOutput, Selector};
use crate::machine::{ConstrainedOperand, OperandList};

impl Selector<'_> {
    /// Receives the results of the invoke that returns to the current block, if there is one.
    pub(super) fn receive_results(&mut self) {
        let Some(from) = self.invoking_block() else {
            return;
        };
        let block = &self.function.blocks[from];
        let inst = block.insts.last().expect("the block ends with its call");
        let returns_here = block.edges[0].target == self.block;
        if returns_here && let ssa::Opcode::Call(call) = &inst.opcode {
            self.receive(from, inst.results(), call.convention);
            self.store_to_reserved_slots(inst.results());
        }
    }

    /// Receives the exception and the selector in a landing pad. The unwinder leaves them in the
    /// registers in which a C function returns a pair of integers.
    pub(super) fn receive_exception(&mut self, caught: &[ValueId]) {
        let from = self.invoking_block();
        let from = from.expect("the verifier checks that a landing pad follows an invoke");
        self.receive(from, caught, ConventionId::DEFAULT);
    }

    /// The current block's only predecessor, if that ends in an invoke.
    fn invoking_block(&self) -> Option<BlockId> {
        let &[from] = self.order.cfg.predecessors(self.block) else {
            return None;
        };
        (self.function.blocks[from].terminator == ssa::Terminator::Invoke).then_some(from)
    }

    /// Defines `values` from the result registers that the invoke in block `from` has written.
    fn receive(&mut self, from: BlockId, values: &[ValueId], convention: ConventionId) {
        if values.is_empty() {
            return;
        }
        let registers = self.result_registers(convention, values);
        let mut operands = OperandList::new();
        let mut inputs = OperandList::new();
        for (&value, physical) in values.iter().zip(registers) {
            let input = self.invoke_output(from, physical, self.values.ty(value));
            let input = Operand::Register(input);
            let result = Operand::Result(self.own_register(value), Some(value));
            operands.push(ConstrainedOperand::fixed(result, physical));
            inputs.push(ConstrainedOperand::fixed(input, physical));
        }
        operands.extend(inputs);
        self.emit_pseudo(Simple::Receive, &operands);
    }

    /// The virtual register for what the invoke in block `from` leaves in a physical register.
    /// Both successors share it.
    fn invoke_output(&mut self, from: BlockId, physical: Reg, ty: Type) -> Reg {
        let outputs = self.invoke_outputs.entry(from).or_default();
        if let Some(output) = outputs.iter().find(|output| output.physical == physical) {
            return output.register;
        }
        let register = self.output.new_register(ty);
        outputs.push(InvokeOutput { physical, register });
        register
    }
}
