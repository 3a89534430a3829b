//! Shifts and rotations, and the high half of a product, which is shifted down.

use gimli::{
    DW_OP_and, DW_OP_minus, DW_OP_mod, DW_OP_mul, DW_OP_or, DW_OP_over, DW_OP_rot, DW_OP_shl,
    DW_OP_shr, DW_OP_swap, DW_OP_xor, DwOp,
};
use ir_core::{Op, Type, ValueId};

use super::UpperBits;
use crate::expression::Encoder;

impl Encoder<'_> {
    pub(super) fn push_shift(
        &mut self,
        op: Op,
        ty: Type,
        value: ValueId,
        count: ValueId,
    ) -> Option<UpperBits> {
        match op {
            Op::Shl => {
                self.push_shifted(DW_OP_shl, value, count, UpperBits::UNKNOWN)?;
                Some(UpperBits::UNKNOWN)
            }
            Op::LShr => {
                self.push_shifted(DW_OP_shr, value, count, UpperBits::ZERO)?;
                Some(UpperBits::ZERO)
            }
            // There are enough copies of the sign above the value for any count.
            Op::AShr if self.fits_twice(ty) => {
                self.push_shifted(DW_OP_shr, value, count, UpperBits::SIGN)?;
                Some(UpperBits::UNKNOWN)
            }
            Op::AShr => self.push_biased_shift(ty, value, count),
            Op::RotateLeft => self.push_rotation(ty, value, count),
            _ => None,
        }
    }

    /// Pushes the high half of a product, if the whole product fits on the stack.
    pub(super) fn push_high_product(
        &mut self,
        op: Op,
        ty: Type,
        a: ValueId,
        b: ValueId,
    ) -> Option<UpperBits> {
        if !self.fits_twice(ty) {
            return None;
        }
        self.push_binary(DW_OP_mul, a, b, UpperBits::for_operands_of(op))?;
        self.apply_constant(DW_OP_shr, ty.bits());
        if op.is_signed() {
            Some(UpperBits::UNKNOWN)
        } else {
            Some(UpperBits::ZERO)
        }
    }

    fn fits_twice(&self, ty: Type) -> bool {
        2 * ty.bits() <= self.generic_bits
    }

    /// Shifts a value whose upper bits are as `extension` says.
    fn push_shifted(
        &mut self,
        operation: DwOp,
        value: ValueId,
        count: ValueId,
        extension: UpperBits,
    ) -> Option<()> {
        self.push(value, extension)?;
        self.push_shift_count(count)?;
        self.emit([operation]);
        Some(())
    }

    fn push_shift_count(&mut self, count: ValueId) -> Option<()> {
        if self.values.as_constant(count).is_some() {
            self.push(count, UpperBits::ZERO)?;
            return Some(());
        }
        // A count of the value's width or more is undefined, so a short mask will do.
        let mask = self.values.ty(count).bits().next_power_of_two() - 1;
        self.push(count, UpperBits::UNKNOWN)?;
        self.apply_constant(DW_OP_and, mask);
        Some(())
    }

    /// An arithmetic shift as `((value ^ sign) >> count) - (sign >> count)`. Flipping the sign bit
    /// adds a bias that makes the number unsigned, and the shifted bias is taken off again.
    fn push_biased_shift(&mut self, ty: Type, value: ValueId, count: ValueId) -> Option<UpperBits> {
        let sign = 1u64 << (ty.bits() - 1);
        self.push(value, UpperBits::ZERO)?;
        self.apply_constant(DW_OP_xor, sign);
        self.push_shift_count(count)?;
        // This leaves `(sign >> count) biased count`.
        self.push_unsigned(sign);
        self.emit([DW_OP_over, DW_OP_shr, DW_OP_rot]);
        self.emit([DW_OP_shr, DW_OP_swap, DW_OP_minus]);
        Some(UpperBits::SIGN)
    }

    /// A rotation as `value << count | value >> (bits - count)`.
    fn push_rotation(&mut self, ty: Type, value: ValueId, count: ValueId) -> Option<UpperBits> {
        let bits = ty.bits();
        self.push(value, UpperBits::ZERO)?;
        if bits.is_power_of_two() {
            self.push(count, UpperBits::UNKNOWN)?;
            self.apply_constant(DW_OP_and, bits - 1);
        } else {
            self.push(count, UpperBits::ZERO)?;
            self.apply_constant(DW_OP_mod, bits);
        }
        // This leaves `(value << count) value count`.
        self.emit([DW_OP_over, DW_OP_over, DW_OP_shl, DW_OP_rot]);
        // The shift to the right takes two steps, so that neither is by the full width.
        self.push_number((bits - 1).into());
        self.emit([DW_OP_swap, DW_OP_minus, DW_OP_shr]);
        self.apply_constant(DW_OP_shr, 1u8);
        self.emit([DW_OP_or]);
        Some(UpperBits::UNKNOWN)
    }
}
