//! Lowers the conversions between vectors, and between a vector and a scalar of the same bits.

use ir_core::Op::{self, *};
use ir_core::{Lane, Type, ValueId};
use smallvec::smallvec;

use super::emitter::{Emitter, PackedMask, narrower, wider};
use super::lanes::ScalarCode;
use super::lowering::{Half, Narrowing, Sign, VectorCode, VectorOp};
use super::registers::{natural_lane, register_count};
use super::{REGISTER_BITS, Registers, ValueList};

impl Emitter<'_, '_, '_> {
    pub(super) fn held(&mut self, vector: ValueId) -> Registers {
        let lane = self.common_lane(self.ty(vector), &[vector]);
        let list = self.registers_as(vector, lane);
        Registers { lane, list }
    }

    /// Doubles the width of `count` lanes with `widen`, which takes a register's index.
    pub(super) fn widen_once(
        &mut self,
        from: Lane,
        count: u32,
        mut widen: impl FnMut(&mut Self, Half, usize) -> ValueId,
    ) -> Registers {
        let lane = wider(from);
        let half = |index: usize| [Half::Low, Half::High][index % 2];
        let indices = 0..register_count(lane, count);
        let list = indices
            .map(|index| widen(self, half(index), index / 2))
            .collect();
        Registers { lane, list }
    }

    /// Extends `count` integer lanes until they are at least as wide as `to`.
    pub(super) fn widen(
        &mut self,
        mut held: Registers,
        to: Lane,
        sign: Sign,
        count: u32,
    ) -> Registers {
        while held.lane.bits() < to.bits() {
            held = self.widen_once(held.lane, count, |code, half, index| {
                code.emit(VectorOp::Widen(half, sign), held.lane, &[held.list[index]])
            });
        }
        held
    }

    /// Narrows integer lanes until they are at most as wide as `to`. The last step is done in the
    /// way that `last` says, and any before it saturate with a sign or wrap likewise.
    pub(super) fn narrow(&mut self, mut held: Registers, to: Lane, last: Narrowing) -> Registers {
        while held.lane.bits() > to.bits() {
            let lane = narrower(held.lane);
            let way = match last {
                Narrowing::Saturate(_) if lane != to => Narrowing::Saturate(Sign::Signed),
                _ => last,
            };
            held = self.narrow_once(&held, way);
        }
        held
    }

    fn narrow_once(&mut self, held: &Registers, way: Narrowing) -> Registers {
        let narrow = |pair: &[ValueId]| {
            self.emit(
                VectorOp::Narrow(way),
                held.lane,
                &[pair[0], pair[pair.len() - 1]],
            )
        };
        Registers {
            lane: narrower(held.lane),
            list: held.list.chunks(2).map(narrow).collect(),
        }
    }

    /// Narrows lanes whose numbers fit in `to` with this sign. Saturating is often cheaper than
    /// wrapping, and here it does the same.
    pub(super) fn narrow_fitting(
        &mut self,
        mut held: Registers,
        to: Lane,
        sign: Sign,
    ) -> Registers {
        while held.lane.bits() > to.bits() {
            let sign = if narrower(held.lane) == to {
                sign
            } else {
                Sign::Signed
            };
            let saturate = VectorOp::Narrow(Narrowing::Saturate(sign));
            // The answer is dead code, which only tells that the target has the operation.
            let can_saturate = held.lane != Lane::I64
                && self
                    .ask_target(saturate, held.lane, &[held.list[0]; 2])
                    .is_some();
            let way = if can_saturate {
                Narrowing::Saturate(sign)
            } else {
                Narrowing::Wrap
            };
            held = self.narrow_once(&held, way);
        }
        held
    }

    pub(super) fn resize_masks(&mut self, mut held: Registers, to: Lane, count: u32) -> Registers {
        while held.lane.bits() < to.bits() {
            held = self.widen_once(held.lane, count, |code, half, index| {
                code.interleave(half, held.lane, held.list[index], held.list[index])
            });
        }
        self.narrow_fitting(held, to, Sign::Signed)
    }

    /// Lowers a truncation or an extension.
    pub(super) fn resize_vector(&mut self, op: Op, ty: Type, vector: ValueId) -> Registers {
        let lane = natural_lane(ty);
        let count = ty.lane_count();
        if self.ty(vector).lane() == Type::BOOL {
            let mut list = self.registers_as(vector, lane);
            for register in list.iter_mut().filter(|_| op == ZExt) {
                *register = self.shift_by(LShr, lane, *register, lane.bits() - 1);
            }
            return Registers { lane, list };
        }
        let mut held = self.held(vector);
        match op {
            ZExt => self.widen(held, lane, Sign::Unsigned, count),
            SExt => self.widen(held, lane, Sign::Signed, count),
            _ if ty.lane() == Type::BOOL => {
                for register in &mut held.list {
                    let low_bit = self.binary_with(And, held.lane, *register, 1);
                    let zero = self.constant(0);
                    *register = self.binary(Sub, held.lane, zero, low_bit);
                }
                held
            }
            _ if let Some(sign) = self.sign_with_which_it_fits(vector, lane) => {
                self.narrow_fitting(held, lane, sign)
            }
            _ => self.truncate(held, lane),
        }
    }

    /// Clears the high bits once for all steps, unless the target truncates without that.
    fn truncate(&mut self, mut held: Registers, to: Lane) -> Registers {
        if held.lane == Lane::I64 && to != Lane::I64 {
            held = self.narrow_once(&held, Narrowing::Wrap);
        }
        if (held.lane, to) != (Lane::I32, Lane::I8) || held.list.len() < 2 {
            return self.narrow(held, to, Narrowing::Wrap);
        }
        let wrap = VectorOp::Narrow(Narrowing::Wrap);
        if self.ask_target(wrap, held.lane, &held.list[..2]).is_some() {
            return self.narrow(held, to, Narrowing::Wrap);
        }
        for register in &mut held.list {
            *register = self.binary_with(And, held.lane, *register, to.ty().mask());
        }
        self.narrow_fitting(held, to, Sign::Unsigned)
    }

    /// Lowers a conversion from or to floats.
    pub(super) fn convert_vector(&mut self, op: Op, ty: Type, vector: ValueId) -> Registers {
        let count = ty.lane_count();
        let (Type::Vector(from, _), Type::Vector(to, _)) = (self.ty(vector), ty) else {
            unreachable!("both sides of a conversion are vectors")
        };
        if to == Lane::Bool || matches!((from, to), (Lane::I64, Lane::F32) | (Lane::F32, Lane::I64))
        {
            return self.compute_by_lanes(op, ty, &[vector]);
        }
        // A short integer is converted by way of an `i32`, in which it is a signed number.
        let (source, op) = match op {
            SIntToFloat | UIntToFloat if from.bits() < 32 => {
                let extension = if op == SIntToFloat { SExt } else { ZExt };
                let words = Type::Vector(Lane::I32, count as u16);
                (self.resize_vector(extension, words, vector), SIntToFloat)
            }
            FloatToUInt if to.bits() < 32 => (self.held(vector), FloatToSInt),
            _ => (self.held(vector), op),
        };
        let lane = if to.bits() < 32 { Lane::I32 } else { to };
        let list = match (source.lane.bits(), lane.bits()) {
            (32, 64) => {
                let convert = |code: &mut Self, half, index: usize| {
                    let first = if half == Half::Low { 0 } else { 2 };
                    let register = source.list[index];
                    let low = code.pick(source.lane, register, register, |it| {
                        (it < 2).then_some(first + it)
                    });
                    code.emit(VectorOp::ConvertLow(op), source.lane, &[low])
                };
                self.widen_once(source.lane, count, convert).list
            }
            (64, 32) => {
                let convert = |&it| self.emit(VectorOp::ConvertLow(op), source.lane, &[it]);
                let halves: ValueList = source.list.iter().map(convert).collect();
                let join = |pair: &[ValueId]| match *pair {
                    [low, high] => self.pick(lane, low, high, |it| Some(it + it / 2 * 2)),
                    _ => pair[0],
                };
                halves.chunks(2).map(join).collect()
            }
            _ => source
                .list
                .iter()
                .map(|&it| self.unary(op, source.lane, it))
                .collect(),
        };
        self.truncate(Registers { lane, list }, to)
    }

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
