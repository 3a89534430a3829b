//! A `naked` function, whose assembly is all of its code.
//!
//! It needs no support from later passes: a function with no clobbers, no calls and no values has no
//! prologue unless its header asks for one.

use ir_core::assembly::{CodeKind, Constraint, Role, isa_of};
use ir_core::ssa::{Atomic, Function, Intrinsic, Opcode, Terminator};
use ir_core::target::Target;
use ir_core::{BlockId, Error, Inlining};

use crate::Result;

/// Removes whatever would give the function a prologue, and refuses any code but assembly.
pub(super) fn strip(function: &mut Function, target: &Target) -> Result<()> {
    let Some(isa) = isa_of(target) else {
        let message = "attribute `naked` is not supported on this target";
        return Err(Error::new(message));
    };
    let header = &mut function.header;
    header.inlining = Inlining::Never;
    header.wants_frame_pointer = false;
    header.wants_frame_pointer_unless_leaf = false;
    header.protector = None;
    header.is_profiled = false;
    header.protection.signing_key = None;
    header.protection.always_signs = false;

    let message = "a `naked` function may have only assembly with constant operands";
    let is_constant = |it: &Constraint| it.kinds(isa).all(|kind| kind == CodeKind::Constant);
    let block = &mut function.blocks[BlockId::ENTRY];
    if !matches!(block.terminator, Terminator::Unreachable) {
        return Err(Error::new(message));
    }
    for inst in &mut block.insts {
        match &mut inst.opcode {
            Opcode::Assembly(statement) if statement.operands().all(is_constant) => {
                statement.constraints.retain(|it| it.role != Role::Clobber);
                statement.aligns_stack = false;
            }
            // These come of constants, and of assembly that needs no assembler.
            Opcode::Compute
            | Opcode::Intrinsic(Intrinsic::Nop)
            | Opcode::Atomic(Atomic::Fence, _)
            | Opcode::Bind(_)
            | Opcode::Label(_) => {}
            _ => return Err(inst.origin.error(message)),
        }
    }
    Ok(())
}
