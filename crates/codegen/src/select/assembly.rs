//! Selects a statement of inline assembly, whose registers have all been chosen.

use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::assembly::Statement;
use ir_core::ssa::Inst;
use ir_core::target::RegSet;

use super::selector::Selector;
use crate::machine::{ConstrainedOperand, OperandList};

impl Selector<'_> {
    pub(super) fn assembly(&mut self, statement: &Statement, inst: &Inst) {
        let allocation = statement.allocation.as_ref();
        let allocation = allocation.expect("statements are written out before selection");
        let mut clobbers = allocation.clobbers;
        let mut operands = OperandList::new();
        for (&result, &register) in inst.results().iter().zip(&allocation.results) {
            if !self.is_needed(result) {
                clobbers = clobbers | RegSet::of(register);
            }
            operands.push(self.fixed_result(result, register));
        }
        for (&arg, &register) in inst.args().iter().zip(&allocation.args) {
            let operand = self.register_operand(arg);
            operands.push(ConstrainedOperand::fixed(operand, register));
        }
        let piece = Operand::Immediate(allocation.piece.as_u32().into());
        operands.push(ConstrainedOperand::new(piece));
        for register in allocation.clobbers.iter() {
            operands.push(ConstrainedOperand::new(Operand::Result(register, None)));
        }

        let opcode = Opcode::Simple(if allocation.may_call {
            Simple::CallingAssembly
        } else {
            Simple::Assembly
        });
        let ty = self.address_type();
        let output = &mut self.output;
        output.push(opcode, ty, self.position, &operands, clobbers);
    }
}
