//! Integer arithmetic on each lane, and reductions.

use ir_core::Lane::{self, *};
use ir_core::Op::{self, *};
use ir_core::ValueId;
use ir_core::native::Native;
use ir_core::native::x86_64::*;

use super::shuffles::order;
use super::{Sse, by_width};
use crate::legalise::vectors::lowering::Sign;

/// The one instruction that does an operation, in any extension.
pub(super) fn instruction(op: Op, lane: Lane) -> Option<&'static Native> {
    let forms: &[&Native] = match op {
        Add => &[PADDB, PADDW, PADDD, PADDQ],
        Sub => &[PSUBB, PSUBW, PSUBD, PSUBQ],
        UAddSat => &[PADDUSB, PADDUSW],
        SAddSat => &[PADDSB, PADDSW],
        USubSat => &[PSUBUSB, PSUBUSW],
        SSubSat => &[PSUBSB, PSUBSW],
        UAverage => &[PAVGB, PAVGW],
        UMin => &[PMINUB, PMINUW, PMINUD],
        UMax => &[PMAXUB, PMAXUW, PMAXUD],
        SMin => &[PMINSB, PMINSW, PMINSD],
        SMax => &[PMAXSB, PMAXSW, PMAXSD],
        Abs => &[PABSB, PABSW, PABSD],
        Eq => &[PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQQ],
        SGt => &[PCMPGTB, PCMPGTW, PCMPGTD, PCMPGTQ],
        Mul if lane == I16 => return Some(PMULLW),
        Mul if lane == I32 => return Some(PMULLD),
        UMulHigh if lane == I16 => return Some(PMULHUW),
        SMulHigh if lane == I16 => return Some(PMULHW),
        _ => &[],
    };
    forms.get(by_width(lane, [0, 1, 2, 3])).copied()
}

impl Sse<'_, '_> {
    pub(super) fn integer_operation(
        &mut self,
        op: Op,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        if let Some(native) = instruction(op, lane)
            && self.has(native)
        {
            return Some(self.native(native, args));
        }
        let result = match (op, lane, args) {
            (Mul, I32, &[a, b]) => {
                let products = self.even_and_odd_products(PMULUDQ, a, b);
                self.halves_of_products(products, 0)
            }
            (Mul, I64, &[a, b]) => self.multiply_quadwords(a, b),
            (UMulHigh, I32, &[a, b]) => {
                let products = self.even_and_odd_products(PMULUDQ, a, b);
                self.halves_of_products(products, 1)
            }
            (SMulHigh, I32, &[a, b]) => self.signed_high_products(a, b),
            (Abs, I8 | I16, &[a]) => {
                let zero = self.zero();
                let negated = self.binary(Sub, lane, zero, a);
                self.native(if lane == I8 { PMINUB } else { PMAXSW }, &[negated, a])
            }
            (CountOnes, I8, &[a]) if self.has(PSHUFB) => self.count_ones_of_bytes(a),
            _ => return None,
        };
        Some(result)
    }

    /// The 64-bit products of lanes 0 and 2, and those of lanes 1 and 3.
    fn even_and_odd_products(
        &mut self,
        multiply: &'static Native,
        a: ValueId,
        b: ValueId,
    ) -> [ValueId; 2] {
        let odd = [a, b].map(|factors| self.high_doublewords(factors));
        [[a, b], odd].map(|factors| self.native(multiply, &factors))
    }

    /// Puts the low (0) or the high (1) halves of those products in the order of their factors.
    fn halves_of_products(&mut self, products: [ValueId; 2], half: u8) -> ValueId {
        let gather = order([half, half + 2, half, half + 2]);
        let gathered = self.native_with(SHUFPS, &products, gather);
        self.native_with(PSHUFD, &[gathered], order([0, 2, 1, 3]))
    }

    /// Copies the high half of each quadword to its low half.
    pub(super) fn high_doublewords(&mut self, a: ValueId) -> ValueId {
        match self.code.as_constant(a) {
            Some(bits) => {
                let high = bits & super::repeat(I64, 0xffff_ffff << 32);
                self.code.constant(high | high >> 32)
            }
            None => self.native_with(PSHUFD, &[a], order([1, 1, 3, 3])),
        }
    }

    fn signed_high_products(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if self.has(PMULDQ) {
            let products = self.even_and_odd_products(PMULDQ, a, b);
            return self.halves_of_products(products, 1);
        }
        let unsigned = self.binary(UMulHigh, I32, a, b);
        let excess = self.excess_of_unsigned_products(a, b);
        self.native(PSUBD, &[unsigned, excess])
    }

    /// By how much the high halves of the unsigned products of `i32`s exceed those of the signed.
    pub(super) fn excess_of_unsigned_products(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let terms = [[a, b], [b, a]].map(|[factor, other]| {
            let is_negative = self.shift_by(AShr, I32, factor, 31);
            self.native(PAND, &[is_negative, other])
        });
        self.native(PADDD, &terms)
    }

    /// Long multiplication, with digits of 32 bits.
    fn multiply_quadwords(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let a_high = self.high_doublewords(a);
        let mut middle = self.native(PMULUDQ, &[a_high, b]);
        let b_high = self.high_doublewords(b);
        if self.code.as_constant(b_high) != Some(0) {
            let term = self.native(PMULUDQ, &[b_high, a]);
            middle = self.native(PADDQ, &[middle, term]);
        }
        let high = self.shift_by(Shl, I64, middle, 32);
        let low = self.native(PMULUDQ, &[a, b]);
        self.native(PADDQ, &[low, high])
    }

    /// Looks each nibble up in a table.
    fn count_ones_of_bytes(&mut self, a: ValueId) -> ValueId {
        let counts = std::array::from_fn(|nibble| nibble.count_ones() as u8);
        let table = self.code.constant(u128::from_le_bytes(counts));
        let low = self.binary_with(And, I8, a, 0x0f);
        let high = self.shift_by(LShr, I8, a, 4);
        let terms = [low, high].map(|nibbles| self.native(PSHUFB, &[table, nibbles]));
        self.native(PADDB, &terms)
    }

    pub(super) fn absolute_difference(
        &mut self,
        sign: Sign,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> Option<ValueId> {
        let subtract = instruction(USubSat, lane).filter(|_| sign == Sign::Unsigned)?;
        let excesses = [[a, b], [b, a]].map(|operands| self.native(subtract, &operands));
        Some(self.native(POR, &excesses))
    }

    pub(super) fn reduce(&mut self, op: Op, lane: Lane, a: ValueId) -> Option<ValueId> {
        if (op, lane) != (UMin, I16) {
            return None;
        }
        let least = self.try_native(PHMINPOSUW, &[a])?;
        Some(self.extract(lane, least, 0))
    }
}
