//! The 32-bit words of A64 instructions, a function for each format. The names are the Arm manual's.
//!
//! A function that takes an immediate gives `None` if its format cannot hold that.

use ir_core::Type;
use ir_core::target::Reg;
use ir_core::target::aarch64::SP;

/// Number 31 is the stack pointer as a base and in [`add_immediate`] and [`add_extended`], and zero elsewhere.
pub(super) const ZERO: Reg = SP;

pub(super) const NOP: u32 = 0xd503_201f;
pub(super) const BL: u32 = 0x9400_0000;
pub(super) const B: u32 = 0x1400_0000;
pub(super) const ISB: u32 = 0xd503_3fdf;
pub(super) const DMB_ISH: u32 = 0xd503_3bbf;
pub(super) const DMB_ISHLD: u32 = 0xd503_39bf;
pub(super) const MRS_TPIDR_EL0: u32 = 0xd53b_d040;
/// The condition code `ne`.
pub(super) const NOT_EQUAL: u32 = 1;

/// The width at which an integer instruction computes. Writing `W` clears the upper half of the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    W,
    X,
}

impl Size {
    pub(super) fn of(ty: Type) -> Self {
        if ty.bits() <= 32 { Self::W } else { Self::X }
    }

    pub(super) fn bits(self) -> u32 {
        32 << self as u32
    }

    pub(super) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The `sf` field.
    pub(super) fn field(self) -> u32 {
        (self as u32) << 31
    }
}

/// The field of a register, general or vector.
fn number(register: Reg) -> u32 {
    register.as_u32() % 32
}

/// An opcode whose registers are `Rd` or `Rt`, then `Rn`, `Rm` and `Ra`, as far as it has them.
pub(super) fn with<const COUNT: usize>(opcode: u32, registers: [Reg; COUNT]) -> u32 {
    registers
        .into_iter()
        .zip([0, 5, 16, 10])
        .fold(opcode, |word, (register, at)| word | number(register) << at)
}

// Integer opcodes for `with`, at 32 bits. `Size::field` widens them.
pub(super) const ADD: u32 = 0x0b00_0000;
pub(super) const SUB: u32 = 0x4b00_0000;
pub(super) const SUBS: u32 = 0x6b00_0000;
pub(super) const AND: u32 = 0x0a00_0000;
pub(super) const ORR: u32 = 0x2a00_0000;
pub(super) const ORN: u32 = 0x2a20_0000;
pub(super) const EOR: u32 = 0x4a00_0000;
pub(super) const ANDS: u32 = 0x6a00_0000;
pub(super) const UDIV: u32 = 0x1ac0_0800;
pub(super) const SDIV: u32 = 0x1ac0_0c00;
pub(super) const LSLV: u32 = 0x1ac0_2000;
pub(super) const LSRV: u32 = 0x1ac0_2400;
pub(super) const ASRV: u32 = 0x1ac0_2800;
pub(super) const RORV: u32 = 0x1ac0_2c00;
pub(super) const RBIT: u32 = 0x5ac0_0000;
pub(super) const CLZ: u32 = 0x5ac0_1000;
pub(super) const MADD: u32 = 0x1b00_0000;
pub(super) const MSUB: u32 = 0x1b00_8000;
pub(super) const CSEL: u32 = 0x1a80_0000;
pub(super) const CSINC: u32 = 0x1a80_0400;

// And those of one size.
pub(super) const REV_W: u32 = 0x5ac0_0800;
pub(super) const REV_X: u32 = 0xdac0_0c00;
pub(super) const SMULL: u32 = 0x9b20_7c00;
pub(super) const UMULL: u32 = 0x9ba0_7c00;
pub(super) const SMULH: u32 = 0x9b40_7c00;
pub(super) const UMULH: u32 = 0x9bc0_7c00;
pub(super) const ADRP: u32 = 0x9000_0000;

/// `add`, or `sub` for a negative number, of 12 bits that may be shifted by 12. The flags are those of
/// subtracting the number's opposite, provided that is not zero.
pub(super) fn add_immediate(
    size: Size,
    sets_flags: bool,
    to: Reg,
    from: Reg,
    number: i64,
) -> Option<u32> {
    let field = match number.unsigned_abs() {
        low @ ..0x1000 => low,
        high if high & !0xff_f000 == 0 => 0x1000 | high >> 12,
        _ => return None,
    };
    let is_subtraction = number < 0 || number == 0 && sets_flags;
    let opcode =
        0x1100_0000 | size.field() | u32::from(is_subtraction) << 30 | u32::from(sets_flags) << 29;
    Some(with(opcode | (field as u32) << 10, [to, from]))
}

/// [`ADD`] or [`SUB`] of a register shifted left by up to 4, where either of the others may be the stack pointer.
pub(super) fn add_extended(opcode: u32, size: Size, registers: [Reg; 3], shift: u8) -> u32 {
    let unextended = 2 | size as u32;
    with(
        opcode | size.field() | 1 << 21 | unextended << 13 | u32::from(shift) << 10,
        registers,
    )
}

/// [`AND`], [`ORR`], [`EOR`] or [`ANDS`] with a rotated run of ones, repeated every 2, 4, ... or 64 bits.
pub(super) fn logical_immediate(
    opcode: u32,
    size: Size,
    to: Reg,
    from: Reg,
    bits: u64,
) -> Option<u32> {
    let bits = if size == Size::W {
        (bits & size.mask()) * 0x1_0000_0001
    } else {
        bits
    };
    if bits == 0 || bits == u64::MAX {
        return None;
    }
    let period = [2, 4, 8, 16, 32]
        .into_iter()
        .find(|&period| bits.rotate_right(period) == bits)
        .unwrap_or(64);
    let start = (bits & !bits.rotate_left(1)).trailing_zeros();
    let ones = bits.rotate_right(start).trailing_ones();
    // `imms` has the period in unary above the length of the run.
    let (immr, imms) = (
        (period - start) % period,
        (!(2 * period - 1) | (ones - 1)) & 0x3f,
    );
    let opcode = opcode & 0x6000_0000 | 0x1200_0000 | size.field() | u32::from(period == 64) << 22;
    (ones * (64 / period) == bits.count_ones())
        .then(|| with(opcode | immr << 16 | imms << 10, [to, from]))
}

pub(super) const MOVN: u32 = 0x1280_0000;
pub(super) const MOVZ: u32 = 0x5280_0000;
pub(super) const MOVK: u32 = 0x7280_0000;

/// Sets the 16 bits with this index.
pub(super) fn move_wide(opcode: u32, size: Size, to: Reg, index: u32, bits: u16) -> u32 {
    with(
        opcode | size.field() | index << 21 | u32::from(bits) << 5,
        [to],
    )
}

/// `sbfm` or `ubfm`, which shift by a constant and extend.
pub(super) fn bitfield(
    is_signed: bool,
    size: Size,
    to: Reg,
    from: Reg,
    immr: u32,
    imms: u32,
) -> u32 {
    let opcode = if is_signed { 0x1300_0000 } else { 0x5300_0000 };
    with(
        opcode | size.field() | (size as u32) << 22 | immr << 16 | imms << 10,
        [to, from],
    )
}

/// `extr` of a register with itself.
pub(super) fn rotate_right(size: Size, to: Reg, from: Reg, count: u32) -> u32 {
    with(
        0x1380_0000 | size.field() | (size as u32) << 22 | count << 10,
        [to, from, from],
    )
}

/// A load or store of one register, without its addressing mode.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    opcode: u32,
    /// The logarithm of how many bytes it moves.
    pub(super) scale: u8,
}

impl Transfer {
    fn new(ty: Type, opc: u32) -> Self {
        let scale = ty.bytes().ilog2();
        let opcode = 0x3800_0000
            | (scale % 4) << 30
            | u32::from(ty.is_float()) << 26
            | (scale / 4) << 23
            | opc << 22;
        Self {
            opcode,
            scale: scale as u8,
        }
    }

    pub(super) fn store(ty: Type) -> Self {
        Self::new(ty, 0)
    }

    pub(super) fn load(ty: Type) -> Self {
        Self::new(ty, 1)
    }

    pub(super) fn load_signed(ty: Type, to: Size) -> Self {
        Self::new(ty, if to == Size::W { 3 } else { 2 })
    }

    /// With 12 unsigned bits that count in its own size, or 9 signed ones that count bytes.
    pub(super) fn at_offset(self, register: Reg, base: Reg, offset: i64) -> Option<u32> {
        let mode = match offset >> self.scale {
            steps @ 0..0x1000 if steps << self.scale == offset => 1 << 24 | (steps as u32) << 10,
            _ => signed_field(offset, 9)? << 12,
        };
        Some(with(self.opcode | mode, [register, base]))
    }

    /// With an index that counts bytes, or in its own size.
    pub(super) fn at_index(self, register: Reg, base: Reg, index: Reg, shift: u8) -> Option<u32> {
        let opcode = self.opcode | 0x0020_6800 | u32::from(shift != 0) << 12;
        (shift == 0 || shift == self.scale).then(|| with(opcode, [register, base, index]))
    }
}

/// `ldar`, or else `stlr`, of an integer.
pub(super) fn ordered_transfer(is_load: bool, ty: Type, register: Reg, base: Reg) -> u32 {
    with(
        0x089f_fc00 | ty.bytes().ilog2() << 30 | u32::from(is_load) << 22,
        [register, base],
    )
}

/// `ldaxr`, or else `ldxr`.
pub(super) fn load_exclusive(acquires: bool, ty: Type, register: Reg, base: Reg) -> u32 {
    with(
        0x085f_7c00 | ty.bytes().ilog2() << 30 | u32::from(acquires) << 15,
        [register, base],
    )
}

/// `stlxr`, or else `stxr`. It clears `status` if it succeeds.
pub(super) fn store_exclusive(
    releases: bool,
    ty: Type,
    status: Reg,
    register: Reg,
    base: Reg,
) -> u32 {
    with(
        0x0800_7c00 | ty.bytes().ilog2() << 30 | u32::from(releases) << 15,
        [register, base, status],
    )
}

/// `cmp` of a zero-extended integer with the low bits of another.
pub(super) fn compare_extended(ty: Type, extended: Reg, other: Reg) -> u32 {
    with(
        SUBS | Size::of(ty).field() | 1 << 21 | ty.bytes().ilog2() << 13,
        [ZERO, extended, other],
    )
}

/// Pushes 16 bytes that hold one register of this type or two, or pops them.
pub(super) fn push_or_pop(is_pop: bool, ty: Type, first: Reg, second: Option<Reg>) -> u32 {
    let Some(second) = second else {
        // Pre-indexed by -16, or post-indexed by 16.
        let mode = if is_pop {
            0x010 << 12 | 1 << 10
        } else {
            0x1f0 << 12 | 3 << 10
        };
        return with(Transfer::new(ty, is_pop.into()).opcode | mode, [first, SP]);
    };
    let kind = if ty.is_float() {
        0x6c00_0000
    } else {
        0xa800_0000
    };
    let mode = if is_pop {
        0x00c0_0000 | 0x02 << 15
    } else {
        0x0180_0000 | 0x7e << 15
    };
    with(kind | mode | number(second) << 10, [first, SP])
}

fn signed_field(number: i64, bits: u32) -> Option<u32> {
    matches!(number >> (bits - 1), 0 | -1).then_some(number as u32 & ((1 << bits) - 1))
}

pub(super) fn branch(distance: i64) -> u32 {
    B | signed_field(distance / 4, 26).expect("a function is smaller than 128 MiB")
}

pub(super) fn branch_to_register(is_call: bool, register: Reg) -> u32 {
    0xd61f_0000 | u32::from(is_call) << 21 | number(register) << 5
}

pub(super) const RET: u32 = 0xd65f_03c0;

pub(super) fn brk(comment: u16) -> u32 {
    0xd420_0000 | u32::from(comment) << 5
}

/// A conditional branch that lacks its distance.
#[derive(Clone, Copy)]
pub(super) struct Test(u32);

impl Test {
    const ON_FLAGS: u32 = 0x5400_0000;
    const ON_ZERO: u32 = 0x3400_0000;
    const ON_BIT: u32 = 0x3600_0000;

    pub(super) fn flags(condition: u32) -> Self {
        Self(Self::ON_FLAGS | condition)
    }

    /// `cbz`.
    pub(super) fn is_zero(size: Size, register: Reg) -> Self {
        Self(with(Self::ON_ZERO | size.field(), [register]))
    }

    /// `tbz`.
    pub(super) fn is_clear(register: Reg, bit: u32) -> Self {
        Self(with(
            Self::ON_BIT | (bit / 32) << 31 | (bit % 32) << 19,
            [register],
        ))
    }

    fn kind(self) -> u32 {
        self.0 & 0x7e00_0000
    }

    /// The code of a [`Jump`](crate::assemble::Jump), whose lowest bit asks for the opposite test.
    pub(super) fn code(self, is_opposite: bool) -> u64 {
        u64::from(self.0) << 1 | u64::from(is_opposite)
    }

    pub(super) fn branch(self, distance: i64) -> Option<u32> {
        Some(
            self.0
                | signed_field(
                    distance / 4,
                    if self.kind() == Self::ON_BIT { 14 } else { 19 },
                )? << 5,
        )
    }
}

impl From<u64> for Test {
    fn from(code: u64) -> Self {
        let test = Self((code >> 1) as u32);
        let polarity = if test.kind() == Self::ON_FLAGS { 0 } else { 24 };
        Self(test.0 ^ (code as u32 & 1) << polarity)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The manual's `DecodeBitMasks`, for the 13 bits `N:immr:imms`.
    fn decode(field: u32, size: Size) -> Option<u64> {
        let period = 1 << (field >> 12 << 6 | !field & 0x3f).checked_ilog2()?;
        let (rotation, last) = ((field >> 6) % period, field % period);
        let is_set = |bit: &u32| (bit + rotation) % period <= last;
        (last + 1 < period && period <= size.bits())
            .then(|| (0..size.bits()).filter(is_set).map(|bit| 1 << bit).sum())
    }

    #[test]
    fn logical_immediates_are_exactly_those_that_decode() {
        for (size, count) in [(Size::W, 1302), (Size::X, 5334)] {
            let valid: BTreeSet<u64> = (0..1 << 13)
                .filter_map(|field| decode(field, size))
                .collect();
            assert_eq!(valid.len(), count);
            let neighbours = valid
                .iter()
                .flat_map(|mask| (0..size.bits()).map(move |bit| mask ^ 1 << bit));
            for bits in neighbours.chain(valid.iter().copied()) {
                let read_back = logical_immediate(AND, size, ZERO, ZERO, bits)
                    .map(|word| decode(word >> 10 & 0x1fff, size));
                assert_eq!(
                    read_back,
                    valid.contains(&bits).then_some(Some(bits)),
                    "{bits:#x}"
                );
            }
        }
    }

    #[test]
    fn a_test_reaches_as_far_as_its_field() {
        for (test, reach) in [
            (Test::flags(0), 1 << 20),
            (Test::is_zero(Size::X, ZERO), 1 << 20),
            (Test::is_clear(ZERO, 63), 1 << 15),
        ] {
            let reaches = [-reach - 4, -reach, reach - 4, reach]
                .map(|distance| test.branch(distance).is_some());
            assert_eq!(reaches, [false, true, true, false]);
        }
    }
}
