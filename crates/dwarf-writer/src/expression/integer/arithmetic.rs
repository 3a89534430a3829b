//! Chooses how to compute each operation, and has those that are right at any width: the ones
//! whose low bits depend only on the low bits of their operands.

use gimli::{DW_OP_and, DW_OP_minus, DW_OP_mul, DW_OP_or, DW_OP_plus, DW_OP_shl, DW_OP_xor, DwOp};
use ir_core::{Op, Recipe, Storage, Type, ValueId};

use super::UpperBits;
use crate::expression::Encoder;

impl Encoder<'_> {
    /// Pushes an operation's result. `wanted` is only a hint here, since the caller extends it.
    pub(super) fn push_operation(
        &mut self,
        op: Op,
        ty: Type,
        [a, b, c]: [ValueId; 3],
        wanted: UpperBits,
    ) -> Option<UpperBits> {
        let operand_bits = self.values.ty(a).bits();
        match op {
            Op::Copy | Op::Bitcast => self.push(a, wanted),
            // The first operand fills the stack entry, and nothing reads any further bits.
            Op::ZExt | Op::SExt | Op::Concat if operand_bits >= self.generic_bits => {
                self.push(a, UpperBits::UNKNOWN)
            }
            Op::Trunc => {
                self.push(a, UpperBits::UNKNOWN)?;
                Some(UpperBits::UNKNOWN)
            }
            Op::ZExt => {
                self.push(a, UpperBits::ZERO)?;
                // The result's sign bit is one of the added zeros.
                Some(UpperBits::BOTH)
            }
            Op::SExt => {
                self.push(a, UpperBits::SIGN)?;
                Some(UpperBits::SIGN)
            }
            Op::Concat => self.push_concat(a, b),
            Op::Read | Op::Peek => {
                self.push_memory_address(a)?;
                Some(self.load(ty))
            }
            Op::AddressOf => None,
            Op::Select => {
                self.push(a, UpperBits::ZERO)?;
                self.if_else(|this| this.push(b, wanted), |this| this.push(c, wanted))?;
                Some(wanted)
            }
            Op::Add => match self.values.as_signed(b) {
                Some(amount) => self.push_plus_constant(a, amount),
                None => self.push_wrapping(DW_OP_plus, a, b),
            },
            Op::Sub => self.push_wrapping(DW_OP_minus, a, b),
            Op::Mul => self.push_wrapping(DW_OP_mul, a, b),
            Op::And => self.push_and(a, b, wanted),
            Op::Or => self.push_binary(DW_OP_or, a, b, UpperBits::UNKNOWN),
            Op::Xor => self.push_binary(DW_OP_xor, a, b, UpperBits::UNKNOWN),
            _ if op.is_floating() => self.push_float_result_bits(op, ty, a, b),

            // The remaining operations read all bits of their operands, so those have to fit.
            _ if operand_bits > self.generic_bits => None,
            _ if op.is_comparison() => self.push_comparison(op, a, b),
            _ if op.is_division() => self.push_division(op, ty, a, b),
            Op::UMulHigh | Op::SMulHigh => self.push_high_product(op, ty, a, b),
            Op::Shl | Op::LShr | Op::AShr | Op::RotateLeft => self.push_shift(op, ty, a, b),
            _ if op.arity() == 1 => self.push_bit_count(op, ty, a),
            _ => None,
        }
    }

    /// Applies one operation to two values, and returns what was known of both.
    pub(super) fn push_binary(
        &mut self,
        operation: DwOp,
        a: ValueId,
        b: ValueId,
        wanted: UpperBits,
    ) -> Option<UpperBits> {
        let first = self.push(a, wanted)?;
        let second = self.push(b, wanted)?;
        self.emit([operation]);
        Some(first.common(second))
    }

    /// Applies an operation that may carry into the upper bits.
    fn push_wrapping(&mut self, operation: DwOp, a: ValueId, b: ValueId) -> Option<UpperBits> {
        self.push_binary(operation, a, b, UpperBits::UNKNOWN)?;
        Some(UpperBits::UNKNOWN)
    }

    fn push_plus_constant(&mut self, value: ValueId, amount: i64) -> Option<UpperBits> {
        // One operation both reads a register and adds to it.
        if let Recipe::Held(place) = self.values.recipe(value)
            && let Storage::Register(register) = place.storage
            && place.offset == 0
            && self.fits_on_stack(register)
        {
            let amount = self.target.address_type().signed(amount as u64);
            self.output.op_breg(self.dwarf_register(register), amount);
        } else {
            self.push(value, UpperBits::UNKNOWN)?;
            self.add_constant(amount);
        }
        Some(UpperBits::UNKNOWN)
    }

    fn push_and(&mut self, a: ValueId, b: ValueId, wanted: UpperBits) -> Option<UpperBits> {
        let first = self.push(a, UpperBits::UNKNOWN)?;
        // A constant mask can clear the upper bits too, at no cost.
        let second = if wanted.is_zero && self.values.as_constant(b).is_some() {
            self.push(b, UpperBits::ZERO)?
        } else {
            self.push(b, UpperBits::UNKNOWN)?
        };
        self.emit([DW_OP_and]);
        Some(first.after_and(second))
    }

    fn push_concat(&mut self, low: ValueId, high: ValueId) -> Option<UpperBits> {
        self.push(low, UpperBits::ZERO)?;
        let known = self.push(high, UpperBits::UNKNOWN)?;
        self.apply_constant(DW_OP_shl, self.values.ty(low).bits());
        self.emit([DW_OP_or]);
        Some(known)
    }
}
