//! The intrinsics that are one operation on whole vectors, or a few.
//!
//! Any other intrinsic is computed one lane at a time. So the methods here return `None` for a call
//! that they do not know or that is ill-typed, and whatever code they have added by then is dead.

use ir_core::Op::{self, *};
use ir_core::ssa::{Math, Opcode};
use ir_core::{Type, ValueId};
use smallvec::SmallVec;

use super::{Body, floats, integers};
use crate::types::Scalars;

/// The intrinsics whose expansion in [`integers`] also serves vectors.
const EXPANDED: [&str; 4] = ["fshl", "fshr", "scmp", "ucmp"];

/// The operation that an intrinsic is, given as many of its arguments as that takes.
fn operation(name: &str) -> Option<Op> {
    Some(match name {
        "abs" | "ctpop" | "ctlz" | "cttz" | "bswap" | "fabs" => Op::from_name(name)?,
        "sqrt" => FSqrt,
        _ if let Some(op) = integers::lanewise_op(name) => op,
        "x86.sse2.pavg.b" | "x86.sse2.pavg.w" | "aarch64.neon.urhadd" => UAverage,
        "x86.sse2.pmulh.w" => SMulHigh,
        "x86.sse2.pmulhu.w" => UMulHigh,
        _ => Op::from_name(&format!("reduce_{}", name.strip_prefix("vector.reduce.")?))?,
    })
}

impl Body<'_, '_> {
    pub(super) fn whole_vector_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        // A scalar argument is a flag, which comes last and matters only to an optimiser.
        let vector_count = args.iter().take_while(|lanes| lanes.len() > 1).count();
        let mut vectors = Scalars::new();
        for lanes in &args[..vector_count] {
            vectors.push(self.code.vector(lanes)?);
        }
        let ty = self.code.ty(*vectors.first()?);
        if !self.all_have_type(&vectors, ty) {
            return None;
        }
        let value = match operation(name) {
            Some(op) => {
                let result = if op.reduces_by().is_some() {
                    ty.lane()
                } else {
                    ty
                };
                let types: SmallVec<[Type; 3]> = SmallVec::from_elem(ty, vectors.len());
                let is_well_typed =
                    op.accepts(result, &types) && results.first() == Some(&ty.lane());
                is_well_typed.then(|| self.code.compute(op, result, &vectors))?
            }
            None if vector_count < args.len() => return None,
            None => {
                let result = ty.with_lane(*results.first()?)?;
                if ty.lane().is_float() {
                    self.whole_float_intrinsic(name, &vectors, result)?
                } else if EXPANDED.contains(&name) && ty.lane() != Type::BOOL {
                    let is_well_typed = result.lane().is_int();
                    is_well_typed
                        .then(|| integers::expand(&mut self.code, name, &vectors, result))??
                } else {
                    return None;
                }
            }
        };
        Some(self.scalars_of(Scalars::from_slice(&[value])))
    }

    fn whole_float_intrinsic(
        &mut self,
        name: &str,
        args: &[ValueId],
        result: Type,
    ) -> Option<ValueId> {
        let ty = self.code.ty(args[0]);
        let math = match (name, args) {
            ("fmuladd", &[a, b, c]) => {
                let product = self.code.binary(FMul, a, b);
                return Some(self.code.binary(FAdd, product, c));
            }
            ("copysign", &[magnitude, sign]) => {
                return Some(floats::copy_sign(&mut self.code, magnitude, sign));
            }
            ("fptosi.sat" | "fptoui.sat", &[value]) if result.lane().is_int() => {
                let is_signed = name == "fptosi.sat";
                return Some(floats::convert_saturating(
                    &mut self.code,
                    is_signed,
                    value,
                    result,
                ));
            }
            ("minnum", _) if self.has_math(Math::Min, ty.lane()) => Math::Min,
            ("maxnum", _) if self.has_math(Math::Max, ty.lane()) => Math::Max,
            (_, &[a, b]) => return floats::min_or_max_named(&mut self.code, name, a, b),
            _ => Math::from_name(name).filter(|&math| math != Math::Lrint)?,
        };
        let has_instruction = args.len() == math.arity() && self.has_math(math, ty.lane());
        has_instruction.then(|| self.code.produce(Opcode::Math(math), ty, args))
    }
}
