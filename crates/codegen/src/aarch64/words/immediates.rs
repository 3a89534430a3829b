//! The moves of an eight-bit immediate into a floating-point or vector register.

use ir_core::Type;
use ir_core::target::Reg;

use super::with_registers;

/// `movi` on all 128 bits, without its `op`, `cmode` and `imm8`.
const MOVI: u32 = 0x4f00_0400;
/// Makes `movi` into `mvni`, or with the last two modes chooses lanes of 64 bits.
const OP: u32 = 1 << 29;

// The values of `cmode`, which says how the immediate becomes a lane.
const SHIFTED_WORD: u32 = 0b0000;
const SHIFTED_HALFWORD: u32 = 0b1000;
const WORD_ABOVE_ONES: u32 = 0b1100;
const BYTES: u32 = 0b1110;
const FLOAT: u32 = 0b1111;

/// The `imm8` of `fmov`, if the number has four bits of fraction and an exponent from -3 to 4.
pub(crate) fn fmov_immediate(ty: Type, bits: u64) -> Option<u32> {
    let fraction_bits = if ty == Type::F32 { 23 } else { 52 };
    let bias = if ty == Type::F32 { 127 } else { 1023 };
    let sign = bits >> (ty.bits() - 1);
    let magnitude = bits & (ty.mask() >> 1);
    let exponent = magnitude >> fraction_bits;
    let dropped_bits = fraction_bits - 4;
    if bits.trailing_zeros() < dropped_bits || !(bias - 3..=bias + 4).contains(&exponent) {
        return None;
    }
    // Below the sign come the low three bits of the exponent and the top four of the fraction.
    let exponent_and_fraction = (bits >> dropped_bits) & 0x7f;
    Some(((sign << 7) | exponent_and_fraction) as u32)
}

/// The `movi`, `mvni` or `fmov` that sets both halves of a register to these bits.
pub(crate) fn move_vector_immediate(to: Reg, half: u64) -> Option<u32> {
    let bytes = half.to_le_bytes();
    let fields = if bytes.iter().all(|&byte| byte == bytes[0]) {
        mode_and_immediate(BYTES, bytes[0].into())
    } else if bytes.iter().all(|&byte| byte == 0 || byte == u8::MAX) {
        let bit_of = |(index, byte): (u32, u8)| u32::from(byte & 1) << index;
        OP | mode_and_immediate(BYTES, (0..).zip(bytes).map(bit_of).sum())
    } else if half.rotate_left(32) == half {
        let word = half as u32;
        let float = || {
            Some(mode_and_immediate(
                FLOAT,
                fmov_immediate(Type::F32, word.into())?,
            ))
        };
        let inverted = || Some(OP | shifted_byte(!word)?);
        shifted_byte(word).or_else(inverted).or_else(float)?
    } else {
        OP | mode_and_immediate(FLOAT, fmov_immediate(Type::F64, half)?)
    };
    Some(with_registers(MOVI | fields, [to]))
}

/// The fields for a word, or for both its halfwords, that is one byte shifted left.
fn shifted_byte(word: u32) -> Option<u32> {
    let has_equal_halves = word.rotate_left(16) == word;
    let lane = if has_equal_halves { word >> 16 } else { word };
    let top_byte = lane.checked_ilog2()? / 8;
    let imm8 = lane >> (8 * top_byte);
    let below = (1 << (8 * top_byte)) - 1;
    let cmode = match lane & below {
        0 if has_equal_halves => SHIFTED_HALFWORD | (top_byte << 1),
        0 => SHIFTED_WORD | (top_byte << 1),
        ones if ones == below && top_byte < 3 && !has_equal_halves => {
            WORD_ABOVE_ONES | (top_byte - 1)
        }
        _ => return None,
    };
    Some(mode_and_immediate(cmode, imm8))
}

/// The immediate is split into the fields `abc` and `defgh`.
fn mode_and_immediate(cmode: u32, imm8: u32) -> u32 {
    ((imm8 >> 5) << 16) | (cmode << 12) | ((imm8 & 0x1f) << 5)
}
