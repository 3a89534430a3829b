//! What each operation computes.

use super::Op::{self, *};
use crate::Type;

/// Applies `op` to constant operands. Gives `None` where the result is undefined, a NaN (whose bits
/// vary between machines), or wider than 64 bits.
pub fn evaluate(op: Op, result: Type, operands: &[(Type, u64)]) -> Option<u64> {
    if result.bits() > 64 || operands.iter().any(|(ty, _)| ty.bits() > 64) {
        return None;
    }
    let (ty, a) = operands[0];
    let b = operands.get(1).map_or(0, |&(_, bits)| bits);
    let (signed_a, signed_b, width) = (ty.signed(a), ty.signed(b), u64::from(ty.bits()));
    let shift = (b < width).then_some(b);
    let bits = match op {
        Copy | Trunc | ZExt | Bitcast => a,
        SExt => signed_a as u64,
        Concat => a | b << width,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        SDiv | SRem if signed_b == -1 && a == 1 << (width - 1) => return None,
        SDiv => signed_a.checked_div(signed_b)? as u64,
        SRem => signed_a.checked_rem(signed_b)? as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << shift?,
        LShr => a >> shift?,
        AShr => (signed_a >> shift?) as u64,
        RotateLeft => a << (b % width) | a.unbounded_shr((width - b % width) as u32),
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
        Select => operands[if a == 1 { 1 } else { 2 }].1,
        FNeg => a ^ 1 << (width - 1),
        FAbs => a & ty.mask() >> 1,
        // Straight to the narrow type: by way of `f64` it would round twice.
        SIntToFloat if result == Type::F32 => (signed_a as f32).to_bits().into(),
        UIntToFloat if result == Type::F32 => (a as f32).to_bits().into(),
        SIntToFloat => encode(result, signed_a as f64)?,
        UIntToFloat => encode(result, a as f64)?,
        Read => return None,
        _ => floating(op, result, decode(ty, a)?, decode(ty, b)?)?,
    };
    Some(bits & result.mask())
}

/// `f64` has over twice the precision of `f32`, so rounding these results again changes nothing.
fn floating(op: Op, result: Type, a: f64, b: f64) -> Option<u64> {
    let unordered = a.is_nan() || b.is_nan();
    let span = 2f64.powi(result.bits() as i32);
    match op {
        FAdd => encode(result, a + b),
        FSub => encode(result, a - b),
        FMul => encode(result, a * b),
        FDiv => encode(result, a / b),
        FSqrt => encode(result, a.sqrt()),
        FConvert => encode(result, a),
        FloatToSInt => (-span / 2.0..span / 2.0)
            .contains(&a.trunc())
            .then_some(a as i64 as u64),
        FloatToUInt => (0.0..span).contains(&a.trunc()).then_some(a as u64),
        FOEq => Some((a == b).into()),
        FONe => Some((a != b && !unordered).into()),
        FOLt => Some((a < b).into()),
        FOLe => Some((a <= b).into()),
        FOGt => Some((a > b).into()),
        FOGe => Some((a >= b).into()),
        FOrdered => Some((!unordered).into()),
        _ => floating(op.negated()?, result, a, b).map(|holds| holds ^ 1),
    }
}

fn decode(ty: Type, bits: u64) -> Option<f64> {
    match ty {
        Type::F32 => Some(f32::from_bits(bits as u32).into()),
        Type::F64 => Some(f64::from_bits(bits)),
        _ => None,
    }
}

fn encode(ty: Type, number: f64) -> Option<u64> {
    match ty {
        _ if number.is_nan() => None,
        Type::F32 => Some((number as f32).to_bits().into()),
        Type::F64 => Some(number.to_bits()),
        _ => None,
    }
}
