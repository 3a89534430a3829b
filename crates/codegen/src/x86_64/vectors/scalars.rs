//! Moves scalars into and out of lanes. A float scalar is lane 0 of its register already.

use ir_core::Lane::{self, *};
use ir_core::native::Native;
use ir_core::native::x86_64::*;
use ir_core::{Op, Type, ValueId};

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

    pub(super) fn insert(&mut self, lane: Lane, a: ValueId, scalar: ValueId, index: u8) -> ValueId {
        let native = by_width(lane, [PINSRB, PINSRW, PINSRD, PINSRQ]);
        match lane {
            F32 if self.has(INSERTPS) => self.native_with(INSERTPS, &[a, scalar], index << 4),
            I8 | I16 | I32 | I64 if self.has(native) => {
                self.native_with(native, &[a, scalar], index)
            }
            I8 => self.insert_byte(a, scalar, index),
            _ => {
                let count = lane.per_register();
                let source = |position| Some(if position == index { count } else { position });
                let register = self.move_in(lane, scalar);
                self.shuffle(Selection::new((0..count).map(source)), a, register)
            }
        }
    }

    /// Replaces the word that holds the byte.
    fn insert_byte(&mut self, a: ValueId, byte: ValueId, index: u8) -> ValueId {
        let old = self.extract_word(a, index / 2);
        let offset = 8 * i64::from(index % 2);
        let builder = self.code.builder();
        let other = builder.binary_with(Op::And, old, 0xff00 >> offset);
        let byte = builder.resize(byte, Type::I32, false);
        let byte = builder.binary_with(Op::Shl, byte, offset);
        let word = builder.binary(Op::Or, other, byte);
        let word = builder.resize(word, Type::I16, false);
        self.native_with(PINSRW, &[a, word], index / 2)
    }
}
