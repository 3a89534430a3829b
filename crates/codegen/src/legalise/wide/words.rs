//! Long arithmetic on numbers that have the same count of whole words, the lowest first.

use ir_core::Op::{self, *};
use ir_core::ssa::{Builder, Terminator};
use ir_core::{Edge, Type, ValueId};
use smallvec::smallvec;

use super::Limbs;
use crate::legalise::split_block;

pub(super) const WORD: Type = Type::I64;

/// A word of ones for a negative number, and of zeros for any other.
pub(super) fn sign(code: &mut Builder, x: &[ValueId]) -> ValueId {
    code.binary_with(AShr, x[x.len() - 1], 63)
}

pub(super) fn each(code: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> Limbs {
    x.iter()
        .zip(y)
        .map(|(&a, &b)| code.binary(op, a, b))
        .collect()
}

pub(super) fn select(
    code: &mut Builder,
    condition: ValueId,
    x: &[ValueId],
    y: &[ValueId],
) -> Limbs {
    x.iter()
        .zip(y)
        .map(|(&a, &b)| code.select(condition, a, b))
        .collect()
}

/// Adds or subtracts.
pub(super) fn add(code: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> Limbs {
    let (mut words, mut carry) = (Limbs::new(), code.constant(WORD, 0));
    for (index, (&a, &b)) in x.iter().zip(y).enumerate() {
        let partial = code.binary(op, a, b);
        let word = code.binary(op, partial, carry);
        words.push(word);
        if index + 1 < x.len() {
            let mut wrapped = code.binary(ULt, if op == Add { partial } else { a }, b);
            if index > 0 {
                let again = code.binary(ULt, if op == Add { word } else { partial }, carry);
                wrapped = code.binary(Or, wrapped, again);
            }
            carry = code.resize(wrapped, WORD, false);
        }
    }
    words
}

pub(super) fn multiply(code: &mut Builder, x: &[ValueId], y: &[ValueId]) -> Limbs {
    let row = |code: &mut Builder, op, factor, place| -> Limbs {
        x[..x.len() - place]
            .iter()
            .map(|&word| code.binary(op, word, factor))
            .collect()
    };
    let mut product = row(code, Mul, y[0], 0);
    for place in 1..x.len() {
        for (op, factor) in [(UMulHigh, y[place - 1]), (Mul, y[place])] {
            if code.function.values.as_constant(factor) != Some(0) {
                let row = row(code, op, factor, place);
                let sum = add(code, Add, &product[place..], &row);
                product[place..].copy_from_slice(&sum);
            }
        }
    }
    product
}

/// The highest words that differ decide, and only the last has a sign.
pub(super) fn compare(code: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> ValueId {
    if matches!(op, Eq | Ne) {
        let differences = each(code, Xor, x, y)
            .into_iter()
            .reduce(|a, b| code.binary(Or, a, b));
        return code.binary_with(op, differences.expect("a number has words"), 0);
    }
    let unsigned = [(SLt, ULt), (SLe, ULe), (SGt, UGt), (SGe, UGe)]
        .iter()
        .find(|pair| pair.0 == op);
    let unsigned = unsigned.map_or(op, |pair| pair.1);
    (1..x.len()).fold(code.binary(unsigned, x[0], y[0]), |below, index| {
        let here = code.binary(
            if index + 1 == x.len() { op } else { unsigned },
            x[index],
            y[index],
        );
        let is_tie = code.binary(Eq, x[index], y[index]);
        code.select(is_tie, below, here)
    })
}

/// Shifts within the words, and then by 1, 2, 4 and so on whole words. Higher bits of the count are ignored.
pub(super) fn shift(code: &mut Builder, op: Op, x: &[ValueId], count: ValueId) -> Limbs {
    let (along, against) = if op == Shl { (Shl, LShr) } else { (LShr, Shl) };
    // In this order, bits move from each word to the next.
    let in_order = |x: &[ValueId]| -> Limbs {
        if op == Shl {
            x.into()
        } else {
            x.iter().rev().copied().collect()
        }
    };
    let fill = if op == AShr {
        sign(code, x)
    } else {
        code.constant(WORD, 0)
    };
    let (x, within) = (in_order(x), code.binary_with(And, count, 63));
    let mut words: Limbs = smallvec![code.binary(op, x[0], within)];
    for pair in x.windows(2) {
        let crossing = match code.function.values.as_constant(within) {
            Some(0) => within,
            Some(known) => code.binary_with(against, pair[0], 64 - known as i64),
            None => {
                // In two steps, since a shift by 64 would be undefined.
                let (first, rest) = (
                    code.binary_with(against, pair[0], 1),
                    code.binary_with(Xor, within, 63),
                );
                code.binary(against, first, rest)
            }
        };
        let kept = code.binary(along, pair[1], within);
        words.push(code.binary(Or, kept, crossing));
    }
    for distance in (0..)
        .map(|power| 1 << power)
        .take_while(|&distance| distance < x.len())
    {
        let bit = code.binary_with(And, count, 64 * distance as i64);
        let moved: Limbs = std::iter::repeat_n(fill, distance)
            .chain(words.iter().copied())
            .collect();
        let is_set = code.binary_with(Ne, bit, 0);
        words = select(code, is_set, &moved, &words);
    }
    in_order(&words)
}

fn negate_if(code: &mut Builder, sign: ValueId, x: &[ValueId]) -> Limbs {
    let signs: Limbs = smallvec![sign; x.len()];
    let flipped = each(code, Xor, x, &signs);
    add(code, Sub, &flipped, &signs)
}

/// A quotient or a remainder.
pub(super) fn divide(code: &mut Builder, op: Op, x: &[ValueId], y: &[ValueId]) -> Limbs {
    if !op.is_signed() {
        let [quotient, remainder] = divide_unsigned(code, x, y);
        return if op == UDiv { quotient } else { remainder };
    }
    let signs = [sign(code, x), sign(code, y)];
    let (x, y) = (negate_if(code, signs[0], x), negate_if(code, signs[1], y));
    let [quotient, remainder] = divide_unsigned(code, &x, &y);
    let differ = code.binary(Xor, signs[0], signs[1]);
    if op == SDiv {
        negate_if(code, differ, &quotient)
    } else {
        negate_if(code, signs[0], &remainder)
    }
}

/// A loop that moves one bit of the dividend up into the remainder, and one of the quotient in behind it.
fn divide_unsigned(code: &mut Builder, x: &[ValueId], y: &[ValueId]) -> [Limbs; 2] {
    let [zero, one, rounds] = [0, 1, 64 * x.len() as u64].map(|number| code.constant(WORD, number));
    let (body, end) = split_block(
        code,
        x.iter()
            .copied()
            .chain(x.iter().map(|_| zero))
            .chain([rounds]),
    );
    let both: Limbs = (0..2 * x.len())
        .map(|_| code.add_param(body, WORD))
        .collect();
    let rounds = code.add_param(body, WORD);

    let mut quotient = shift(code, Shl, &both, one);
    let remainder: Limbs = quotient.drain(x.len()..).collect();
    let (fits, less) = (
        compare(code, UGe, &remainder, y),
        add(code, Sub, &remainder, y),
    );
    let (remainder, bit) = (
        select(code, fits, &less, &remainder),
        code.resize(fits, WORD, false),
    );
    quotient[0] = code.binary(Or, quotient[0], bit);

    let rounds = code.binary(Sub, rounds, one);
    let again = Edge {
        target: body,
        args: quotient
            .iter()
            .chain(&remainder)
            .copied()
            .chain([rounds])
            .collect(),
    };
    let has_more = code.binary(Ne, rounds, zero);
    code.terminate(Terminator::Branch(has_more), [again, Edge::to(end)]);
    code.block = end;
    [quotient, remainder]
}
