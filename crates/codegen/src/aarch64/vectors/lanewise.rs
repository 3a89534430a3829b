//! Arithmetic, shifts and bit counts on each lane.

use ir_core::Op::{self, *};
use ir_core::ssa::Math;
use ir_core::{Lane, ValueId};

use super::{Neon, narrower_than};
use crate::legalise::vectors::lowering::Sign;

impl Neon<'_, '_> {
    pub(super) fn lanewise(&mut self, op: Op, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        let is_wide = lane.bits() == 64;
        Some(match (op, args) {
            (And, _) => self.bytes("and", args),
            (Or, _) => self.bytes("orr", args),
            (Xor, &[a, b]) if self.code.as_constant(b) == Some(u128::MAX) => {
                self.bytes("mvn", &[a])
            }
            (Xor, _) => self.bytes("eor", args),
            (Select, _) => self.bytes("bsl", args),
            (Sub, &[a, b]) if self.code.as_constant(a) == Some(0) => self.whole("neg", lane, &[b]),
            (UMulHigh, _) if !is_wide => self.multiply_high(Sign::Unsigned, lane, args),
            (SMulHigh, _) if !is_wide => self.multiply_high(Sign::Signed, lane, args),
            (UMin, &[a, b]) if is_wide => self.choose(ULt, lane, a, b),
            (UMax, &[a, b]) if is_wide => self.choose(UGt, lane, a, b),
            (SMin, &[a, b]) if is_wide => self.choose(SLt, lane, a, b),
            (SMax, &[a, b]) if is_wide => self.choose(SGt, lane, a, b),
            (Shl, _) => self.whole("ushl", lane, args),
            (LShr | AShr, &[a, counts]) => {
                let negated = self.whole("neg", lane, &[counts]);
                self.shift_by_signed_counts(op, lane, a, negated)
            }
            (RotateLeft, &[a, counts]) => {
                let count = self.uniform_constant(lane, counts)? % u64::from(lane.bits());
                self.rotate(lane, a, count as u32)
            }
            (CountOnes, _) => {
                let counts = self.bytes("cnt", args);
                self.add_up_bytes(lane, counts)
            }
            (TrailingZeros, _) if !is_wide => {
                let mirrored = self.bytes("rbit", args);
                let reversed = self.swap_bytes(lane, mirrored);
                self.whole("clz", lane, &[reversed])
            }
            (SwapBytes, &[a]) => self.swap_bytes(lane, a),
            _ => self.try_whole(mnemonic(op)?, lane, args)?,
        })
    }

    pub(super) fn math(&mut self, math: Math, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        let mnemonic = match math {
            Math::Floor => "frintm",
            Math::Ceil => "frintp",
            Math::Trunc => "frintz",
            Math::Round => "frinta",
            Math::RoundEven => "frintn",
            Math::Rint => "frintx",
            Math::NearbyInt => "frinti",
            Math::Min => "fminnm",
            Math::Max => "fmaxnm",
            Math::Fma => return Some(self.whole("fmla", lane, &[args[2], args[0], args[1]])),
            Math::Lrint => return None,
        };
        Some(self.whole(mnemonic, lane, args))
    }

    /// Shifts every lane by one scalar.
    pub(super) fn shift(&mut self, op: Op, lane: Lane, a: ValueId, count: ValueId) -> ValueId {
        let builder = self.code.builder();
        if let Some(count) = builder.function.values.as_constant(count) {
            return self.shift_by_constant(op, lane, a, count as u32);
        }
        let signed_count = if op == Shl {
            count
        } else {
            let zero = builder.constant(builder.ty(count), 0);
            builder.binary(Sub, zero, count)
        };
        // The machine reads only the lowest byte of each lane's count.
        let counts = self.bytes("dup", &[signed_count]);
        self.shift_by_signed_counts(op, lane, a, counts)
    }

    /// A negative count shifts to the right.
    fn shift_by_signed_counts(
        &mut self,
        op: Op,
        lane: Lane,
        a: ValueId,
        counts: ValueId,
    ) -> ValueId {
        let mnemonic = if op == AShr { "sshl" } else { "ushl" };
        self.whole(mnemonic, lane, &[a, counts])
    }

    fn shift_by_constant(&mut self, op: Op, lane: Lane, a: ValueId, count: u32) -> ValueId {
        let mnemonic = match op {
            Shl => "shl",
            LShr => "ushr",
            _ => "sshr",
        };
        let count = self.immediate(if op == Shl { count } else { count - 1 });
        self.whole(mnemonic, lane, &[a, count])
    }

    fn rotate(&mut self, lane: Lane, a: ValueId, count: u32) -> ValueId {
        if count == 0 {
            return a;
        }
        if let Some(half) = narrower_than(lane).next_back()
            && half.bits() == count
        {
            return self.reverse_within(lane.bits(), half, a);
        }
        let wrapped = self.shift_by_constant(LShr, lane, a, lane.bits() - count);
        let count = self.immediate(count);
        self.whole("sli", lane, &[wrapped, a, count])
    }

    fn swap_bytes(&mut self, lane: Lane, a: ValueId) -> ValueId {
        match lane {
            Lane::I8 => a,
            _ => self.reverse_within(lane.bits(), Lane::I8, a),
        }
    }
}

/// The instruction that does just this operation, for the lanes that it has.
fn mnemonic(op: Op) -> Option<&'static str> {
    Some(match op {
        Add => "add",
        Sub => "sub",
        Mul => "mul",
        Abs => "abs",
        UMin => "umin",
        UMax => "umax",
        SMin => "smin",
        SMax => "smax",
        UAddSat => "uqadd",
        SAddSat => "sqadd",
        USubSat => "uqsub",
        SSubSat => "sqsub",
        UAverage => "urhadd",
        LeadingZeros => "clz",
        FAdd => "fadd",
        FSub => "fsub",
        FMul => "fmul",
        FDiv => "fdiv",
        FNeg => "fneg",
        FAbs => "fabs",
        FSqrt => "fsqrt",
        SIntToFloat => "scvtf",
        UIntToFloat => "ucvtf",
        FloatToSInt => "fcvtzs",
        FloatToUInt => "fcvtzu",
        _ => return None,
    })
}
