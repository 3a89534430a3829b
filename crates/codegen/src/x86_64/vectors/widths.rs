//! The integer operations that change the width of lanes.

use ir_core::Lane::{self, *};
use ir_core::Op::*;
use ir_core::ValueId;
use ir_core::native::Native;
use ir_core::native::x86_64::*;

use super::shuffles::order;
use super::{Sse, by_width};
use crate::legalise::vectors::lowering::Sign::{self, Signed, Unsigned};
use crate::legalise::vectors::lowering::{Half, Narrowing};

/// The instruction that interleaves half of the lanes of two registers.
pub(super) fn unpack(half: Half, lane: Lane) -> &'static Native {
    match half {
        Half::Low => by_width(lane, [PUNPCKLBW, PUNPCKLWD, PUNPCKLDQ, PUNPCKLQDQ]),
        Half::High => by_width(lane, [PUNPCKHBW, PUNPCKHWD, PUNPCKHDQ, PUNPCKHQDQ]),
    }
}

impl Sse<'_, '_> {
    pub(super) fn widen(&mut self, half: Half, sign: Sign, lane: Lane, a: ValueId) -> ValueId {
        let (wide, sign_extend, zero_extend) = match lane {
            I8 => (I16, PMOVSXBW, PMOVZXBW),
            I16 => (I32, PMOVSXWD, PMOVZXWD),
            _ => (I64, PMOVSXDQ, PMOVZXDQ),
        };
        let upper_halves = match (half, sign) {
            (Half::Low, Signed) if self.has(sign_extend) => return self.native(sign_extend, &[a]),
            (Half::Low, Unsigned) if self.has(zero_extend) => {
                return self.native(zero_extend, &[a]);
            }
            (_, Unsigned) => self.zero(),
            (_, Signed) if wide == I64 => self.shift_by(AShr, lane, a, 31),
            (_, Signed) => {
                let doubled = self.native(unpack(half, lane), &[a, a]);
                return self.shift_by(AShr, wide, doubled, lane.bits() as u8);
            }
        };
        self.native(unpack(half, lane), &[a, upper_halves])
    }

    pub(super) fn narrow(
        &mut self,
        narrowing: Narrowing,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> Option<ValueId> {
        let native = match (narrowing, lane) {
            (Narrowing::Wrap, _) => return Some(self.pack_halves(Half::Low, lane, a, b)),
            (Narrowing::Saturate(Signed), I16) => PACKSSWB,
            (Narrowing::Saturate(Signed), I32) => PACKSSDW,
            (Narrowing::Saturate(Unsigned), I16) => PACKUSWB,
            (Narrowing::Saturate(Unsigned), I32) if self.has(PACKUSDW) => PACKUSDW,
            (Narrowing::Saturate(Unsigned), I32) => return Some(self.pack_unsigned_words(a, b)),
            _ => return None,
        };
        Some(self.native(native, &[a, b]))
    }

    /// Takes the low or the high half of each lane of two registers. The machine's packs saturate,
    /// so each half is first extended to a number that fits.
    pub(super) fn pack_halves(
        &mut self,
        half: Half,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let pack = match (half, lane) {
            (Half::Low, I64) => return self.native_with(SHUFPS, &[a, b], order([0, 2, 0, 2])),
            (Half::High, I64) => return self.native_with(SHUFPS, &[a, b], order([1, 3, 1, 3])),
            (_, I16) => PACKUSWB,
            (Half::Low, _) if self.has(PACKUSDW) => PACKUSDW,
            _ => PACKSSDW,
        };
        let half_bits = lane.bits() as u8 / 2;
        let mut extend = |register| match half {
            Half::Low if pack == PACKSSDW => {
                let raised = self.shift_by(Shl, lane, register, half_bits);
                self.shift_by(AShr, lane, raised, half_bits)
            }
            Half::Low => self.binary_with(And, lane, register, (1 << half_bits) - 1),
            Half::High if pack == PACKSSDW => self.shift_by(AShr, lane, register, half_bits),
            Half::High => self.shift_by(LShr, lane, register, half_bits),
        };
        let first = extend(a);
        let second = if b == a { first } else { extend(b) };
        self.native(pack, &[first, second])
    }

    /// Clamps negative lanes to zero, and moves the others to the range of a signed pack and back.
    fn pack_unsigned_words(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let centred = [a, b].map(|register| {
            let is_negative = self.shift_by(AShr, I32, register, 31);
            let clamped = self.native(PANDN, &[is_negative, register]);
            self.binary_with(Sub, I32, clamped, 0x8000)
        });
        let packed = self.native(PACKSSDW, &centred);
        self.binary_with(Xor, I16, packed, 0x8000)
    }

    pub(super) fn multiply_wide(
        &mut self,
        half: Half,
        sign: Sign,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> Option<ValueId> {
        if lane == I16 {
            let low = self.native(PMULLW, &[a, b]);
            let high = self.native(if sign == Signed { PMULHW } else { PMULHUW }, &[a, b]);
            return Some(self.native(unpack(half, lane), &[low, high]));
        }
        if lane != I32 {
            return None;
        }
        let spread = match half {
            Half::Low => order([0, 0, 1, 1]),
            Half::High => order([2, 2, 3, 3]),
        };
        let [a, b] = [a, b].map(|factors| self.native_with(PSHUFD, &[factors], spread));
        if sign == Signed && self.has(PMULDQ) {
            return Some(self.native(PMULDQ, &[a, b]));
        }
        let unsigned = self.native(PMULUDQ, &[a, b]);
        if sign == Unsigned {
            return Some(unsigned);
        }
        let excess = self.excess_of_unsigned_products(a, b);
        let excess = self.shift_by(Shl, I64, excess, 32);
        Some(self.native(PSUBQ, &[unsigned, excess]))
    }

    /// Multiplies by one, with an instruction that adds neighbouring products.
    pub(super) fn add_pairs(&mut self, sign: Sign, lane: Lane, a: ValueId) -> Option<ValueId> {
        let native = match (lane, sign) {
            (I8, _) if self.has(PMADDUBSW) => PMADDUBSW,
            (I16, Signed) => PMADDWD,
            _ => return None,
        };
        // `pmaddubsw` reads its first operand as unsigned, and its second as signed.
        let ones = self.repeated(lane, 1);
        let is_second = lane == I8 && sign == Signed;
        Some(self.native(native, &if is_second { [ones, a] } else { [a, ones] }))
    }
}
