//! `--keep-values`: keeps each variable readable for as long as it is in scope.
//!
//! A variable gets a *mirror*: a slot that the code writes whenever the variable is assigned, and
//! that only a debugger reads. A store costs little, holds no register, and needs nothing where
//! paths join. So the time to compile stays linear, however many variables are in scope.
//!
//! This is the one pass that lets debug information change the code. It keeps loads and divisions
//! that the input has, and never makes new ones.

mod available;
mod mirror;
mod scopes;
mod unmirror;

pub use unmirror::remove_needless_mirrors;

use ir_core::source::Source;
use ir_core::ssa::{Function, Opcode, TailCall};
use ir_core::target::Target;

use crate::SystemCode;

/// Keeps the variables that are not those of system code.
pub fn keep_values(function: &mut Function, source: &Source, system: &SystemCode, target: &Target) {
    mirror::mirror_variables(function, source, system, target.address_type());
    forbid_tail_calls(function);
}

/// A tail call would drop the frame, and its variables with it.
pub(crate) fn forbid_tail_calls(function: &mut Function) {
    for block in function.blocks.values_mut() {
        for inst in &mut block.insts {
            if let Opcode::Call(call) = &mut inst.opcode
                && call.tail == TailCall::Allowed
            {
                call.tail = TailCall::Never;
            }
        }
    }
}
