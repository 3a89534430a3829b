//! Moves between scalars and lanes. A float is already the lowest lane of a vector register.

use ir_core::native::Native;
use ir_core::native::aarch64::{Arrangement, FMOV_W, FMOV_X};
use ir_core::{Lane, ValueId};

use super::{Neon, REGISTER, entry};

impl Neon<'_, '_> {
    pub(super) fn constant(&mut self, bits: u128) -> ValueId {
        let builder = self.code.builder();
        if bits == 0 {
            return builder.constant(REGISTER, 0);
        }
        // Even if its high half is zero, this is no plain constant, which each use would make anew.
        let halves = [bits, bits >> 64].map(|half| builder.constant(Lane::I64.ty(), half as u64));
        self.native(Native::CONSTANT, REGISTER, &halves)
    }

    pub(super) fn splat(&mut self, lane: Lane, scalar: ValueId) -> ValueId {
        if lane.is_float() {
            self.splat_lane(lane, scalar, 0)
        } else {
            self.whole("dup", lane, &[scalar])
        }
    }

    pub(super) fn splat_lane(&mut self, lane: Lane, a: ValueId, index: u8) -> ValueId {
        let index = self.immediate(index);
        self.whole("dup.lane", lane, &[a, index])
    }

    pub(super) fn move_scalar(&mut self, lane: Lane, scalar: ValueId) -> ValueId {
        match lane {
            Lane::I32 => self.native(FMOV_W, REGISTER, &[scalar]),
            Lane::I64 => self.native(FMOV_X, REGISTER, &[scalar]),
            Lane::F32 | Lane::F64 => self.native(Native::REINTERPRET, REGISTER, &[scalar]),
            _ => self.splat(lane, scalar),
        }
    }

    pub(super) fn extract(&mut self, lane: Lane, a: ValueId, index: u8) -> ValueId {
        if lane.is_float() && index == 0 {
            return self.native(Native::REINTERPRET, lane.ty(), &[a]);
        }
        let mnemonic = if lane.is_float() { "dup.lane" } else { "umov" };
        let native = entry(mnemonic, Arrangement::scalar(lane));
        let index = self.immediate(index);
        self.native(native, lane.ty(), &[a, index])
    }

    pub(super) fn insert(&mut self, lane: Lane, a: ValueId, index: u8, scalar: ValueId) -> ValueId {
        if lane.is_float() {
            return self.insert_lane(lane, a, index, scalar, 0);
        }
        let index = self.immediate(index);
        self.arranged("ins", Arrangement::scalar(lane), &[a, index, scalar])
    }

    /// Replaces a lane of `a` with one of `source`.
    pub(super) fn insert_lane(
        &mut self,
        lane: Lane,
        a: ValueId,
        index: u8,
        source: ValueId,
        source_index: u8,
    ) -> ValueId {
        let index = self.immediate(index);
        let source_index = self.immediate(source_index);
        let args = [a, index, source, source_index];
        self.arranged("ins.lane", Arrangement::scalar(lane), &args)
    }
}
