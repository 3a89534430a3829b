//! The floats that no machine of ours computes with in its registers: `f16`, `bf16`, `f80` and `f128`.
//!
//! First `arithmetic` leaves nothing but moves of them. Then `moves` turns those into moves of integers, except
//! that an `f128` stays in a vector register where there is one.

mod arithmetic;
mod conversions;
mod moves;

use ir_core::ssa::{Access, Builder, Function, Intrinsic, Opcode, X87};
use ir_core::{Error, Type, ValueId};

use super::rewrite;
use super::scratch::Scratch;
use crate::Context;

fn is_unusual(ty: Type) -> bool {
    ty.is_float() && !matches!(ty, Type::F32 | Type::F64)
}

/// Whether no function of the runtime converts it to or from a float.
fn is_huge(ty: Type) -> bool {
    ty.bits() > 128
}

pub(super) fn lower_formats(function: &mut Function, context: Context) -> Result<(), Error> {
    let types = function.values.ids().map(|value| function.values.ty(value));
    if !types
        .chain(function.results.iter().copied())
        .any(|ty| is_unusual(ty) || is_huge(ty))
    {
        return Ok(());
    }
    refuse_unsupported(function, context)?;
    let scratch = &mut Scratch::default();
    rewrite(function, |code, inst| {
        Lowering {
            code,
            context,
            scratch,
        }
        .arithmetic(inst)
    });
    moves::lower_moves(function, context, scratch)
}

fn refuse_unsupported(function: &Function, context: Context) -> Result<(), Error> {
    let (target, values) = (context.target, &function.values);
    let refuse = |list: &[ValueId], is_move: bool| {
        let is_refused = |&ty: &Type| match ty {
            Type::F80 => !target.features.has_x87,
            Type::F128 => !target.features.has_soft_float,
            _ => is_unusual(ty) && !target.features.has_soft_float && !is_move,
        };
        let refused = list.iter().map(|&value| values.ty(value)).find(is_refused);
        refused.map_or(Ok(()), |ty| {
            Err(Error::new(format!(
                "this use of {ty} is not supported on `{}`",
                target.name
            )))
        })
    };
    for (id, block) in &function.blocks {
        refuse(&block.params, id != ir_core::BlockId::ENTRY)?;
        refuse(block.terminator.args(), false)?;
        for inst in &block.insts {
            let is_move = matches!(
                inst.opcode,
                Opcode::Compute | Opcode::Load(_) | Opcode::Store(_) | Opcode::Keep
            );
            refuse(inst.results(), is_move)?;
            refuse(inst.uses(values), is_move)?;
        }
    }
    Ok(())
}

struct Lowering<'a, 'f> {
    code: &'a mut Builder<'f>,
    context: Context<'a>,
    scratch: &'a mut Scratch,
}

/// The x87's stack is empty between operations, and no other instruction touches it. So it needs no allocation.
impl Lowering<'_, '_> {
    fn cell(&mut self, index: u32) -> ValueId {
        self.scratch.cell(self.code, self.context.target, index)
    }

    fn x87(&mut self, instruction: X87) {
        let args = [
            self.code.constant(Type::I8, instruction as u64),
            self.cell(0),
        ];
        self.code
            .push(Opcode::Intrinsic(Intrinsic::X87), &[], &args);
    }

    fn push_x87(&mut self, value: ValueId) {
        let cell = self.cell(0);
        self.code.store(value, cell, 0, Access::PLAIN);
        self.x87(match self.code.ty(value) {
            Type::F32 => X87::PushSingle,
            Type::F64 => X87::PushDouble,
            Type::I64 => X87::PushInteger,
            _ => X87::Push,
        });
    }

    fn pop_x87(&mut self, ty: Type) -> ValueId {
        self.x87(match ty {
            Type::F32 => X87::PopSingle,
            Type::F64 => X87::PopDouble,
            Type::I16 => X87::StoreStatus,
            _ => X87::Pop,
        });
        let cell = self.cell(0);
        self.code.load(ty, cell, 0, Access::PLAIN)
    }
}
