//! Lowers the bitcasts of vectors. Only those of masks, and those from or to scalars, take code.

use ir_core::Op::*;
use ir_core::{Lane, Type, ValueId};
use smallvec::smallvec;

use super::emitter::{Emitter, PackedMask};
use super::lanes::LaneCode;
use super::lowering::{Narrowing, Sign, VectorCode, VectorOp};
use super::registers::natural_lane;
use super::{REGISTER_BITS, Registers, ValueList};

impl Emitter<'_, '_, '_> {
    /// The bits of a vector or a scalar, as a vector of type `ty`.
    pub(super) fn bitcast_to_vector(&mut self, ty: Type, value: ValueId) -> Registers {
        let from = self.ty(value);
        let lane = natural_lane(ty);
        let list = if ty.lane() == Type::BOOL {
            let bits = self.bitcast_to_scalar(ty.as_int(), value);
            self.masks_from_bits(lane, bits)
        } else if from.is_vector() && from.lane() != Type::BOOL {
            self.registers(value)
        } else if from == self.unit.register_type {
            smallvec![value]
        } else if let Some(scalar) = Lane::of(from) {
            smallvec![self.build(scalar, &[value])]
        } else {
            let bits = self.bitcast_to_scalar(ty.as_int(), value);
            let word = if ty.bits() <= 32 {
                Lane::I32
            } else {
                Lane::I64
            };
            let mut words = ValueList::new();
            for offset in (0..ty.bits()).step_by(64) {
                let width = Type::Int((ty.bits() - offset).min(64) as u16);
                let piece = self.builder.cut(bits, offset, width);
                words.push(self.builder.resize(piece, word.ty(), false));
            }
            self.build_all(word, &words).list
        };
        Registers { lane, list }
    }

    /// The masks that have one lane for each bit of an integer.
    fn masks_from_bits(&mut self, lane: Lane, bits: ValueId) -> ValueList {
        let total = self.ty(bits).bits();
        let per_register = u32::from(lane.per_register());
        let mut masks = ValueList::new();
        for offset in (0..total).step_by(per_register as usize) {
            let width = Type::Int((total - offset).min(per_register) as u16);
            let piece = self.builder.cut(bits, offset, width);
            // Each lane gets the byte that has its bit.
            let piece = self.builder.resize(piece, Type::I32, false);
            let spread = if lane == Lane::I8 {
                let register = self.build(Lane::I32, &[piece]);
                self.pick(lane, register, register, |index| Some(index / 8))
            } else {
                let piece = self.builder.resize(piece, lane.ty(), false);
                self.splat(lane, piece)
            };
            let own_bits = self.constant_of(lane, (0..).map(|index| 1 << (index % 8)));
            let isolated = self.binary(And, lane, spread, own_bits);
            masks.push(self.binary(Eq, lane, isolated, own_bits));
        }
        masks
    }

    /// The bits of a vector or a scalar, as a scalar of type `ty`.
    pub(super) fn bitcast_to_scalar(&mut self, ty: Type, value: ValueId) -> ValueId {
        let from = self.ty(value);
        if !from.is_vector() {
            return self.builder.reinterpret(value, ty);
        }
        if let Some(bits) = self.packed_mask(value) {
            return self.builder.reinterpret(bits, ty);
        }
        let mut pieces = ValueList::new();
        if from.lane() == Type::BOOL {
            let signs = self.sign_sources(value);
            for register in signs.list {
                let bits = self.emit(VectorOp::SignBits, signs.lane, &[register]);
                let width = Type::Int(signs.lane.per_register().into());
                pieces.push(self.builder.resize(bits, width, false));
            }
        } else {
            let list = self.registers(value);
            if ty == self.unit.register_type {
                return list[0];
            }
            let word = match Lane::of(ty) {
                Some(lane) => lane,
                None if ty.bits() <= 32 => Lane::I32,
                None => Lane::I64,
            };
            for offset in (0..ty.bits()).step_by(64) {
                let register = list[(offset / REGISTER_BITS) as usize];
                pieces.push(self.extract(word, register, (offset % REGISTER_BITS / 64) as u8));
            }
        }
        let joined = self.builder.join(&pieces);
        let bits = self.builder.cut(joined, 0, ty.as_int());
        if from.lane() == Type::BOOL {
            let block = self.builder.block;
            self.unit
                .packed_masks
                .insert(value, PackedMask { bits, block });
        }
        self.builder.reinterpret(bits, ty)
    }

    /// The integer into which this block has already packed a vector of `i1`.
    pub(super) fn packed_mask(&self, vector: ValueId) -> Option<ValueId> {
        let packed = self.unit.packed_masks.get(&vector)?;
        (packed.block == self.builder.block).then_some(packed.bits)
    }

    /// As few registers as is cheap, whose lanes have the signs that a vector of `i1` gives.
    fn sign_sources(&mut self, mask: ValueId) -> Registers {
        let source = self.tested_for_sign(mask).unwrap_or(mask);
        let mut held = self.held(source);
        while held.list.len() > 1 && matches!(held.lane, Lane::I16 | Lane::I32) {
            held = self.narrow_once(&held, Narrowing::Saturate(Sign::Signed));
        }
        held
    }
}
