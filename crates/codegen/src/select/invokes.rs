//! Selects what follows a call that may unwind.
//!
//! Such a call ends its block, so the allocator's moves go into the successors. The call writes registers that
//! stand for no value, and each successor *receives* its own values from them: the results or the exception.
//!
//! Invariant: the call defines no value, so a result is never believed on the way to the pad.

use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::ssa;
use ir_core::target::{ConventionId, Reg, RegSet};
use ir_core::{BlockId, ValueId};
use smallvec::SmallVec;

use super::Selector;
use crate::abi::result_registers;
use crate::machine::{Constrained, Constraint};

/// The real registers that a call's successors read, each with the virtual one that stands for it.
pub(super) type Delivered = SmallVec<[(Reg, Reg); 2]>;

impl Selector<'_> {
    /// The block whose call leads straight to the current one, if there is one.
    fn invoker(&self) -> Option<BlockId> {
        let &[from] = self.order.cfg.predecessors(self.block) else {
            return None;
        };
        (self.function.blocks[from].terminator == ssa::Terminator::Invoke).then_some(from)
    }

    /// Takes the results of the call that returns to the current block, if one does.
    pub(super) fn receive_results(&mut self) {
        let Some(from) = self.invoker().map(|from| &self.function.blocks[from]) else {
            return;
        };
        let inst = from.insts.last().expect("it ends with its call");
        if let (ssa::Opcode::Call(call), true) = (&inst.opcode, from.edges[0].target == self.block)
        {
            self.receive(inst.results(), call.convention);
            self.store_homes(inst.results());
        }
    }

    /// The unwinder leaves the exception and the selector where a C function leaves a pair of integers.
    pub(super) fn receive_exception(&mut self, caught: &[ValueId]) {
        self.receive(caught, ConventionId::DEFAULT);
    }

    fn receive(&mut self, values: &[ValueId], convention: ConventionId) {
        let from = self
            .invoker()
            .expect("the verifier checks where a pad stands");
        let types = values.iter().map(|&value| self.values.ty(value));
        let registers = result_registers(self.backend.target, convention, types);
        let (mut results, mut sources) = (Constrained::new(), Constrained::new());
        for (&value, real) in values
            .iter()
            .zip(registers.expect("legalisation counts the results"))
        {
            let delivered = self.delivered.entry(from).or_default();
            let source = delivered
                .iter()
                .find(|known| known.0 == real)
                .map(|known| known.1)
                .unwrap_or_else(|| {
                    let source = self.output.new_register(self.values.ty(value));
                    delivered.push((real, source));
                    source
                });
            results.push((
                Operand::Result(self.own_register(value), Some(value)),
                Constraint::Fixed(real),
            ));
            sources.push((Operand::Register(source), Constraint::Fixed(real)));
        }
        if !results.is_empty() {
            results.extend(sources);
            self.output.push(
                Opcode::Simple(Simple::Receive),
                self.address_type(),
                None,
                &results,
                Some(RegSet::EMPTY),
            );
        }
    }
}
