//! Long arithmetic. The operands `x` and `y` have the same number of whole words, the lowest first,
//! and so does a result.

use ir_core::Op::{self, *};
use ir_core::ssa::{Builder, Terminator};
use ir_core::{Edge, ValueId};
use smallvec::smallvec;

use super::limbs::{Limbs, WORD, WORD_BITS};
use crate::legalise::edit::{edge_with, split_block};

/// The index of a word's top bit, which is also the mask of a shift count within a word.
const TOP_BIT: i64 = WORD_BITS as i64 - 1;

/// A word of ones for a negative number, and of zeros for any other.
pub(super) fn sign(builder: &mut Builder, x: &[ValueId]) -> ValueId {
    builder.binary_with(AShr, x[x.len() - 1], TOP_BIT)
}

pub(super) fn bitwise(builder: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> Limbs {
    let pairs = x.iter().zip(y);
    pairs.map(|(&a, &b)| builder.binary(op, a, b)).collect()
}

pub(super) fn select(
    builder: &mut Builder,
    condition: ValueId,
    x: &[ValueId],
    y: &[ValueId],
) -> Limbs {
    let pairs = x.iter().zip(y);
    pairs
        .map(|(&a, &b)| builder.select(condition, a, b))
        .collect()
}

/// SSA has no carry flag, so each carry or borrow is found by a comparison.
pub(super) fn add_or_subtract(
    builder: &mut Builder,
    op: Op,
    x: &[ValueId],
    y: &[ValueId],
) -> Limbs {
    // Whether `result = a op b` has wrapped around.
    let has_wrapped = |builder: &mut Builder, result, a, b| match op {
        Add => builder.binary(ULt, result, b),
        _ => builder.binary(ULt, a, b),
    };
    let mut words = Limbs::new();
    let mut carry = builder.constant(WORD, 0);
    for (index, (&a, &b)) in x.iter().zip(y).enumerate() {
        let partial = builder.binary(op, a, b);
        let word = builder.binary(op, partial, carry);
        words.push(word);
        if index + 1 == x.len() {
            break;
        }
        let mut carries = has_wrapped(builder, partial, a, b);
        if index > 0 {
            let carries_again = has_wrapped(builder, word, partial, carry);
            carries = builder.binary(Or, carries, carries_again);
        }
        carry = builder.resize(carries, WORD, false);
    }
    words
}

/// The low half of the product, by schoolbook multiplication.
pub(super) fn multiply(builder: &mut Builder, x: &[ValueId], y: &[ValueId]) -> Limbs {
    let mut product = multiply_each(builder, Mul, x, y[0]);
    for column in 1..x.len() {
        // Two rows start in this column: the high words of one partial product, and the low words
        // of the next.
        for (op, factor) in [(UMulHigh, y[column - 1]), (Mul, y[column])] {
            if builder.function.values.as_constant(factor) == Some(0) {
                continue;
            }
            let row = multiply_each(builder, op, &x[..x.len() - column], factor);
            let sum = add_or_subtract(builder, Add, &product[column..], &row);
            product[column..].copy_from_slice(&sum);
        }
    }
    product
}

/// The low or the high word of each word's product with a factor.
fn multiply_each(builder: &mut Builder, op: Op, x: &[ValueId], factor: ValueId) -> Limbs {
    x.iter()
        .map(|&word| builder.binary(op, word, factor))
        .collect()
}

/// Compares two numbers. The highest words that differ decide, and only the last word has a sign.
pub(super) fn compare(builder: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> ValueId {
    if matches!(op, Eq | Ne) {
        let differences = bitwise(builder, Xor, x, y);
        let mut any_difference = differences[0];
        for &difference in &differences[1..] {
            any_difference = builder.binary(Or, any_difference, difference);
        }
        return builder.binary_with(op, any_difference, 0);
    }
    let unsigned_op = match op {
        SLt => ULt,
        SLe => ULe,
        SGt => UGt,
        SGe => UGe,
        unsigned => unsigned,
    };
    let mut holds = builder.binary(unsigned_op, x[0], y[0]);
    for index in 1..x.len() {
        let is_last = index + 1 == x.len();
        let word_op = if is_last { op } else { unsigned_op };
        let holds_here = builder.binary(word_op, x[index], y[index]);
        let is_tie = builder.binary(Eq, x[index], y[index]);
        holds = builder.select(is_tie, holds, holds_here);
    }
    holds
}

/// Shifts by less than a word, and then by whole words. Higher bits of the count are ignored.
pub(super) fn shift(builder: &mut Builder, op: Op, x: &[ValueId], count: ValueId) -> Limbs {
    let fill = if op == AShr {
        sign(builder, x)
    } else {
        builder.constant(WORD, 0)
    };
    // Both steps take the words in the order in which bits move from each to the next.
    let moves_down = op != Shl;
    let mut words = Limbs::from_slice(x);
    if moves_down {
        words.reverse();
    }
    words = shift_within_words(builder, op, &words, count);
    words = shift_whole_words(builder, words, count, fill);
    if moves_down {
        words.reverse();
    }
    words
}

/// Shifts by the count modulo the width of a word.
fn shift_within_words(builder: &mut Builder, op: Op, words: &[ValueId], count: ValueId) -> Limbs {
    let forwards = if op == Shl { Shl } else { LShr };
    let backwards = if op == Shl { LShr } else { Shl };
    let count = builder.binary_with(And, count, TOP_BIT);
    let mut shifted: Limbs = smallvec![builder.binary(op, words[0], count)];
    for pair in words.windows(2) {
        let previous = pair[0];
        let shifted_in = match builder.function.values.as_constant(count) {
            // No bits come in, and the count serves as the zero.
            Some(0) => count,
            Some(known) => {
                let complement = i64::from(WORD_BITS) - known as i64;
                builder.binary_with(backwards, previous, complement)
            }
            None => {
                // This takes two steps, since a shift by a whole word would be undefined.
                let by_one = builder.binary_with(backwards, previous, 1);
                let rest = builder.binary_with(Xor, count, TOP_BIT);
                builder.binary(backwards, by_one, rest)
            }
        };
        let kept = builder.binary(forwards, pair[1], count);
        shifted.push(builder.binary(Or, kept, shifted_in));
    }
    shifted
}

/// A barrel shifter: moves the words by 1, 2, 4 and so on, wherever the count has that bit.
fn shift_whole_words(
    builder: &mut Builder,
    mut words: Limbs,
    count: ValueId,
    fill: ValueId,
) -> Limbs {
    let mut distance = 1;
    while distance < words.len() {
        let mut moved: Limbs = smallvec![fill; distance];
        moved.extend_from_slice(&words[..words.len() - distance]);
        let bit = builder.binary_with(And, count, i64::from(WORD_BITS) * distance as i64);
        let is_set = builder.binary_with(Ne, bit, 0);
        words = select(builder, is_set, &moved, &words);
        distance *= 2;
    }
    words
}

/// Negates a number if `sign` is a word of ones, and leaves it alone if that is zero.
fn negate_if(builder: &mut Builder, sign: ValueId, x: &[ValueId]) -> Limbs {
    let signs: Limbs = smallvec![sign; x.len()];
    let flipped = bitwise(builder, Xor, x, &signs);
    add_or_subtract(builder, Sub, &flipped, &signs)
}

/// Computes a quotient or a remainder, signed or unsigned.
pub(super) fn divide(builder: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> Limbs {
    if !op.is_signed() {
        let division = divide_unsigned(builder, x, y);
        return if op == UDiv {
            division.quotient
        } else {
            division.remainder
        };
    }
    let x_sign = sign(builder, x);
    let y_sign = sign(builder, y);
    let x_magnitude = negate_if(builder, x_sign, x);
    let y_magnitude = negate_if(builder, y_sign, y);
    let division = divide_unsigned(builder, &x_magnitude, &y_magnitude);
    let signs_differ = builder.binary(Xor, x_sign, y_sign);
    if op == SDiv {
        negate_if(builder, signs_differ, &division.quotient)
    } else {
        negate_if(builder, x_sign, &division.remainder)
    }
}

struct Division {
    quotient: Limbs,
    remainder: Limbs,
}

/// Restoring division, as a loop with one iteration for each bit.
///
/// The loop's state is one number of twice the width, with the remainder above the dividend. Each
/// iteration shifts a bit of the dividend into the remainder, and a bit of the quotient in below.
fn divide_unsigned(builder: &mut Builder, x: &[ValueId], y: &[ValueId]) -> Division {
    let zero = builder.constant(WORD, 0);
    let one = builder.constant(WORD, 1);
    let bit_count = builder.constant(WORD, u64::from(WORD_BITS) * x.len() as u64);
    let zeros = std::iter::repeat_n(zero, x.len());
    let initial_state = x.iter().copied().chain(zeros);
    let split = split_block(builder, initial_state.chain([bit_count]));

    let add_word = |_| builder.add_param(split.middle, WORD);
    let state: Limbs = (0..2 * x.len()).map(add_word).collect();
    let bits_left = builder.add_param(split.middle, WORD);

    let shifted = shift(builder, Shl, &state, one);
    let (low_half, high_half) = shifted.split_at(x.len());
    let divisor_fits = compare(builder, UGe, high_half, y);
    let reduced = add_or_subtract(builder, Sub, high_half, y);
    let remainder = select(builder, divisor_fits, &reduced, high_half);
    let quotient_bit = builder.resize(divisor_fits, WORD, false);
    let mut quotient = Limbs::from_slice(low_half);
    quotient[0] = builder.binary(Or, quotient[0], quotient_bit);

    let bits_left = builder.binary(Sub, bits_left, one);
    let next_state = quotient.iter().chain(&remainder).copied();
    let back_edge = edge_with(split.middle, next_state.chain([bits_left]));
    let has_more = builder.binary(Ne, bits_left, zero);
    let edges = [back_edge, Edge::to(split.end)];
    builder.terminate(Terminator::Branch(has_more), edges);

    builder.block = split.end;
    Division {
        quotient,
        remainder,
    }
}
