//! x86-64's side of the assembler's interface, with the encodings of jumps and padding.

use ir_core::Type;
use ir_core::allocated::{Opcode, Operand};

use super::conditions::{JCC_NEAR, JCC_SHORT, SHORT_JUMP_SIZE};
use super::control::JMP_NEAR;
use super::emit::{Emitter, State};
use crate::assemble::{self, Assembler, Condition, Jump, LoopAlignment};

const JMP_SHORT: u8 = 0xeb;
const TWO_BYTE_ESCAPE: u8 = 0x0f;
const OPERAND_SIZE_PREFIX: u8 = 0x66;

/// The sizes of jumps with a 32-bit displacement.
const NEAR_JMP_SIZE: u32 = 5;
const NEAR_JCC_SIZE: u32 = 6;

/// Some processors are slow to decode an instruction with more prefixes than this takes.
const MAX_NOP_SIZE: u32 = 10;

pub(crate) struct Encoder(State);

impl assemble::Encoder for Encoder {
    const CODE_ALIGN: u32 = 1;

    const LOOP_ALIGNMENT: LoopAlignment = LoopAlignment {
        bytes: 16,
        max_padding: 10,
    };

    // The jump has the `notrack` prefix.
    const CHECKS_TABLE_JUMPS: bool = false;

    fn new() -> Self {
        Self(State::new())
    }

    fn encode(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        assembler: &mut Assembler,
    ) -> Option<Condition> {
        let state = &mut self.0;
        Emitter { state, assembler }.instruction(opcode, ty, operands)
    }

    fn jump_size(jump: Jump, distance: i64) -> u32 {
        // A displacement counts from the end of the jump.
        if i8::try_from(distance - i64::from(SHORT_JUMP_SIZE)).is_ok() {
            return SHORT_JUMP_SIZE;
        }
        match jump {
            Jump::Always => NEAR_JMP_SIZE,
            Jump::If(_) => NEAR_JCC_SIZE,
        }
    }

    fn encode_jump(jump: Jump, distance: i64, size: u32, bytes: &mut Vec<u8>) {
        let displacement = distance - i64::from(size);
        if size == SHORT_JUMP_SIZE {
            let opcode = match jump {
                Jump::Always => JMP_SHORT,
                Jump::If(Condition(code)) => JCC_SHORT | code as u8,
            };
            bytes.extend([opcode, displacement as u8]);
            return;
        }
        match jump {
            Jump::Always => bytes.push(JMP_NEAR),
            Jump::If(Condition(code)) => bytes.extend([TWO_BYTE_ESCAPE, JCC_NEAR | code as u8]),
        }
        bytes.extend((displacement as i32).to_le_bytes());
    }

    /// Pads with few instructions: each is the longest `nop` that fits, stretched by prefixes.
    fn encode_padding(mut size: u32, bytes: &mut Vec<u8>) {
        while size > MAX_NOP_SIZE {
            Self::encode_padding(MAX_NOP_SIZE, bytes);
            size -= MAX_NOP_SIZE;
        }
        let nop: &[u8] = match size {
            0 => &[],
            1..=2 => &[0x90],
            3 => &[0x0f, 0x1f, 0],
            4 => &[0x0f, 0x1f, 0x40, 0],
            5..=6 => &[0x0f, 0x1f, 0x44, 0, 0],
            7 => &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            _ => &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        };
        let prefix_count = size as usize - nop.len();
        bytes.extend(std::iter::repeat_n(OPERAND_SIZE_PREFIX, prefix_count));
        bytes.extend_from_slice(nop);
    }
}
