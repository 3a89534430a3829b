//! Floating-point arithmetic, on typed stack entries.
//!
//! We use only `DW_OP_regval_type` and `DW_OP_convert`, since LLVM's tools reject the other typed
//! operations. So a number can come from a register or from an integer, but not from memory or
//! from its bits. lldb refuses both operations for floating-point types, and so shows no value
//! rather than a wrong one. A computed NaN is a NaN, but its sign and payload are the debugger's.

use gimli::{
    DW_OP_and, DW_OP_div, DW_OP_dup, DW_OP_eq, DW_OP_gt, DW_OP_lt, DW_OP_minus, DW_OP_mul,
    DW_OP_neg, DW_OP_or, DW_OP_over, DW_OP_plus, DW_OP_rot, DW_OP_xor, DwOp,
};
use ir_core::{Op, Place, Recipe, Storage, Type, ValueId};

use super::integer::UpperBits;
use super::{BaseType, Encoder, can_encode};

/// A constant is built as an integer times a power of two. A larger power than this would take too
/// many operations.
const MAX_EXPONENT: u32 = 240;

impl Encoder<'_> {
    /// Pushes a floating-point value as a typed entry.
    pub(super) fn push_float(&mut self, value: ValueId) -> Option<()> {
        self.count_operand()?;
        let ty = self.values.ty(value);
        match self.values.recipe(value) {
            Recipe::Const(bits) if ty == Type::F32 => {
                self.push_float_constant(ty, f32::from_bits(bits as u32).into())
            }
            Recipe::Const(bits) => self.push_float_constant(ty, f64::from_bits(bits)),
            Recipe::Held(place) => self.push_float_register(ty, place),
            Recipe::Op(op, operands) => self.push_float_operation(op, ty, operands),
            _ => None,
        }
    }

    /// Pushes the typed result of an operation. Those that DWARF lacks give `None`.
    fn push_float_operation(&mut self, op: Op, ty: Type, [a, b, c]: [ValueId; 3]) -> Option<()> {
        match op {
            Op::Copy => self.push_float(a),
            Op::Bitcast => match self.values.recipe(a) {
                Recipe::Held(place) => self.push_float_register(ty, place),
                _ => None,
            },
            Op::FAdd => self.push_float_binary(DW_OP_plus, a, b),
            Op::FSub => self.push_float_binary(DW_OP_minus, a, b),
            Op::FMul => self.push_float_binary(DW_OP_mul, a, b),
            Op::FDiv => self.push_float_binary(DW_OP_div, a, b),
            Op::FNeg => {
                // gdb negates by subtracting from zero, which loses the sign of a zero.
                self.push_float(a)?;
                self.push_float_constant(ty, -1.0)?;
                self.emit([DW_OP_mul]);
                Some(())
            }
            Op::FConvert => {
                self.push_float(a)?;
                self.convert_to_float(ty)
            }
            Op::Select => {
                self.push(a, UpperBits::ZERO)?;
                self.if_else(|this| this.push_float(b), |this| this.push_float(c))
            }
            Op::UIntToFloat if self.can_convert(a) => {
                self.push(a, UpperBits::ZERO)?;
                self.convert_unsigned(ty)
            }
            Op::SIntToFloat if self.can_convert(a) => {
                self.push(a, UpperBits::SIGN)?;
                self.convert_signed(ty)
            }
            _ => None,
        }
    }

    fn push_float_binary(&mut self, operation: DwOp, a: ValueId, b: ValueId) -> Option<()> {
        self.push_float(a)?;
        self.push_float(b)?;
        self.emit([operation]);
        Some(())
    }

    /// Reads a number from the low bits of a register, which is the only place that we can.
    fn push_float_register(&mut self, ty: Type, place: Place) -> Option<()> {
        let (Storage::Register(register), 0) = (place.storage, place.offset) else {
            return None;
        };
        let entry = self.use_base_type(float_type(ty)?)?;
        let register = self.dwarf_register(register);
        self.output.op_regval_type(register, entry);
        Some(())
    }

    /// Converts the constant's mantissa, and scales it by powers of two that fit the generic type.
    fn push_float_constant(&mut self, ty: Type, number: f64) -> Option<()> {
        let Magnitude { mantissa, exponent } = Magnitude::of(number)?;
        let is_positive_on_stack = mantissa >> (self.generic_bits - 1) == 0;
        if !is_positive_on_stack || exponent.unsigned_abs() > MAX_EXPONENT {
            return None;
        }
        self.push_number(mantissa);
        self.convert_to_float(ty)?;

        let scale = if exponent < 0 { DW_OP_div } else { DW_OP_mul };
        let mut remaining = exponent.unsigned_abs();
        while remaining != 0 {
            let step = remaining.min(self.generic_bits - 2);
            self.push_number(1 << step);
            self.convert_to_float(ty)?;
            self.emit([scale]);
            remaining -= step;
        }
        if number < 0.0 {
            self.emit([DW_OP_neg]);
        }
        Some(())
    }

    /// Pushes the result of a floating-point operation as generic bits, where that can be done.
    pub(super) fn push_float_result_bits(
        &mut self,
        op: Op,
        ty: Type,
        a: ValueId,
        b: ValueId,
    ) -> Option<UpperBits> {
        if ty.bits() > self.generic_bits || !can_encode(op, ty, self.values.ty(a)) {
            return None;
        }
        if op.is_float_comparison() {
            self.push_float_comparison(op, a, b)?;
            return Some(UpperBits::ZERO);
        }
        match op {
            // These two change only the sign bit, and so need no typed operations.
            Op::FNeg => {
                self.push(a, UpperBits::UNKNOWN)?;
                self.apply_constant(DW_OP_xor, 1u64 << (ty.bits() - 1));
            }
            Op::FAbs => {
                self.push(a, UpperBits::UNKNOWN)?;
                self.apply_constant(DW_OP_and, ty.mask() >> 1);
            }
            Op::FloatToSInt | Op::FloatToUInt => {
                self.push_float(a)?;
                self.convert(BaseType::Signed)?;
                self.convert_to_generic();
            }
            _ => return None,
        }
        Some(UpperBits::UNKNOWN)
    }

    /// Builds a comparison from `eq`, `lt` and `gt`. Only these three are sure to be false for a
    /// NaN: gdb takes `le` to be the opposite of `gt`.
    fn push_float_comparison(&mut self, op: Op, a: ValueId, b: ValueId) -> Option<()> {
        let tests: &[DwOp] = match op {
            Op::FOEq => &[DW_OP_eq],
            Op::FOLt => &[DW_OP_lt],
            Op::FOGt => &[DW_OP_gt],
            Op::FOLe => &[DW_OP_lt, DW_OP_eq],
            Op::FOGe => &[DW_OP_gt, DW_OP_eq],
            Op::FONe => &[DW_OP_lt, DW_OP_gt],
            Op::FOrdered => &[DW_OP_lt, DW_OP_gt, DW_OP_eq],
            // Each of the others is true for a NaN, and is the negation of one above.
            _ => {
                self.push_float_comparison(op.negated()?, a, b)?;
                self.apply_constant(DW_OP_xor, 1u8);
                return Some(());
            }
        };
        let (&last, earlier) = tests.split_last()?;
        self.push_float(a)?;
        self.push_float(b)?;
        for &test in earlier {
            // This turns `a b` into `result a b`.
            self.emit([DW_OP_over, DW_OP_over, test, DW_OP_rot]);
        }
        self.emit([last]);
        for _ in earlier {
            self.emit([DW_OP_or]);
        }
        Some(())
    }

    /// Whether an integer survives its conversion to 64 bits. Debuggers disagree on whether a
    /// narrower generic type is extended with its sign, so there its top bit must stay clear.
    fn can_convert(&self, integer: ValueId) -> bool {
        let max_bits = if self.generic_bits < 64 {
            self.generic_bits - 1
        } else {
            64
        };
        self.values.ty(integer).bits() <= max_bits
    }

    /// Converts the magnitude and then restores the sign, which not every debugger would keep.
    fn convert_signed(&mut self, ty: Type) -> Option<()> {
        self.emit([DW_OP_dup]);
        self.take_top_bit();
        let if_negative = |this: &mut Self| {
            this.emit([DW_OP_neg]);
            this.convert_unsigned(ty)?;
            this.emit([DW_OP_neg]);
            Some(())
        };
        self.if_else(if_negative, |this| this.convert_unsigned(ty))
    }

    /// Converts the generic entry on top of the stack, taken as unsigned, to a floating-point type.
    fn convert_unsigned(&mut self, ty: Type) -> Option<()> {
        self.convert(BaseType::Unsigned)?;
        self.convert_to_float(ty)
    }

    fn convert_to_float(&mut self, ty: Type) -> Option<()> {
        self.convert(float_type(ty)?)
    }

    fn convert(&mut self, ty: BaseType) -> Option<()> {
        let entry = self.use_base_type(ty)?;
        self.output.op_convert(Some(entry));
        Some(())
    }

    pub(super) fn convert_to_generic(&mut self) {
        self.output.op_convert(None);
    }
}

fn float_type(ty: Type) -> Option<BaseType> {
    match ty {
        Type::F32 => Some(BaseType::Single),
        Type::F64 => Some(BaseType::Double),
        _ => None,
    }
}

/// The number `mantissa * 2^exponent`.
struct Magnitude {
    mantissa: u64,
    exponent: i32,
}

impl Magnitude {
    /// Takes apart a normal number or positive zero, and ignores its sign.
    fn of(number: f64) -> Option<Self> {
        const FRACTION_BITS: u32 = 52;
        const IMPLICIT_ONE: u64 = 1 << FRACTION_BITS;
        const EXPONENT_MASK: u64 = 0x7ff;
        const EXPONENT_BIAS: i32 = 1023;

        let bits = number.to_bits();
        if bits == 0 {
            return Some(Self {
                mantissa: 0,
                exponent: 0,
            });
        }
        if !number.is_normal() {
            return None;
        }
        let mantissa = IMPLICIT_ONE | (bits & (IMPLICIT_ONE - 1));
        let stored_exponent = (bits >> FRACTION_BITS & EXPONENT_MASK) as i32;
        let exponent = stored_exponent - EXPONENT_BIAS - FRACTION_BITS as i32;

        // Trailing zeros move into the exponent. A negative one stops at zero, so that a whole
        // number needs no scaling.
        let mut zeros = mantissa.trailing_zeros();
        if exponent < 0 {
            zeros = zeros.min(exponent.unsigned_abs());
        }
        Some(Self {
            mantissa: mantissa >> zeros,
            exponent: exponent + zeros as i32,
        })
    }
}
