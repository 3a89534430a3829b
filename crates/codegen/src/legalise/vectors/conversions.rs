//! Lowers the conversions of each lane: to another width, and between integers and floats.

use ir_core::Op::{self, *};
use ir_core::{Lane, Type, ValueId};

use super::emitter::{Emitter, narrower, wider};
use super::lowering::{Half, Narrowing, Sign, VectorCode, VectorOp};
use super::registers::{natural_lane, register_count};
use super::{Registers, ValueList};

impl Emitter<'_, '_, '_> {
    /// The registers of a vector as it lies. Those of a constant are made now.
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

    pub(super) fn narrow_once(&mut self, held: &Registers, way: Narrowing) -> Registers {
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
            // A mask is already the extension with a sign.
            if op == ZExt {
                for register in &mut list {
                    *register = self.shift_by(LShr, lane, *register, lane.bits() - 1);
                }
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
        let list = self.convert_registers(op, &source, lane, count);
        self.truncate(Registers { lane, list }, to)
    }

    /// Converts `count` lanes into those of `lane`. Both kinds have 32 or 64 bits.
    fn convert_registers(
        &mut self,
        op: Op,
        source: &Registers,
        lane: Lane,
        count: u32,
    ) -> ValueList {
        match (source.lane.bits(), lane.bits()) {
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
        }
    }
}
