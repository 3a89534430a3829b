//! Selects the instruction that leaves a block.

use ir_core::ValueId;
use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::ssa::{Block, Terminator};
use ir_core::target::Reg;

use super::selector::Selector;

impl Selector<'_> {
    pub(super) fn terminator(&mut self, block: &Block) {
        let ty = self.address_type();
        match &block.terminator {
            Terminator::Unreachable => self.emit(Opcode::Simple(Simple::Unreachable), ty, &[]),
            Terminator::Return(results) => self.return_results(results),
            Terminator::Jump => {
                self.make_loop_constants();
                let args = block.edges[0].args.iter();
                let registers = args.map(|&arg| self.edge_argument(arg)).collect();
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

    /// A constant is made on the edge even in a loop, since a move from elsewhere costs as much.
    fn edge_argument(&mut self, value: ValueId) -> Reg {
        if self.values.recipe(value).is_constant() {
            self.rematerialise(value)
        } else {
            self.register(value)
        }
    }
}
