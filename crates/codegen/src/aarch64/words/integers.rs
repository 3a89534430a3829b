//! The formats of integer data-processing instructions.

use ir_core::Type;
use ir_core::target::Reg;

use super::fields::{ConditionCode, IMM12_LIMIT, Size, ZERO, with_registers};

// These opcodes take only registers. They are at 32 bits, and `Size::sf` widens them.
pub(crate) const ADD: u32 = 0x0b00_0000;
pub(crate) const SUB: u32 = 0x4b00_0000;
pub(crate) const SUBS: u32 = 0x6b00_0000;
pub(crate) const AND: u32 = 0x0a00_0000;
pub(crate) const ORR: u32 = 0x2a00_0000;
pub(crate) const ORN: u32 = 0x2a20_0000;
pub(crate) const EOR: u32 = 0x4a00_0000;
pub(crate) const ANDS: u32 = 0x6a00_0000;
pub(crate) const UDIV: u32 = 0x1ac0_0800;
pub(crate) const SDIV: u32 = 0x1ac0_0c00;
pub(crate) const LSLV: u32 = 0x1ac0_2000;
pub(crate) const LSRV: u32 = 0x1ac0_2400;
pub(crate) const ASRV: u32 = 0x1ac0_2800;
pub(crate) const RORV: u32 = 0x1ac0_2c00;
pub(crate) const RBIT: u32 = 0x5ac0_0000;
pub(crate) const CLZ: u32 = 0x5ac0_1000;
pub(crate) const MADD: u32 = 0x1b00_0000;
pub(crate) const MSUB: u32 = 0x1b00_8000;
const CSEL: u32 = 0x1a80_0000;
const CSINC: u32 = 0x1a80_0400;

// These opcodes take only registers, and have one size.
pub(crate) const REV_W: u32 = 0x5ac0_0800;
pub(crate) const REV_X: u32 = 0xdac0_0c00;
pub(crate) const SMULL: u32 = 0x9b20_7c00;
pub(crate) const UMULL: u32 = 0x9ba0_7c00;
pub(crate) const SMULH: u32 = 0x9b40_7c00;
pub(crate) const UMULH: u32 = 0x9bc0_7c00;

// The opcodes for `move_wide`.
pub(crate) const MOVN: u32 = 0x1280_0000;
pub(crate) const MOVZ: u32 = 0x5280_0000;
pub(crate) const MOVK: u32 = 0x7280_0000;

// The opcodes for `bitfield`.
pub(crate) const SBFM: u32 = 0x1300_0000;
pub(crate) const UBFM: u32 = 0x5300_0000;

const ADD_IMMEDIATE: u32 = 0x1100_0000;
const ADDS_IMMEDIATE: u32 = 0x3100_0000;
const SUB_IMMEDIATE: u32 = 0x5100_0000;
const SUBS_IMMEDIATE: u32 = 0x7100_0000;
const LOGICAL_IMMEDIATE: u32 = 0x1200_0000;
const EXTR: u32 = 0x1380_0000;
const ADRP: u32 = 0x9000_0000;

/// The `opc` field, which is the same in the register and the immediate form of a logical opcode.
const LOGICAL_OPC: u32 = 0x6000_0000;
/// Turns the last register of `add` or `sub` into an extended register.
const EXTENDED_REGISTER: u32 = 1 << 21;

/// `add` of an immediate, or `sub` if the number is negative.
pub(crate) fn add_immediate(size: Size, to: Reg, from: Reg, number: i64) -> Option<u32> {
    let opcode = if number < 0 {
        SUB_IMMEDIATE
    } else {
        ADD_IMMEDIATE
    };
    let immediate = arithmetic_immediate(number.unsigned_abs())?;
    Some(with_registers(opcode | size.sf() | immediate, [to, from]))
}

/// `subs` of an immediate. A negative number becomes `adds`, which sets the same flags.
pub(crate) fn subs_immediate(size: Size, to: Reg, from: Reg, number: i64) -> Option<u32> {
    let opcode = if number < 0 {
        ADDS_IMMEDIATE
    } else {
        SUBS_IMMEDIATE
    };
    let immediate = arithmetic_immediate(number.unsigned_abs())?;
    Some(with_registers(opcode | size.sf() | immediate, [to, from]))
}

/// The fields `sh` and `imm12`, which hold 12 bits that may be shifted left by 12.
fn arithmetic_immediate(magnitude: u64) -> Option<u32> {
    const SH: u32 = 1 << 22;
    let limit = IMM12_LIMIT as u64;
    if magnitude < limit {
        return Some((magnitude as u32) << 10);
    }
    let high = magnitude / limit;
    let fits = magnitude.is_multiple_of(limit) && high < limit;
    fits.then_some(SH | ((high as u32) << 10))
}

/// `adrp`, whose page a relocation fills in.
pub(crate) fn adrp(to: Reg) -> u32 {
    with_registers(ADRP, [to])
}

/// The `add` that follows [`adrp`], whose offset within the page a relocation fills in.
pub(crate) fn add_page_offset(register: Reg) -> u32 {
    with_registers(ADD_IMMEDIATE | Size::X.sf(), [register, register])
}

/// `add` whose last register is shifted left. No register may be the stack pointer.
pub(crate) fn add_shifted(size: Size, registers: [Reg; 3], shift: u8) -> u32 {
    let imm6 = u32::from(shift) << 10;
    with_registers(ADD | size.sf() | imm6, registers)
}

/// [`ADD`] or [`SUB`] whose last register is shifted left by up to 4. Either of the other two may
/// be the stack pointer.
pub(crate) fn add_extended(opcode: u32, size: Size, registers: [Reg; 3], shift: u8) -> u32 {
    let option = zero_extension_from(size.bits() / 8);
    let imm3 = u32::from(shift) << 10;
    let opcode = opcode | size.sf() | EXTENDED_REGISTER | option | imm3;
    with_registers(opcode, registers)
}

/// `cmp` of an integer that is already zero-extended with the low bits of another register.
pub(crate) fn compare_extended(ty: Type, extended: Reg, other: Reg) -> u32 {
    let option = zero_extension_from(ty.bytes());
    let opcode = SUBS | Size::of(ty).sf() | EXTENDED_REGISTER | option;
    with_registers(opcode, [ZERO, extended, other])
}

/// The `option` field of an extended register: `uxtb`, `uxth`, `uxtw` or `uxtx`.
fn zero_extension_from(bytes: u32) -> u32 {
    bytes.ilog2() << 13
}

/// [`AND`], [`ORR`], [`EOR`] or [`ANDS`] with a bitmask immediate. That is an element of 2, 4, 8,
/// 16, 32 or 64 bits, repeated to fill the register, which holds one rotated run of ones.
pub(crate) fn logical_immediate(
    opcode: u32,
    size: Size,
    to: Reg,
    from: Reg,
    bits: u64,
) -> Option<u32> {
    // A 32-bit pattern is treated as the 64-bit one that repeats it.
    let bits = match size {
        Size::W => (bits & size.mask()) | (bits << 32),
        Size::X => bits,
    };
    if bits == 0 || bits == u64::MAX {
        return None;
    }
    let repeats_every = |&period: &u32| bits.rotate_right(period) == bits;
    let mut shorter_periods = [2, 4, 8, 16, 32].into_iter();
    let period = shorter_periods.find(repeats_every).unwrap_or(64);
    let run_starts = bits & !bits.rotate_left(1);
    let run_start = run_starts.trailing_zeros();
    let run_length = bits.rotate_right(run_start).trailing_ones();
    let has_one_run = run_length * (64 / period) == bits.count_ones();
    if !has_one_run {
        return None;
    }

    let n = u32::from(period == 64);
    let immr = (period - run_start) % period;
    // `imms` has the period in unary, above the length of the run.
    let imms = (!(2 * period - 1) | (run_length - 1)) & 0x3f;
    let opcode = LOGICAL_IMMEDIATE | (opcode & LOGICAL_OPC) | size.sf();
    let immediate = (n << 22) | (immr << 16) | (imms << 10);
    Some(with_registers(opcode | immediate, [to, from]))
}

/// [`MOVN`], [`MOVZ`] or [`MOVK`] of the halfword with this index, counted from the lowest.
pub(crate) fn move_wide(opcode: u32, size: Size, to: Reg, index: u32, halfword: u16) -> u32 {
    let hw = index << 21;
    let imm16 = u32::from(halfword) << 5;
    with_registers(opcode | size.sf() | hw | imm16, [to])
}

/// [`SBFM`] or [`UBFM`], which shift by a constant and extend. `immr` is a rotation to the right,
/// and `imms` is the highest bit of the source that is moved.
pub(crate) fn bitfield(opcode: u32, size: Size, to: Reg, from: Reg, immr: u32, imms: u32) -> u32 {
    let opcode = opcode | sf_and_n(size) | (immr << 16) | (imms << 10);
    with_registers(opcode, [to, from])
}

/// `ror` by a constant, which is `extr` of a register with itself.
pub(crate) fn rotate_right(size: Size, to: Reg, from: Reg, count: u32) -> u32 {
    with_registers(EXTR | sf_and_n(size) | (count << 10), [to, from, from])
}

/// The size fields of a bitfield move or `extr`, in which `N` must equal `sf`.
fn sf_and_n(size: Size) -> u32 {
    size.sf() | (u32::from(size == Size::X) << 22)
}

/// `csel`. The registers are the result, its value if true, and its value if false.
pub(crate) fn conditional_select(size: Size, condition: ConditionCode, registers: [Reg; 3]) -> u32 {
    with_registers(CSEL | size.sf() | condition.select_field(), registers)
}

/// `cset`, which is `csinc` of the zero register under the opposite condition.
pub(crate) fn conditional_set(to: Reg, condition: ConditionCode) -> u32 {
    with_registers(CSINC | condition.inverted_select_field(), [to, ZERO, ZERO])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The number of values of the 13 bits `N:immr:imms`.
    const FIELD_VALUES: u32 = 1 << 13;

    /// The manual's `DecodeBitMasks`, for the bits `N:immr:imms`.
    fn decode(field: u32, size: Size) -> Option<u64> {
        let n = field >> 12;
        let period = 1 << ((n << 6) | (!field & 0x3f)).checked_ilog2()?;
        let rotation = (field >> 6) % period;
        let last_one = field % period;
        if last_one + 1 == period || period > size.bits() {
            return None;
        }
        let is_set = |bit: &u32| (bit + rotation) % period <= last_one;
        let set_bits = (0..size.bits()).filter(is_set);
        Some(set_bits.map(|bit| 1 << bit).sum())
    }

    #[test]
    fn logical_immediates_are_exactly_those_that_decode() {
        for (size, count) in [(Size::W, 1302), (Size::X, 5334)] {
            let decoded = (0..FIELD_VALUES).filter_map(|field| decode(field, size));
            let valid: BTreeSet<u64> = decoded.collect();
            assert_eq!(valid.len(), count);

            let check = |bits: u64| {
                let word = logical_immediate(AND, size, ZERO, ZERO, bits);
                let read_back = word.map(|word| decode((word >> 10) % FIELD_VALUES, size));
                let expected = valid.contains(&bits).then_some(Some(bits));
                assert_eq!(read_back, expected, "{bits:#x}");
            };
            for &mask in &valid {
                check(mask);
                for bit in 0..size.bits() {
                    check(mask ^ (1 << bit));
                }
            }
        }
    }
}
