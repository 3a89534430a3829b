//! The intrinsics that work across the lanes of a vector: reductions, rearrangements and masked memory.

use ir_core::ssa::Access;
use ir_core::{Op, Type, ValueId};
use smallvec::smallvec;

use super::{Body, Scalars, arithmetic};
use crate::Result;

impl Body<'_, '_> {
    /// Gives `None` for a name or a list of arguments that is not one of these.
    pub(super) fn across_lanes(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        if let Some(name) = name.strip_prefix("masked.") {
            return self.masked(name, args);
        }
        if let Some(name) = name.strip_prefix("vector.reduce.") {
            return Ok(self
                .reduce(name, &args.iter().flatten().copied().collect::<Scalars>())?
                .map(|total| smallvec![total]));
        }
        let values = &self.code.function.values;
        let number = |arg: &Scalars| {
            values
                .as_signed(arg[0])
                .and_then(|number| isize::try_from(number).ok())
        };
        let window = |start: Option<isize>, count| {
            usize::try_from(start?)
                .ok()
                .map(|start| start..start + count)
        };
        Ok(
            match (name.trim_start_matches("experimental."), args, results) {
                ("vector.reverse", [lanes], _) => Some(lanes.iter().rev().copied().collect()),
                ("vector.interleave2", [even, odd], _) => {
                    Some(even.iter().zip(odd).flat_map(|(&a, &b)| [a, b]).collect())
                }
                ("vector.deinterleave2", [lanes], _) => Some(
                    lanes
                        .iter()
                        .step_by(2)
                        .chain(lanes.iter().skip(1).step_by(2))
                        .copied()
                        .collect(),
                ),
                ("vector.extract", [lanes, start], _) => window(number(start), results.len())
                    .and_then(|window| lanes.get(window))
                    .map(Scalars::from_slice),
                ("vector.insert", [lanes, part, start], _) => window(number(start), part.len())
                    .filter(|window| window.end <= lanes.len())
                    .map(|window| {
                        Scalars::from_vec(
                            [&lanes[..window.start], part, &lanes[window.end..]].concat(),
                        )
                    }),
                ("stepvector", [], _) => Some(
                    (0..)
                        .zip(results)
                        .map(|(step, &ty)| self.code.constant(ty, step))
                        .collect(),
                ),
                ("get.active.lane.mask", [base, end], _) => {
                    let has_begun = self.checked(Op::ULt, Type::BOOL, &[base[0], end[0]])?;
                    let left = self.code.binary(Op::Sub, end[0], base[0]);
                    let is_active = |lane| {
                        let is_left = self.code.binary_with(Op::UGt, left, lane as i64);
                        self.code.binary(Op::And, has_begun, is_left)
                    };
                    Some((0..results.len()).map(is_active).collect())
                }
                ("cttz.elts", [lanes, _], &[ty @ Type::Int(_)]) => {
                    let mut first = self.code.constant(ty, lanes.len() as u64);
                    for (index, &lane) in lanes.iter().enumerate().rev() {
                        let (zero, index) = (
                            self.code.constant(self.code.ty(lane), 0),
                            self.code.constant(ty, index as u64),
                        );
                        let is_set = self.checked(Op::Ne, Type::BOOL, &[lane, zero])?;
                        first = self.code.select(is_set, index, first);
                    }
                    Some(smallvec![first])
                }
                _ => None,
            },
        )
    }

    /// Combines the lanes from first to last, by the instruction or the intrinsic of this name.
    pub(super) fn reduce(&mut self, name: &str, lanes: &[ValueId]) -> Result<Option<ValueId>> {
        let Some((&(mut total), others)) = lanes.split_first() else {
            return Ok(None);
        };
        let ty = self.code.ty(total);
        for &lane in others {
            total = match arithmetic::binary_op(name) {
                Some(op) => self.checked(op, ty, &[total, lane])?,
                None if let Some(total) = self.lane(name, &[total, lane], ty)? => total,
                None => return Ok(None),
            };
        }
        Ok(Some(total))
    }

    /// A lane that is masked off goes to a slot of the frame instead, so that no branch is needed.
    fn masked(&mut self, name: &str, args: &[Scalars]) -> Result<Option<Scalars>> {
        // Before LLVM 22 an alignment stands before the mask.
        let (is_load, lanes, addresses, mask) = match (name, args) {
            ("load" | "gather" | "expandload", [addresses, .., mask, others]) => {
                (true, others, addresses, mask)
            }
            ("store" | "scatter" | "compressstore", [lanes, addresses, .., mask]) => {
                (false, lanes, addresses, mask)
            }
            _ => return Ok(None),
        };
        let (ty, is_scattered) = (self.code.ty(lanes[0]), matches!(name, "gather" | "scatter"));
        if ty.bits() % 8 != 0 {
            return Ok(None);
        }
        self.require(
            mask.len() == lanes.len()
                && addresses.len() == if is_scattered { lanes.len() } else { 1 },
        )?;
        let (nowhere, mut next, mut loaded) = (
            self.slot(ty.bytes().into(), 8),
            addresses[0],
            Scalars::new(),
        );
        for (index, (&lane, &is_on)) in lanes.iter().zip(mask).enumerate() {
            let wanted = if is_scattered { addresses[index] } else { next };
            let address = self.checked(Op::Select, self.address, &[is_on, wanted, nowhere])?;
            if is_load {
                let found = self.code.load(ty, address, 0, Access::PLAIN);
                loaded.push(self.code.select(is_on, found, lane));
            } else {
                self.code.store(lane, address, 0, Access::PLAIN);
            }
            let after = self.displace(next, ty.bytes().into());
            let is_packed = matches!(name, "expandload" | "compressstore");
            next = if is_packed {
                self.code.select(is_on, after, next)
            } else {
                after
            };
        }
        Ok(Some(loaded))
    }
}
