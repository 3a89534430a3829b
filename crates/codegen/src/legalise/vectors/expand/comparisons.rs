//! Comparisons that the target lacks, made from those that it has.

use ir_core::Op::{self, *};
use ir_core::{Lane, ValueId};

use crate::legalise::vectors::emitter::{Emitter, sign_bit};
use crate::legalise::vectors::lowering::{VectorCode, VectorOp};

impl Emitter<'_, '_, '_> {
    /// Returns `None` if scalars are the only way.
    pub(super) fn expand_comparison(
        &mut self,
        op: Op,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> Option<ValueId> {
        if let Some(mask) = self.ask_either_way(op, lane, a, b) {
            return Some(mask);
        }
        let opposite = op.negated()?;
        if let Some(mask) = self.ask_either_way(opposite, lane, a, b) {
            return Some(self.not(lane, mask));
        }
        Some(match op {
            FONe => {
                let less = self.ask_either_way(FOLt, lane, a, b)?;
                let greater = self.binary(FOGt, lane, a, b);
                self.binary(Or, lane.as_int(), less, greater)
            }
            FOrdered => {
                let first = self.ask_either_way(FOEq, lane, a, a)?;
                let second = self.binary(FOEq, lane, b, b);
                self.binary(And, lane.as_int(), first, second)
            }
            SLt | UGe | ULt => self.binary(op.swapped()?, lane, b, a),
            ULe if let Some(least) = self.ask_target(VectorOp::Lanewise(UMin), lane, &[a, b]) => {
                self.binary(Eq, lane, least, a)
            }
            UGt => {
                let a = self.flip_signs(lane, a);
                let b = self.flip_signs(lane, b);
                self.binary(SGt, lane, a, b)
            }
            Ne | SLe | SGe | ULe | FUEq | FUnordered => {
                let mask = self.binary(opposite, lane, a, b);
                self.not(lane, mask)
            }
            Eq if lane == Lane::I64 => {
                let halves = self.binary(Eq, Lane::I32, a, b);
                let swapped = self.pick(Lane::I32, halves, halves, |index| Some(index ^ 1));
                self.binary(And, lane, halves, swapped)
            }
            SGt if lane == Lane::I64 && self.as_constant(a) == Some(0) => {
                let signs = self.shift_by(AShr, Lane::I32, b, 31);
                self.pick(Lane::I32, signs, signs, |index| Some(index | 1))
            }
            SGt if lane == Lane::I64 => {
                // If the high halves are equal, that of `b - a` is all ones just when it borrows.
                let borrow = self.binary(Sub, lane, b, a);
                let equal = self.binary(Eq, Lane::I32, a, b);
                let by_low = self.binary(And, lane, borrow, equal);
                let by_high = self.binary(SGt, Lane::I32, a, b);
                let either = self.binary(Or, lane, by_low, by_high);
                self.pick(Lane::I32, either, either, |index| Some(index | 1))
            }
            _ => return None,
        })
    }

    /// Emits a comparison if the target has it, with its operands in either order.
    fn ask_either_way(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> Option<ValueId> {
        self.ask_target(VectorOp::Lanewise(op), lane, &[a, b])
            .or_else(|| self.ask_target(VectorOp::Lanewise(op.swapped()?), lane, &[b, a]))
    }

    /// Maps the unsigned order onto the signed one.
    fn flip_signs(&mut self, lane: Lane, register: ValueId) -> ValueId {
        let signs = self.splat_constant(lane, sign_bit(lane));
        match self.as_constant(register).zip(self.as_constant(signs)) {
            Some((bits, signs)) => self.constant(bits ^ signs),
            None => self.binary(Xor, lane, register, signs),
        }
    }
}
