//! The intrinsics that work across the lanes of a vector: reductions, rearrangements, and masked
//! loads and stores.

use std::ops::Range;

use ir_core::ssa::Access;
use ir_core::{Op, Type, ValueId};
use smallvec::smallvec;

use super::{Body, arithmetic};
use crate::Result;
use crate::types::Scalars;

impl Body<'_, '_> {
    /// Returns `None` if the name and the arguments are not those of such an intrinsic.
    pub(super) fn cross_lane_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        if let Some(name) = name.strip_prefix("masked.") {
            return self.masked_access(name, args);
        }
        if let Some(name) = name.strip_prefix("vector.reduce.") {
            // The starting value of a floating-point reduction counts as the first lane.
            let lanes: Scalars = args.iter().flatten().copied().collect();
            let total = self.reduce(name, &lanes)?;
            return Ok(total.map(|total| smallvec![total]));
        }

        let name = name.trim_start_matches("experimental.");
        let lanes = match (name, args, results) {
            ("vector.reverse", [lanes], _) => lanes.iter().rev().copied().collect(),
            ("vector.interleave2", [even, odd], _) => {
                even.iter().zip(odd).flat_map(|(&a, &b)| [a, b]).collect()
            }
            ("vector.deinterleave2", [lanes], _) => {
                let even = lanes.iter().step_by(2);
                let odd = lanes.iter().skip(1).step_by(2);
                even.chain(odd).copied().collect()
            }
            ("vector.extract", [lanes, start], _)
                if let Some(range) = self.subvector(lanes, start[0], results.len()) =>
            {
                Scalars::from_slice(&lanes[range])
            }
            ("vector.insert", [lanes, inserted, start], _)
                if let Some(range) = self.subvector(lanes, start[0], inserted.len()) =>
            {
                let mut lanes = lanes.clone();
                lanes[range].copy_from_slice(inserted);
                lanes
            }
            ("stepvector", [], _) => {
                let constant = |(step, &ty)| self.code.constant(ty, step);
                (0..).zip(results).map(constant).collect()
            }
            ("get.active.lane.mask", [base, end], _) => {
                self.active_lane_mask(base[0], end[0], results.len())?
            }
            ("cttz.elts", [lanes, _], &[ty @ Type::Int(_)]) => {
                let index = self.first_nonzero_lane(lanes, ty)?;
                smallvec![index]
            }
            _ => return Ok(None),
        };
        Ok(Some(lanes))
    }

    /// The range of `count` lanes from index `start`, if that is constant and all are in `lanes`.
    fn subvector(&self, lanes: &[ValueId], start: ValueId, count: usize) -> Option<Range<usize>> {
        let start = usize::try_from(self.values().as_signed(start)?).ok()?;
        let end = start.checked_add(count)?;
        (end <= lanes.len()).then_some(start..end)
    }

    /// Computes `base + lane < end` for each lane, without overflow.
    fn active_lane_mask(&mut self, base: ValueId, end: ValueId, count: usize) -> Result<Scalars> {
        let is_any_active = self.compute_checked(Op::ULt, Type::BOOL, &[base, end])?;
        let remaining = self.code.binary(Op::Sub, end, base);
        let mut mask = Scalars::new();
        for lane in 0..count {
            let is_before_end = self.code.binary_with(Op::UGt, remaining, lane as i64);
            mask.push(self.code.binary(Op::And, is_any_active, is_before_end));
        }
        Ok(mask)
    }

    /// The index of the first lane that is not zero, or the number of lanes if all are.
    fn first_nonzero_lane(&mut self, lanes: &[ValueId], ty: Type) -> Result<ValueId> {
        let mut first = self.code.constant(ty, lanes.len() as u64);
        for (index, &lane) in lanes.iter().enumerate().rev() {
            let zero = self.code.constant(self.code.ty(lane), 0);
            let index = self.code.constant(ty, index as u64);
            let is_set = self.compute_checked(Op::Ne, Type::BOOL, &[lane, zero])?;
            first = self.code.select(is_set, index, first);
        }
        Ok(first)
    }

    /// Combines the lanes from first to last, by the instruction or the intrinsic of this name.
    fn reduce(&mut self, name: &str, lanes: &[ValueId]) -> Result<Option<ValueId>> {
        let Some((&first, others)) = lanes.split_first() else {
            return Ok(None);
        };
        let ty = self.code.ty(first);
        let mut total = first;
        for &lane in others {
            if let Some(op) = arithmetic::binary_op(name) {
                total = self.compute_checked(op, ty, &[total, lane])?;
            } else if let Some(combined) = self.one_lane(name, &[total, lane], ty)? {
                total = combined;
            } else {
                return Ok(None);
            }
        }
        Ok(Some(total))
    }

    /// Translates `llvm.masked.*`. A lane that is masked off accesses a scratch slot instead of
    /// its address, so that no branch is needed.
    fn masked_access(&mut self, name: &str, args: &[Scalars]) -> Result<Option<Scalars>> {
        // Before LLVM 22, an alignment stands before the mask. For a load, `lanes` holds the
        // results of the lanes that are masked off.
        let is_load = matches!(name, "load" | "gather" | "expandload");
        let is_store = matches!(name, "store" | "scatter" | "compressstore");
        match args {
            [addresses, .., mask, lanes] if is_load => {
                self.masked_lanes(name, is_load, addresses, mask, lanes)
            }
            [lanes, addresses, .., mask] if is_store => {
                self.masked_lanes(name, is_load, addresses, mask, lanes)
            }
            _ => Ok(None),
        }
    }

    fn masked_lanes(
        &mut self,
        name: &str,
        is_load: bool,
        addresses: &[ValueId],
        mask: &[ValueId],
        lanes: &[ValueId],
    ) -> Result<Option<Scalars>> {
        let ty = self.code.ty(lanes[0]);
        if !ty.bits().is_multiple_of(8) {
            return Ok(None);
        }
        let is_scattered = matches!(name, "gather" | "scatter");
        // In these forms, a lane that is masked off takes no room in memory.
        let is_compressed = matches!(name, "expandload" | "compressstore");
        let address_count = if is_scattered { lanes.len() } else { 1 };
        self.require(mask.len() == lanes.len() && addresses.len() == address_count)?;

        let scratch = self.new_slot(ty.bytes().into(), 8);
        // Where alignment matters, none is assumed.
        let needs_aligned_access = self.context.target.features.needs_aligned_access;
        let align = needs_aligned_access.then_some(1);
        let mut next = addresses[0];
        let mut results = Scalars::new();
        for (index, (&lane, &is_active)) in lanes.iter().zip(mask).enumerate() {
            let wanted = if is_scattered { addresses[index] } else { next };
            let choice = [is_active, wanted, scratch];
            let address = self.compute_checked(Op::Select, self.address_type, &choice)?;
            if is_load {
                let loaded = self.load_aligned(ty, address, 0, align, Access::PLAIN);
                results.push(self.code.select(is_active, loaded, lane));
            } else {
                self.store_aligned(lane, address, 0, align, Access::PLAIN);
            }
            let after = self.add_offset(next, ty.bytes().into());
            next = if is_compressed {
                self.code.select(is_active, after, next)
            } else {
                after
            };
        }
        Ok(Some(results))
    }
}
