//! Generates operations on vectors, and variables that are vectors or lie in one of their lanes.
//!
//! Invariant: a program without vector types makes no random draw here, so its seed keeps its meaning.

use super::Generator;
use super::random::Random;
use super::values::{FLOAT_COMPARISONS, INTEGER_COMPARISONS, integer};
use crate::program::Op::{self, *};
use crate::program::{Bound, Fragment, Operand, Type};

const INTEGER_ARITHMETIC: &[Op] = &[
    Add, Add, Sub, Mul, And, Or, Xor, UMin, UMax, SMin, SMax, UAddSat, USubSat,
];

/// Chooses two types of 128 bits, and one that is shorter and may have an odd length.
pub(super) fn choose_types(random: &mut Random) -> Vec<Type> {
    let integers = [8, 16, 32, 32, 64].map(Type::Int);
    let lanes = [&integers[..], &[Type::Float(32), Type::Float(64)]].concat();
    let mut types = Vec::new();
    for _ in 0..2 {
        let lane = random.pick(&lanes);
        types.push(lane.times(128 / lane.bits()));
    }
    let lane = random.pick(&[Type::Int(8), Type::Int(16), Type::Int(32), Type::Float(32)]);
    let half = 64 / lane.bits();
    types.push(lane.times(random.pick(&[2, 3, half, half])));
    types
}

impl Generator {
    /// One of the program's vector types, with a chance in percent.
    pub(super) fn maybe_vector_type(&mut self, percent: usize) -> Option<Type> {
        let is_chosen = !self.vector_types.is_empty() && self.random.chance(percent);
        is_chosen.then(|| self.random.pick(&self.vector_types))
    }

    pub(super) fn vector_statement(&mut self, ty: Type) {
        match self.random.below(100) {
            0..45 => {
                let vector = self.compute_vector(ty);
                self.maybe_bind(vector);
            }
            45..65 => {
                let scalar = self.scalar_from(ty);
                self.maybe_bind(scalar);
            }
            65..90 => {
                let value = match self.random.below(5) {
                    0..2 => self.unscheduled(|this| this.compute_vector(ty)),
                    2..4 => self.unscheduled(|this| this.scalar_from(ty)),
                    _ => self.unscheduled(|this| this.mask(ty)),
                };
                self.bind_some_variable(self.type_of(value), Bound::Value(value));
            }
            _ => self.bind_lane(ty),
        }
    }

    /// Binds one lane of a vector variable to a scalar.
    fn bind_lane(&mut self, ty: Type) {
        let Some(variable) = self.variable_for(ty) else {
            return;
        };
        let bits = ty.lane().bits();
        let offset = bits * self.random.below(ty.lane_count() as usize) as u32;
        let scalar = self.operand(ty.lane());
        self.bind(
            variable,
            Some(Fragment { offset, bits }),
            Bound::Value(scalar),
        );
    }

    pub(super) fn constant_vector(&mut self, ty: Type) -> Operand {
        let mut bits = 0;
        for index in 0..ty.lane_count() {
            let Operand::Constant(_, lane) = self.constant(ty.lane()) else {
                unreachable!("a lane is a number")
            };
            bits |= u128::from(lane) << (index * ty.lane().bits());
        }
        Operand::Lanes(ty, bits)
    }

    /// Makes a vector from scalars, where none of its type is available.
    pub(super) fn build_vector(&mut self, ty: Type) -> Operand {
        let scalar = self.value(ty.lane());
        let mut vector = self.apply(Splat, ty, &[scalar]);
        for _ in 0..self.random.between(1, 3) {
            vector = self.insert_lane(vector);
        }
        vector
    }

    fn insert_lane(&mut self, vector: Operand) -> Operand {
        let ty = self.type_of(vector);
        let operands = [vector, self.operand(ty.lane()), self.lane_index(ty)];
        self.apply(Insert, ty, &operands)
    }

    fn lane_index(&mut self, ty: Type) -> Operand {
        let count = u64::from(ty.lane_count());
        if self.random.chance(10) {
            return self.masked(Type::Int(32), (1 << count.ilog2()) - 1);
        }
        integer(Type::Int(32), self.random.bits() % count)
    }

    /// Adds any operation whose result is such a vector.
    pub(super) fn compute_vector(&mut self, ty: Type) -> Operand {
        let vector = self.value(ty);
        match self.random.below(100) {
            0..5 => self.build_vector(ty),
            5..15 => self.insert_lane(vector),
            15..30 => self.shuffle(ty),
            30..42 => {
                let condition = match self.random.chance(75) {
                    true => self.mask(ty),
                    false => self.condition(),
                };
                let operands = [condition, vector, self.operand(ty)];
                self.apply(Select, ty, &operands)
            }
            42..54 => self.converted(ty),
            _ if ty.lane().is_float() => {
                let op = self.random.pick(&[FAdd, FSub, FMul, FDiv]);
                self.binary(op, ty, ty)
            }
            54..62 => {
                let op = self.random.pick(&[Shl, LShr, AShr]);
                let any = self.operand(ty.lane());
                let limit = integer(ty.lane(), (ty.lane().bits() - 1).into());
                let count = self.apply(And, ty.lane(), &[any, limit]);
                let counts = self.apply(Splat, ty, &[count]);
                self.apply(op, ty, &[vector, counts])
            }
            _ => {
                let op = self.random.pick(INTEGER_ARITHMETIC);
                self.binary(op, ty, ty)
            }
        }
    }

    /// Picks the lanes of a vector from two that may have another length.
    fn shuffle(&mut self, ty: Type) -> Operand {
        let other = self.random.pick(&self.vector_types);
        let from = if other.lane() == ty.lane() { other } else { ty };
        let mut indices = 0;
        for index in 0..ty.lane_count() {
            let picked = self.random.below(2 * from.lane_count() as usize);
            indices |= (picked as u128) << (8 * index);
        }
        let indices = Operand::Indices(ty.lane_count(), indices);
        let operands = [self.value(from), self.operand(from), indices];
        self.apply(Shuffle, ty, &operands)
    }

    /// Compares two such vectors.
    fn mask(&mut self, ty: Type) -> Operand {
        let op = match ty.lane() {
            Type::Float(_) => self.random.pick(FLOAT_COMPARISONS),
            _ => self.random.pick(INTEGER_COMPARISONS),
        };
        self.binary(op, Type::BOOL.times(ty.lane_count()), ty)
    }

    /// Makes a vector from one of another type.
    fn converted(&mut self, ty: Type) -> Operand {
        let other = self.random.pick(&self.vector_types);
        if other != ty && other.bits() == ty.bits() {
            let vector = self.value(other);
            let vector = self.without_nan(vector);
            return self.apply(Bitcast, ty, &[vector]);
        }
        let is_float = ty.lane().is_float();
        let has_lanes_to_convert =
            other.lane_count() == ty.lane_count() && other != ty && !other.lane().is_float();
        let from = match has_lanes_to_convert {
            true => self.value(other),
            false => self.mask(ty),
        };
        let op = match is_float {
            true => self.random.pick(&[SIToFp, UIToFp]),
            false if self.type_of(from).bits() > ty.bits() => Trunc,
            false => self.random.pick(&[SExt, ZExt]),
        };
        self.apply(op, ty, &[from])
    }

    /// Adds an operation that takes a scalar out of such a vector.
    pub(super) fn scalar_from(&mut self, ty: Type) -> Operand {
        let vector = self.value(ty);
        if !ty.lane().is_float() && self.random.chance(15) {
            let op = self.random.pick(&[ReduceAdd, ReduceXor, ReduceUMax]);
            return self.apply(op, ty.lane(), &[vector]);
        }
        let index = self.lane_index(ty);
        self.apply(Extract, ty.lane(), &[vector, index])
    }

    /// Replaces each NaN among the lanes of a vector by a number.
    pub(super) fn without_nan_lanes(&mut self, vector: Operand) -> Operand {
        let ty = self.type_of(vector);
        let mask = Type::BOOL.times(ty.lane_count());
        let is_number = self.apply(FOrd, mask, &[vector, vector]);
        self.apply(Select, ty, &[is_number, vector, Operand::Lanes(ty, 0)])
    }
}
