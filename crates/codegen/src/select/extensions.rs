//! Finds the casts that take no instruction, because the register is extended already.

use ir_core::allocated::Opcode;
use ir_core::{BlockId, Op, Recipe, ValueId};

use super::selector::Selector;

/// How many operations and joins the search for zeros looks through.
const MAX_DEPTH: u32 = 2;
/// It gives up at a join with more edges or parameters than this.
const MAX_JOIN_SIZE: usize = 6;

impl Selector<'_> {
    /// The value whose register also serves for `value`. A copy or a truncation takes no
    /// instruction, and nor does an extension of something that is extended in that way already.
    pub(super) fn skip_free_casts(&self, mut value: ValueId) -> ValueId {
        loop {
            value = match self.values.recipe(value) {
                Recipe::Op(Op::Trunc | Op::Copy, [operand, ..]) => operand,
                Recipe::Op(Op::ZExt, [operand, ..]) if self.has_zeros_above(operand, MAX_DEPTH) => {
                    operand
                }
                Recipe::Op(Op::SExt, [operand, ..]) if self.is_loaded_signed(operand) => operand,
                _ => return value,
            };
        }
    }

    /// Whether the value is loaded with its sign extended. A load whose only use is the extension
    /// is folded into that instead.
    pub(super) fn is_loaded_signed(&self, value: ValueId) -> bool {
        let load = self.facts.get(value);
        load.loaded_from.is_some()
            && load.uses > 1
            && load.is_sign_extended
            && !load.is_zero_extended
    }

    /// Whether the value's register has zeros above it.
    fn has_zeros_above(&self, value: ValueId, depth: u32) -> bool {
        let is_zeroed_by = |opcode| {
            let machine = self.context.machine;
            machine.zeroes_upper_bits(opcode, self.values.ty(value))
        };
        // An immediate is sign-extended.
        let is_clean_operand = |operand| match self.values.as_signed(operand) {
            Some(constant) => constant >= 0,
            None => depth > 0 && self.has_zeros_above(operand, depth - 1),
        };
        match self.values.recipe(value) {
            Recipe::Op(Op::Trunc | Op::Copy, _) => false,
            Recipe::Op(Op::SExt, [load, ..]) if self.is_loaded_signed(load) => false,
            Recipe::Op(op, _) if is_zeroed_by(Opcode::Compute(op)) => true,
            Recipe::Op(Op::And, [a, b, _]) => is_clean_operand(b) || is_clean_operand(a),
            Recipe::Op(Op::Or | Op::Xor, [a, b, _]) | Recipe::Op(Op::Select, [_, a, b]) => {
                is_clean_operand(b) && is_clean_operand(a)
            }
            Recipe::Const(_) => true,
            Recipe::Opaque if self.facts.get(value).loaded_from.is_some() => {
                is_zeroed_by(Opcode::Load) && !self.is_loaded_signed(value)
            }
            Recipe::Opaque if depth > 0 => self.is_passed_with_zeros_above(value, depth - 1),
            _ => false,
        }
    }

    /// Whether the value is a block's parameter, and each of its arguments has zeros above it.
    fn is_passed_with_zeros_above(&self, value: ValueId, depth: u32) -> bool {
        let Some(block) = self
            .facts
            .get(value)
            .block
            .filter(|&it| it != BlockId::ENTRY)
        else {
            return false;
        };
        let blocks = &self.function.blocks;
        let mut params = blocks[block].params.iter().take(MAX_JOIN_SIZE);
        let Some(index) = params.position(|&param| param == value) else {
            return false;
        };
        let is_clean =
            |&from: &BlockId| self.has_zeros_above(blocks[from].edges[0].args[index], depth);
        let predecessors = self.order.cfg.predecessors(block);
        predecessors.len() <= MAX_JOIN_SIZE && predecessors.iter().all(is_clean)
    }
}
