//! What each pure operation computes. A value is its bits, zero-extended to 128.

use std::cmp::Ordering::{Equal, Greater, Less};

use crate::program::Op::{self, *};
use crate::program::Type;

/// Computes a value of type `result`. The first operand has type `input`, and unused ones are zero.
/// Returns `None` if the result is undefined.
pub(super) fn compute(op: Op, result: Type, input: Type, [a, b, c]: [u128; 3]) -> Option<u128> {
    let width = input.bits();
    let signed = |bits: u128| (bits << (128 - width)) as i128 >> (128 - width);
    // An `f64` is precise enough that rounding its sum, product, quotient or root to `f32` is as
    // good as having computed in `f32`.
    let as_float = |bits: u128| {
        if width == 32 {
            f32::from_bits(bits as u32).into()
        } else {
            f64::from_bits(bits as u64)
        }
    };
    let by_result_width = |single: f32, double: f64| match result.bits() {
        32 => u128::from(single.to_bits()),
        _ => u128::from(double.to_bits()),
    };
    let rounded = |number: f64| by_result_width(number as f32, number);
    let x = as_float(a);
    let y = as_float(b);
    let sign_bit = 1 << (width - 1);
    let order = x.partial_cmp(&y);
    let count = || u32::try_from(b).ok().filter(|&count| count < width);
    // Dividing the most negative number by -1 overflows.
    let signed_divisor = || (signed(b) != -1 || a != sign_bit).then(|| signed(b));
    let bits = match op {
        Copy | Trunc | ZExt | Bitcast => a,
        SExt => signed(a) as u128,
        Select if a == 1 => b,
        Select => c,
        Concat => a | (b << width),
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UMulHigh => high_product(a, b, width),
        // A negative factor is its unsigned value minus 2^width, which subtracts the other factor
        // from the upper half.
        SMulHigh => high_product(a, b, width)
            .wrapping_sub(if signed(a) < 0 { b } else { 0 })
            .wrapping_sub(if signed(b) < 0 { a } else { 0 }),
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        SDiv => signed(a).checked_div(signed_divisor()?)? as u128,
        SRem => signed(a).checked_rem(signed_divisor()?)? as u128,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count()?,
        LShr => a >> count()?,
        AShr => (signed(a) >> count()?) as u128,
        RotL => {
            let count = (b % u128::from(width)) as u32;
            (a << count) | a.unbounded_shr(width - count)
        }
        UMin => a.min(b),
        UMax => a.max(b),
        SMin => signed(a).min(signed(b)) as u128,
        SMax => signed(a).max(signed(b)) as u128,
        UAddSat => (a + b).min(input.mask()),
        USubSat => a.saturating_sub(b),
        Splat | Extract | Insert | Shuffle | ReduceAdd | ReduceXor | ReduceUMax => return None,
        CtPop => a.count_ones().into(),
        CtLz => (a.leading_zeros() - (128 - width)).into(),
        CtTz => a.trailing_zeros().min(width).into(),
        BSwap => a.swap_bytes() >> (128 - width),
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        ULt => (a < b).into(),
        ULe => (a <= b).into(),
        UGt => (a > b).into(),
        UGe => (a >= b).into(),
        SLt => (signed(a) < signed(b)).into(),
        SLe => (signed(a) <= signed(b)).into(),
        SGt => (signed(a) > signed(b)).into(),
        SGe => (signed(a) >= signed(b)).into(),
        FAdd => rounded(x + y),
        FSub => rounded(x - y),
        FMul => rounded(x * y),
        FDiv => rounded(x / y),
        FSqrt => rounded(x.sqrt()),
        FConvert => rounded(x),
        FNeg => a ^ sign_bit,
        FAbs => a & !sign_bit,
        FOEq => matches!(order, Some(Equal)).into(),
        FONe => matches!(order, Some(Less | Greater)).into(),
        FOLt => matches!(order, Some(Less)).into(),
        FOLe => matches!(order, Some(Less | Equal)).into(),
        FOGt => matches!(order, Some(Greater)).into(),
        FOGe => matches!(order, Some(Greater | Equal)).into(),
        FOrd => order.is_some().into(),
        FUEq => matches!(order, None | Some(Equal)).into(),
        FUNe => matches!(order, None | Some(Less | Greater)).into(),
        FULt => matches!(order, None | Some(Less)).into(),
        FULe => matches!(order, None | Some(Less | Equal)).into(),
        FUGt => matches!(order, None | Some(Greater)).into(),
        FUGe => matches!(order, None | Some(Greater | Equal)).into(),
        FUno => order.is_none().into(),
        SIToFp => by_result_width(signed(a) as f32, signed(a) as f64),
        UIToFp => by_result_width(a as f32, a as f64),
        FpToSI => {
            let limit = 2f64.powi(result.bits() as i32 - 1);
            let fits = (-limit..limit).contains(&x.trunc());
            fits.then_some(x as i128 as u128)?
        }
        FpToUI => {
            let limit = 2f64.powi(result.bits() as i32);
            let fits = (0.0..limit).contains(&x.trunc());
            fits.then_some(x as u128)?
        }
    };
    Some(bits & result.mask())
}

/// The upper half of a product, by long multiplication. Each bit of the lower half is shifted out
/// as soon as it is final.
fn high_product(a: u128, b: u128, width: u32) -> u128 {
    let mut high: u128 = 0;
    for bit in 0..width {
        let addend = if (b >> bit) & 1 == 1 { a } else { 0 };
        let (sum, carry) = high.overflowing_add(addend);
        high = (sum >> 1) | (u128::from(carry) << 127);
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn high_products_match_wider_arithmetic() {
        let ty = Type::I64;
        for (a, b) in [
            (u64::MAX, u64::MAX),
            (1 << 63, 3),
            (0x1234_5678_9abc_def0, 0xfedc_ba98_7654_3210),
        ] {
            let unsigned = u128::from(a) * u128::from(b);
            let signed = i128::from(a as i64) * i128::from(b as i64);
            assert_eq!(
                compute(UMulHigh, ty, ty, [a.into(), b.into(), 0]),
                Some(unsigned >> 64)
            );
            assert_eq!(
                compute(SMulHigh, ty, ty, [a.into(), b.into(), 0]),
                Some(signed as u128 >> 64)
            );
        }
        assert_eq!(high_product(u128::MAX, u128::MAX, 128), u128::MAX - 1);
    }

    #[test]
    fn undefined_operations_have_no_result() {
        let ty = Type::Int(5);
        assert_eq!(compute(Shl, ty, ty, [1, 5, 0]), None);
        assert_eq!(compute(UDiv, ty, ty, [1, 0, 0]), None);
        assert_eq!(compute(SDiv, ty, ty, [16, 31, 0]), None);
        assert_eq!(
            compute(FpToSI, ty, Type::Float(64), [16f64.to_bits().into(), 0, 0]),
            None
        );
    }
}
