//! Selects the instruction that leaves a block.

use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::ssa::{Block, Terminator};

use super::selector::Selector;

impl Selector<'_> {
    pub(super) fn terminator(&mut self, block: &Block) {
        let ty = self.address_type();
        match &block.terminator {
            Terminator::Unreachable => self.emit(Opcode::Simple(Simple::Unreachable), ty, &[]),
            Terminator::Return(results) => self.return_results(results),
            Terminator::Jump => {
                let args = block.edges[0].args.iter();
                let registers = args.map(|&arg| self.register(arg)).collect();
                self.output.block_mut(self.block).args = registers;
                self.emit(Opcode::Simple(Simple::Jump), ty, &[]);
            }
            &Terminator::Branch(value) => {
                let condition = self.condition(value);
                self.output.block_mut(self.block).swaps_edges = condition.is_negated;
                self.emit(Opcode::Branch(condition.op), condition.ty, &condition.sides);
            }
            Terminator::Table(index, edges) => {
                let mut operands = vec![self.register_operand(*index)];
                operands.extend(edges.iter().map(|&edge| Operand::Immediate(edge.into())));
                self.emit(Opcode::Simple(Simple::Table), ty, &operands);
            }
            &Terminator::Indirect(address) => {
                let address = self.register_operand(address);
                self.emit(Opcode::Simple(Simple::Indirect), ty, &[address]);
            }
            // The call itself leaves the block.
            Terminator::Invoke => {}
            Terminator::Switch(..) => unreachable!("legalisation lowers switches"),
        }
    }
}
