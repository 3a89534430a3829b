//! The call with which a function tells gprof who has called it.
//!
//! It is added only now, so that a function that the optimiser inlines does not count as a call.

use std::mem;

use ir_core::ssa::{Function, Intrinsic, Opcode};
use ir_core::target::Isa;
use ir_core::{BlockId, Error};

use super::edit::{call_runtime, insert_at_start};
use crate::context::Context;
use crate::runtime::{AARCH64_PROFILER, X86_64_PROFILER};

pub(super) fn call_profiler(function: &mut Function, context: Context) -> Result<(), Error> {
    if !mem::take(&mut function.header.is_profiled) {
        return Ok(());
    }
    function.header.wants_frame_pointer = true;
    insert_at_start(function, BlockId::ENTRY, |builder| {
        match context.target.isa {
            // This one finds the return address through the frame pointer.
            Some(Isa::X86_64) => call_runtime(builder, context, X86_64_PROFILER, &[], &[]),
            Some(Isa::Aarch64) => {
                let opcode = Opcode::Intrinsic(Intrinsic::ReturnAddress);
                let caller = builder.produce(opcode, context.target.address_type(), &[]);
                call_runtime(builder, context, AARCH64_PROFILER, &[], &[caller])
            }
            Some(Isa::Wasm32 | Isa::Nvptx) | None => {
                return Err(Error::new("`profiled` is not supported on this target"));
            }
        };
        Ok(())
    })
}
