//! Encodes the moves of a vector register's upper parts, the only instructions of AVX that we use.
//!
//! They are few, and are encoded by hand.

use ir_core::EntityRef;
use ir_core::target::Reg;

use super::emit::Emitter;
use crate::abi::VECTOR_PART_SIZE;

const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];

// The prefixes of 256-bit and of 512-bit instructions. Their register fields are inverted.
const VEX: u8 = 0xc4;
const EVEX: u8 = 0x62;
const VEX_MAP_0F3A: u8 = 0b1100_0011;
const EVEX_MAP_0F3A: u8 = 0b1101_0011;
const LOW_BASE_REGISTER: u8 = 0b0010_0000;
/// The prefix `66`, and a bit that EVEX always sets and that VEX sets for 256 bits.
const PREFIX_66: u8 = 0b101;
const EVEX_512_BITS: u8 = 0b0100_1000;

/// A SIB byte and a one-byte displacement follow.
const MODRM_SIB_DISPLACEMENT: u8 = 0b0100_0100;
const SIB_NO_INDEX: u8 = 0b0010_0000;

/// Which way the parts move. The values are the opcodes.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    /// `vinsertf128` or `vinsertf32x4`.
    Load = 0x18,
    /// `vextractf128` or `vextractf32x4`.
    Store = 0x19,
}

impl Emitter<'_, '_> {
    /// Moves all but the lowest of the `count` parts of one of the first eight vector registers.
    pub(super) fn move_upper(&mut self, direction: Direction, vector: u8, count: u8, address: Reg) {
        let base = address.index() as u8;
        let base_bit = if base < 8 { LOW_BASE_REGISTER } else { 0 };
        // An insertion takes the other parts from the same register.
        let source = match direction {
            Direction::Load => vector,
            Direction::Store => 0,
        };
        let source_byte = ((!source & 0xf) << 3) | PREFIX_66;
        for part in 1..count {
            let cell = part - 1;
            // EVEX counts a displacement in units of the operand's size.
            let (mut bytes, displacement) = if count <= 2 {
                (
                    vec![VEX, VEX_MAP_0F3A | base_bit, source_byte],
                    cell * VECTOR_PART_SIZE as u8,
                )
            } else {
                (
                    vec![EVEX, EVEX_MAP_0F3A | base_bit, source_byte, EVEX_512_BITS],
                    cell,
                )
            };
            let modrm = MODRM_SIB_DISPLACEMENT | (vector << 3);
            let sib = SIB_NO_INDEX | (base & 7);
            bytes.extend([direction as u8, modrm, sib, displacement, part]);
            self.assembler.instruction(&bytes, None);
        }
    }

    pub(super) fn clear_upper(&mut self) {
        self.assembler.instruction(&VZEROUPPER, None);
    }
}
