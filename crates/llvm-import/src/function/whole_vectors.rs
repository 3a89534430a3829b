//! The intrinsics that are one operation on whole vectors, or a few.
//!
//! Any other intrinsic is computed one lane at a time. So the methods here return `None` for a call
//! that they do not know or that is ill-typed, and whatever code they have added by then is dead.

use ir_core::Op::{self, *};
use ir_core::ssa::{Builder, Math, Opcode};
use ir_core::{Type, ValueId};
use smallvec::SmallVec;

use super::Body;
use crate::types::Scalars;

/// The operation that an intrinsic is, given as many of its arguments as that takes.
fn operation(name: &str) -> Option<Op> {
    Some(match name {
        "umin" | "umax" | "smin" | "smax" | "abs" | "ctpop" | "ctlz" | "cttz" | "bswap"
        | "fabs" => Op::from_name(name)?,
        "sqrt" => FSqrt,
        "uadd.sat" => UAddSat,
        "sadd.sat" => SAddSat,
        "usub.sat" => USubSat,
        "ssub.sat" => SSubSat,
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
            None if ty.lane().is_float() => self.whole_float_intrinsic(name, &vectors)?,
            None => match (name, &vectors[..]) {
                ("fshl" | "fshr", &[high, low, count]) if ty.lane() != Type::BOOL => {
                    funnel_shift(&mut self.code, name == "fshl", high, low, count)
                }
                _ => return None,
            },
        };
        Some(self.scalars_of(Scalars::from_slice(&[value])))
    }

    fn whole_float_intrinsic(&mut self, name: &str, args: &[ValueId]) -> Option<ValueId> {
        let ty = self.code.ty(args[0]);
        let math = match (name, args) {
            ("fmuladd", &[a, b, c]) => {
                let product = self.code.binary(FMul, a, b);
                return Some(self.code.binary(FAdd, product, c));
            }
            ("copysign", &[magnitude, sign]) => return copy_sign(&mut self.code, magnitude, sign),
            ("minnum", _) => Math::Min,
            ("maxnum", _) => Math::Max,
            _ => Math::from_name(name).filter(|&math| math != Math::Lrint)?,
        };
        let has_instruction = args.len() == math.arity() && self.has_math(math, ty.lane());
        has_instruction.then(|| self.code.produce(Opcode::Math(math), ty, args))
    }
}

fn copy_sign(code: &mut Builder<'_>, magnitude: ValueId, sign: ValueId) -> Option<ValueId> {
    let ty = code.ty(magnitude);
    let integers = ty.with_lane(ty.lane().as_int())?;
    let sign_bit = 1 << (ty.lane().bits() - 1);
    let magnitude = code.reinterpret(magnitude, integers);
    let magnitude = code.binary_with(And, magnitude, !sign_bit);
    let sign = code.reinterpret(sign, integers);
    let sign = code.binary_with(And, sign, sign_bit);
    let bits = code.binary(Or, magnitude, sign);
    Some(code.reinterpret(bits, ty))
}

/// Shifts the concatenation of `high` and `low` in each lane, whose width is a power of two.
fn funnel_shift(
    code: &mut Builder<'_>,
    is_left: bool,
    high: ValueId,
    low: ValueId,
    count: ValueId,
) -> ValueId {
    let ty = code.ty(high);
    let max_count = i64::from(ty.lane().bits()) - 1;
    if high == low {
        let zero = code.constant(ty, 0);
        let count = if is_left {
            count
        } else {
            code.binary(Sub, zero, count)
        };
        return code.binary(RotateLeft, high, count);
    }
    let (kept, shift) = if is_left { (high, Shl) } else { (low, LShr) };
    let (other, opposite) = if is_left { (low, LShr) } else { (high, Shl) };
    let count = code.binary_with(And, count, max_count);
    let filling = match code.function.values.as_splat(count) {
        Some(0) => return kept,
        Some(count) => code.binary_with(opposite, other, max_count + 1 - count as i64),
        None => {
            // This takes two steps, because a shift by the whole width is undefined.
            let shifted_once = code.binary_with(opposite, other, 1);
            let remaining = code.binary_with(Xor, count, max_count);
            code.binary(opposite, shifted_once, remaining)
        }
    };
    let shifted = code.binary(shift, kept, count);
    code.binary(Or, shifted, filling)
}
