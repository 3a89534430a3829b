//! Loads and stores vectors, and reaches a lane at a variable index through the frame.
//!
//! Invariant: no access touches a byte outside its vector.

use ir_core::ssa::Access;
use ir_core::ssa::ScalarCode;
use ir_core::{Lane, Op, Type, ValueId};

use super::emitter::Emitter;
use super::lowering::{VectorCode, VectorOp};
use super::registers::natural_lane;
use super::{REGISTER_BITS, Registers, ValueList};

const REGISTER_BYTES: u32 = REGISTER_BITS / 8;

/// One scalar access to a register that its vector does not fill.
struct Piece {
    lane: Lane,
    index: u8,
    offset: i64,
}

/// A vector that has been stored in the frame.
struct Spilled {
    start: ValueId,
    /// The address of one lane. It stays within the slot whatever the lane's index is.
    lane_address: ValueId,
}

/// The accesses for the bytes of a vector that follow its whole registers, the widest first. A
/// float moves straight between memory and a vector register.
fn last_pieces(ty: Type) -> impl Iterator<Item = Piece> {
    let total = ty.bytes();
    let lanes = [Lane::F64, Lane::F32, Lane::I16, Lane::I8].into_iter();
    lanes
        .filter(move |lane| total & lane.ty().bytes() != 0)
        .map(move |lane| {
            let size = lane.ty().bytes();
            let offset = total / (2 * size) * (2 * size);
            Piece {
                lane,
                index: (offset % REGISTER_BYTES / size) as u8,
                offset: offset.into(),
            }
        })
}

/// The offsets of the registers that a vector fills.
fn whole_offsets(ty: Type) -> impl Iterator<Item = i64> {
    (0..ty.bytes() / REGISTER_BYTES).map(|index| i64::from(index * REGISTER_BYTES))
}

impl Emitter<'_, '_, '_> {
    pub(super) fn load(&mut self, ty: Type, address: ValueId, access: Access) -> Registers {
        if ty.lane() == Type::BOOL {
            let bits = self.builder.load(ty.as_int(), address, 0, access);
            return self.bitcast_to_vector(ty, bits);
        }
        let register_type = self.unit.register_type;
        let load = |offset| self.builder.load(register_type, address, offset, access);
        let mut list: ValueList = whole_offsets(ty).map(load).collect();
        let mut last = None;
        for piece in last_pieces(ty) {
            let scalar = self
                .builder
                .load(piece.lane.ty(), address, piece.offset, access);
            last = Some(match last {
                None => self.emit(VectorOp::FromScalar, piece.lane, &[scalar]),
                Some(register) => self.emit(
                    VectorOp::Insert(piece.index),
                    piece.lane,
                    &[register, scalar],
                ),
            });
        }
        list.extend(last);
        let lane = natural_lane(ty);
        Registers { lane, list }
    }

    pub(super) fn store(&mut self, vector: ValueId, address: ValueId, access: Access) {
        let ty = self.ty(vector);
        if ty.lane() == Type::BOOL {
            let bits = self.bitcast_to_scalar(ty.as_int(), vector);
            return self.builder.store(bits, address, 0, access);
        }
        let list = self.registers(vector);
        for (&register, offset) in list.iter().zip(whole_offsets(ty)) {
            self.builder.store(register, address, offset, access);
        }
        let last = list[list.len() - 1];
        for piece in last_pieces(ty) {
            // An integer constant is stored as an immediate.
            let lane = if self.as_constant(last).is_some() {
                piece.lane.as_int()
            } else {
                piece.lane
            };
            let scalar = self.extract(lane, last, piece.index);
            self.builder.store(scalar, address, piece.offset, access);
        }
    }

    pub(super) fn extract_through_memory(&mut self, vector: ValueId, index: ValueId) -> ValueId {
        let ty = self.ty(vector);
        let spilled = self.spill(vector, index);
        self.builder
            .load(ty.lane(), spilled.lane_address, 0, Access::PLAIN)
    }

    pub(super) fn insert_through_memory(
        &mut self,
        vector: ValueId,
        scalar: ValueId,
        index: ValueId,
    ) -> Registers {
        let spilled = self.spill(vector, index);
        self.builder
            .store(scalar, spilled.lane_address, 0, Access::PLAIN);
        self.load(self.ty(vector), spilled.start, Access::PLAIN)
    }

    /// Stores a vector in the frame, to reach the lane with this index.
    fn spill(&mut self, vector: ValueId, index: ValueId) -> Spilled {
        let ty = self.ty(vector);
        let target = self.unit.context.target;
        // Asking for the last cell makes the slot large enough.
        let last_cell = (ty.bytes().next_power_of_two() - 1) / REGISTER_BYTES;
        self.unit.scratch.cell(self.builder, target, last_cell);
        let start = self.unit.scratch.cell(self.builder, target, 0);
        self.store(vector, start, Access::PLAIN);

        let max_index = ty.lane_count().next_power_of_two() - 1;
        let index = self.builder.combine_with(Op::And, index, max_index.into());
        let index = self.builder.resize(index, target.address_type(), false);
        let offset = self
            .builder
            .combine_with(Op::Mul, index, ty.lane().bytes().into());
        Spilled {
            start,
            lane_address: self.builder.binary(Op::Add, start, offset),
        }
    }
}
