//! Finds the registers of each vector, and lowers the operations that work on each lane alone.

use ir_core::Op::{self, *};
use ir_core::ssa::{Builder, Inst, Opcode, ScalarCode};
use ir_core::{Lane, Recipe, Type, ValueId, Values};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::emitter::{Emitter, Unit, integer_lane};
use super::lanes::{LaneCode, constant_lanes, lane_of_each};
use super::lowering::{VectorCode, VectorOp};
use super::{Parts, REGISTER_BITS, Registers, Splitter, ValueList};

/// The lanes in which a vector lies unless something suggests others. Masks fill one register.
pub(super) fn natural_lane(ty: Type) -> Lane {
    match ty {
        Type::Vector(Lane::Bool, count) => {
            let bits = REGISTER_BITS / u32::from(count.next_power_of_two());
            integer_lane(bits.clamp(8, 64))
        }
        Type::Vector(lane, _) => lane,
        _ => unreachable!("{ty} is no vector"),
    }
}

pub(super) fn register_count(lane: Lane, lane_count: u32) -> usize {
    lane_count.div_ceil(lane.per_register().into()) as usize
}

impl Splitter for Unit<'_> {
    fn define(&mut self, values: &mut Values, vector: ValueId) -> ValueList {
        let ty = values.ty(vector);
        let lane = natural_lane(ty);
        let count = register_count(lane, ty.lane_count());
        let list: ValueList = (0..count)
            .map(|_| values.opaque(self.register_type))
            .collect();
        let registers = Registers {
            lane,
            list: list.clone(),
        };
        self.registers.insert(vector, registers);
        list
    }

    fn parts(&mut self, builder: &mut Builder, vector: ValueId) -> ValueList {
        Emitter {
            builder,
            unit: self,
        }
        .registers(vector)
    }

    fn lower(&mut self, builder: &mut Builder, inst: &Inst) {
        Emitter {
            builder,
            unit: self,
        }
        .lower(inst);
    }

    fn carrier(&self, ty: Type) -> Option<Type> {
        (ty.lane() != Type::BOOL && ty.bits() <= REGISTER_BITS).then_some(self.register_type)
    }

    fn pass_call(&mut self) {
        self.calls_passed += 1;
    }

    fn finish(self: Box<Self>) -> FxHashMap<ValueId, Parts> {
        let mut parts = FxHashMap::default();
        for (vector, registers) in self.registers {
            let packed = self.packed_masks.get(&vector);
            parts.insert(
                vector,
                packed.map_or(Parts::Registers(registers), |it| Parts::Bits(it.bits)),
            );
        }
        parts
    }
}

impl Emitter<'_, '_, '_> {
    pub(super) fn values(&self) -> &Values {
        &self.builder.function.values
    }

    pub(super) fn ty(&self, value: ValueId) -> Type {
        self.builder.ty(value)
    }

    fn lower(&mut self, inst: &Inst) {
        let args = inst.args();
        if let Opcode::Store(access) = inst.opcode {
            return self.store(args[0], args[1], access);
        }
        let result = inst.results()[0];
        let ty = self.ty(result);
        let registers = match (&inst.opcode, self.values().recipe(result)) {
            (_, Recipe::Op(op, operands)) if !ty.is_vector() => {
                let scalar = self.compute_scalar(op, ty, &operands[..op.arity()]);
                return self.builder.function.values.replace(result, scalar);
            }
            (_, Recipe::Op(op, operands)) => self.compute(op, ty, &operands[..op.arity()]),
            (&Opcode::Load(access), _) => self.load(ty, args[0], access),
            (&Opcode::Math(math), _) => self.map(VectorOp::Math(math), natural_lane(ty), args),
            (other, _) => unreachable!("{other:?} is not lowered here"),
        };
        self.unit.registers.insert(result, registers);
    }

    /// The lanes in which a vector lies already, or `None` for a constant, which suits any.
    fn held_lane(&self, vector: ValueId) -> Option<Lane> {
        Some(self.unit.registers.get(&vector)?.lane)
    }

    /// The lanes in which to combine these vectors into one of type `ty`.
    pub(super) fn common_lane(&self, ty: Type, vectors: &[ValueId]) -> Lane {
        let held = vectors.iter().filter_map(|&vector| self.held_lane(vector));
        held.min_by_key(|lane| lane.bits())
            .unwrap_or(natural_lane(ty))
    }

    pub(super) fn registers(&mut self, vector: ValueId) -> ValueList {
        self.registers_as(vector, natural_lane(self.ty(vector)))
    }

    /// The registers of a vector. If it is of `i1`, they are masks as wide as `lane`.
    pub(super) fn registers_as(&mut self, vector: ValueId, lane: Lane) -> ValueList {
        let ty = self.ty(vector);
        let is_mask = ty.lane() == Type::BOOL;
        let lane = if is_mask {
            lane.as_int()
        } else {
            natural_lane(ty)
        };
        match self.unit.registers.get(&vector).cloned() {
            Some(held) if is_mask => self.resize_masks(held, lane, ty.lane_count()).list,
            Some(held) => held.list,
            None => {
                let lanes = constant_lanes(self.builder.values(), vector);
                let lanes = lanes.expect("a vector is lowered before it is used");
                self.build_all(lane, &lanes).list
            }
        }
    }

    pub(super) fn build_all(&mut self, lane: Lane, scalars: &[ValueId]) -> Registers {
        let groups = scalars.chunks(lane.per_register().into());
        let list = groups.map(|group| self.build(lane, group)).collect();
        Registers { lane, list }
    }

    /// The scalars of a vector. A scalar is its own.
    pub(super) fn scalars(&mut self, value: ValueId) -> ValueList {
        let ty = self.ty(value);
        if !ty.is_vector() {
            return smallvec![value];
        }
        if let Some(lanes) = constant_lanes(self.builder.values(), value) {
            return lanes;
        }
        let lane = |index| self.extract_from_vector(value, index);
        (0..ty.lane_count()).map(lane).collect()
    }

    /// Applies an operation to the first register of each operand, then to the second, and so on.
    pub(super) fn map(&mut self, op: VectorOp, lane: Lane, operands: &[ValueId]) -> Registers {
        let mut lists: SmallVec<[ValueList; 3]> = SmallVec::new();
        for &operand in operands {
            lists.push(match self.ty(operand) {
                Type::Vector(..) => self.registers_as(operand, lane),
                _ => smallvec![operand],
            });
        }
        let apply = |index| self.emit(op, lane, &lane_of_each(&lists, index));
        let list = (0..lists[0].len()).map(apply).collect();
        Registers { lane, list }
    }

    /// Computes a vector with scalars. Unlike an expansion, this leaves the padding alone.
    pub(super) fn compute_by_lanes(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Registers {
        let lanes = self.lanes_of_result(op, ty, operands);
        self.build_all(natural_lane(ty), &lanes)
    }

    pub(super) fn lanes_of_result(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueList {
        let lists: SmallVec<[ValueList; 3]> = operands.iter().map(|&it| self.scalars(it)).collect();
        self.builder.by_lanes(op, ty, &lists)
    }

    fn compute(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> Registers {
        if let Some(registers) = self.compute_idiom(op, ty, operands) {
            return registers;
        }
        let a = operands[0];
        let b = operands[operands.len() - 1];
        match op {
            Copy => {
                let lane = self.common_lane(ty, operands);
                let list = self.registers_as(a, lane);
                Registers { lane, list }
            }
            Bitcast => self.bitcast_to_vector(ty, a),
            Trunc | ZExt | SExt => self.resize_vector(op, ty, a),
            FConvert | SIntToFloat | UIntToFloat | FloatToSInt | FloatToUInt => {
                self.convert_vector(op, ty, a)
            }
            Splat => self.splat_vector(ty, a),
            Insert => self.insert_into_vector(ty, a, operands[1], b),
            Shuffle => self.shuffle_vectors(a, operands[1], b),
            Select => self.select_vectors(ty, a, operands[1], b),
            And | Or | Xor => {
                let lane = self.common_lane(ty, operands);
                self.map(VectorOp::Lanewise(op), lane, operands)
            }
            _ if op.is_division() || self.ty(a).lane() == Type::BOOL => {
                self.compute_by_lanes(op, ty, operands)
            }
            Shl | LShr | AShr | RotateLeft if let Some(count) = self.splatted_scalar(b) => {
                self.shift_vector(op, a, count)
            }
            _ => {
                let lane = natural_lane(self.ty(a));
                let Registers { list, .. } = self.map(VectorOp::Lanewise(op), lane, operands);
                let lane = if op.is_comparison() {
                    lane.as_int()
                } else {
                    lane
                };
                Registers { lane, list }
            }
        }
    }

    /// The scalar that is in every lane of a vector, if that is known.
    fn splatted_scalar(&mut self, vector: ValueId) -> Option<ValueId> {
        if let Some(bits) = self.values().as_splat(vector) {
            return Some(self.builder.constant(self.ty(vector).lane(), bits));
        }
        let [scalar, ..] = self.values().made_by(Splat, vector)?;
        Some(scalar)
    }

    /// Shifts or rotates every lane by one scalar.
    fn shift_vector(&mut self, op: Op, vector: ValueId, count: ValueId) -> Registers {
        let lane = natural_lane(self.ty(vector));
        let max_count = i64::from(lane.bits() - 1);
        let count = self.builder.resize(count, Type::I32, false);
        let count = self.builder.binary_with(And, count, max_count);
        if op != RotateLeft {
            return self.map(VectorOp::Shift(op), lane, &[vector, count]);
        }
        let mut rotated = self.registers(vector);
        for register in &mut rotated {
            *register = self.rotate(lane, *register, count);
        }
        Registers {
            lane,
            list: rotated,
        }
    }

    fn rotate(&mut self, lane: Lane, register: ValueId, count: ValueId) -> ValueId {
        if let Some(bits) = self.scalar_constant(count).filter(|bits| bits % 8 == 0) {
            let size = lane.ty().bytes() as u8;
            let source =
                |index: u8| Some(index / size * size + (index + size - bits as u8 / 8) % size);
            if let Some(rotated) = self.ask_to_pick(Lane::I8, register, register, source) {
                return rotated;
            }
        }
        let zero = self.builder.constant(Type::I32, 0);
        let negated = self.builder.binary(Sub, zero, count);
        let remaining = self
            .builder
            .binary_with(And, negated, (lane.bits() - 1).into());
        let left = self.emit(VectorOp::Shift(Shl), lane, &[register, count]);
        let right = self.emit(VectorOp::Shift(LShr), lane, &[register, remaining]);
        self.binary(Or, lane, left, right)
    }

    fn select_vectors(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> Registers {
        let lane = match ty.lane() {
            Type::BOOL => self.common_lane(ty, &[condition, a, b]),
            _ => natural_lane(ty),
        };
        let masks = if self.ty(condition).is_vector() {
            self.registers_as(condition, lane)
        } else {
            let word = self.builder.resize(condition, Type::I32, true);
            smallvec![self.splat(Lane::I32, word)]
        };
        let lists = [
            masks,
            self.registers_as(a, lane),
            self.registers_as(b, lane),
        ];
        let mut list = ValueList::new();
        for index in 0..lists[1].len() {
            let [mask, a, b] = lists.each_ref().map(|list| list[index % list.len()]);
            list.push(self.select(lane, mask, a, b));
        }
        Registers { lane, list }
    }
}
