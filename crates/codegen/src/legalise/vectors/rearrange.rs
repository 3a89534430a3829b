//! Lowers the operations that move lanes: splats, insertions, extractions, shuffles and reductions.

use ir_core::Op::{self, *};
use ir_core::ssa::ScalarCode;
use ir_core::{Lane, Type, ValueId};
use smallvec::{SmallVec, smallvec};

use super::emitter::{Emitter, sign_bit};
use super::lanes::{LaneCode, constant_lanes};
use super::lowering::{VectorCode, VectorOp};
use super::registers::{natural_lane, register_count};
use super::{Registers, ValueList};

/// One lane of one register.
#[derive(Clone, Copy)]
struct Source {
    register: ValueId,
    index: u8,
}

impl Emitter<'_, '_, '_> {
    /// Lowers an operation that makes a scalar from a vector.
    pub(super) fn compute_scalar(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        let vector = operands[0];
        match op {
            Bitcast => self.bitcast_to_scalar(ty, vector),
            Extract if let Some(index) = self.scalar_constant(operands[1]) => {
                self.extract_from_vector(vector, index as u32 % self.ty(vector).lane_count())
            }
            Extract if ty != Type::BOOL => self.extract_through_memory(vector, operands[1]),
            ReduceOr | ReduceUMax | ReduceSMin if ty == Type::BOOL => self.test_masks(Or, vector),
            ReduceAnd | ReduceUMin | ReduceSMax | ReduceMul if ty == Type::BOOL => {
                self.test_masks(And, vector)
            }
            _ if ty != Type::BOOL
                && let Some(op) = op.reduces_by() =>
            {
                self.reduce_vector(op, vector)
            }
            _ => self.lanes_of_result(op, ty, operands)[0],
        }
    }

    pub(super) fn extract_from_vector(&mut self, vector: ValueId, index: u32) -> ValueId {
        if let Some(bits) = self.packed_mask(vector) {
            return self.builder.cut(bits, index, Type::BOOL);
        }
        let Registers { lane, list } = self.held(vector);
        let per_register = u32::from(lane.per_register());
        let register = list[(index / per_register) as usize];
        let scalar = self.extract(lane, register, (index % per_register) as u8);
        self.builder
            .compute(Trunc, self.ty(vector).lane(), &[scalar])
    }

    pub(super) fn splat_vector(&mut self, ty: Type, scalar: ValueId) -> Registers {
        let lane = natural_lane(ty);
        let scalar = self.builder.resize(scalar, lane.ty(), true);
        let list = smallvec![self.splat(lane, scalar); register_count(lane, ty.lane_count())];
        Registers { lane, list }
    }

    pub(super) fn insert_into_vector(
        &mut self,
        ty: Type,
        vector: ValueId,
        scalar: ValueId,
        index: ValueId,
    ) -> Registers {
        let Some(position) = self.scalar_constant(index) else {
            return match ty.lane() {
                Type::BOOL => self.compute_by_lanes(Insert, ty, &[vector, scalar, index]),
                _ => self.insert_through_memory(vector, scalar, index),
            };
        };
        let position = position as usize % ty.lane_count() as usize;
        let Registers { lane, mut list } = self.held(vector);
        let per_register = usize::from(lane.per_register());
        let register = &mut list[position / per_register];
        let index = position % per_register;

        // The last of a chain of insertions builds the register anew, and may find a splat.
        let is_last = index + 1 == per_register || position + 1 == ty.lane_count() as usize;
        if is_last && let Some(mut lanes) = self.inserted_scalars(vector, position - index, index) {
            lanes.push(scalar);
            *register = self.build(lane, &lanes);
        } else if self.is_undefined(*register) {
            let mut lanes: ValueList = smallvec![self.builder.values().undefined(lane.ty()); index];
            lanes.push(scalar);
            *register = self.build(lane, &lanes);
        } else {
            let scalar = self.builder.resize(scalar, lane.ty(), true);
            *register = self.emit(VectorOp::Insert(index as u8), lane, &[*register, scalar]);
        }
        Registers { lane, list }
    }

    /// The scalars in `count` lanes from `first` on, if the latest insertions or a constant gave
    /// them all.
    fn inserted_scalars(
        &mut self,
        mut vector: ValueId,
        first: usize,
        count: usize,
    ) -> Option<ValueList> {
        let mut lanes: SmallVec<[Option<ValueId>; 16]> = smallvec![None; count];
        for _ in 0..count {
            let Some([before, scalar, index]) = self.values().made_by(Insert, vector) else {
                break;
            };
            let index = (self.scalar_constant(index)? as usize).wrapping_sub(first);
            if let Some(lane) = lanes.get_mut(index) {
                lane.get_or_insert(scalar);
            }
            vector = before;
        }
        let constants = constant_lanes(self.builder.values(), vector);
        let constant = |index: usize| Some(constants.as_ref()?[index]);
        let known = |(index, lane): (usize, Option<ValueId>)| lane.or_else(|| constant(index));
        (first..).zip(lanes).map(known).collect()
    }

    pub(super) fn shuffle_vectors(
        &mut self,
        first: ValueId,
        second: ValueId,
        indices: ValueId,
    ) -> Registers {
        let lane = self.common_lane(self.ty(first), &[first, second]);
        let per_register = u64::from(lane.per_register());
        let count = u64::from(self.ty(first).lane_count());
        let operands = [first, second].map(|operand| self.registers_as(operand, lane));
        let source = |&index: &u64| {
            let list = operands.get((index / count) as usize)?;
            Some(Source {
                register: list[(index % count / per_register) as usize],
                index: (index % count % per_register) as u8,
            })
        };
        let indices = self
            .values()
            .as_lanes(indices)
            .expect("they are a constant");
        let sources: Vec<Option<Source>> = indices.iter().map(source).collect();
        let groups = sources.chunks(per_register as usize);
        let list = groups.map(|group| self.gather(lane, group)).collect();
        Registers { lane, list }
    }

    /// Makes one register from lanes of any number of others, by a tree of shuffles.
    fn gather(&mut self, lane: Lane, sources: &[Option<Source>]) -> ValueId {
        let mut registers = ValueList::new();
        for source in sources.iter().flatten() {
            if !registers.contains(&source.register) {
                registers.push(source.register);
            }
        }
        let count = lane.per_register();
        let source_of = |index: u8| *sources.get(usize::from(index))?;
        if registers.len() <= 2 {
            let Some((&a, &b)) = registers.first().zip(registers.last()) else {
                return self.undefined();
            };
            return self.pick(lane, a, b, |index| {
                let source = source_of(index)?;
                Some(source.index + if source.register == a { 0 } else { count })
            });
        }

        // Each half gathers its lanes at its low end, in order.
        let early = &registers[..registers.len().next_power_of_two() / 2];
        let mut halves: [Vec<Option<Source>>; 2] = Default::default();
        let mut positions = Vec::new();
        for source in sources {
            positions.push(source.map(|source| {
                let half = u8::from(!early.contains(&source.register));
                let gathered = &mut halves[usize::from(half)];
                gathered.push(Some(source));
                half * count + gathered.len() as u8 - 1
            }));
        }
        let [a, b] = halves.map(|half| self.gather(lane, &half));
        self.pick(lane, a, b, |index| *positions.get(usize::from(index))?)
    }

    /// Whether any lane of a vector of `i1` is set, for `Or`, or every lane, for `And`.
    fn test_masks(&mut self, op: Op, vector: ValueId) -> ValueId {
        let held = self.held(vector);
        let lane = held.lane;
        let mask = self.combine_registers(op, held, self.ty(vector).lane_count());
        let test = if op == Or {
            VectorOp::AnyTrue
        } else {
            VectorOp::AllTrue
        };
        self.emit(test, lane, &[mask])
    }

    fn reduce_vector(&mut self, op: Op, vector: ValueId) -> ValueId {
        if op == Add
            && let Some(sum) = self.sum_idiom(vector)
        {
            return sum;
        }
        let held = self.held(vector);
        let lane = held.lane;
        let count = self.ty(vector).lane_count();
        if count.is_power_of_two() && count < lane.per_register().into() {
            return self.reduce_low_lanes(op, lane, held.list[0], count as u8);
        }
        let combined = self.combine_registers(op, held, count);
        self.emit(VectorOp::Reduce(op), lane, &[combined])
    }

    /// Combines the registers of `count` lanes into one, in which the padding does not count.
    pub(super) fn combine_registers(&mut self, op: Op, held: Registers, count: u32) -> ValueId {
        let Registers { lane, mut list } = held;
        let rest = count % u32::from(lane.per_register());
        if let Some(last) = list.last_mut().filter(|_| rest > 0) {
            let neutral = match op {
                Mul => 1,
                And | UMin => u64::MAX,
                SMin => !sign_bit(lane),
                SMax => sign_bit(lane),
                _ => 0,
            };
            let used = self.constant_of(lane, (0..rest).map(|_| u64::MAX));
            *last = self.binary(And, lane, *last, used);
            if neutral != 0 {
                let padding = (0..).map(|index| if index < rest { 0 } else { neutral });
                let padding = self.constant_of(lane, padding);
                *last = self.binary(Or, lane, *last, padding);
            }
        }
        let combine = |total, &register| self.binary(op, lane, total, register);
        list[1..].iter().fold(list[0], combine)
    }
}
