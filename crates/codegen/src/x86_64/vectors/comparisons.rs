//! Comparisons, which give masks, and the tests of a mask.
//!
//! For integers the machine has only "equal" and "signed greater".

use ir_core::Lane::{self, *};
use ir_core::Op::{self, *};
use ir_core::native::x86_64::*;
use ir_core::{Type, ValueId};

use super::integers::instruction;
use super::{Sse, by_precision};

/// The comparisons that `cmpps` and `cmppd` make, in the order of their immediates.
const FLOAT_PREDICATES: [Op; 8] = [FOEq, FOLt, FOLe, FUnordered, FUNe, FUGe, FUGt, FOrdered];

impl Sse<'_, '_> {
    pub(super) fn compare(
        &mut self,
        op: Op,
        lane: Lane,
        a: ValueId,
        b: ValueId,
    ) -> Option<ValueId> {
        if let Some(predicate) = FLOAT_PREDICATES.iter().position(|&known| known == op) {
            let native = by_precision(lane, CMPPS, CMPPD);
            return Some(self.native_with(native, &[a, b], predicate as u8));
        }
        if (op, lane) == (ULe, I16) {
            let excess = self.native(PSUBUSW, &[a, b]);
            return Some(self.binary_with(Eq, lane, excess, 0));
        }
        self.try_native(instruction(op, lane)?, &[a, b])
    }

    pub(super) fn sign_bits(&mut self, lane: Lane, a: ValueId) -> ValueId {
        match lane.bits() {
            8 => self.produce(PMOVMSKB, Type::I32, &[a]),
            16 => {
                let zero = self.zero();
                let bytes = self.native(PACKSSWB, &[a, zero]);
                self.sign_bits(I8, bytes)
            }
            _ => self.produce(by_precision(lane, MOVMSKPS, MOVMSKPD), Type::I32, &[a]),
        }
    }

    /// Compares the sign bits of a mask's bytes with a number.
    pub(super) fn compare_sign_bits(&mut self, op: Op, mask: ValueId, bits: i64) -> ValueId {
        let signs = self.sign_bits(I8, mask);
        self.code.builder().binary_with(op, signs, bits)
    }
}
