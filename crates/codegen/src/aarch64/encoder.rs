//! AArch64's side of the assembler's interface, with the encodings of jumps and padding.

use ir_core::Type;
use ir_core::allocated::{Opcode, Operand};

use super::emit::{Emitter, State};
use super::words::{self, ConditionalBranch, WORD_SIZE};
use crate::assemble::{self, Assembler, Condition, Jump, LoopAlignment};

pub(crate) struct Encoder(State);

impl assemble::Encoder for Encoder {
    const CODE_ALIGN: u32 = WORD_SIZE;

    const LOOP_ALIGNMENT: LoopAlignment = LoopAlignment {
        bytes: 16,
        max_padding: 2 * WORD_SIZE,
    };

    const CHECKS_TABLE_JUMPS: bool = true;

    fn new() -> Self {
        Self(State::default())
    }

    fn encode(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        assembler: &mut Assembler,
    ) -> Option<Condition> {
        let state = &mut self.0;
        let branch = Emitter { state, assembler }.instruction(opcode, ty, operands)?;
        Some(to_condition(branch))
    }

    fn jump_size(jump: Jump, distance: i64) -> u32 {
        match jump {
            Jump::If(condition) if to_branch(condition).word(distance).is_none() => 2 * WORD_SIZE,
            Jump::If(_) | Jump::Always => WORD_SIZE,
        }
    }

    fn encode_jump(jump: Jump, distance: i64, size: u32, bytes: &mut Vec<u8>) {
        let mut emit = |word: u32| bytes.extend(word.to_le_bytes());
        let conditional = |condition, distance| {
            let word = to_branch(condition).word(distance);
            word.expect("relaxation chose a size that reaches")
        };
        match jump {
            Jump::Always => emit(words::branch(distance)),
            Jump::If(condition) if size == WORD_SIZE => emit(conditional(condition, distance)),
            // The opposite branch skips an unconditional one, which reaches further.
            Jump::If(condition) => {
                emit(conditional(condition.inverted(), size.into()));
                emit(words::branch(distance - i64::from(WORD_SIZE)));
            }
        }
    }

    fn encode_padding(size: u32, bytes: &mut Vec<u8>) {
        for _ in 0..size / WORD_SIZE {
            bytes.extend(words::NOP.to_le_bytes());
        }
    }
}

/// Packs a branch into a [`Condition`], above the lowest bit, which asks for the opposite branch.
fn to_condition(branch: ConditionalBranch) -> Condition {
    Condition(u64::from(branch.0) << 1)
}

/// The inverse of [`to_condition`].
fn to_branch(Condition(code): Condition) -> ConditionalBranch {
    let branch = ConditionalBranch((code >> 1) as u32);
    branch.inverted_if(code & 1 == 1)
}
