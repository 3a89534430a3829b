//! The intrinsics of SSE2 and NEON that ordinary code brings, done lane by lane like any other.
//!
//! Most of `<emmintrin.h>` and `<arm_neon.h>` reaches us as plain vector instructions. These are the rest.

use ir_core::Op::{self, *};
use ir_core::{Type, ValueId};
use smallvec::smallvec;

use super::{Body, Scalars, expand};
use crate::Result;

impl Body<'_, '_> {
    pub(super) fn machine_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let (Some(&ty), Some(first)) = (results.first(), args.first()) else {
            return Ok(None);
        };
        let is_floating = self.code.ty(first[0]).is_float();
        let is_mixed = args
            .iter()
            .any(|arg| self.code.ty(arg[0]).is_float() != is_floating);
        match name.splitn(3, '.').collect::<Vec<_>>()[..] {
            _ if is_mixed || ty.is_float() && !is_floating => Ok(None),
            ["x86", "sse" | "sse2", name] if is_floating => self.sse_floats(name, args, results),
            ["x86", "sse2", name] => Ok(self.sse_integers(name, args, ty)),
            ["aarch64", "neon", name] => self.neon(name, args, results),
            _ => Ok(None),
        }
    }

    fn sse_floats(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        Ok(Some(match (name.split_once('.'), args, results) {
            (Some(("movmsk", _)), [lanes], &[ty @ Type::Int(_)]) => self.sign_bits(lanes, ty),
            // Each gives its second operand on a tie or a NaN. A scalar form changes only the first lane.
            (Some((name @ ("min" | "max"), form)), [a, b], _) => {
                let mut lanes = a.clone();
                for (lane, &other) in
                    lanes
                        .iter_mut()
                        .zip(b)
                        .take(if form.starts_with('s') { 1 } else { a.len() })
                {
                    let wins = self.checked(
                        if name == "min" { FOLt } else { FOGt },
                        Type::BOOL,
                        &[*lane, other],
                    )?;
                    *lane = self.code.select(wins, *lane, other);
                }
                lanes
            }
            _ => return Ok(None),
        }))
    }

    fn sse_integers(&mut self, name: &str, args: &[Scalars], ty: Type) -> Option<Scalars> {
        let stem = name.split('.').next()?;
        let [a, b] = match args {
            [lanes] if stem == "pmovmskb" => return Some(self.sign_bits(lanes, ty)),
            [a, b] => [a, b],
            _ => return None,
        };
        Some(match stem {
            "pslli" | "psll" => self.shift_lanes(Shl, a, b),
            "psrli" | "psrl" => self.shift_lanes(LShr, a, b),
            "psrai" | "psra" => self.shift_lanes(AShr, a, b),
            "packsswb" | "packssdw" | "packuswb" if ty.bits() <= 16 => {
                let least = if stem == "packuswb" {
                    0
                } else {
                    -1 << (ty.bits() - 1)
                };
                let mut clamp = |lane| {
                    let limits = [least, least + ty.mask() as i64]
                        .map(|it| self.code.signed(self.code.ty(lane), it));
                    let raised = expand::choose(&mut self.code, SGt, lane, limits[0]);
                    let lowered = expand::choose(&mut self.code, SLt, raised, limits[1]);
                    self.code.resize(lowered, ty, false)
                };
                a.iter().chain(b).map(|&lane| clamp(lane)).collect()
            }
            "pmulh" | "pmulhu" => self.widened(a, b, stem == "pmulh", 1, ty, |body, a, b| {
                let product = body.code.binary(Mul, a, b);
                body.code.binary_with(LShr, product, 16)
            }),
            "pavg" => self.widened(a, b, false, 1, ty, |body, a, b| {
                let sum = body.code.binary(Add, a, b);
                let rounded = body.code.binary_with(Add, sum, 1);
                body.code.binary_with(LShr, rounded, 1)
            }),
            "pmadd" => self.widened(a, b, true, 2, ty, |body, a, b| body.code.binary(Mul, a, b)),
            "psad" => self.widened(a, b, false, 8, ty, Self::distance),
            _ => return None,
        })
    }

    fn neon(&mut self, name: &str, args: &[Scalars], results: &[Type]) -> Result<Option<Scalars>> {
        let (ty, is_signed) = (results[0], name.starts_with('s'));
        let all: Scalars = args.iter().flatten().copied().collect();
        let mut reduce_each = |name, group| {
            all.chunks(group)
                .map(|lanes| self.reduce(name, lanes))
                .collect()
        };
        Ok(Some(match (name, args) {
            ("addp", _) => return reduce_each("add", 2),
            ("faddp", _) => return reduce_each("fadd", 2),
            ("faddv", _) => {
                // The machine sums neighbours first, which decides how it rounds.
                let pairs: Result<Option<Scalars>> = reduce_each("fadd", 2);
                return Ok(self
                    .reduce("fadd", &pairs?.unwrap_or_default())?
                    .map(|sum| smallvec![sum]));
            }
            ("umaxp" | "uminp" | "smaxp" | "sminp", _) => return reduce_each(&name[..4], 2),
            ("umax" | "umin" | "smax" | "smin", _) => {
                return self.lane_by_lane(name, args, results);
            }
            ("fmax" | "fmin", _) => {
                return self.lane_by_lane(&format!("{}imum", &name[1..]), args, results);
            }
            ("uqadd" | "sqadd" | "uqsub" | "sqsub", _) => {
                return self.lane_by_lane(
                    &format!("{}{}.sat", &name[..1], &name[2..]),
                    args,
                    results,
                );
            }
            _ if ty.is_float() || self.code.ty(all[0]).is_float() => return Ok(None),
            ("umaxv" | "uminv" | "smaxv" | "sminv" | "uaddv" | "saddv", [lanes]) => {
                let total = self.reduce(
                    if name.ends_with("addv") {
                        "add"
                    } else {
                        &name[..4]
                    },
                    lanes,
                )?;
                total
                    .into_iter()
                    .map(|total| self.code.resize(total, ty, is_signed))
                    .collect()
            }
            ("uaddlv" | "saddlv" | "uaddlp" | "saddlp", [a]) => self.widened(
                a,
                a,
                is_signed,
                a.len().div_ceil(results.len()),
                ty,
                |_, a, _| a,
            ),
            ("umull" | "smull", [a, b]) => self.widened(a, b, is_signed, 1, ty, |body, a, b| {
                body.code.binary(Mul, a, b)
            }),
            ("uabd" | "sabd", [a, b]) if self.code.ty(a[0]).bits() < 64 => {
                self.widened(a, b, is_signed, 1, ty, Self::distance)
            }
            ("abs", [lanes]) => lanes
                .iter()
                .map(|&lane| expand::absolute(&mut self.code, lane))
                .collect(),
            _ => return Ok(None),
        }))
    }

    fn sign_bits(&mut self, lanes: &[ValueId], ty: Type) -> Scalars {
        let mut mask = self.code.constant(ty, 0);
        for (index, &lane) in (0..ty.bits()).zip(lanes) {
            let bits = self.join(&[lane]);
            let sign = self.code.binary_with(SLt, bits, 0);
            let sign = self.code.resize(sign, ty, false);
            let sign = self.code.binary_with(Shl, sign, index.into());
            mask = self.code.binary(Or, mask, sign);
        }
        smallvec![mask]
    }

    /// The count is a scalar or the low half of a vector. One that is too large shifts out everything.
    fn shift_lanes(&mut self, op: Op, lanes: &[ValueId], count: &[ValueId]) -> Scalars {
        let (ty, count) = (
            self.code.ty(lanes[0]),
            self.join(&count[..count.len().div_ceil(2)]),
        );
        let fits = self.code.binary_with(ULt, count, ty.bits().into());
        let (count, most) = (
            self.code.resize(count, ty, false),
            self.code.constant(ty, (ty.bits() - 1).into()),
        );
        let (count, zero) = (
            self.code.select(fits, count, most),
            self.code.constant(ty, 0),
        );
        let shift = |&lane| {
            let shifted = self.code.binary(op, lane, count);
            if op == AShr {
                shifted
            } else {
                self.code.select(fits, shifted, zero)
            }
        };
        lanes.iter().map(shift).collect()
    }

    /// Combines pairs of lanes at 64 bits, and sums each `group` of the outcomes into one lane of type `ty`.
    fn widened(
        &mut self,
        a: &[ValueId],
        b: &[ValueId],
        is_signed: bool,
        group: usize,
        ty: Type,
        combine: impl Fn(&mut Self, ValueId, ValueId) -> ValueId,
    ) -> Scalars {
        let sum = |(a, b): (&[ValueId], &[ValueId])| {
            let mut sum = self.code.constant(Type::I64, 0);
            for (&a, &b) in a.iter().zip(b) {
                let [a, b] = [a, b].map(|lane| self.code.resize(lane, Type::I64, is_signed));
                let term = combine(self, a, b);
                sum = self.code.binary(Add, sum, term);
            }
            self.code.resize(sum, ty, false)
        };
        a.chunks(group).zip(b.chunks(group)).map(sum).collect()
    }

    fn distance(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let difference = self.code.binary(Sub, a, b);
        expand::absolute(&mut self.code, difference)
    }
}
