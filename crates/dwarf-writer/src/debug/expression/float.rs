//! Floating-point arithmetic, on typed stack entries.
//!
//! We use only `DW_OP_regval_type` and `DW_OP_convert`, since LLVM's tools reject the other typed operations.
//! So a number can come from a register or an integer, but not from memory or from its bits. lldb refuses
//! both operations for floating-point types, and so shows no value rather than a wrong one. A computed NaN
//! is a NaN, but its sign and payload are the debugger's own.

use gimli::{
    DW_OP_and, DW_OP_div, DW_OP_dup, DW_OP_eq, DW_OP_gt, DW_OP_lt, DW_OP_minus, DW_OP_mul,
    DW_OP_neg, DW_OP_or, DW_OP_over, DW_OP_plus, DW_OP_rot, DW_OP_xor,
};
use ir_core::{Op, Place, Recipe, Storage, Type, ValueId};

use super::integer::Upper;
use super::{BaseType, Encoder, can_encode};

/// A constant is built as an integer times a power of two. A larger power would take too many operations.
const MAX_EXPONENT: u32 = 240;

impl Encoder<'_> {
    /// Pushes a floating-point value as a typed entry.
    pub(super) fn push_float(&mut self, value: ValueId) -> Option<()> {
        self.visit()?;
        let ty = self.values.ty(value);
        let (op, [a, b, c]) = match self.values.recipe(value) {
            Recipe::Const(bits) if ty == Type::F32 => {
                return self.push_real(ty, f32::from_bits(bits as u32).into());
            }
            Recipe::Const(bits) => return self.push_real(ty, f64::from_bits(bits)),
            Recipe::Held(place) => return self.push_register(ty, place),
            Recipe::Op(op, operands) => (op, operands),
            _ => return None,
        };
        match op {
            Op::Copy => self.push_float(a),
            Op::Bitcast if let Recipe::Held(place) = self.values.recipe(a) => {
                self.push_register(ty, place)
            }
            Op::FAdd => self.arithmetic(DW_OP_plus, a, b),
            Op::FSub => self.arithmetic(DW_OP_minus, a, b),
            Op::FMul => self.arithmetic(DW_OP_mul, a, b),
            Op::FDiv => self.arithmetic(DW_OP_div, a, b),
            Op::FNeg => {
                // gdb negates by subtracting from zero, which loses the sign of a zero.
                self.push_float(a)?;
                self.push_real(ty, -1.0).map(|()| self.ops([DW_OP_mul]))
            }
            Op::FConvert => self.push_float(a).and_then(|()| self.convert_to(ty)),
            Op::Select => {
                self.push(a, Upper::ZERO)?;
                self.either(|this| this.push_float(b), |this| this.push_float(c))
            }
            // Readers disagree on whether a narrower generic type is extended with its sign.
            _ if self.values.ty(a).bits() > if self.width < 64 { self.width - 1 } else { 64 } => {
                None
            }
            Op::UIntToFloat => self
                .push(a, Upper::ZERO)
                .and_then(|_| self.convert_unsigned(ty)),
            Op::SIntToFloat => {
                // Not every reader keeps an integer's sign when it converts one.
                self.push(a, Upper::SIGN)?;
                self.ops([DW_OP_dup]);
                self.top_bit();
                let negative = |this: &mut Self| {
                    this.ops([DW_OP_neg]);
                    this.convert_unsigned(ty).map(|()| this.ops([DW_OP_neg]))
                };
                self.either(negative, |this| this.convert_unsigned(ty))
            }
            _ => None,
        }
    }

    /// Pushes the result of a floating-point operation as generic bits, where that can be done.
    pub(super) fn push_from_floats(
        &mut self,
        op: Op,
        ty: Type,
        a: ValueId,
        b: ValueId,
    ) -> Option<Upper> {
        match op {
            _ if ty.bits() > self.width || !can_encode(op, ty, self.values.ty(a)) => return None,
            Op::FNeg => self
                .push(a, Upper::UNKNOWN)
                .map(|_| self.with(DW_OP_xor, 1u64 << (ty.bits() - 1)))?,
            Op::FAbs => self
                .push(a, Upper::UNKNOWN)
                .map(|_| self.with(DW_OP_and, ty.mask() >> 1))?,
            Op::FloatToSInt | Op::FloatToUInt => {
                self.push_float(a)?;
                self.convert(BaseType::Signed)?;
                self.output.op_convert(None);
            }
            _ if op.is_float_comparison() => {
                return self.compare_floats(op, a, b).map(|()| Upper::ZERO);
            }
            _ => return None,
        }
        Some(Upper::UNKNOWN)
    }

    /// Only these three tests are sure to be false for a NaN: gdb takes `le` to be the opposite of `gt`.
    fn compare_floats(&mut self, op: Op, a: ValueId, b: ValueId) -> Option<()> {
        let (others, last): (&[_], _) = match op {
            Op::FOEq => (&[], DW_OP_eq),
            Op::FOLt => (&[], DW_OP_lt),
            Op::FOGt => (&[], DW_OP_gt),
            Op::FOLe => (&[DW_OP_lt], DW_OP_eq),
            Op::FOGe => (&[DW_OP_gt], DW_OP_eq),
            Op::FONe => (&[DW_OP_lt], DW_OP_gt),
            Op::FOrdered => (&[DW_OP_lt, DW_OP_gt], DW_OP_eq),
            _ => {
                return self
                    .compare_floats(op.negated()?, a, b)
                    .map(|()| self.with(DW_OP_xor, 1u8));
            }
        };
        self.push_float(a)?;
        self.push_float(b)?;
        others
            .iter()
            .for_each(|&test| self.ops([DW_OP_over, DW_OP_over, test, DW_OP_rot]));
        self.ops([last]);
        others.iter().for_each(|_| self.ops([DW_OP_or]));
        Some(())
    }

    fn arithmetic(&mut self, operation: gimli::DwOp, a: ValueId, b: ValueId) -> Option<()> {
        self.push_float(a)?;
        self.push_float(b).map(|()| self.ops([operation]))
    }

    fn push_register(&mut self, ty: Type, place: Place) -> Option<()> {
        let Place {
            storage: Storage::Register(register),
            offset: 0,
            ..
        } = place
        else {
            return None;
        };
        let entry = self.base_type(float_type(ty)?)?;
        self.output.op_regval_type(self.column(register), entry);
        Some(())
    }

    fn push_real(&mut self, ty: Type, number: f64) -> Option<()> {
        let (mantissa, mut exponent) = decompose(number)?;
        if mantissa >> (self.width - 1) != 0 || exponent.unsigned_abs() > MAX_EXPONENT {
            return None;
        }
        self.number(mantissa);
        self.convert_to(ty)?;
        while exponent != 0 {
            let step = exponent.abs().min(self.width as i32 - 2);
            self.number(1 << step);
            self.convert_to(ty)?;
            self.ops([if exponent < 0 { DW_OP_div } else { DW_OP_mul }]);
            exponent -= step * exponent.signum();
        }
        if number < 0.0 {
            self.ops([DW_OP_neg]);
        }
        Some(())
    }

    fn convert_unsigned(&mut self, ty: Type) -> Option<()> {
        self.convert(BaseType::Unsigned)?;
        self.convert_to(ty)
    }

    fn convert_to(&mut self, ty: Type) -> Option<()> {
        self.convert(float_type(ty)?)
    }

    fn convert(&mut self, ty: BaseType) -> Option<()> {
        let entry = self.base_type(ty)?;
        self.output.op_convert(Some(entry));
        Some(())
    }
}

fn float_type(ty: Type) -> Option<BaseType> {
    match ty {
        Type::F32 => Some(BaseType::Single),
        Type::F64 => Some(BaseType::Double),
        _ => None,
    }
}

/// The magnitude of a normal number or of positive zero, as an integer and a power of two.
fn decompose(number: f64) -> Option<(u64, i32)> {
    let bits = number.to_bits();
    if bits == 0 {
        return Some((0, 0));
    }
    let (mantissa, exponent) = (
        bits & ((1 << 52) - 1) | 1 << 52,
        (bits >> 52 & 0x7ff) as i32 - 1075,
    );
    // A whole number keeps its trailing zeros, and so needs no power.
    let zeros = mantissa.trailing_zeros().min(if exponent < 0 {
        exponent.unsigned_abs()
    } else {
        u32::MAX
    });
    number
        .is_normal()
        .then_some((mantissa >> zeros, exponent + zeros as i32))
}
