//! The operations that make one scalar of all lanes.

use ir_core::{Lane, Op, Type, ValueId};

use super::Neon;

impl Neon<'_, '_> {
    pub(super) fn reduce(&mut self, op: Op, lane: Lane, a: ValueId) -> Option<ValueId> {
        let total = match op {
            Op::Add => self.add_across(lane, a),
            Op::UMin => self.try_whole("uminv", lane, &[a])?,
            Op::UMax => self.try_whole("umaxv", lane, &[a])?,
            Op::SMin => self.try_whole("sminv", lane, &[a])?,
            Op::SMax => self.try_whole("smaxv", lane, &[a])?,
            _ => return None,
        };
        Some(self.extract(lane, total, 0))
    }

    /// A register with the sum of all lanes in its lowest.
    fn add_across(&mut self, lane: Lane, a: ValueId) -> ValueId {
        let sum = self.try_whole("addv", lane, &[a]);
        sum.unwrap_or_else(|| self.whole("addp", lane, &[a, a]))
    }

    /// Each negative lane gets the bit of its index, and those are added up.
    pub(super) fn sign_bits(&mut self, lane: Lane, a: ValueId) -> ValueId {
        // A byte has room for only eight bits, so the high half starts again.
        let bit_of = |index: u32| 1 << (index * lane.bits() + index % 8);
        let bits = (0..lane.per_register().into()).map(bit_of).sum();
        let bits = self.code.constant(bits);
        let is_negative = self.whole("cmlt.zero", lane, &[a]);
        let weighted = self.bytes("and", &[is_negative, bits]);
        let sum = if lane == Lane::I8 {
            let high_half = self.splat_lane(Lane::I64, weighted, 1);
            let paired = self.bytes("zip1", &[weighted, high_half]);
            self.add_across(Lane::I16, paired)
        } else {
            self.add_across(lane, weighted)
        };
        // `addv` clears the bits above its sum.
        self.extract(Lane::I32, sum, 0)
    }

    /// Folds a mask into 64 bits with a pairwise instruction, and compares those with a number.
    pub(super) fn test_mask(&mut self, fold: &str, mask: ValueId, op: Op, number: i64) -> ValueId {
        let folded = self.bytes(fold, &[mask, mask]);
        let bits = self.extract(Lane::I64, folded, 0);
        let builder = self.code.builder();
        let number = builder.signed(Type::I64, number);
        builder.binary(op, bits, number)
    }
}
