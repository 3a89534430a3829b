//! Comparisons, which give masks, and the tests of a mask.
//!
//! For integers the machine has only "equal" and "signed greater".

use ir_core::Lane::{self, *};
use ir_core::Op::{self, *};
use ir_core::native::x86_64::*;
use ir_core::{Type, ValueId};

use super::integers::instruction;
use super::shuffles::order;
use super::{Sse, by_precision, repeat, sign_bit};

/// The comparisons that `cmpps` and `cmppd` make, in the order of their immediates.
const FLOAT_PREDICATES: [Op; 8] = [FOEq, FOLt, FOLe, FUnordered, FUNe, FUGe, FUGt, FOrdered];

impl Sse<'_, '_> {
    pub(super) fn compare(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        if let Some(predicate) = FLOAT_PREDICATES.iter().position(|&known| known == op) {
            let native = by_precision(lane, CMPPS, CMPPD);
            return self.native_with(native, &[a, b], predicate as u8);
        }
        if let Some(native) = instruction(op, lane)
            && self.has(native)
        {
            return self.native(native, &[a, b]);
        }
        match op {
            FONe => {
                let masks = [FOrdered, FUNe].map(|part| self.compare(part, lane, a, b));
                self.native(ANDPS, &masks)
            }
            FUEq => {
                let masks = [FUnordered, FOEq].map(|part| self.compare(part, lane, a, b));
                self.native(ORPS, &masks)
            }
            Eq => self.equal_quadwords(a, b),
            SGt => self.greater_quadwords(a, b),
            UGt => {
                let [a, b] = [a, b].map(|operand| self.flip(operand, repeat(lane, sign_bit(lane))));
                self.compare(SGt, lane, a, b)
            }
            ULe if self.has_instruction(UMin, lane) => {
                let least = self.binary(UMin, lane, b, a);
                self.compare(Eq, lane, least, a)
            }
            ULe if lane == I16 => {
                let excess = self.native(PSUBUSW, &[a, b]);
                let zero = self.zero();
                self.compare(Eq, lane, excess, zero)
            }
            Ne | SLe | ULe => {
                let opposite = op.negated().expect("it is a comparison");
                let mask = self.compare(opposite, lane, a, b);
                self.not(mask)
            }
            _ => self.compare(op.swapped().expect("it is a comparison"), lane, b, a),
        }
    }

    /// Inverts some bits, at once if the register is a constant.
    fn flip(&mut self, a: ValueId, bits: u128) -> ValueId {
        if let Some(known) = self.code.as_constant(a) {
            return self.code.constant(known ^ bits);
        }
        let mask = self.code.constant(bits);
        self.native(PXOR, &[a, mask])
    }

    fn equal_quadwords(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let halves = self.native(PCMPEQD, &[a, b]);
        let swapped = self.native_with(PSHUFD, &[halves], order([1, 0, 3, 2]));
        self.native(PAND, &[halves, swapped])
    }

    /// The high halves decide unless they are equal. Then `b - a` cannot overflow, and its high half
    /// is the borrow from the low.
    fn greater_quadwords(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if self.code.as_constant(a) == Some(0) {
            return self.shift_by(AShr, I64, b, 63);
        }
        let difference = self.native(PSUBQ, &[b, a]);
        let is_equal = self.native(PCMPEQD, &[a, b]);
        let by_low = self.native(PAND, &[difference, is_equal]);
        let by_high = self.native(PCMPGTD, &[a, b]);
        let either = self.native(POR, &[by_low, by_high]);
        self.high_doublewords(either)
    }

    pub(super) fn sign_bits(&mut self, lane: Lane, a: ValueId) -> ValueId {
        match lane.bits() {
            8 => self.produce(PMOVMSKB, Type::I32, &[a]),
            16 => {
                let zero = self.zero();
                let bytes = self.native(PACKSSWB, &[a, zero]);
                self.sign_bits(I8, bytes)
            }
            _ => self.produce(by_precision(lane, MOVMSKPS, MOVMSKPD), Type::I32, &[a]),
        }
    }

    /// Compares the sign bits of a mask's bytes with a number.
    pub(super) fn compare_sign_bits(&mut self, op: Op, mask: ValueId, bits: i64) -> ValueId {
        let signs = self.sign_bits(I8, mask);
        self.code.builder().binary_with(op, signs, bits)
    }
}
