//! Floating-point intrinsics written out as plain operations, for a float of any width.

use ir_core::Op::*;
use ir_core::ssa::Builder;
use ir_core::{Type, ValueId};

fn bits_of(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    code.compute(Bitcast, code.ty(value).as_int(), &[value])
}

pub(super) fn copy_sign(code: &mut Builder<'_>, magnitude: ValueId, sign: ValueId) -> ValueId {
    let ty = code.ty(magnitude);
    let top = 1u128 << (ty.bits() - 1);
    let [magnitude, sign] = [(magnitude, top - 1), (sign, top)].map(|(value, mask)| {
        let (bits, mask) = (bits_of(code, value), code.bits(ty.as_int(), mask));
        code.binary(And, bits, mask)
    });
    let bits = code.binary(Or, magnitude, sign);
    code.compute(Bitcast, ty, &[bits])
}

/// The lesser or greater number, where -0 is below +0. A NaN either wins or counts as missing.
pub(super) fn extremum(
    code: &mut Builder<'_>,
    is_greatest: bool,
    nan_wins: bool,
    a: ValueId,
    b: ValueId,
) -> ValueId {
    let (is_tie, a_wins) = (
        code.binary(FOEq, a, b),
        code.binary(if is_greatest { FOGt } else { FOLt }, a, b),
    );
    let suspect = if nan_wins { a } else { b };
    let is_nan = code.binary(FUnordered, suspect, suspect);
    let takes_a = code.binary(Or, a_wins, is_nan);
    let (x, y) = (bits_of(code, a), bits_of(code, b));
    let (merged, winner) = (
        code.binary(if is_greatest { And } else { Or }, x, y),
        code.select(takes_a, x, y),
    );
    let bits = code.select(is_tie, merged, winner);
    code.compute(Bitcast, code.ty(a), &[bits])
}

/// Converts to an integer, giving the nearest one for a number out of range and zero for a NaN.
pub(super) fn saturate(
    code: &mut Builder<'_>,
    is_signed: bool,
    value: ValueId,
    result: Type,
) -> ValueId {
    let ty = code.ty(value);
    let exponent = code.constant(
        Type::I32,
        (result.bits() - u32::from(is_signed) + ty.bias()).into(),
    );
    let limit = code.float_with_exponent(ty, exponent);
    let (zero, ones) = (code.constant(result, 0), code.signed(result, -1));
    let most = code.binary_with(LShr, ones, is_signed.into());
    let mut converted = code.compute(
        if is_signed { FloatToSInt } else { FloatToUInt },
        result,
        &[value],
    );
    let is_nothing = if is_signed {
        let (floor, least) = (code.unary(FNeg, limit), code.binary(Xor, most, ones));
        let is_below = code.binary(FOLe, value, floor);
        converted = code.select(is_below, least, converted);
        code.binary(FUnordered, value, value)
    } else {
        code.binary_with(FULe, value, 0)
    };
    let is_above = code.binary(FOGe, value, limit);
    let converted = code.select(is_above, most, converted);
    code.select(is_nothing, zero, converted)
}

/// `classes` has a bit for each of: signalling NaN, quiet NaN, then infinite, normal, subnormal and zero
/// when negative, then the same four in reverse when positive. Each class is a range of bit patterns.
pub(super) fn is_in_classes(code: &mut Builder<'_>, value: ValueId, classes: u64) -> ValueId {
    let ty = code.ty(value);
    let (sign, normal) = (1u128 << (ty.bits() - 1), 1u128 << ty.significand_bits());
    let infinity = (sign - normal) | ty.leading_one();
    let quiet = infinity + (normal - ty.leading_one()) / 2;
    let magnitudes = [
        (6, 5, 0..1),
        (7, 4, 1..normal),
        (8, 3, normal..infinity),
        (9, 2, infinity..infinity + 1),
        (0, 0, infinity + 1..quiet),
        (1, 1, quiet..sign),
    ];
    let (bits, mut found) = (bits_of(code, value), code.constant(Type::BOOL, 0));
    let mut with = |op, a, number| {
        let b = code.bits(code.ty(a), number);
        code.binary(op, a, b)
    };
    let mut tests = Vec::new();
    for (positive, negative, range) in magnitudes {
        let (subject, start) = match (classes >> positive & 1, classes >> negative & 1) {
            (0, 0) => continue,
            (1, 1) => (with(And, bits, sign - 1), range.start),
            (1, _) => (bits, range.start),
            _ => (bits, range.start | sign),
        };
        let distance = with(Sub, subject, start);
        tests.push(with(ULt, distance, range.end - range.start));
    }
    for is_inside in tests {
        found = code.binary(Or, found, is_inside);
    }
    found
}
