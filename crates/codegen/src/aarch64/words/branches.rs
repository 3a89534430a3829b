//! The formats of branches. A distance is in bytes, and counts from the start of the branch.

use ir_core::target::Reg;

use super::fields::{
    ConditionCode, Size, WORD_SIZE, register_number, signed_field, with_registers,
};

pub(crate) const B: u32 = 0x1400_0000;
pub(crate) const BL: u32 = 0x9400_0000;
pub(crate) const RET: u32 = 0xd65f_03c0;
const BR: u32 = 0xd61f_0000;
const BLR: u32 = 0xd63f_0000;
const BRK: u32 = 0xd420_0000;
const B_COND: u32 = 0x5400_0000;
const CBZ: u32 = 0x3400_0000;
const TBZ: u32 = 0x3600_0000;

/// The bits that tell [`B_COND`], [`CBZ`] and [`TBZ`] apart, whatever their operands and polarity.
const FORMAT_MASK: u32 = 0x7e00_0000;
/// The bit that turns `cbz` into `cbnz`, and `tbz` into `tbnz`.
const NON_ZERO: u32 = 1 << 24;

/// A distance as a field of this many bits, which counts instructions.
fn distance_field(distance: i64, bits: u32) -> Option<u32> {
    signed_field(distance / i64::from(WORD_SIZE), bits)
}

/// An unconditional branch within a function.
pub(crate) fn branch(distance: i64) -> u32 {
    B | distance_field(distance, 26).expect("a function is smaller than 128 MiB")
}

/// A jump to the address in a register.
pub(crate) fn br(address: Reg) -> u32 {
    BR | (register_number(address) << 5)
}

/// A call of the address in a register.
pub(crate) fn blr(address: Reg) -> u32 {
    BLR | (register_number(address) << 5)
}

pub(crate) fn brk(immediate: u16) -> u32 {
    BRK | (u32::from(immediate) << 5)
}

/// The word of a conditional branch, with its distance still zero.
#[derive(Clone, Copy)]
pub(crate) struct ConditionalBranch(pub(crate) u32);

impl ConditionalBranch {
    /// `b.cond`.
    pub(crate) fn on_flags(condition: ConditionCode) -> Self {
        Self(B_COND | condition as u32)
    }

    /// `cbz`.
    pub(crate) fn if_zero(size: Size, register: Reg) -> Self {
        Self(with_registers(CBZ | size.sf(), [register]))
    }

    /// `tbz`.
    pub(crate) fn if_bit_clear(register: Reg, bit: u32) -> Self {
        let b5 = (bit / 32) << 31;
        let b40 = (bit % 32) << 19;
        Self(with_registers(TBZ | b5 | b40, [register]))
    }

    /// The branch that is taken exactly when this one is not.
    pub(crate) fn inverted(self) -> Self {
        let is_on_flags = self.0 & FORMAT_MASK == B_COND;
        let polarity_bit = if is_on_flags { 1 } else { NON_ZERO };
        Self(self.0 ^ polarity_bit)
    }

    pub(crate) fn inverted_if(self, is_inverted: bool) -> Self {
        if is_inverted { self.inverted() } else { self }
    }

    /// The complete instruction, if it reaches that far.
    pub(crate) fn word(self, distance: i64) -> Option<u32> {
        let is_on_bit = self.0 & FORMAT_MASK == TBZ;
        let field_bits = if is_on_bit { 14 } else { 19 };
        let field = distance_field(distance, field_bits)?;
        Some(self.0 | (field << 5))
    }
}

#[cfg(test)]
mod tests {
    use ir_core::target::aarch64::x;

    use super::*;

    #[test]
    fn a_conditional_branch_reaches_as_far_as_its_field() {
        for (branch, reach) in [
            (ConditionalBranch::on_flags(ConditionCode::Eq), 1 << 20),
            (ConditionalBranch::if_zero(Size::X, x(0)), 1 << 20),
            (ConditionalBranch::if_bit_clear(x(0), 63), 1 << 15),
        ] {
            let distances = [-reach - 4, -reach, reach - 4, reach];
            let reaches = distances.map(|distance| branch.word(distance).is_some());
            assert_eq!(reaches, [false, true, true, false]);
        }
    }
}
