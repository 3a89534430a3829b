//! The frame addresses and return addresses of the running function and of its callers.
//!
//! A frame address points to the saved frame pointer of the caller. As with LLVM, an outer frame's
//! answer is right only if every function on the way keeps a frame pointer.

use ir_core::ValueId;
use ir_core::ssa::{Access, Intrinsic, Opcode};

use super::Body;
use crate::Result;

/// The outermost frame that can be asked for. Each level takes an instruction.
const MAX_DEPTH: u64 = 4096;

impl Body<'_, '_> {
    /// Gives the `FrameAddress` or the `ReturnAddress` of the call that is `depth` levels out.
    pub(super) fn frame_query(&mut self, query: Intrinsic, depth: ValueId) -> Result<ValueId> {
        let ty = self.address_type;
        let depth = self.values().as_constant(depth);
        let depth = depth.ok_or_else(|| self.type_error())?;
        if depth == 0 {
            return Ok(self.code.produce(Opcode::Intrinsic(query), ty, &[]));
        }
        // Zero says that the frame cannot be found.
        if !self.context.target.features.has_registers {
            return Ok(self.code.constant(ty, 0));
        }
        if depth > MAX_DEPTH {
            let what = format!("a frame that is more than {MAX_DEPTH} levels out");
            return Err(self.start.unsupported(what));
        }
        let own_frame = Opcode::Intrinsic(Intrinsic::FrameAddress);
        let mut frame = self.code.produce(own_frame, ty, &[]);
        for _ in 0..depth {
            frame = self.code.load(ty, frame, 0, Access::PLAIN);
        }
        if query == Intrinsic::FrameAddress {
            return Ok(frame);
        }
        Ok(self.code.produce(Opcode::Intrinsic(query), ty, &[frame]))
    }
}
