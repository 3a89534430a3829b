//! The intrinsics of x86-64 in which a result depends on more than 128 bits of a vector: masks,
//! tests, permutations and gathers.

use ir_core::Op::*;
use ir_core::native::Native;
use ir_core::native::x86_64::*;
use ir_core::{Type, ValueId};
use smallvec::smallvec;

use super::{REGISTER_BITS, instruction};
use crate::function::Body;
use crate::types::Scalars;

impl Body<'_, '_> {
    pub(super) fn intrinsic_across_halves(
        &mut self,
        stem: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        let operation = stem.split('.').next()?;
        match (operation, args, results) {
            ("movmsk" | "pmovmskb", [lanes], [Type::I32]) => {
                self.sign_bits_of_registers(instruction(stem)?, lanes)
            }
            ("ptestz" | "ptestc" | "ptestnzc", [a, b], [Type::I32]) => {
                self.test_bits(&operation["ptest".len()..], a, b)
            }
            ("vtestz" | "vtestc" | "vtestnzc", [a, b], [Type::I32]) => {
                let signs = self.keep_signs(b)?;
                self.test_bits(&operation["vtest".len()..], a, &signs)
            }
            ("permd" | "permps", [table, indices], _) if results.len() == 8 => {
                self.permute_across_halves(table, indices, &results[..4])
            }
            ("permvar", [table, indices], _) => self.permute_by_lanes(table, indices),
            ("gather", [old, base, indices, mask, scale], _) if mask.len() == old.len() => {
                let base = self.only(base, self.address_type)?;
                let scale = self.values().as_signed(scale[0])?;
                self.gather(old, base, indices, mask, scale)
            }
            _ => None,
        }
    }

    /// Emits a `movmsk` for each register of a vector, and joins the results.
    fn sign_bits_of_registers(
        &mut self,
        native: &'static Native,
        lanes: &Scalars,
    ) -> Option<Scalars> {
        let count = self.register_count(std::slice::from_ref(lanes), &[]);
        if lanes.len() > Type::I32.bits() as usize {
            return None;
        }
        let mut all = self.code.constant(Type::I32, 0);
        for index in 0..count {
            let part = self.lanes_in_register(lanes, index)?;
            let offset = index * part.len();
            let bits = self.call_native(native, &[part], &[Type::I32])?[0];
            let bits = self.code.binary_with(Shl, bits, offset as i64);
            all = self.code.binary(Or, all, bits);
        }
        Some(smallvec![all])
    }

    /// Whether `a & b` is zero (`z`), whether `!a & b` is (`c`), or whether neither is (`nzc`).
    fn test_bits(&mut self, condition: &str, a: &Scalars, b: &Scalars) -> Option<Scalars> {
        let operands = [a.clone(), b.clone()];
        let count = self.register_count(&operands, &[]);
        let mut in_all_registers = |native| {
            let mut holds = self.code.constant(Type::I32, 1);
            for index in 0..count {
                let parts = [
                    self.lanes_in_register(a, index)?,
                    self.lanes_in_register(b, index)?,
                ];
                let in_this = self.call_native(native, &parts, &[Type::I32])?[0];
                holds = if index == 0 {
                    in_this
                } else {
                    self.code.binary(And, holds, in_this)
                };
            }
            Some(holds)
        };
        let holds = match condition {
            "z" => in_all_registers(PTEST_Z)?,
            "c" => in_all_registers(PTEST_C)?,
            _ if count == 1 => in_all_registers(PTEST_A)?,
            _ => {
                let zero = in_all_registers(PTEST_Z)?;
                let carry = in_all_registers(PTEST_C)?;
                let either = self.code.binary(Or, zero, carry);
                self.code.binary_with(Xor, either, 1)
            }
        };
        Some(smallvec![holds])
    }

    /// Clears all but the sign bit of each lane.
    fn keep_signs(&mut self, lanes: &[ValueId]) -> Option<Scalars> {
        let vector = self.code.vector(lanes)?;
        let ty = self.code.ty(vector);
        let integers = self
            .code
            .reinterpret(vector, ty.with_lane(ty.lane().as_int())?);
        let signs = self
            .code
            .binary_with(And, integers, 1 << (ty.lane().bits() - 1));
        Some(self.scalars_of(smallvec![signs]))
    }

    /// Looks the indices up in each half of a table of eight lanes, and lets their third bit choose.
    fn permute_across_halves(
        &mut self,
        table: &[ValueId],
        indices: &[ValueId],
        half_types: &[Type],
    ) -> Option<Scalars> {
        let to_sign: Scalars = smallvec![self.code.constant(Type::I8, 29)];
        let mut lanes = Scalars::new();
        for half in 0..2 {
            let indices = self.lanes_in_register(indices, half)?;
            let [low, high] = [0, 1].map(|source| {
                let source = self.lanes_in_register(table, source)?;
                self.call_native(VPERMILPS, &[source, indices.clone()], half_types)
            });
            let is_high = self.call_native(PSLLD_IMM, &[indices, to_sign.clone()], half_types)?;
            lanes.extend(self.call_native(BLENDVPS, &[low?, high?, is_high], half_types)?);
        }
        Some(lanes)
    }

    /// Looks each index up by itself. Only the low bits of an index count.
    fn permute_by_lanes(&mut self, table: &[ValueId], indices: &[ValueId]) -> Option<Scalars> {
        let vector = self.code.vector(table)?;
        let lane = self.code.ty(table[0]);
        if !self.code.ty(indices[0]).is_int() {
            return None;
        }
        let look_up = |&index| {
            let index = self.code.resize(index, Type::I32, false);
            let index = self.code.binary_with(And, index, table.len() as i64 - 1);
            self.code.compute(Extract, lane, &[vector, index])
        };
        Some(indices.iter().map(look_up).collect())
    }

    /// Loads the lanes whose mask is negative. Any lanes for which there is no index become zero.
    fn gather(
        &mut self,
        old: &[ValueId],
        base: ValueId,
        indices: &[ValueId],
        mask: &[ValueId],
        scale: i64,
    ) -> Option<Scalars> {
        if !self.code.ty(indices[0]).is_int() || self.bits_of(old) < REGISTER_BITS {
            return None;
        }
        let mut addresses = Scalars::new();
        let mut is_active = Scalars::new();
        for (&index, &lane_mask) in indices.iter().zip(mask) {
            let index = self.code.resize(index, self.address_type, true);
            let offset = self.code.binary_with(Mul, index, scale);
            addresses.push(self.code.binary(Add, base, offset));
            let bits = self.code.reinterpret_as_int(lane_mask);
            is_active.push(self.code.binary_with(SLt, bits, 0));
        }
        let kept = old.get(..addresses.len())?.into();
        let args = [addresses, is_active, kept];
        let mut lanes = self
            .cross_lane_intrinsic("masked.gather", &args, &[])
            .ok()??;
        let zero = self.code.constant(self.code.ty(old[0]), 0);
        lanes.resize(old.len(), zero);
        Some(lanes)
    }
}
