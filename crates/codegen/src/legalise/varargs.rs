//! Lowers `va_start`. The target saves the variadic arguments once, on entry, and each `va_start`
//! then stores the same values in its list.

use ir_core::ssa::{Access, Builder, Function, Intrinsic, Opcode};
use ir_core::{BlockId, ValueId};

use super::edit::{all_insts, insert_at_start};
use crate::context::Context;
use crate::legality::VaListField;

/// The contents of a `va_list` from which no argument has been taken.
#[derive(Default)]
pub(super) struct InitialVaList {
    fields: Vec<VaListField>,
}

impl InitialVaList {
    /// Initialises the `va_list` at an address.
    pub(super) fn store(&self, builder: &mut Builder, list: ValueId) {
        for field in &self.fields {
            builder.store(field.value, list, field.offset, Access::PLAIN);
        }
    }
}

/// Saves the variadic arguments, if the function has a `va_start` that could reach them.
pub(super) fn prepare_va_list(function: &mut Function, context: Context) -> InitialVaList {
    let va_start = Opcode::Intrinsic(Intrinsic::VaStart);
    if !all_insts(function).any(|inst| inst.opcode == va_start) {
        return InitialVaList::default();
    }
    let fields = insert_at_start(function, BlockId::ENTRY, |builder| {
        context.machine.prepare_va_list(builder, context.target)
    });
    InitialVaList { fields }
}
