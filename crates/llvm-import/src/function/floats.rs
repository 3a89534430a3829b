//! Expands floating-point intrinsics into plain operations, for a float of any width.
//!
//! Callers have checked the types of the operands. `copysign`, minima, maxima and saturating
//! conversions also take vectors.

use std::ops::Range;

use ir_core::Op::{self, *};
use ir_core::ssa::Builder;
use ir_core::{Type, ValueId};

fn sign_bit(ty: Type) -> u128 {
    1 << (ty.lane().bits() - 1)
}

/// The bits of each lane of a value, as an integer.
fn lanes_as_ints(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    let ty = match code.ty(value) {
        Type::Vector(lane, count) => Type::Vector(lane.as_int(), count),
        scalar => scalar.as_int(),
    };
    code.reinterpret(value, ty)
}

/// A value of type `ty` that has this scalar in each lane.
fn in_each_lane(code: &mut Builder<'_>, ty: Type, scalar: ValueId) -> ValueId {
    if !ty.is_vector() {
        return scalar;
    }
    code.compute(Splat, ty, &[scalar])
}

/// Applies `op` to an integer and a constant of up to 128 bits.
fn binary_with_bits(code: &mut Builder<'_>, op: Op, value: ValueId, bits: u128) -> ValueId {
    let ty = code.ty(value);
    let constant = code.bits(ty.lane(), bits);
    let constant = in_each_lane(code, ty, constant);
    code.binary(op, value, constant)
}

/// The float `2^exponent`, or infinity if the type has none so large. The power is not subnormal.
pub(super) fn power_of_two(code: &mut Builder<'_>, ty: Type, exponent: i32) -> ValueId {
    let biased = code.constant(Type::I32, ty.bias().wrapping_add_signed(exponent).into());
    code.float_with_exponent(ty, biased)
}

/// Rounds to the nearest integer, with ties away from zero, given the value's `whole` part. Every
/// step is exact, so neither the rounding mode nor the exception flags come into it.
pub(super) fn round_half_away(code: &mut Builder<'_>, value: ValueId, whole: ValueId) -> ValueId {
    let ty = code.ty(value);
    let zero = code.constant(ty, 0);
    // An infinity must not be subtracted from itself.
    let is_whole = code.binary(FOEq, value, whole);
    let subtracted = code.select(is_whole, zero, whole);
    let minuend = code.select(is_whole, zero, value);
    let fraction = code.binary(FSub, minuend, subtracted);
    let fraction = code.unary(FAbs, fraction);
    let half = power_of_two(code, ty, -1);
    let one = power_of_two(code, ty, 0);
    let goes_up = code.binary(FOGe, fraction, half);
    let step = code.select(goes_up, one, zero);
    let step = copy_sign(code, step, value);
    code.binary(FAdd, whole, step)
}

pub(super) fn copy_sign(code: &mut Builder<'_>, magnitude: ValueId, sign: ValueId) -> ValueId {
    let ty = code.ty(magnitude);
    let magnitude = lanes_as_ints(code, magnitude);
    let magnitude = binary_with_bits(code, And, magnitude, sign_bit(ty) - 1);
    let sign = lanes_as_ints(code, sign);
    let sign = binary_with_bits(code, And, sign, sign_bit(ty));
    let bits = code.binary(Or, magnitude, sign);
    code.reinterpret(bits, ty)
}

/// Expands the intrinsic of this name, if it is one of those that choose one of two floats.
pub(super) fn min_or_max_named(
    code: &mut Builder<'_>,
    name: &str,
    a: ValueId,
    b: ValueId,
) -> Option<ValueId> {
    // Reductions put an `f` first.
    let (stem, suffix) = name.trim_start_matches('f').split_at_checked(3)?;
    let is_known =
        matches!(stem, "min" | "max") && matches!(suffix, "" | "num" | "imum" | "imumnum");
    is_known.then(|| min_or_max(code, stem == "max", suffix == "imum", a, b))
}

/// The lesser or the greater of two floats, where -0 is less than +0. If one is a NaN, the result
/// is that NaN if `propagates_nan`, and the other operand if not.
pub(super) fn min_or_max(
    code: &mut Builder<'_>,
    is_max: bool,
    propagates_nan: bool,
    a: ValueId,
    b: ValueId,
) -> ValueId {
    let is_tie = code.binary(FOEq, a, b);
    let comparison = if is_max { FOGt } else { FOLt };
    let a_wins = code.binary(comparison, a, b);
    // The comparison fails on any NaN, which picks `b`. This finds the case that should pick `a`.
    let tested = if propagates_nan { a } else { b };
    let is_nan = code.binary(FUnordered, tested, tested);
    let takes_a = code.binary(Or, a_wins, is_nan);

    // Equal floats differ at most in the sign of zero, which merging their bits gets right.
    let a_bits = lanes_as_ints(code, a);
    let b_bits = lanes_as_ints(code, b);
    let merge = if is_max { And } else { Or };
    let merged = code.binary(merge, a_bits, b_bits);
    let winner = code.select(takes_a, a_bits, b_bits);
    let bits = code.select(is_tie, merged, winner);
    code.reinterpret(bits, code.ty(a))
}

/// Converts a float to an integer. A number out of range gives the nearest integer, and a NaN
/// gives zero.
pub(super) fn convert_saturating(
    code: &mut Builder<'_>,
    is_signed: bool,
    value: ValueId,
    result: Type,
) -> ValueId {
    // `limit` is the least power of two that the integer cannot hold.
    let ty = code.ty(value);
    let magnitude_bits = result.lane().bits() - u32::from(is_signed);
    let limit = power_of_two(code, ty.lane(), magnitude_bits as i32);
    let limit = in_each_lane(code, ty, limit);
    let zero = code.constant(result, 0);
    let ones = code.signed(result, -1);
    let max = code.binary_with(LShr, ones, is_signed.into());

    let conversion = if is_signed { FloatToSInt } else { FloatToUInt };
    let mut converted = code.compute(conversion, result, &[value]);
    let gives_zero = if is_signed {
        let lower_limit = code.unary(FNeg, limit);
        let min = code.binary(Xor, max, ones);
        let is_below = code.binary(FOLe, value, lower_limit);
        converted = code.select(is_below, min, converted);
        code.binary(FUnordered, value, value)
    } else {
        code.binary_with(FULe, value, 0)
    };
    let is_above = code.binary(FOGe, value, limit);
    let clamped = code.select(is_above, max, converted);
    code.select(gives_zero, zero, clamped)
}

// The bits of the mask that `llvm.is.fpclass` takes.
const SIGNALLING_NAN: u64 = 1 << 0;
const QUIET_NAN: u64 = 1 << 1;
const NEGATIVE_INFINITY: u64 = 1 << 2;
const NEGATIVE_NORMAL: u64 = 1 << 3;
const NEGATIVE_SUBNORMAL: u64 = 1 << 4;
const NEGATIVE_ZERO: u64 = 1 << 5;
const POSITIVE_ZERO: u64 = 1 << 6;
const POSITIVE_SUBNORMAL: u64 = 1 << 7;
const POSITIVE_NORMAL: u64 = 1 << 8;
const POSITIVE_INFINITY: u64 = 1 << 9;

/// A class of floats, with the bits of the mask that select it for each sign.
struct Class {
    positive: u64,
    negative: u64,
    /// The bit patterns of its members, without their sign.
    magnitudes: Range<u128>,
}

fn classes_of(ty: Type) -> [Class; 6] {
    let normal = 1u128 << ty.significand_bits();
    let infinity = (sign_bit(ty) - normal) | ty.leading_one();
    let quiet_nan = infinity + (normal - ty.leading_one()) / 2;
    let class = |positive, negative, magnitudes| Class {
        positive,
        negative,
        magnitudes,
    };
    [
        class(POSITIVE_ZERO, NEGATIVE_ZERO, 0..1),
        class(POSITIVE_SUBNORMAL, NEGATIVE_SUBNORMAL, 1..normal),
        class(POSITIVE_NORMAL, NEGATIVE_NORMAL, normal..infinity),
        class(POSITIVE_INFINITY, NEGATIVE_INFINITY, infinity..infinity + 1),
        class(SIGNALLING_NAN, SIGNALLING_NAN, infinity + 1..quiet_nan),
        class(QUIET_NAN, QUIET_NAN, quiet_nan..sign_bit(ty)),
    ]
}

/// Expands `llvm.is.fpclass` into one range check on the float's bits for each class in `mask`.
pub(super) fn is_in_classes(code: &mut Builder<'_>, value: ValueId, mask: u64) -> ValueId {
    let ty = code.ty(value);
    let bits = code.reinterpret_as_int(value);
    let mut is_in_any = code.constant(Type::BOOL, 0);
    let mut tests = Vec::new();
    for class in classes_of(ty) {
        let wants_positive = mask & class.positive != 0;
        let wants_negative = mask & class.negative != 0;
        let mut tested = bits;
        let mut start = class.magnitudes.start;
        match (wants_positive, wants_negative) {
            (false, false) => continue,
            (true, false) => {}
            (false, true) => start |= sign_bit(ty),
            (true, true) => tested = binary_with_bits(code, And, bits, sign_bit(ty) - 1),
        }
        let length = class.magnitudes.end - class.magnitudes.start;
        let distance = binary_with_bits(code, Sub, tested, start);
        tests.push(binary_with_bits(code, ULt, distance, length));
    }
    for is_in_class in tests {
        is_in_any = code.binary(Or, is_in_any, is_in_class);
    }
    is_in_any
}
