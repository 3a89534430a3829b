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
    match values.recipe(value) {
        Recipe::Op(Op::Add | Op::Sub | Op::Xor, [a, b, _]) if a != b => operands,
        Recipe::Op(Op::ZExt | Op::SExt | Op::Bitcast | Op::SwapBytes | Op::RotateLeft, _) => {
            &operands[..1]
        }
        Recipe::Op(Op::Mul | Op::Shl, _) if Scaling::of(values, value).is_some() => &operands[..1],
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
            Op::Mul | Op::Shl => self.unscale(result, Scaling::of(self.values, user)?, value),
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

    /// Recovers `value` from its product with a constant.
    fn unscale(&mut self, product: Found, scaling: Scaling, value: ValueId) -> Option<Found> {
        let ty = self.values.ty(value);
        let inverse = self.leaf(ty, Recipe::Const(modular_inverse(scaling.odd) & ty.mask()));
        let shifted = self.operation(Op::Mul, ty, &[product, inverse])?;
        if scaling.shift == 0 {
            return Some(shifted);
        }
        let Recipe::Op(extension, [narrow, ..]) = self.values.recipe(value) else {
            unreachable!("only an extension has bits to spare");
        };
        let count = self.leaf(ty, Recipe::Const(scaling.shift.into()));
        let low_bits = self.operation(Op::LShr, ty, &[shifted, count])?;
        let narrow = self.operation(Op::Trunc, self.values.ty(narrow), &[low_bits])?;
        self.operation(extension, ty, &[narrow])
    }
}

/// A multiplication by `odd << shift` that loses no bits. Unless `shift` is zero, the operand is an
/// extension by at least so many bits, as an index is when it is scaled to an offset.
#[derive(Clone, Copy)]
struct Scaling {
    odd: u64,
    shift: u32,
}

impl Scaling {
    fn of(values: &Values, product: ValueId) -> Option<Self> {
        let Recipe::Op(op, [operand, constant, _]) = values.recipe(product) else {
            return None;
        };
        let constant = values.as_constant(constant)?;
        let factor = match op {
            Op::Shl => 1u64.checked_shl(constant.try_into().ok()?)?,
            _ => constant,
        };
        let shift = factor.trailing_zeros();
        let odd = factor.checked_shr(shift)?;
        let spare_bits = match values.recipe(operand) {
            Recipe::Op(Op::ZExt | Op::SExt, [narrow, ..]) if !values.ty(operand).is_vector() => {
                values.ty(operand).bits() - values.ty(narrow).bits()
            }
            _ => 0,
        };
        (shift <= spare_bits).then_some(Self { odd, shift })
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
