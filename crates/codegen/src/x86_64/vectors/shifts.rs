//! Shifts, of all lanes by one count or of each by its own.
//!
//! The machine shifts no bytes, and no quadwords arithmetically. Before AVX2 it takes only one
//! count.

use ir_core::Lane::{self, *};
use ir_core::Op::{self, *};
use ir_core::native::Native;
use ir_core::native::x86_64::*;
use ir_core::{Type, ValueId};

use super::shuffles::order;
use super::{Sse, sign_bit};
use crate::legalise::vectors::lowering::{Selection, VectorOp};

/// The forms of one shift.
struct Shift {
    by_immediate: &'static Native,
    /// The count is the low quadword of a register.
    by_register: &'static Native,
    by_lane: Option<&'static Native>,
}

impl Shift {
    fn of(op: Op, lane: Lane) -> Option<Self> {
        let (by_immediate, by_register, by_lane) = match (op, lane) {
            (Shl, I16) => (PSLLW_IMM, PSLLW, None),
            (Shl, I32) => (PSLLD_IMM, PSLLD, Some(VPSLLVD)),
            (Shl, I64) => (PSLLQ_IMM, PSLLQ, Some(VPSLLVQ)),
            (LShr, I16) => (PSRLW_IMM, PSRLW, None),
            (LShr, I32) => (PSRLD_IMM, PSRLD, Some(VPSRLVD)),
            (LShr, I64) => (PSRLQ_IMM, PSRLQ, Some(VPSRLVQ)),
            (AShr, I16) => (PSRAW_IMM, PSRAW, None),
            (AShr, I32) => (PSRAD_IMM, PSRAD, Some(VPSRAVD)),
            _ => return None,
        };
        Some(Self {
            by_immediate,
            by_register,
            by_lane,
        })
    }
}

impl Sse<'_, '_> {
    /// Shifts each lane by an `i32` scalar.
    pub(super) fn shift(&mut self, op: Op, lane: Lane, a: ValueId, count: ValueId) -> ValueId {
        if let Some(count) = self.code.builder().function.values.as_constant(count) {
            return self.shift_by(op, lane, a, count as u8);
        }
        match (op, Shift::of(op, lane)) {
            (_, Some(shift)) => {
                let count = self.native(MOVD_IN, &[count]);
                self.native(shift.by_register, &[a, count])
            }
            (AShr, None) => {
                let signs = self.repeated(lane, sign_bit(lane));
                let [a, signs] = [a, signs].map(|bits| self.shift(LShr, lane, bits, count));
                self.extend_signs(lane, a, signs)
            }
            (_, None) => {
                let words = self.shift(op, I16, a, count);
                let builder = self.code.builder();
                let whole_byte = builder.constant(Type::I32, 0xff);
                let kept = builder.binary(op, whole_byte, count);
                let kept = builder.resize(kept, Type::I8, false);
                let mask = self.splat(I8, kept);
                self.native(PAND, &[words, mask])
            }
        }
    }

    /// Shifts each lane by a count that is less than its width.
    pub(super) fn shift_by(&mut self, op: Op, lane: Lane, a: ValueId, count: u8) -> ValueId {
        if let Some(shift) = Shift::of(op, lane) {
            return self.native_with(shift.by_immediate, &[a], count);
        }
        match (op, lane, count) {
            (Shl, _, 1) => self.native(PADDB, &[a, a]),
            (AShr, I8, 7) => {
                let zero = self.zero();
                self.native(PCMPGTB, &[zero, a])
            }
            (AShr, I64, 63) => {
                let high = self.high_doublewords(a);
                self.shift_by(AShr, I32, high, 31)
            }
            (AShr, ..) => {
                let shifted = self.shift_by(LShr, lane, a, count);
                let signs = self.repeated(lane, sign_bit(lane).unbounded_shr(count.into()));
                self.extend_signs(lane, shifted, signs)
            }
            _ => {
                let words = self.shift_by(op, I16, a, count);
                let kept = match op {
                    Shl => u8::MAX.unbounded_shl(count.into()),
                    _ => u8::MAX.unbounded_shr(count.into()),
                };
                self.binary_with(And, I8, words, kept.into())
            }
        }
    }

    /// Copies upwards the one bit of each lane that is set in `signs`. All above it are clear.
    fn extend_signs(&mut self, lane: Lane, a: ValueId, signs: ValueId) -> ValueId {
        let flipped = self.native(PXOR, &[a, signs]);
        self.binary(Sub, lane, flipped, signs)
    }

    /// Shifts each lane by the same lane of `counts`.
    pub(super) fn shift_each(
        &mut self,
        op: Op,
        lane: Lane,
        a: ValueId,
        counts: ValueId,
    ) -> ValueId {
        let shift = Shift::of(op, lane);
        if let Some(native) = shift.as_ref().and_then(|shift| shift.by_lane)
            && self.has(native)
        {
            return self.native(native, &[a, counts]);
        }
        let known_counts = self.code.as_constant(counts);
        match (op, lane, shift) {
            (Shl, I8 | I16 | I32, _) if let Some(counts) = known_counts => {
                let powers = self.code.constant(powers_of_two(lane, counts));
                self.binary(Mul, lane, a, powers)
            }
            (Shl, I32, _) => {
                let exponents = self.shift_by(Shl, I32, counts, f32::MANTISSA_DIGITS as u8 - 1);
                let floats = self.binary_with(Add, I32, exponents, 1f32.to_bits().into());
                // 2^31 is out of range, which gives just the bits that are wanted.
                let powers = self.native(CVTTPS2DQ, &[floats]);
                self.binary(Mul, I32, a, powers)
            }
            (_, I32, Some(shift)) => self.shift_each_doubleword(shift.by_register, a, counts),
            (_, I64, Some(shift)) => {
                let high_count = self.native_with(PSHUFD, &[counts], order([2, 3, 2, 3]));
                let high = self.native(shift.by_register, &[a, high_count]);
                let low = self.native(shift.by_register, &[a, counts]);
                self.native(MOVSD, &[high, low])
            }
            (_, I64, None) => {
                let signs = self.repeated(lane, sign_bit(lane));
                let [a, signs] = [a, signs].map(|bits| self.binary(LShr, lane, bits, counts));
                self.extend_signs(lane, a, signs)
            }
            _ => self.shift_bit_by_bit(op, lane, a, counts),
        }
    }

    /// Shifts the whole register by each count, and takes one lane of each result.
    fn shift_each_doubleword(
        &mut self,
        shift: &'static Native,
        a: ValueId,
        counts: ValueId,
    ) -> ValueId {
        let known_counts = self.code.as_constant(counts);
        let zero = self.zero();
        let [s0, s1, s2, s3] = [0, 1, 2, 3].map(|index: u8| {
            let count = match known_counts {
                Some(counts) => self.code.constant((counts >> (32 * index)) & 0xff),
                None => {
                    let with_zero_above =
                        Selection::new([Some(index), Some(4 + index), None, None]);
                    self.shuffle(with_zero_above, counts, zero)
                }
            };
            self.native(shift, &[a, count])
        });
        let low = self.native(PUNPCKLQDQ, &[s0, s1]);
        let high = self.native(PUNPCKHQDQ, &[s2, s3]);
        self.native_with(SHUFPS, &[low, high], order([0, 3, 0, 3]))
    }

    /// Shifts by each power of two, in the lanes whose count has that bit.
    fn shift_bit_by_bit(&mut self, op: Op, lane: Lane, mut a: ValueId, counts: ValueId) -> ValueId {
        for bit in 0..lane.bits().ilog2() as u8 {
            // The bits that a shift of words moves between bytes do not reach their signs.
            let in_sign = self.shift_by(Shl, I16, counts, lane.bits() as u8 - 1 - bit);
            let has_bit = self.shift_by(AShr, lane, in_sign, lane.bits() as u8 - 1);
            let shifted = self.shift_by(op, lane, a, 1 << bit);
            let select = VectorOp::Lanewise(Select);
            a = self.code.emit(select, lane, &[has_bit, shifted, a]);
        }
        a
    }
}

/// Two to the power of each lane of `counts`.
fn powers_of_two(lane: Lane, counts: u128) -> u128 {
    let starts = (0..u128::BITS).step_by(lane.bits() as usize);
    let power = |start: u32| 1u128 << (start + (counts >> start) as u32 % lane.bits());
    starts.map(power).fold(0, |powers, power| powers | power)
}
