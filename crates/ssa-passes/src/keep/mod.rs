//! `--keep-values`: keeps each variable readable for as long as it is in scope.
//!
//! A variable gets a *mirror*: a slot that the code writes whenever the variable is assigned, and
//! that only a debugger reads. A store costs little, holds no register, and needs nothing where
//! paths join. So the time to compile stays linear, however many variables are in scope.
//!
//! There are two ways in. [`keep_values`] takes code that another optimiser has been through. Our
//! own optimiser calls [`mirror_variables`] before its passes, for the variables that are already
//! values, and makes mirrors of the others' slots as it promotes them. Either way,
//! [`remove_needless_mirrors`] comes last.
//!
//! Here bindings change the code, which they do nowhere else. That may keep a load or a division
//! that the input has, but never makes a new one.

mod arguments;
mod available;
mod mirror;
mod repeats;
mod scopes;
mod unmirror;

pub use arguments::keep_arguments;
pub(crate) use mirror::{Stores, mirror_variables};
pub use unmirror::remove_needless_mirrors;

use ir_core::source::{Source, SystemCode};
use ir_core::ssa::{Function, Opcode, TailCall};
use ir_core::target::Target;

/// Keeps the variables of code that is already optimised.
pub fn keep_values(function: &mut Function, source: &Source, target: &Target) {
    let first_mirror = function.frame.slots.next_key();
    let stores = if can_keep_in_registers(target) {
        Stores::Late
    } else {
        Stores::AtOnce
    };
    mirror_variables(function, source, &SystemCode::default(), target, stores);
    if function.frame.slots.is_valid(first_mirror) {
        repeats::remove_repeated_stores(function, first_mirror);
    }
    forbid_tail_calls(function);
}

/// Whether a `keep` is enough to hold a value. Where another compiler allocates the registers, as
/// a Wasm engine does, it drops a value that no instruction uses.
fn can_keep_in_registers(target: &Target) -> bool {
    target.features.has_registers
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
