//! What the assembler asks of a register machine. Nothing here has a default.

use ir_core::Type;
use ir_core::allocated::{Opcode, Operand};

use super::assembler::Assembler;
use super::jumps::{Condition, Jump};

/// Turns one function's allocated instructions into bytes.
pub(crate) trait Encoder {
    /// The alignment that every instruction needs, in bytes.
    const CODE_ALIGN: u32;

    const LOOP_ALIGNMENT: LoopAlignment;

    /// Whether a jump through a table has to arrive at a mark, in a function that marks targets.
    const CHECKS_TABLE_JUMPS: bool;

    fn new() -> Self;

    /// Encodes an instruction that takes bytes and is not an unconditional jump.
    ///
    /// For a branch it only encodes the comparison, if one is needed, and returns the condition
    /// under which the first edge is taken. The assembler adds the jumps.
    fn encode(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        assembler: &mut Assembler,
    ) -> Option<Condition>;

    /// How many bytes a jump needs to land `distance` bytes from its own start.
    fn jump_size(jump: Jump, distance: i64) -> u32;

    /// Appends a jump of `size` bytes, which is at least what [`Self::jump_size`] asks for.
    fn encode_jump(jump: Jump, distance: i64, size: u32, bytes: &mut Vec<u8>);

    /// Appends `size` bytes of no-ops.
    fn encode_padding(size: u32, bytes: &mut Vec<u8>);
}

/// How the header of a hot loop is aligned.
pub(crate) struct LoopAlignment {
    pub(crate) bytes: u32,
    /// A loop that needs more bytes of padding than this stays unaligned, as that is cheaper.
    pub(crate) max_padding: u32,
}

impl LoopAlignment {
    /// How much padding goes before a loop that would otherwise start at this offset.
    pub(super) fn padding_at(&self, offset: u32) -> u32 {
        let padding = offset.wrapping_neg() % self.bytes;
        if padding <= self.max_padding {
            padding
        } else {
            0
        }
    }
}
