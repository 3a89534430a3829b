//! Conversions that are done by integer arithmetic on a float's bits, because some runtime that we
//! link with has no function for them. None of them branches.

use ir_core::Op::{self, *};
use ir_core::ssa::Builder;
use ir_core::{Type, ValueId};

/// Emits an operation whose second operand is the constant with these bits.
pub(super) fn binary_with_bits(
    builder: &mut Builder,
    op: Op,
    value: ValueId,
    bits: u128,
) -> ValueId {
    let constant = builder.bits(builder.ty(value), bits);
    builder.binary(op, value, constant)
}

/// Gives `value` if `value comparison limit` holds, and otherwise the limit.
fn clamp(builder: &mut Builder, comparison: Op, value: ValueId, limit: u32) -> ValueId {
    let limit = builder.constant(builder.ty(value), limit.into());
    let is_within = builder.binary(comparison, value, limit);
    builder.select(is_within, value, limit)
}

/// The bits of positive infinity.
fn infinity(ty: Type) -> u128 {
    let exponent = u128::from(2 * ty.bias() + 1);
    exponent << ty.significand_bits() | ty.leading_one()
}

/// A float taken apart. If it is finite, its absolute value is
/// `significand * 2^(exponent - bias - fraction_bits)`.
struct Fields {
    is_negative: ValueId,
    /// All the bits but the sign.
    magnitude: ValueId,
    /// The biased exponent as an `i32`, which is 1 for a subnormal number.
    exponent: ValueId,
    /// The significand with its leading one, if the number is normal.
    significand: ValueId,
    /// How many bits of the significand lie after the binary point.
    fraction_bits: u32,
}

impl Fields {
    fn of(builder: &mut Builder, value: ValueId) -> Self {
        let ty = builder.ty(value);
        let stored_bits = ty.significand_bits();
        // Only an `f80` stores its leading one.
        let fraction_bits = stored_bits - u32::from(ty == Type::F80);
        let sign_bit = 1 << (ty.bits() - 1);

        let bits = builder.compute(Bitcast, ty.as_int(), &[value]);
        let magnitude = binary_with_bits(builder, And, bits, sign_bit - 1);
        let exponent_field = builder.binary_with(LShr, magnitude, stored_bits.into());
        let exponent_field = builder.resize(exponent_field, Type::I32, false);
        let is_normal = builder.binary_with(Ne, exponent_field, 0);
        let leading_digit = builder.resize(is_normal, ty.as_int(), false);
        let leading_one = builder.binary_with(Shl, leading_digit, fraction_bits.into());
        let stored = binary_with_bits(builder, And, bits, (1 << stored_bits) - 1);
        let is_negative = builder.binary_with(SLt, bits, 0);
        let significand = builder.binary(Or, leading_one, stored);
        let exponent = clamp(builder, UGt, exponent_field, 1);
        Self {
            is_negative,
            magnitude,
            exponent,
            significand,
            fraction_bits,
        }
    }
}

/// Converts a 16-bit float to an `f32`, which is exact.
pub(super) fn widen(builder: &mut Builder, value: ValueId) -> ValueId {
    let bits = builder.compute(Bitcast, Type::I16, &[value]);
    let bits = builder.resize(bits, Type::I32, false);
    // A `bf16` is the upper half of an `f32`, and an `f16` shares at least the sign.
    let mut wide = builder.binary_with(Shl, bits, 16);
    if builder.ty(value) == Type::F16 {
        let sign = binary_with_bits(builder, And, wide, 1 << 31);
        let magnitude = builder.binary_with(And, bits, 0x7fff);
        let wide_magnitude = widen_f16_magnitude(builder, magnitude);
        wide = builder.binary(Or, wide_magnitude, sign);
    }
    builder.compute(Bitcast, Type::F32, &[wide])
}

/// Turns the bits of a positive `f16` into those of the equal `f32`.
fn widen_f16_magnitude(builder: &mut Builder, magnitude: ValueId) -> ValueId {
    let narrow_bits = Type::F16.significand_bits();
    let wide_bits = Type::F32.significand_bits();
    let aligned = builder.binary_with(Shl, magnitude, (wide_bits - narrow_bits).into());
    let bias_difference = u128::from(Type::F32.bias() - Type::F16.bias());
    let if_normal = binary_with_bits(builder, Add, aligned, bias_difference << wide_bits);
    let if_not_finite = binary_with_bits(builder, Or, aligned, infinity(Type::F32));

    // The bits of a subnormal number count multiples of the smallest one.
    let smallest = 2f32.powi(-24).to_bits();
    let count = builder.compute(SIntToFloat, Type::F32, &[magnitude]);
    let scaled = binary_with_bits(builder, FMul, count, smallest.into());
    let if_subnormal = builder.compute(Bitcast, Type::I32, &[scaled]);

    let is_subnormal = builder.binary_with(ULt, magnitude, 1 << narrow_bits);
    let is_finite = binary_with_bits(builder, ULt, magnitude, infinity(Type::F16));
    let if_finite = builder.select(is_subnormal, if_subnormal, if_normal);
    builder.select(is_finite, if_finite, if_not_finite)
}

/// Converts a wider float to a 16-bit one. It rounds to the nearest, with ties to even.
pub(super) fn narrow(builder: &mut Builder, value: ValueId, to: Type) -> ValueId {
    let from = builder.ty(value);
    let fields = Fields::of(builder, value);
    let if_number = narrow_number(builder, &fields, from, to);
    let if_nan = narrow_nan(builder, &fields, to);
    let is_nan = binary_with_bits(builder, UGt, fields.magnitude, infinity(from));
    let sign = builder.resize(fields.is_negative, Type::I32, false);
    let magnitude = builder.select(is_nan, if_nan, if_number);
    let sign_bit = builder.binary_with(Shl, sign, 15);
    let bits = builder.binary(Or, magnitude, sign_bit);
    let bits = builder.resize(bits, Type::I16, false);
    builder.compute(Bitcast, to, &[bits])
}

/// The magnitude of the 16-bit float that is nearest to a number, as an `i32`.
fn narrow_number(builder: &mut Builder, fields: &Fields, from: Type, to: Type) -> ValueId {
    let kept_bits = to.significand_bits();
    // The exponent is made one too small, because the leading one will be added to it.
    let rebias = i64::from(to.bias()) - i64::from(from.bias()) - 1;
    let true_exponent = builder.binary_with(Add, fields.exponent, rebias);
    let exponent = clamp(builder, SGt, true_exponent, 0);
    // A subnormal result keeps fewer bits. Beyond this limit it is zero in any case.
    let underflow = builder.binary(Sub, exponent, true_exponent);
    let underflow = clamp(builder, ULt, underflow, kept_bits + 2);
    let always_dropped = fields.fraction_bits - kept_bits;
    let dropped = builder.binary_with(Add, underflow, always_dropped.into());
    let dropped = builder.resize(dropped, from.as_int(), false);

    let significand = shift_right_rounding(builder, fields.significand, dropped);
    let significand = builder.resize(significand, Type::I32, false);
    let exponent_field = builder.binary_with(Shl, exponent, kept_bits.into());
    let magnitude = builder.binary(Add, exponent_field, significand);
    clamp(builder, ULt, magnitude, infinity(to) as u32)
}

/// Shifts right by at least one bit, and rounds to the nearest, with ties to even.
fn shift_right_rounding(builder: &mut Builder, value: ValueId, count: ValueId) -> ValueId {
    let one = builder.constant(builder.ty(value), 1);
    let floor = builder.binary(LShr, value, count);
    let unit = builder.binary(Shl, one, count);
    let is_odd = builder.binary(And, floor, one);
    let half = builder.binary(LShr, unit, one);
    // Adding one less than a half leaves a tie at an even floor.
    let minus_one_if_even = builder.binary(Sub, is_odd, one);
    let increment = builder.binary(Add, half, minus_one_if_even);
    let incremented = builder.binary(Add, value, increment);
    builder.binary(LShr, incremented, count)
}

/// The magnitude of a quiet 16-bit NaN with the top of a wider NaN's payload, as an `i32`.
fn narrow_nan(builder: &mut Builder, fields: &Fields, to: Type) -> ValueId {
    let kept_bits = to.significand_bits();
    let dropped_bits = fields.fraction_bits - kept_bits;
    let shifted = builder.binary_with(LShr, fields.magnitude, dropped_bits.into());
    let shifted = builder.resize(shifted, Type::I32, false);
    let payload = builder.binary_with(And, shifted, (1 << kept_bits) - 1);
    let quiet_bit = 1 << (kept_bits - 1);
    binary_with_bits(builder, Or, payload, infinity(to) | quiet_bit)
}

/// Rounds a float towards zero, to an integer that may be signed or unsigned.
pub(super) fn float_to_integer(builder: &mut Builder, value: ValueId, to: Type) -> ValueId {
    let from = builder.ty(value);
    let fields = Fields::of(builder, value);
    // The significand moves left by `shift`. So at most one of the two counts is not zero.
    let unshifted_exponent = from.bias() + fields.fraction_bits;
    let shift = builder.binary_with(Sub, fields.exponent, unshifted_exponent.into());
    let left_count = clamp(builder, SGt, shift, 0);
    let right_count = builder.binary(Sub, left_count, shift);
    let right_count = clamp(builder, ULt, right_count, fields.fraction_bits + 1);
    let right_count = builder.resize(right_count, from.as_int(), false);
    let left_count = builder.resize(left_count, to, false);

    let whole_part = builder.binary(LShr, fields.significand, right_count);
    let whole_part = builder.resize(whole_part, to, false);
    let magnitude = builder.binary(Shl, whole_part, left_count);
    let zero = builder.constant(to, 0);
    let negated = builder.binary(Sub, zero, magnitude);
    builder.select(fields.is_negative, negated, magnitude)
}

/// An integer that has been shifted right to fit a narrower type.
pub(super) struct TopBits {
    /// The lowest bit is set if any ones were shifted out. So with two bits to spare, this still
    /// rounds the same way as the whole integer.
    pub(super) value: ValueId,
    /// How many bits were shifted out, as an `i32`.
    pub(super) shift: ValueId,
}

/// Shifts an integer right by as little as it takes to fit in `bits`.
pub(super) fn top_bits(
    builder: &mut Builder,
    value: ValueId,
    is_signed: bool,
    bits: u16,
) -> TopBits {
    let ty = builder.ty(value);
    let sign = if is_signed {
        builder.binary_with(AShr, value, (ty.bits() - 1).into())
    } else {
        builder.constant(ty, 0)
    };
    let without_sign = builder.binary(Xor, value, sign);
    let leading_zeros = builder.unary(LeadingZeros, without_sign);
    let largest_shift = ty.bits() + u32::from(is_signed) - u32::from(bits);
    let largest_shift = builder.constant(Type::I32, largest_shift.into());
    let leading_zeros = builder.resize(leading_zeros, Type::I32, false);
    let excess = builder.binary(Sub, largest_shift, leading_zeros);
    let shift = clamp(builder, SGt, excess, 0);

    let count = builder.resize(shift, ty, false);
    let shift_right = if is_signed { AShr } else { LShr };
    let top = builder.binary(shift_right, value, count);
    let shifted_back = builder.binary(Shl, top, count);
    let is_inexact = builder.binary(Ne, shifted_back, value);
    let top = builder.resize(top, Type::Int(bits), false);
    let sticky_bit = builder.resize(is_inexact, Type::Int(bits), false);
    let value = builder.binary(Or, top, sticky_bit);
    TopBits { value, shift }
}
