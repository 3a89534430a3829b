//! The `llvm.nvvm.*` intrinsics: a thread's indices, barriers, warp shuffles, votes and fences.

use ir_core::ssa::{Gpu, Opcode, Threads};
use ir_core::{Type, ValueId};

use super::Body;
use crate::types::Scalars;

/// The operation for what follows `llvm.nvvm.` in a name.
fn operation(name: &str) -> Option<Gpu> {
    Some(match name {
        "read.ptx.sreg.tid.x" => Gpu::ThreadX,
        "read.ptx.sreg.tid.y" => Gpu::ThreadY,
        "read.ptx.sreg.tid.z" => Gpu::ThreadZ,
        "read.ptx.sreg.ctaid.x" => Gpu::BlockX,
        "read.ptx.sreg.ctaid.y" => Gpu::BlockY,
        "read.ptx.sreg.ctaid.z" => Gpu::BlockZ,
        "read.ptx.sreg.ntid.x" => Gpu::BlockSizeX,
        "read.ptx.sreg.ntid.y" => Gpu::BlockSizeY,
        "read.ptx.sreg.ntid.z" => Gpu::BlockSizeZ,
        "read.ptx.sreg.nctaid.x" => Gpu::GridSizeX,
        "read.ptx.sreg.nctaid.y" => Gpu::GridSizeY,
        "read.ptx.sreg.nctaid.z" => Gpu::GridSizeZ,
        "read.ptx.sreg.laneid" => Gpu::Lane,
        "read.ptx.sreg.warpsize" => Gpu::WarpSize,
        "activemask" => Gpu::ActiveLanes,
        "barrier.cta.sync.aligned.all" | "bar.sync" | "barrier0" => Gpu::Barrier,
        "bar.warp.sync" => Gpu::WarpBarrier,
        "shfl.sync.idx" => Gpu::Shuffle,
        "shfl.sync.up" => Gpu::ShuffleUp,
        "shfl.sync.down" => Gpu::ShuffleDown,
        "shfl.sync.bfly" => Gpu::ShuffleXor,
        "vote.all.sync" => Gpu::VoteAll,
        "vote.any.sync" => Gpu::VoteAny,
        "vote.uni.sync" => Gpu::VoteSame,
        "vote.ballot.sync" => Gpu::Ballot,
        _ => return None,
    })
}

/// The threads that a `membar` intrinsic orders memory for.
fn fence_scope(name: &str) -> Option<Threads> {
    match name {
        "membar.cta" => Some(Threads::Block),
        "membar.gl" => Some(Threads::Device),
        "membar.sys" => Some(Threads::System),
        _ => None,
    }
}

impl Body<'_, '_> {
    /// `name` is what follows `llvm.nvvm.`. Returns `None` if we know no such intrinsic with
    /// these types.
    pub(super) fn gpu_intrinsic(
        &mut self,
        name: &str,
        args: &[ValueId],
        results: &[Type],
    ) -> Option<Scalars> {
        if let Some(among) = fence_scope(name) {
            self.sequential_fence(among);
            return Some(Scalars::new());
        }
        let gpu = operation(name)?;

        // The operations take and return integers, so a shuffle moves a float as its bits.
        let mut operands = Scalars::new();
        for &arg in args {
            operands.push(self.code.reinterpret_as_int(arg));
        }
        if name == "barrier0" {
            operands.push(self.code.constant(Type::I32, 0));
        }
        let (result_types, operand_types) = gpu.signature();
        let stated_types = results.iter().map(|ty| ty.as_int());
        let results_match = stated_types.eq(result_types.iter().copied());
        if !results_match || !self.have_types(&operands, operand_types) {
            return None;
        }

        let mut scalars = Scalars::new();
        for &ty in result_types {
            scalars.push(self.values_mut().opaque(ty));
        }
        self.code.push(Opcode::Gpu(gpu), &scalars, &operands);
        for (scalar, &ty) in scalars.iter_mut().zip(results) {
            *scalar = self.code.reinterpret(*scalar, ty);
        }
        Some(scalars)
    }
}
