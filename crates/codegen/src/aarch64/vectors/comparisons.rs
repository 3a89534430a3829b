//! Comparisons of vectors. The machine has only "equal" and the forms of "greater", so the others
//! swap their operands or invert the mask.

use ir_core::Op::{self, *};
use ir_core::{Lane, ValueId};

use super::Neon;

impl Neon<'_, '_> {
    pub(super) fn compare(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        if self.code.as_constant(b) == Some(0)
            && let Some(mask) = self.compare_with_zero(op, lane, a)
        {
            return mask;
        }
        match op {
            Eq => self.whole("cmeq", lane, &[a, b]),
            UGt => self.whole("cmhi", lane, &[a, b]),
            UGe => self.whole("cmhs", lane, &[a, b]),
            ULt => self.whole("cmhi", lane, &[b, a]),
            ULe => self.whole("cmhs", lane, &[b, a]),
            SGt => self.whole("cmgt", lane, &[a, b]),
            SGe => self.whole("cmge", lane, &[a, b]),
            SLt => self.whole("cmgt", lane, &[b, a]),
            SLe => self.whole("cmge", lane, &[b, a]),
            FOEq => self.whole("fcmeq", lane, &[a, b]),
            FOGt => self.whole("fcmgt", lane, &[a, b]),
            FOGe => self.whole("fcmge", lane, &[a, b]),
            FOLt => self.whole("fcmgt", lane, &[b, a]),
            FOLe => self.whole("fcmge", lane, &[b, a]),
            FONe => {
                let masks = [FOLt, FOGt].map(|op| self.compare(op, lane, a, b));
                self.bytes("orr", &masks)
            }
            // Only a NaN differs from itself.
            FOrdered => {
                let masks = [a, b].map(|operand| self.compare(FOEq, lane, operand, operand));
                self.bytes("and", &masks)
            }
            _ => {
                let opposite = self.compare(opposite(op), lane, a, b);
                self.bytes("mvn", &[opposite])
            }
        }
    }

    fn compare_with_zero(&mut self, op: Op, lane: Lane, a: ValueId) -> Option<ValueId> {
        let mnemonic = match op {
            Ne => return Some(self.whole("cmtst", lane, &[a, a])),
            Eq => "cmeq.zero",
            SGt => "cmgt.zero",
            SGe => "cmge.zero",
            SLt => "cmlt.zero",
            SLe => "cmle.zero",
            _ => return None,
        };
        Some(self.whole(mnemonic, lane, &[a]))
    }

    /// Takes the lanes of `a` for which the comparison with `b` holds, and otherwise those of `b`.
    pub(super) fn choose(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        let mask = self.compare(op, lane, a, b);
        self.bytes("bsl", &[mask, a, b])
    }
}

/// The opposite of a comparison that the machine lacks.
fn opposite(op: Op) -> Op {
    match op {
        Ne => Eq,
        FUNe => FOEq,
        FUEq => FONe,
        FULt => FOGe,
        FULe => FOGt,
        FUGt => FOLe,
        FUGe => FOLt,
        FUnordered => FOrdered,
        _ => unreachable!("`{op}` has an instruction"),
    }
}
