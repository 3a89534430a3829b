//! The SSE2 and NEON intrinsics that ordinary code uses, expanded into operations on each lane.
//!
//! Most of `<emmintrin.h>` and `<arm_neon.h>` arrives as plain vector instructions. This module
//! has the commonest of the rest. Its methods return `None` for a call that they do not know.

use ir_core::Op::{self, *};
use ir_core::ssa::Builder;
use ir_core::{Type, ValueId};
use smallvec::smallvec;

use super::{Body, integers};
use crate::Result;
use crate::types::Scalars;

impl Body<'_, '_> {
    pub(super) fn simd_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let (Some(&ty), Some(first)) = (results.first(), args.first()) else {
            return Ok(None);
        };
        let holds_floats = |arg: &Scalars| self.code.ty(arg[0]).is_float();
        let takes_floats = holds_floats(first);
        let is_mixed = args.iter().any(|arg| holds_floats(arg) != takes_floats);
        if is_mixed || (ty.is_float() && !takes_floats) {
            return Ok(None);
        }
        let path: Vec<&str> = name.splitn(3, '.').collect();
        match path[..] {
            ["x86", "sse" | "sse2", name] if takes_floats => self.sse_floats(name, args, results),
            ["x86", "sse2", name] => Ok(sse_integers(&mut self.code, name, args, ty)),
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
        let Some((stem, form)) = name.split_once('.') else {
            return Ok(None);
        };
        let lanes = match (stem, args, results) {
            ("movmsk", [lanes], &[ty @ Type::Int(_)]) => sign_bits(&mut self.code, lanes, ty),
            ("min", [a, b], _) => self.sse_min_max(FOLt, form, a, b)?,
            ("max", [a, b], _) => self.sse_min_max(FOGt, form, a, b)?,
            _ => return Ok(None),
        };
        Ok(Some(lanes))
    }

    /// These return their second operand on a tie or a NaN. The scalar forms, `ss` and `sd`,
    /// change only the first lane.
    fn sse_min_max(
        &mut self,
        comparison: Op,
        form: &str,
        a: &[ValueId],
        b: &[ValueId],
    ) -> Result<Scalars> {
        let changed = if form.starts_with('s') { 1 } else { a.len() };
        let mut lanes = Scalars::from_slice(a);
        for (lane, &other) in lanes.iter_mut().zip(b).take(changed) {
            let wins = self.compute_checked(comparison, Type::BOOL, &[*lane, other])?;
            *lane = self.code.select(wins, *lane, other);
        }
        Ok(lanes)
    }

    fn neon(&mut self, name: &str, args: &[Scalars], results: &[Type]) -> Result<Option<Scalars>> {
        let all_lanes: Scalars = args.iter().flatten().copied().collect();
        match name {
            "addp" => self.reduce_pairs("add", &all_lanes),
            "faddp" => self.reduce_pairs("fadd", &all_lanes),
            "faddv" => {
                // The machine adds neighbours first, which decides how the sum is rounded.
                let pairs = self.reduce_pairs("fadd", &all_lanes)?;
                let sum = self.reduce("fadd", &pairs.unwrap_or_default())?;
                Ok(sum.map(|sum| smallvec![sum]))
            }
            "umaxp" | "uminp" | "smaxp" | "sminp" => {
                self.reduce_pairs(name.trim_end_matches('p'), &all_lanes)
            }
            "umax" | "umin" | "smax" | "smin" => self.lanewise_intrinsic(name, args, results),
            "fmax" => self.lanewise_intrinsic("maximum", args, results),
            "fmin" => self.lanewise_intrinsic("minimum", args, results),
            "uqadd" => self.lanewise_intrinsic("uadd.sat", args, results),
            "sqadd" => self.lanewise_intrinsic("sadd.sat", args, results),
            "uqsub" => self.lanewise_intrinsic("usub.sat", args, results),
            "sqsub" => self.lanewise_intrinsic("ssub.sat", args, results),
            _ if results[0].is_float() || self.code.ty(all_lanes[0]).is_float() => Ok(None),
            _ => self.neon_integers(name, args, results),
        }
    }

    /// The NEON intrinsics that have no generic intrinsic with the same meaning.
    fn neon_integers(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        let ty = results[0];
        let is_signed = name.starts_with('s');
        let widening = Widening::new(is_signed, ty);
        let code = &mut self.code;
        let lanes = match (name, args) {
            ("umaxv" | "uminv" | "smaxv" | "sminv" | "uaddv" | "saddv", [lanes]) => {
                let reduction = match name {
                    "uaddv" | "saddv" => "add",
                    _ => name.trim_end_matches('v'),
                };
                match self.reduce(reduction, lanes)? {
                    Some(total) => smallvec![self.code.resize(total, ty, is_signed)],
                    None => Scalars::new(),
                }
            }
            ("uaddlv" | "saddlv" | "uaddlp" | "saddlp", [a]) => {
                let group = a.len().div_ceil(results.len());
                widening.summing(group).apply(code, a, a, |_, a, _| a)
            }
            ("umull" | "smull", [a, b]) => widening.apply(code, a, b, product),
            ("uabd" | "sabd", [a, b]) if code.ty(a[0]).bits() < 64 => {
                widening.apply(code, a, b, absolute_difference)
            }
            ("abs", [lanes]) => {
                let absolute = |&lane| integers::absolute(code, lane);
                lanes.iter().map(absolute).collect()
            }
            _ => return Ok(None),
        };
        Ok(Some(lanes))
    }

    /// Combines each two neighbouring lanes into one.
    fn reduce_pairs(&mut self, name: &str, lanes: &[ValueId]) -> Result<Option<Scalars>> {
        let pairs = lanes.chunks(2);
        pairs.map(|pair| self.reduce(name, pair)).collect()
    }
}

/// Expands an SSE2 intrinsic on integers, whose result has lanes of type `ty`.
fn sse_integers(code: &mut Builder<'_>, name: &str, args: &[Scalars], ty: Type) -> Option<Scalars> {
    let stem = name.split('.').next()?;
    if let ("pmovmskb", [lanes]) = (stem, args) {
        return Some(sign_bits(code, lanes, ty));
    }
    let [a, b] = args else { return None };
    let signed = Widening::new(true, ty);
    let unsigned = Widening::new(false, ty);
    let lanes = match stem {
        "pslli" | "psll" => shift_lanes(code, Shl, a, b),
        "psrli" | "psrl" => shift_lanes(code, LShr, a, b),
        "psrai" | "psra" => shift_lanes(code, AShr, a, b),
        "packsswb" | "packssdw" | "packuswb" if ty.bits() <= 16 => {
            let is_signed = stem != "packuswb";
            let narrow = |&lane| narrow_saturating(code, lane, ty, is_signed);
            a.iter().chain(b).map(narrow).collect()
        }
        "pmulh" => signed.apply(code, a, b, high_product),
        "pmulhu" => unsigned.apply(code, a, b, high_product),
        "pavg" => unsigned.apply(code, a, b, rounded_average),
        "pmadd" => signed.summing(2).apply(code, a, b, product),
        "psad" => unsigned.summing(8).apply(code, a, b, absolute_difference),
        _ => return None,
    };
    Some(lanes)
}

/// Collects the sign bit of each lane into one integer, with the first lane's lowest.
fn sign_bits(code: &mut Builder<'_>, lanes: &[ValueId], ty: Type) -> Scalars {
    let mut mask = code.constant(ty, 0);
    for (index, &lane) in (0..ty.bits()).zip(lanes) {
        let bits = code.reinterpret_as_int(lane);
        let is_negative = code.binary_with(SLt, bits, 0);
        let sign = code.resize(is_negative, ty, false);
        let shifted = code.binary_with(Shl, sign, index.into());
        mask = code.binary(Or, mask, shifted);
    }
    smallvec![mask]
}

/// Shifts each lane by `count`, which is a scalar or the low half of a vector. A count that is too
/// large shifts out every bit.
fn shift_lanes(code: &mut Builder<'_>, op: Op, lanes: &[ValueId], count: &[ValueId]) -> Scalars {
    let ty = code.ty(lanes[0]);
    let wide_count = code.join_lanes(&count[..count.len().div_ceil(2)]);
    let is_in_range = code.binary_with(ULt, wide_count, ty.bits().into());
    let narrow_count = code.resize(wide_count, ty, false);
    let max_count = code.constant(ty, (ty.bits() - 1).into());
    let count = code.select(is_in_range, narrow_count, max_count);
    let zero = code.constant(ty, 0);

    let mut shifted = Scalars::from_slice(lanes);
    for lane in &mut shifted {
        *lane = code.binary(op, *lane, count);
        if op != AShr {
            *lane = code.select(is_in_range, *lane, zero);
        }
    }
    shifted
}

/// Clamps a signed lane to the signed or unsigned range of `ty`, and truncates it.
fn narrow_saturating(code: &mut Builder<'_>, lane: ValueId, ty: Type, is_signed: bool) -> ValueId {
    let least = if is_signed { -1 << (ty.bits() - 1) } else { 0 };
    let min = code.signed(code.ty(lane), least);
    let max = code.signed(code.ty(lane), least + ty.mask() as i64);
    let raised = integers::min_or_max(code, SGt, lane, min);
    let clamped = integers::min_or_max(code, SLt, raised, max);
    code.resize(clamped, ty, false)
}

/// An operation that extends the lanes of two vectors to 64 bits before it combines them.
#[derive(Clone, Copy)]
struct Widening {
    is_signed: bool,
    /// This many neighbouring terms are summed into one lane of the result.
    group: usize,
    result: Type,
}

impl Widening {
    fn new(is_signed: bool, result: Type) -> Self {
        Self {
            is_signed,
            group: 1,
            result,
        }
    }

    fn summing(self, group: usize) -> Self {
        Self { group, ..self }
    }

    fn apply(
        self,
        code: &mut Builder<'_>,
        a: &[ValueId],
        b: &[ValueId],
        combine: fn(&mut Builder<'_>, ValueId, ValueId) -> ValueId,
    ) -> Scalars {
        let mut lanes = Scalars::new();
        for (a_group, b_group) in a.chunks(self.group).zip(b.chunks(self.group)) {
            let mut sum = code.constant(Type::I64, 0);
            for (&a, &b) in a_group.iter().zip(b_group) {
                let a = code.resize(a, Type::I64, self.is_signed);
                let b = code.resize(b, Type::I64, self.is_signed);
                let term = combine(code, a, b);
                sum = code.binary(Add, sum, term);
            }
            lanes.push(code.resize(sum, self.result, false));
        }
        lanes
    }
}

fn product(code: &mut Builder<'_>, a: ValueId, b: ValueId) -> ValueId {
    code.binary(Mul, a, b)
}

/// The high half of the product of two 16-bit lanes.
fn high_product(code: &mut Builder<'_>, a: ValueId, b: ValueId) -> ValueId {
    let product = code.binary(Mul, a, b);
    code.binary_with(LShr, product, 16)
}

fn rounded_average(code: &mut Builder<'_>, a: ValueId, b: ValueId) -> ValueId {
    let sum = code.binary(Add, a, b);
    let rounded = code.binary_with(Add, sum, 1);
    code.binary_with(LShr, rounded, 1)
}

fn absolute_difference(code: &mut Builder<'_>, a: ValueId, b: ValueId) -> ValueId {
    let difference = code.binary(Sub, a, b);
    integers::absolute(code, difference)
}
