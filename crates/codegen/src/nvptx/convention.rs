//! The part of PTX's calling convention that legalisation writes out.

use std::mem;

use ir_core::ssa::{Builder, Function, Intrinsic, Passing};
use ir_core::{BlockId, Error, Slot, SlotRole, Type};

use super::writer::unsupported;
use crate::legalise::edit::{add_slot, push_intrinsic, replace_param};

/// Gives each parameter that is passed by value a copy in the frame, since no pointer reaches the
/// parameter space. The `MemCopy` from the parameter becomes loads from that space.
pub(super) fn copy_parameters(function: &mut Function) -> Result<(), Error> {
    if function.signature.fixed_arguments.is_some() {
        return Err(unsupported("a variadic function"));
    }
    let body = mem::take(&mut function.blocks[BlockId::ENTRY].insts);
    for (index, passing) in function.signature.passing.clone() {
        let Passing::ByValue { size, align } = passing else {
            continue;
        };
        let slot = Slot::new(SlotRole::Local, size.into(), align);
        let copy = add_slot(function, slot, Type::I64);
        let incoming = replace_param(function, index as usize, copy);
        let mut builder = Builder::new(function, BlockId::ENTRY);
        let size = builder.constant(Type::I64, size.into());
        push_intrinsic(&mut builder, Intrinsic::MemCopy, &[copy, incoming, size]);
    }
    function.blocks[BlockId::ENTRY].insts.extend(body);
    Ok(())
}
