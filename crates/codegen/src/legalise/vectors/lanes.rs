//! Computes a vector operation one lane at a time: for a target without vector registers, for an
//! operation that its registers lack, and for a debugger.

use ir_core::Op::{self, *};
use ir_core::ssa::{Builder, Inst, Opcode, ScalarCode};
use ir_core::{Recipe, Type, ValueId, Values};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Parts, Splitter, ValueList};

/// Operations on the lanes of a vector, in code or in expressions.
pub(super) trait LaneCode: ScalarCode + Sized {
    /// Concatenates the bits of scalars into an integer. The first is the lowest.
    fn join(&mut self, scalars: &[ValueId]) -> ValueId {
        if let &[only] = scalars {
            let ty = self.values().ty(only).as_int();
            return self.operation(Bitcast, ty, &[only]);
        }
        let (low, high) = scalars.split_at(scalars.len().next_power_of_two() / 2);
        let low = self.join(low);
        let high = self.join(high);
        let bits = self.values().ty(low).bits() + self.values().ty(high).bits();
        self.operation(Concat, Type::Int(bits as u16), &[low, high])
    }

    /// The bits of a scalar from `offset` on, as a value of type `ty`.
    fn cut(&mut self, mut scalar: ValueId, mut offset: u32, ty: Type) -> ValueId {
        let values = self.values();
        while let Some([low, high, _]) = values.made_by(Concat, scalar) {
            let seam = values.ty(low).bits();
            if offset >= seam {
                offset -= seam;
                scalar = values.resolve(high);
            } else if offset + ty.bits() <= seam {
                scalar = values.resolve(low);
            } else {
                break;
            }
        }
        let whole = self.join(&[scalar]);
        let shifted = self.combine_with(LShr, whole, offset.into());
        let bits = self.operation(Trunc, ty.as_int(), &[shifted]);
        self.operation(Bitcast, ty, &[bits])
    }

    /// The lanes of an operation's result, given those of its operands. A scalar has one lane.
    fn by_lanes(&mut self, op: Op, ty: Type, operands: &[ValueList]) -> ValueList {
        let count = ty.lane_count() as usize;
        match (op, operands) {
            (Bitcast, [lanes]) => regroup(self, lanes, ty),
            (Splat, [lane]) => smallvec![lane[0]; count],
            (Extract, [lanes, index]) => {
                let mut chosen = lanes[0];
                for (number, &lane) in (1..).zip(&lanes[1..]) {
                    let is_chosen = self.combine_with(Eq, index[0], number);
                    chosen = self.choose(is_chosen, lane, chosen);
                }
                smallvec![chosen]
            }
            (Insert, [lanes, inserted, index]) => {
                let insert = |(number, &lane)| {
                    let is_chosen = self.combine_with(Eq, index[0], number);
                    self.choose(is_chosen, inserted[0], lane)
                };
                (0..).zip(lanes).map(insert).collect()
            }
            (Shuffle, [first, second, indices]) => {
                let both = [&first[..], &second[..]].concat();
                let values = self.values();
                let undefined = values.undefined(ty.lane());
                let pick = |&index| both.get(values.as_constant(index)? as usize).copied();
                indices
                    .iter()
                    .map(|it| pick(it).unwrap_or(undefined))
                    .collect()
            }
            (_, [lanes]) if let Some(op) = op.reduces_by() => {
                let combine = |total, &lane| self.one_lane(op, ty, &[total, lane]);
                smallvec![lanes[1..].iter().fold(lanes[0], combine)]
            }
            _ => {
                let compute = |index| self.one_lane(op, ty.lane(), &lane_of_each(operands, index));
                (0..count).map(compute).collect()
            }
        }
    }
}

impl<C: ScalarCode> LaneCode for C {}

/// One lane of each operand. A scalar serves for all lanes.
pub(super) fn lane_of_each(operands: &[ValueList], index: usize) -> ValueList {
    let lane = |lanes: &ValueList| lanes[index % lanes.len()];
    operands.iter().map(lane).collect()
}

/// The same bits, as the lanes of `ty`.
fn regroup(code: &mut impl LaneCode, lanes: &[ValueId], ty: Type) -> ValueList {
    let from_bits = code.values().ty(lanes[0]).bits();
    let to = ty.lane();
    let mut regrouped = ValueList::new();
    // One of the two widths divides the other.
    for group in lanes.chunks(to.bits().div_ceil(from_bits) as usize) {
        let joined = code.join(group);
        for offset in (0..from_bits).step_by(to.bits() as usize) {
            regrouped.push(code.cut(joined, offset, to));
        }
    }
    regrouped
}

/// The lanes of a constant vector, or `None` if the value is not one.
pub(super) fn constant_lanes(values: &mut Values, vector: ValueId) -> Option<ValueList> {
    let ty = values.ty(vector);
    if values.recipe(vector) == Recipe::Undefined {
        return Some(smallvec![values.undefined(ty.lane()); ty.lane_count() as usize]);
    }
    let lanes = values.as_lanes(vector)?.into_iter();
    Some(lanes.map(|bits| values.constant(ty.lane(), bits)).collect())
}

/// Splits every vector into its lanes.
#[derive(Default)]
pub(super) struct LaneSplitter {
    lanes: FxHashMap<ValueId, ValueList>,
}

impl Splitter for LaneSplitter {
    fn define(&mut self, values: &mut Values, vector: ValueId) -> ValueList {
        let ty = values.ty(vector);
        let lanes: ValueList = (0..ty.lane_count())
            .map(|_| values.opaque(ty.lane()))
            .collect();
        self.lanes.insert(vector, lanes.clone());
        lanes
    }

    fn parts(&mut self, builder: &mut Builder, vector: ValueId) -> ValueList {
        if !builder.ty(vector).is_vector() {
            return smallvec![vector];
        }
        constant_lanes(builder.values(), vector).unwrap_or_else(|| self.lanes[&vector].clone())
    }

    fn lower(&mut self, builder: &mut Builder, inst: &Inst) {
        let used = ValueList::from_slice(inst.uses(&builder.function.values));
        let operands: SmallVec<[ValueList; 3]> =
            used.iter().map(|&it| self.parts(builder, it)).collect();
        if let Opcode::Store(access) = inst.opcode {
            let lane = builder.ty(used[0]).lane();
            let stored = match lane {
                Type::BOOL => smallvec![builder.join(&operands[0])],
                _ => operands[0].clone(),
            };
            for (index, value) in (0..).zip(stored) {
                builder.store(value, used[1], index * i64::from(lane.bytes()), access);
            }
            return;
        }
        let result = inst.results()[0];
        let ty = builder.ty(result);
        let lane = ty.lane();
        let indices = 0..ty.lane_count() as usize;
        let lanes = match (&inst.opcode, builder.values().recipe(result)) {
            (_, Recipe::Op(op, _)) => builder.by_lanes(op, ty, &operands),
            (&Opcode::Load(access), _) if lane == Type::BOOL => {
                let bits = builder.load(ty.as_int(), used[0], 0, access);
                regroup(builder, &[bits], ty)
            }
            (&Opcode::Load(access), _) => {
                let offsets = indices.map(|index| index as i64 * i64::from(lane.bytes()));
                offsets
                    .map(|offset| builder.load(lane, used[0], offset, access))
                    .collect()
            }
            (math, _) => {
                let call = |it| builder.produce(math.clone(), lane, &lane_of_each(&operands, it));
                indices.map(call).collect()
            }
        };
        if ty.is_vector() {
            self.lanes.insert(result, lanes);
        } else {
            builder.values().replace(result, lanes[0]);
        }
    }

    fn carrier(&self, _: Type) -> Option<Type> {
        None
    }

    fn pass_call(&mut self) {}

    fn finish(self: Box<Self>) -> FxHashMap<ValueId, Parts> {
        let as_parts = |(vector, lanes)| (vector, Parts::Lanes(lanes));
        self.lanes.into_iter().map(as_parts).collect()
    }
}
