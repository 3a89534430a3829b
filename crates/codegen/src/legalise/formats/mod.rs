//! Lowers the *extra* floats, which none of our machines computes with in its registers: `f16`,
//! `bf16`, `f80` and `f128`.
//!
//! First `arithmetic` leaves nothing but moves of them. Then `moves` turns those into moves of
//! integers, except that an `f128` stays in a vector register where there is one. Conversions
//! between any float and an integer that is too wide for the runtime are lowered here too.

mod arithmetic;
mod calls;
mod conversions;
mod lowering;
mod moves;
mod twins;

use ir_core::ssa::{Function, Opcode};
use ir_core::target::{Features, Target, VectorAbi};
use ir_core::{BlockId, Error, Origin, Recipe, Type, ValueId};
use lowering::{Lowering, is_extra_float, needs_lowering};

use super::edit::rewrite;
use super::scratch::Scratch;
use crate::context::Context;

pub(super) fn lower_formats(function: &mut Function, context: Context) -> Result<(), Error> {
    if !has_anything_to_lower(function) {
        return Ok(());
    }
    refuse_unsupported(function, context.target)?;
    let scratch = &mut Scratch::default();
    rewrite(function, |builder, inst| {
        Lowering::new(builder, context, scratch).arithmetic(inst);
    });
    moves::lower_moves(function, context, scratch)
}

/// Whether a function has an extra float, or converts between a float and a very wide integer.
fn has_anything_to_lower(function: &Function) -> bool {
    let values = &function.values;
    let is_affected = |value| match values.recipe(value) {
        Recipe::Op(op, [operand, ..]) if op.is_floating() => {
            needs_lowering(values.ty(value)) || needs_lowering(values.ty(operand))
        }
        _ => is_extra_float(values.ty(value)),
    };
    values.ids().any(is_affected) || function.results.iter().copied().any(is_extra_float)
}

/// Where a function mentions a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// In an operation, a load, a store or a jump, which can be lowered without a runtime.
    Internal,
    /// In a call, a parameter of the function, a result or any other instruction.
    External,
}

fn is_supported(ty: Type, kind: Use, features: &Features) -> bool {
    match ty {
        Type::F80 => features.has_x87,
        Type::F128 => features.has_soft_float,
        _ => !is_extra_float(ty) || features.has_soft_float || kind == Use::Internal,
    }
}

fn describe_use(ty: Type, target: &Target) -> String {
    // The input may have had no `f128`, since that type also carries a vector to or from a call.
    if ty == Type::F128 && target.abi.vectors == VectorAbi::Packed {
        return "passing a vector of i1 or of more than 8 bytes, or any use of f128,".into();
    }
    format!("this use of {ty}")
}

fn refuse_unsupported(function: &Function, target: &Target) -> Result<(), Error> {
    let check = |list: &[ValueId], kind: Use, origin: Origin| {
        for &value in list {
            let ty = function.values.ty(value);
            if !is_supported(ty, kind, &target.features) {
                let name = &target.name;
                let message = format!("{} is not supported on `{name}`", describe_use(ty, target));
                return Err(origin.error(message));
            }
        }
        Ok(())
    };
    for (id, block) in &function.blocks {
        if id == BlockId::ENTRY {
            check(&block.params, Use::External, Origin::NONE)?;
        }
        for inst in &block.insts {
            let kind = match inst.opcode {
                Opcode::Compute | Opcode::Load(_) | Opcode::Store(_) | Opcode::Keep => {
                    Use::Internal
                }
                _ => Use::External,
            };
            check(inst.results(), kind, inst.origin)?;
            check(inst.uses(&function.values), kind, inst.origin)?;
        }
        check(
            block.terminator.args(),
            Use::External,
            block.terminator_origin,
        )?;
        for edge in &block.edges {
            check(&edge.args, Use::Internal, block.terminator_origin)?;
        }
    }
    Ok(())
}
