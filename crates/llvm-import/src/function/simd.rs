//! The NEON intrinsics that ordinary code uses, expanded into operations on each lane.
//!
//! Most of `<arm_neon.h>` arrives as plain vector instructions. This module
//! has the commonest of the rest. Its methods return `None` for a call that they do not know.

use ir_core::Op::*;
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
            ["aarch64", "neon", name] => self.neon(name, args, results),
            _ => Ok(None),
        }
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

fn absolute_difference(code: &mut Builder<'_>, a: ValueId, b: ValueId) -> ValueId {
    let difference = code.binary(Sub, a, b);
    integers::absolute(code, difference)
}
