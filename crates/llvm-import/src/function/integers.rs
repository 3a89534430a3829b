//! Expands integer intrinsics into plain operations, for an integer of any width.
//!
//! Callers have checked the types of the operands. Funnel shifts and comparisons also take vectors.

use ir_core::Op::{self, *};
use ir_core::ssa::{Builder, Overflowing, ScalarCode};
use ir_core::{Type, ValueId};

/// Expands an intrinsic whose arguments are integers of one type, if this module knows it.
pub(super) fn expand(
    code: &mut Builder<'_>,
    name: &str,
    args: &[ValueId],
    result: Type,
) -> Option<ValueId> {
    let value = match (name, args) {
        ("scmp", &[a, b]) => three_way_compare(code, [SGt, SLt], a, b, result),
        ("ucmp", &[a, b]) => three_way_compare(code, [UGt, ULt], a, b, result),
        ("fshl" | "fshr", &[high, low, count]) => {
            funnel_shift(code, name == "fshl", high, low, count)
        }
        ("bitreverse", &[value]) => reverse_bits(code, value),
        ("sshl.sat", &[value, count]) => saturating_shift(code, AShr, value, count),
        ("ushl.sat", &[value, count]) => saturating_shift(code, LShr, value, count),
        (_, &[a, _]) => code.one_lane(lanewise_op(name)?, code.ty(a), args),
        _ => return None,
    };
    Some(value)
}

/// The operation that an intrinsic of two integers is, on each lane of a vector or on scalars.
pub(super) fn lanewise_op(name: &str) -> Option<Op> {
    let op = match name {
        "smin" => SMin,
        "smax" => SMax,
        "umin" => UMin,
        "umax" => UMax,
        "sadd.sat" => SAddSat,
        "uadd.sat" => UAddSat,
        "ssub.sat" => SSubSat,
        "usub.sat" => USubSat,
        _ => return None,
    };
    Some(op)
}

/// Computes `(a > b) - (a < b)`.
fn three_way_compare(
    code: &mut Builder<'_>,
    [greater_than, less_than]: [Op; 2],
    a: ValueId,
    b: ValueId,
    result: Type,
) -> ValueId {
    let is_greater = code.binary(greater_than, a, b);
    let is_greater = code.resize(is_greater, result, false);
    let is_less = code.binary(less_than, a, b);
    let is_less = code.resize(is_less, result, false);
    code.binary(Sub, is_greater, is_less)
}

fn negate(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    let zero = code.constant(code.ty(value), 0);
    code.binary(Sub, zero, value)
}

/// Shifts the concatenation of `high` and `low`, and returns its high half after a left shift or
/// its low half after a right shift. The count is taken modulo the width.
fn funnel_shift(
    code: &mut Builder<'_>,
    is_left: bool,
    high: ValueId,
    low: ValueId,
    count: ValueId,
) -> ValueId {
    let ty = code.ty(high);
    let width = i64::from(ty.lane().bits());
    // Negating the count reverses a rotation only if the width is a power of two.
    if high == low && (is_left || ty.lane().bits().is_power_of_two()) {
        let count = if is_left { count } else { negate(code, count) };
        return code.binary(RotateLeft, high, count);
    }
    // The simplifier does not fold a wide remainder.
    let count = match code.function.values.as_splat(count) {
        Some(known) => code.signed(ty, (known % width as u64) as i64),
        None => code.binary_with(URem, count, width),
    };

    // One half is shifted by the count, and the other fills the bits that this vacates.
    let kept = if is_left { high } else { low };
    let other = if is_left { low } else { high };
    let shift = if is_left { Shl } else { LShr };
    let opposite_shift = if is_left { LShr } else { Shl };
    let filling = match code.function.values.as_splat(count) {
        Some(0) => return kept,
        Some(count) => code.binary_with(opposite_shift, other, width - count as i64),
        None => {
            // This takes two steps, because a shift by the whole width is undefined.
            let shifted_once = code.binary_with(opposite_shift, other, 1);
            let max_count = code.signed(ty, width - 1);
            let remaining = code.binary(Sub, max_count, count);
            code.binary(opposite_shift, shifted_once, remaining)
        }
    };
    let shifted = code.binary(shift, kept, count);
    code.binary(Or, shifted, filling)
}

/// Reverses the bytes, and then swaps the nibbles, the pairs and the bits within each byte.
fn reverse_bits(code: &mut Builder<'_>, value: ValueId) -> ValueId {
    /// The width of the fields to swap, and a mask of the lower field of each pair.
    const SWAPS: [(i64, i64); 3] = [
        (4, 0x0f0f_0f0f_0f0f_0f0f),
        (2, 0x3333_3333_3333_3333),
        (1, 0x5555_5555_5555_5555),
    ];
    let ty = code.ty(value);
    if ty.bits() > 64 {
        let shifted = code.binary_with(LShr, value, 64);
        let high = code.resize(shifted, Type::Int(ty.bits() as u16 - 64), false);
        let low = code.resize(value, Type::I64, false);
        let new_low = reverse_bits(code, high);
        let new_high = reverse_bits(code, low);
        return code.compute(Concat, ty, &[new_low, new_high]);
    }

    let word = if ty.bits() <= 32 {
        Type::I32
    } else {
        Type::I64
    };
    let widened = code.resize(value, word, false);
    let mut reversed = code.unary(SwapBytes, widened);
    for (distance, mask) in SWAPS {
        let lower_fields = code.binary_with(And, reversed, mask);
        let shifted_down = code.binary_with(LShr, reversed, distance);
        let raised = code.binary_with(Shl, lower_fields, distance);
        let lowered = code.binary_with(And, shifted_down, mask);
        reversed = code.binary(Or, raised, lowered);
    }
    let padding = word.bits() - ty.bits();
    let unpadded = code.binary_with(LShr, reversed, padding.into());
    code.resize(unpadded, ty, false)
}

/// Expands `llvm.NAME.with.overflow`, where the name is `sadd`, `umul` or the like.
pub(super) fn with_overflow(
    code: &mut Builder<'_>,
    name: &str,
    a: ValueId,
    b: ValueId,
) -> Option<Overflowing> {
    let op = match name {
        "sadd" | "uadd" => Add,
        "ssub" | "usub" => Sub,
        "smul" | "umul" => Mul,
        _ => return None,
    };
    let is_signed = name.starts_with('s');
    Some(code.with_overflow(op, is_signed, a, b))
}

/// Shifts left, or gives the limit of the type if `right_shift` would not give the operand back.
fn saturating_shift(
    code: &mut Builder<'_>,
    right_shift: Op,
    value: ValueId,
    count: ValueId,
) -> ValueId {
    let limit = code.saturation_limit(right_shift == AShr, value);
    let wrapped = code.binary(Shl, value, count);
    let restored = code.binary(right_shift, wrapped, count);
    let overflowed = code.binary(Ne, restored, value);
    code.select(overflowed, limit, wrapped)
}
