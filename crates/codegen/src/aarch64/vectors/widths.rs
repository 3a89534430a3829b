//! The operations whose result has wider or narrower lanes than their operands.

use ir_core::native::aarch64::Arrangement;
use ir_core::{Lane, Op, ValueId};

use super::{Neon, by_sign, narrower_than};
use crate::legalise::vectors::lowering::{Half, Narrowing, Sign};

impl Neon<'_, '_> {
    /// Emits an instruction on one half of its narrow lanes. That for the high half ends in `2`.
    fn on_half(&mut self, mnemonic: &str, half: Half, lane: Lane, args: &[ValueId]) -> ValueId {
        match half {
            Half::Low => self.arranged(mnemonic, Arrangement::low_half(lane), args),
            Half::High => self.whole(&format!("{mnemonic}2"), lane, args),
        }
    }

    pub(super) fn widen(&mut self, half: Half, sign: Sign, lane: Lane, a: ValueId) -> ValueId {
        let no_shift = self.immediate(0u8);
        self.on_half(by_sign(sign, "sshll", "ushll"), half, lane, &[a, no_shift])
    }

    pub(super) fn narrow(&mut self, how: Narrowing, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        let narrow = narrower_than(lane).next_back();
        let narrow = narrow.expect("bytes are not narrowed");
        let Narrowing::Saturate(sign) = how else {
            return self.whole("uzp1", narrow, &[a, b]);
        };
        let mnemonic = by_sign(sign, "sqxtn", "sqxtun");
        let low = self.on_half(mnemonic, Half::Low, narrow, &[a]);
        self.on_half(mnemonic, Half::High, narrow, &[low, b])
    }

    pub(super) fn convert_low(&mut self, op: Op, lane: Lane, a: ValueId) -> ValueId {
        match op {
            Op::FConvert if lane == Lane::F32 => self.on_half("fcvtl", Half::Low, Lane::F32, &[a]),
            Op::FConvert => self.on_half("fcvtn", Half::Low, Lane::F32, &[a]),
            Op::SIntToFloat | Op::UIntToFloat => {
                let is_signed = op == Op::SIntToFloat;
                let sign = if is_signed {
                    Sign::Signed
                } else {
                    Sign::Unsigned
                };
                let wide = self.widen(Half::Low, sign, Lane::I32, a);
                self.whole(by_sign(sign, "scvtf", "ucvtf"), Lane::I64, &[wide])
            }
            _ => {
                let is_signed = op == Op::FloatToSInt;
                let mnemonic = if is_signed { "fcvtzs" } else { "fcvtzu" };
                let wide = self.whole(mnemonic, Lane::F64, &[a]);
                self.on_half("xtn", Half::Low, Lane::I32, &[wide])
            }
        }
    }

    pub(super) fn multiply_wide(
        &mut self,
        half: Half,
        sign: Sign,
        lane: Lane,
        args: &[ValueId],
    ) -> ValueId {
        self.on_half(by_sign(sign, "smull", "umull"), half, lane, args)
    }

    fn all_products(&mut self, sign: Sign, lane: Lane, args: &[ValueId]) -> [ValueId; 2] {
        [Half::Low, Half::High].map(|half| self.multiply_wide(half, sign, lane, args))
    }

    pub(super) fn multiply_high(&mut self, sign: Sign, lane: Lane, args: &[ValueId]) -> ValueId {
        let products = self.all_products(sign, lane, args);
        self.whole("uzp2", lane, &products)
    }

    pub(super) fn multiply_add_pairs(&mut self, args: &[ValueId]) -> ValueId {
        let products = self.all_products(Sign::Signed, Lane::I16, args);
        self.whole("addp", Lane::I32, &products)
    }

    pub(super) fn sum_of_differences(&mut self, args: &[ValueId]) -> ValueId {
        let differences = self.bytes("uabd", args);
        self.add_up_bytes(Lane::I64, differences)
    }

    /// Replaces each lane with the sum of its unsigned bytes.
    pub(super) fn add_up_bytes(&mut self, lane: Lane, bytes: ValueId) -> ValueId {
        narrower_than(lane).fold(bytes, |sums, narrow| self.whole("uaddlp", narrow, &[sums]))
    }
}
