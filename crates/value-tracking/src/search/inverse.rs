//! Recovers a value from one that was computed from it: after `b = a + 6`, `a` is `b - 6`.
//!
//! Invariant: only an operation that loses no bits is inverted, so the result is exact even when
//! the arithmetic wraps.

use ir_core::graph::Lists;
use ir_core::{EntityRef, Op, Recipe, SecondaryMap, ValueId, Values};

use super::lanes::inserted_bits;
use super::{Attempt, Found};

/// For each value, the users that it can be recovered from.
///
/// A user is left out unless it can move, or can itself be recovered from a value that can. Any
/// other user could only be found through the very operand that we are looking for.
pub(super) fn invertible_users(
    values: &Values,
    can_move: &SecondaryMap<ValueId, bool>,
) -> Lists<ValueId> {
    let mut is_useful = can_move.clone();
    let mut users = Vec::new();
    // Operands are numbered before their users, so this sees all users of a value before the value.
    for user in values.ids().rev() {
        if !is_useful[user] {
            continue;
        }
        for &operand in invertible_operands(values, user) {
            if !values.recipe(operand).is_constant() {
                is_useful[operand] = true;
                users.push((operand.index(), user));
            }
        }
    }
    Lists::grouped(values.len(), users.iter().copied())
}

/// The operands that a value determines, given its other operand.
fn invertible_operands(values: &Values, value: ValueId) -> &[ValueId] {
    let operands = values.operands(value);
    let is_odd = |factor| values.as_constant(factor).is_some_and(|n| n % 2 == 1);
    match values.recipe(value) {
        Recipe::Op(Op::Add | Op::Sub | Op::Xor, [a, b, _]) if a != b => operands,
        Recipe::Op(Op::ZExt | Op::SExt | Op::Bitcast | Op::SwapBytes | Op::RotateLeft, _) => {
            &operands[..1]
        }
        Recipe::Op(Op::Mul, [_, factor, _]) if is_odd(factor) => &operands[..1],
        // Of the vector, it determines the other lanes.
        Recipe::Op(Op::Insert, _) if inserted_bits(values, value).is_some() => &operands[..2],
        _ => &[],
    }
}

impl Attempt<'_, '_> {
    pub(super) fn try_inverses(&mut self, value: ValueId) -> Option<Found> {
        // `invert` borrows all of `self`, so the list cannot stay borrowed across it.
        let user_count = self.search.invertible_users[value.index()].len();
        (0..user_count).find_map(|nth| {
            let user = self.search.invertible_users[value.index()][nth];
            self.invert(user, value)
        })
    }

    /// Solves `user = op(a, b)` for the operand `value`.
    fn invert(&mut self, user: ValueId, value: ValueId) -> Option<Found> {
        let Recipe::Op(op, [a, b, _]) = self.values.recipe(user) else {
            return None;
        };
        let ty = self.values.ty(value);
        if op == Op::Insert {
            return (value == b).then(|| self.try_inserted(user, ty))?;
        }
        let other = if value == a { b } else { a };
        let result = self.find(user)?;
        match op {
            Op::ZExt | Op::SExt => self.operation(Op::Trunc, ty, &[result]),
            Op::Bitcast | Op::SwapBytes => self.operation(op, ty, &[result]),
            Op::Mul => {
                let inverse = modular_inverse(self.values.as_constant(b)?);
                let factor = self.leaf(ty, Recipe::Const(inverse & ty.mask()));
                self.operation(Op::Mul, ty, &[result, factor])
            }
            // Only a rotation by a constant is undone.
            Op::RotateLeft => {
                let width = u64::from(ty.bits());
                let rotated = self.values.as_constant(b)? % width;
                let rest_of_turn = self.leaf(ty, Recipe::Const((width - rotated) % width));
                self.operation(Op::RotateLeft, ty, &[result, rest_of_turn])
            }
            Op::Add => {
                let addend = self.find(other)?;
                self.operation(Op::Sub, ty, &[result, addend])
            }
            Op::Sub if value == a => {
                let subtrahend = self.find(b)?;
                self.operation(Op::Add, ty, &[result, subtrahend])
            }
            Op::Sub => {
                let minuend = self.find(a)?;
                self.operation(Op::Sub, ty, &[minuend, result])
            }
            Op::Xor => {
                let mask = self.find(other)?;
                self.operation(Op::Xor, ty, &[result, mask])
            }
            _ => unreachable!("`invertible_operands` admits no other operation"),
        }
    }
}

/// The number that an odd one has to be multiplied by to give 1, modulo 2^64.
fn modular_inverse(odd: u64) -> u64 {
    // This is Newton's method. An odd number is its own inverse in the low 3 bits, and each round
    // doubles the number of correct bits, so five rounds give 96.
    let mut inverse = odd;
    for _ in 0..5 {
        let correction = 2u64.wrapping_sub(odd.wrapping_mul(inverse));
        inverse = inverse.wrapping_mul(correction);
    }
    inverse
}
