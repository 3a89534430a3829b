//! Copies in the code that the real assembler has made of a statement of inline assembly.
//!
//! Invariant: whatever the statement may write counts as overwritten after its first instruction.

use ir_core::allocated::{Inst, Operand};
use ir_core::assembly::PieceId;
use ir_core::finished::Effect;

use super::jumps::GapKind;
use super::{Assembler, Encoder};

impl Assembler<'_> {
    /// Adds a step for each of the statement's instructions, or an empty one if it has none.
    pub(super) fn inline_assembly<E: Encoder>(&mut self, inst: &Inst, operands: &[Operand]) {
        let id = operands.iter().find_map(|operand| match *operand {
            Operand::Immediate(number) => Some(PieceId::from_u32(number as u32)),
            _ => None,
        });
        let id = id.expect("a statement names its piece");
        let piece = &self.context.pieces[id];
        if piece.align > E::CODE_ALIGN {
            let header = &mut self.function.header;
            header.align = header.align.max(piece.align);
            self.add_gap(GapKind::Alignment(piece.align));
        }
        self.begin_inst(self.position);
        self.expect_clobbers(inst, operands);
        if piece.code.is_empty() {
            self.add_step(0);
            self.effect(Effect::Assembly(id));
            // Such a statement is often a barrier, across which memory may change.
            self.effect(Effect::Store);
        }
        for bytes in decoder::split_instructions(&piece.code, self.target()) {
            self.instruction(bytes, None);
            self.effect(Effect::Assembly(id));
            self.effect(Effect::Store);
        }
        self.add_effects(inst, operands);
    }
}
