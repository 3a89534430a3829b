//! Moves scalars into and out of lanes. A float scalar is lane 0 of its register already.

use ir_core::Lane::{self, *};
use ir_core::native::Native;
use ir_core::native::x86_64::*;
use ir_core::{Op, Recipe, Type, ValueId};

use super::{Sse, by_width};
use crate::legalise::vectors::lowering::Selection;

impl Sse<'_, '_> {
    /// A register with a scalar in lane 0.
    pub(super) fn move_in(&mut self, lane: Lane, scalar: ValueId) -> ValueId {
        let native = match lane {
            F32 | F64 => Native::REINTERPRET,
            _ => by_width(lane, [MOVD_NARROW, MOVD_NARROW, MOVD_IN, MOVQ_IN]),
        };
        self.native(native, &[scalar])
    }

    pub(super) fn splat(&mut self, lane: Lane, scalar: ValueId) -> ValueId {
        let register = self.move_in(lane, scalar);
        let selection = Selection::new((0..lane.per_register()).map(|_| Some(0)));
        self.permute(selection, register)
    }

    pub(super) fn extract(&mut self, lane: Lane, a: ValueId, index: u8) -> ValueId {
        let ty = lane.ty();
        if index == 0 {
            let native = match lane {
                F32 | F64 => Native::REINTERPRET,
                I64 => MOVQ_OUT,
                _ => MOVD_OUT,
            };
            return self.produce(native, ty, &[a]);
        }
        let native = by_width(lane, [PEXTRB, PEXTRW, PEXTRD, PEXTRQ]);
        if !lane.is_float() && self.has(native) {
            let index = self.immediate(index);
            return self.produce(native, ty, &[a, index]);
        }
        if lane == I8 {
            let word = self.extract_word(a, index / 2);
            let builder = self.code.builder();
            let byte = builder.binary_with(Op::LShr, word, 8 * i64::from(index % 2));
            return builder.resize(byte, ty, false);
        }
        let only_first = |position| (position == 0).then_some(index);
        let lowered = self.permute(Selection::new((0..lane.per_register()).map(only_first)), a);
        self.extract(lane, lowered, 0)
    }

    /// A word, which is zero-extended to an `i32`.
    fn extract_word(&mut self, a: ValueId, index: u8) -> ValueId {
        let index = self.immediate(index);
        self.produce(PEXTRW, Type::I32, &[a, index])
    }

    pub(super) fn insert(
        &mut self,
        lane: Lane,
        a: ValueId,
        scalar: ValueId,
        index: u8,
    ) -> Option<ValueId> {
        let native = by_width(lane, [PINSRB, PINSRW, PINSRD, PINSRQ]);
        let others = self.code.as_constant(a).map(|bits| bits >> lane.bits());
        Some(match lane {
            // `movd` and `movq` clear the other lanes.
            I32 | I64 if index == 0 && others == Some(0) => self.move_in(lane, scalar),
            F32 if self.has(INSERTPS) => self.native_with(INSERTPS, &[a, scalar], index << 4),
            I8 | I16 | I32 | I64 if self.has(native) => {
                self.native_with(native, &[a, scalar], index)
            }
            I8 => return None,
            _ => {
                let count = lane.per_register();
                let source = |position| Some(if position == index { count } else { position });
                let register = self.move_in(lane, scalar);
                self.shuffle(Selection::new((0..count).map(source)), a, register)
            }
        })
    }

    /// Builds a register of 32-bit lanes if the function has no instruction that inserts one.
    pub(super) fn build(&mut self, lane: Lane, scalars: &[ValueId]) -> Option<ValueId> {
        if lane.bits() != 32 || self.has(PINSRD) {
            return None;
        }
        let low = self.build_pair(lane, scalars);
        let high = self.build_pair(lane, scalars.get(2..).unwrap_or_default());
        self.join_lowest(PUNPCKLQDQ, low, high)
    }

    /// A register that starts with the first two scalars, or `None` if neither matters.
    fn build_pair(&mut self, lane: Lane, scalars: &[ValueId]) -> Option<ValueId> {
        let [low, high] = [0, 1].map(|index| {
            let scalar = *scalars.get(index)?;
            match self.code.builder().function.values.recipe(scalar) {
                Recipe::Undefined => None,
                Recipe::Const(bits) => Some(self.code.constant(bits.into())),
                _ => Some(self.move_in(lane, scalar)),
            }
        });
        self.join_lowest(PUNPCKLDQ, low, high)
    }

    /// Puts the lowest lanes of two registers side by side. `None` stands for any bits.
    fn join_lowest(
        &mut self,
        unpack: &'static Native,
        low: Option<ValueId>,
        high: Option<ValueId>,
    ) -> Option<ValueId> {
        let Some(high) = high else { return low };
        let low = low.unwrap_or(high);
        if [low, high].map(|half| self.code.as_constant(half)) == [Some(0); 2] {
            return Some(low);
        }
        Some(self.native(unpack, &[low, high]))
    }
}
