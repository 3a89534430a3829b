//! Conversions done on a float's bits, because some runtime that we link with has no function for them.

use ir_core::Op::{self, *};
use ir_core::ssa::Builder;
use ir_core::{Type, ValueId};

fn with_bits(code: &mut Builder, op: Op, value: ValueId, bits: u128) -> ValueId {
    let other = code.bits(code.ty(value), bits);
    code.binary(op, value, other)
}

/// The lesser or the greater of a value and a number.
fn limit(code: &mut Builder, keeps: Op, value: ValueId, number: u32) -> ValueId {
    let number = code.constant(code.ty(value), number.into());
    let is_kept = code.binary(keeps, value, number);
    code.select(is_kept, value, number)
}

/// The bits of infinity.
fn infinity(ty: Type) -> u128 {
    u128::from(2 * ty.bias() + 1) << ty.significand_bits() | ty.leading_one()
}

/// A finite float's magnitude is `significand * 2^(exponent - bias - point)`.
struct Fields {
    is_negative: ValueId,
    /// All the bits but the sign.
    magnitude: ValueId,
    /// An `i32`.
    exponent: ValueId,
    significand: ValueId,
    point: u32,
}

impl Fields {
    fn of(code: &mut Builder, value: ValueId) -> Self {
        let ty = code.ty(value);
        let (bits, stored) = (
            code.compute(Bitcast, ty.as_int(), &[value]),
            ty.significand_bits(),
        );
        let (point, magnitude) = (
            stored - u32::from(ty == Type::F80),
            with_bits(code, And, bits, (1 << (ty.bits() - 1)) - 1),
        );
        let exponent = code.binary_with(LShr, magnitude, stored.into());
        let exponent = code.resize(exponent, Type::I32, false);
        let is_normal = code.binary_with(Ne, exponent, 0);
        let one = code.resize(is_normal, ty.as_int(), false);
        let (one, fraction) = (
            code.binary_with(Shl, one, point.into()),
            with_bits(code, And, bits, (1 << stored) - 1),
        );
        let (is_negative, significand) = (
            code.binary_with(SLt, bits, 0),
            code.binary(Or, one, fraction),
        );
        Self {
            is_negative,
            magnitude,
            exponent: limit(code, UGt, exponent, 1),
            significand,
            point,
        }
    }
}

/// A 16-bit float as an `f32`.
pub(super) fn widen(code: &mut Builder, value: ValueId) -> ValueId {
    let bits = code.compute(Bitcast, Type::I16, &[value]);
    let bits = code.resize(bits, Type::I32, false);
    let mut wide = code.binary_with(Shl, bits, 16);
    if code.ty(value) == Type::F16 {
        let (sign, magnitude) = (
            with_bits(code, And, wide, 1 << 31),
            code.binary_with(And, bits, 0x7fff),
        );
        let placed = code.binary_with(Shl, magnitude, 13);
        let normal = with_bits(
            code,
            Add,
            placed,
            u128::from(Type::F32.bias() - Type::F16.bias()) << 23,
        );
        let special = with_bits(code, Or, placed, infinity(Type::F32));
        let units = code.compute(SIntToFloat, Type::F32, &[magnitude]);
        let subnormal = with_bits(code, FMul, units, 2f32.powi(-24).to_bits().into());
        let subnormal = code.compute(Bitcast, Type::I32, &[subnormal]);
        let is_small = code.binary_with(ULt, magnitude, 1 << 10);
        let is_finite = with_bits(code, ULt, magnitude, infinity(Type::F16));
        let finite = code.select(is_small, subnormal, normal);
        let unsigned = code.select(is_finite, finite, special);
        wide = code.binary(Or, unsigned, sign);
    }
    code.compute(Bitcast, Type::F32, &[wide])
}

/// The nearest 16-bit float to a wider one, and the even one of two.
pub(super) fn narrow(code: &mut Builder, value: ValueId, to: Type) -> ValueId {
    let (from, kept) = (code.ty(value), to.significand_bits());
    let Fields {
        is_negative,
        magnitude,
        exponent,
        significand,
        point,
    } = Fields::of(code, value);
    // One less than the exponent, since the leading one is added to it. A subnormal result keeps fewer bits.
    let exponent = code.binary_with(
        Add,
        exponent,
        i64::from(to.bias()) - i64::from(from.bias()) - 1,
    );
    let field = limit(code, SGt, exponent, 0);
    let lost = code.binary(Sub, field, exponent);
    let lost = limit(code, ULt, lost, kept + 2);
    let dropped = code.binary_with(Add, lost, (point - kept).into());
    let dropped = code.resize(dropped, from.as_int(), false);

    let (one, floor) = (
        code.constant(from.as_int(), 1),
        code.binary(LShr, significand, dropped),
    );
    let (unit, odd) = (code.binary(Shl, one, dropped), code.binary(And, floor, one));
    let (half, tie) = (code.binary(LShr, unit, one), code.binary(Sub, odd, one));
    let nudge = code.binary(Add, half, tie);
    let nudged = code.binary(Add, significand, nudge);
    let rounded = code.binary(LShr, nudged, dropped);
    let (rounded, field) = (
        code.resize(rounded, Type::I32, false),
        code.binary_with(Shl, field, kept.into()),
    );
    let number = code.binary(Add, field, rounded);
    let number = limit(code, ULt, number, infinity(to) as u32);

    let payload = code.binary_with(LShr, magnitude, (point - kept).into());
    let payload = code.resize(payload, Type::I32, false);
    let payload = code.binary_with(And, payload, (1 << kept) - 1);
    let nan = with_bits(code, Or, payload, infinity(to) | 1 << (kept - 1));
    let (is_nan, sign) = (
        with_bits(code, UGt, magnitude, infinity(from)),
        code.resize(is_negative, Type::I32, false),
    );
    let (unsigned, sign) = (
        code.select(is_nan, nan, number),
        code.binary_with(Shl, sign, 15),
    );
    let bits = code.binary(Or, unsigned, sign);
    let bits = code.resize(bits, Type::I16, false);
    code.compute(Bitcast, to, &[bits])
}

/// The whole part of a float, as an integer of either signedness.
pub(super) fn truncate(code: &mut Builder, value: ValueId, to: Type) -> ValueId {
    let from = code.ty(value);
    let Fields {
        is_negative,
        exponent,
        significand,
        point,
        ..
    } = Fields::of(code, value);
    let raise = code.binary_with(Sub, exponent, (from.bias() + point).into());
    let raise_by = limit(code, SGt, raise, 0);
    let lower_by = code.binary(Sub, raise_by, raise);
    let lower_by = limit(code, ULt, lower_by, point + 1);
    let (lower_by, raise_by) = (
        code.resize(lower_by, from.as_int(), false),
        code.resize(raise_by, to, false),
    );
    let whole = code.binary(LShr, significand, lower_by);
    let whole = code.resize(whole, to, false);
    let (magnitude, zero) = (code.binary(Shl, whole, raise_by), code.constant(to, 0));
    let negated = code.binary(Sub, zero, magnitude);
    code.select(is_negative, negated, magnitude)
}

/// Shifts an integer right until it fits in `bits`, and gives it with the `i32` count. It is odd if any ones were
/// lost, so that with two bits to spare it still rounds to the same float.
pub(super) fn top_bits(
    code: &mut Builder,
    value: ValueId,
    is_signed: bool,
    bits: u16,
) -> (ValueId, ValueId) {
    let ty = code.ty(value);
    let sign = if is_signed {
        code.binary_with(AShr, value, (ty.bits() - 1).into())
    } else {
        code.constant(ty, 0)
    };
    let positive = code.binary(Xor, value, sign);
    let zeros = code.unary(LeadingZeros, positive);
    let most = code.constant(
        Type::I32,
        (ty.bits() + u32::from(is_signed) - u32::from(bits)).into(),
    );
    let zeros = code.resize(zeros, Type::I32, false);
    let excess = code.binary(Sub, most, zeros);
    let excess = limit(code, SGt, excess, 0);
    let count = code.resize(excess, ty, false);
    let top = code.binary(if is_signed { AShr } else { LShr }, value, count);
    let back = code.binary(Shl, top, count);
    let is_inexact = code.binary(Ne, back, value);
    let [top, sticky] = [top, is_inexact].map(|part| code.resize(part, Type::Int(bits), false));
    (code.binary(Or, top, sticky), excess)
}
