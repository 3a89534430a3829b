//! Short sequences of operations on the stack: constants, arithmetic with a constant, and branches.

use gimli::{DW_OP_and, DW_OP_minus, DW_OP_shr, DwOp};

use super::Encoder;

impl Encoder<'_> {
    /// Emits operations that have no operands.
    pub(super) fn emit<const N: usize>(&mut self, operations: [DwOp; N]) {
        for operation in operations {
            self.output.op(operation);
        }
    }

    /// Pushes a number, in the shorter of its signed and unsigned forms.
    pub(super) fn push_number(&mut self, bits: u64) {
        match self.target.address_type().signed(bits) {
            negative @ ..0 => self.output.op_consts(negative),
            positive => self.output.op_constu(positive as u64),
        }
    }

    /// Pushes a number with zeros above it, however wide the debugger's stack is.
    pub(super) fn push_unsigned(&mut self, bits: u64) {
        if self.context.capabilities.may_widen {
            self.output.op_constu(bits);
        } else {
            self.push_number(bits);
        }
    }

    /// Applies a binary operation to the top of the stack and a constant.
    pub(super) fn apply_constant(&mut self, operation: DwOp, constant: impl Into<u64>) {
        self.push_unsigned(constant.into());
        self.output.op(operation);
    }

    /// Adds a constant to the top of the stack.
    pub(super) fn add_constant(&mut self, amount: i64) {
        match self.target.address_type().signed(amount as u64) {
            0 => {}
            negative @ ..0 => self.apply_constant(DW_OP_minus, negative.unsigned_abs()),
            positive => self.output.op_plus_uconst(positive as u64),
        }
    }

    /// Replaces the top of the stack with its highest bit, as 0 or 1.
    pub(super) fn take_top_bit(&mut self) {
        self.apply_constant(DW_OP_shr, self.generic_bits - 1);
        if self.context.capabilities.may_widen {
            self.apply_constant(DW_OP_and, 1u8);
        }
    }

    /// Pops a condition, and runs the operations of one of two branches.
    pub(super) fn if_else<T>(
        &mut self,
        if_set: impl FnOnce(&mut Self) -> Option<T>,
        if_zero: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<()> {
        let to_set = self.output.op_bra();
        if_zero(self)?;
        let to_end = self.output.op_skip();
        self.jump_here(to_set);
        if_set(self)?;
        self.jump_here(to_end);
        Some(())
    }

    /// Makes the branch or skip with this index lead to the next operation that is emitted.
    pub(super) fn jump_here(&mut self, jump: usize) {
        self.output.set_target(jump, self.output.next_index());
    }
}
