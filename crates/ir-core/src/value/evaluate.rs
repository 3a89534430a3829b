//! Constant folding: what each operation computes.
//!
//! Invariant: a folded result is the one that every target would compute. Where targets may differ,
//! nothing is folded.

use super::Op::{self, *};
use crate::Type;

/// Applies `op` to constant operands. Gives `None` where the result is undefined, a NaN (whose bits
/// vary between machines), wider than 64 bits, or a vector.
pub fn evaluate(op: Op, result: Type, operands: &[(Type, u64)]) -> Option<u64> {
    let is_word = |ty: Type| ty.bits() <= 64 && !ty.is_vector();
    if !is_word(result) || !operands.iter().all(|&(ty, _)| is_word(ty)) {
        return None;
    }
    let (ty, a) = operands[0];
    let b = operands.get(1).map_or(0, |&(_, bits)| bits);
    let signed_a = ty.signed(a);
    let signed_b = ty.signed(b);
    let width = u64::from(ty.bits());
    let sign_bit = || 1 << (width - 1);
    // A shift by the width or more is undefined.
    let shift = (b < width).then_some(b);
    let bits = match op {
        Copy | Trunc | ZExt | Bitcast => a,
        SExt => signed_a as u64,
        Concat => a | (b << width),
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        // Dividing the most negative number by -1 overflows.
        SDiv | SRem if signed_b == -1 && a == sign_bit() => return None,
        SDiv => signed_a.checked_div(signed_b)? as u64,
        SRem => signed_a.checked_rem(signed_b)? as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << shift?,
        LShr => a >> shift?,
        AShr => (signed_a >> shift?) as u64,
        RotateLeft => {
            let count = b % width;
            (a << count) | a.unbounded_shr((width - count) as u32)
        }
        CountOnes => a.count_ones().into(),
        LeadingZeros => u64::from(a.leading_zeros()) - (64 - width),
        TrailingZeros => u64::from(a.trailing_zeros()).min(width),
        SwapBytes => a.swap_bytes() >> (64 - width),
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        ULt => (a < b).into(),
        ULe => (a <= b).into(),
        UGt => (a > b).into(),
        UGe => (a >= b).into(),
        SLt => (signed_a < signed_b).into(),
        SLe => (signed_a <= signed_b).into(),
        SGt => (signed_a > signed_b).into(),
        SGe => (signed_a >= signed_b).into(),
        Select => {
            let (_, chosen) = if a == 1 { operands[1] } else { operands[2] };
            chosen
        }
        FNeg => a ^ sign_bit(),
        FAbs => a & (ty.mask() >> 1),
        // Converting to `f32` by way of `f64` would round twice.
        SIntToFloat if result == Type::F32 => (signed_a as f32).to_bits().into(),
        UIntToFloat if result == Type::F32 => (a as f32).to_bits().into(),
        SIntToFloat => float_to_bits(result, signed_a as f64)?,
        UIntToFloat => float_to_bits(result, a as f64)?,
        _ if matches!(op, Read | Peek | AddressOf) || op.is_only_for_vectors() => return None,
        _ => evaluate_float(op, result, float_from_bits(ty, a)?, float_from_bits(ty, b)?)?,
    };
    Some(bits & result.mask())
}

/// Evaluates a floating-point operation in `f64`. That has over twice the precision of `f32`, so
/// rounding these results a second time changes nothing.
fn evaluate_float(op: Op, result: Type, a: f64, b: f64) -> Option<u64> {
    let unordered = a.is_nan() || b.is_nan();
    // An integer of the result's type can take this many values.
    let span = 2f64.powi(result.bits() as i32);
    match op {
        FAdd => float_to_bits(result, a + b),
        FSub => float_to_bits(result, a - b),
        FMul => float_to_bits(result, a * b),
        FDiv => float_to_bits(result, a / b),
        FSqrt => float_to_bits(result, a.sqrt()),
        FConvert => float_to_bits(result, a),
        FloatToSInt => {
            let fits = (-span / 2.0..span / 2.0).contains(&a.trunc());
            fits.then_some(a as i64 as u64)
        }
        FloatToUInt => {
            let fits = (0.0..span).contains(&a.trunc());
            fits.then_some(a as u64)
        }
        FOEq => Some((a == b).into()),
        FONe => Some((a != b && !unordered).into()),
        FOLt => Some((a < b).into()),
        FOLe => Some((a <= b).into()),
        FOGt => Some((a > b).into()),
        FOGe => Some((a >= b).into()),
        FOrdered => Some((!unordered).into()),
        // Each unordered comparison is the negation of an ordered one.
        _ => {
            let opposite = evaluate_float(op.negated()?, result, a, b)?;
            Some(opposite ^ 1)
        }
    }
}

/// Reads an `f32` or `f64`. The other formats are not folded.
fn float_from_bits(ty: Type, bits: u64) -> Option<f64> {
    match ty {
        Type::F32 => Some(f32::from_bits(bits as u32).into()),
        Type::F64 => Some(f64::from_bits(bits)),
        _ => None,
    }
}

/// Rounds a number to an `f32` or `f64`, unless it is a NaN.
fn float_to_bits(ty: Type, number: f64) -> Option<u64> {
    match ty {
        _ if number.is_nan() => None,
        Type::F32 => Some((number as f32).to_bits().into()),
        Type::F64 => Some(number.to_bits()),
        _ => None,
    }
}
