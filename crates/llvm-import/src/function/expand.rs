//! Intrinsics written out as plain operations. Callers have checked the types.

use ir_core::Op::{self, *};
use ir_core::ssa::Builder;
use ir_core::{Type, ValueId};

/// An intrinsic whose arguments are integers of one type.
pub(super) fn integer(
    code: &mut Builder<'_>,
    name: &str,
    args: &[ValueId],
    result: Type,
) -> Option<ValueId> {
    Some(match (name, args) {
        ("smin", &[a, b]) => choose(code, SLt, a, b),
        ("smax", &[a, b]) => choose(code, SGt, a, b),
        ("umin", &[a, b]) => choose(code, ULt, a, b),
        ("umax", &[a, b]) => choose(code, UGt, a, b),
        ("scmp", &[a, b]) => order(code, [SGt, SLt], a, b, result),
        ("ucmp", &[a, b]) => order(code, [UGt, ULt], a, b, result),
        ("fshl" | "fshr", &[high, low, count]) => {
            funnel_shift(code, name == "fshl", high, low, count)
        }
        ("bitreverse", &[value]) => reverse_bits(code, value),
        (_, &[a, b]) => saturating(code, name.strip_suffix(".sat")?, a, b)?,
        _ => return None,
    })
}

pub(super) fn choose(code: &mut Builder<'_>, comparison: Op, a: ValueId, b: ValueId) -> ValueId {
    let holds = code.binary(comparison, a, b);
    code.select(holds, a, b)
}

fn order(
    code: &mut Builder<'_>,
    comparisons: [Op; 2],
    a: ValueId,
    b: ValueId,
    result: Type,
) -> ValueId {
    let [greater, less] = comparisons.map(|comparison| {
        let holds = code.binary(comparison, a, b);
        code.resize(holds, result, false)
    });
    code.binary(Sub, greater, less)
}

fn negate(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    let zero = code.constant(code.ty(value), 0);
    code.binary(Sub, zero, value)
}

/// Ones for a negative number, and zeros for any other.
fn sign_mask(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    code.binary_with(AShr, value, i64::from(code.ty(value).bits()) - 1)
}

pub(super) fn absolute(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    let (negated, is_negative) = (negate(code, value), code.binary_with(SLt, value, 0));
    code.select(is_negative, negated, value)
}

fn funnel_shift(
    code: &mut Builder<'_>,
    is_left: bool,
    high: ValueId,
    low: ValueId,
    count: ValueId,
) -> ValueId {
    let (ty, width) = (code.ty(high), i64::from(code.ty(high).bits()));
    if high == low && (is_left || ty.bits().is_power_of_two()) {
        let count = if is_left { count } else { negate(code, count) };
        return code.binary(RotateLeft, high, count);
    }
    // The simplifier does not fold a wide remainder.
    let count = match code.function.values.as_constant(count) {
        Some(known) => code.constant(ty, known % width as u64),
        None => code.binary_with(URem, count, width),
    };
    let (kept, towards, other, away) = if is_left {
        (high, Shl, low, LShr)
    } else {
        (low, LShr, high, Shl)
    };
    let brought = match code.function.values.as_constant(count) {
        Some(0) => return kept,
        Some(count) => code.binary_with(away, other, width - count as i64),
        None => {
            // In two steps, since a shift by the whole width is undefined.
            let (begun, most) = (code.binary_with(away, other, 1), code.signed(ty, width - 1));
            let rest = code.binary(Sub, most, count);
            code.binary(away, begun, rest)
        }
    };
    let shifted = code.binary(towards, kept, count);
    code.binary(Or, shifted, brought)
}

fn reverse_bits(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    let ty = code.ty(value);
    if ty.bits() > 64 {
        let upper = code.binary_with(LShr, value, 64);
        let halves = [
            code.resize(upper, Type::Int(ty.bits() as u16 - 64), false),
            code.resize(value, Type::I64, false),
        ];
        let halves = halves.map(|half| reverse_bits(code, half));
        return code.compute(Concat, ty, &halves);
    }
    let wide = if ty.bits() <= 32 {
        Type::I32
    } else {
        Type::I64
    };
    let widened = code.resize(value, wide, false);
    let mut reversed = code.unary(SwapBytes, widened);
    for (distance, mask) in [
        (4, 0x0f0f_0f0f_0f0f_0f0f),
        (2, 0x3333_3333_3333_3333),
        (1, 0x5555_5555_5555_5555),
    ] {
        let (lower, upper) = (
            code.binary_with(And, reversed, mask),
            code.binary_with(LShr, reversed, distance),
        );
        let (raised, lowered) = (
            code.binary_with(Shl, lower, distance),
            code.binary_with(And, upper, mask),
        );
        reversed = code.binary(Or, raised, lowered);
    }
    let aligned = code.binary_with(LShr, reversed, (wide.bits() - ty.bits()).into());
    code.resize(aligned, ty, false)
}

/// The wrapped result of `sadd`, `umul` or the like, and whether it overflowed.
pub(super) fn overflowing(
    code: &mut Builder<'_>,
    name: &str,
    a: ValueId,
    b: ValueId,
) -> Option<(ValueId, ValueId)> {
    let (is_signed, op) = match name.split_at_checked(1)? {
        (sign @ ("s" | "u"), op @ ("add" | "sub" | "mul")) => (sign == "s", Op::from_name(op)?),
        _ => return None,
    };
    let result = code.binary(op, a, b);
    let overflow = match (op, is_signed) {
        (Add, false) => code.binary(ULt, result, a),
        (Sub, false) => code.binary(ULt, a, b),
        (Add | Sub, true) => {
            let (went_down, should_go_down) = (
                code.binary(SLt, result, a),
                if op == Add { SLt } else { SGt },
            );
            let should_go_down = code.binary_with(should_go_down, b, 0);
            code.binary(Xor, went_down, should_go_down)
        }
        _ if code.ty(a).bits() <= 32 => {
            let [a, b, widened] =
                [a, b, result].map(|value| code.resize(value, Type::I64, is_signed));
            let exact = code.binary(Mul, a, b);
            code.binary(Ne, exact, widened)
        }
        (_, true) => {
            let (high, sign) = (code.binary(SMulHigh, a, b), sign_mask(code, result));
            code.binary(Ne, high, sign)
        }
        (_, false) => {
            let high = code.binary(UMulHigh, a, b);
            code.binary_with(Ne, high, 0)
        }
    };
    Some((result, overflow))
}

fn saturating(code: &mut Builder<'_>, name: &str, a: ValueId, b: ValueId) -> Option<ValueId> {
    let ty = code.ty(a);
    let limit = match name {
        "uadd" | "ushl" => code.signed(ty, -1),
        "usub" => code.constant(ty, 0),
        // Each can only overflow on the side of zero that `a` is on.
        "sadd" | "ssub" | "sshl" => {
            let ones = code.signed(ty, -1);
            let (largest, sign) = (code.binary_with(LShr, ones, 1), sign_mask(code, a));
            code.binary(Xor, sign, largest)
        }
        _ => return None,
    };
    let (wrapped, overflow) = if name.ends_with("shl") {
        let shifted = code.binary(Shl, a, b);
        let back = code.binary(if name == "sshl" { AShr } else { LShr }, shifted, b);
        (shifted, code.binary(Ne, back, a))
    } else {
        overflowing(code, name, a, b)?
    };
    Some(code.select(overflow, limit, wrapped))
}
