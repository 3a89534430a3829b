//! Calls to `llvm.nvvm.*` functions.

use ir_core::ssa::{Access, Atomic, Gpu, Opcode, Order, Threads};
use ir_core::{Type, ValueId};

use super::{Body, Scalars};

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

fn fence_scope(name: &str) -> Option<Threads> {
    match name {
        "membar.cta" => Some(Threads::Block),
        "membar.gl" => Some(Threads::Device),
        "membar.sys" => Some(Threads::System),
        _ => None,
    }
}

impl Body<'_, '_> {
    /// `name` is what follows `llvm.nvvm.`. Gives nothing if we know no such function with these types.
    pub(super) fn gpu_intrinsic(
        &mut self,
        name: &str,
        args: &[ValueId],
        results: &[Type],
    ) -> Option<Scalars> {
        if let Some(among) = fence_scope(name) {
            let access = Access {
                order: Order::Sequential,
                among,
                ..Access::PLAIN
            };
            self.code
                .push(Opcode::Atomic(Atomic::Fence, access), &[], &[]);
            return Some(Scalars::new());
        }
        let gpu = operation(name)?;
        // A shuffle moves a float as its bits.
        let mut args: Scalars = args
            .iter()
            .map(|&arg| self.reinterpret(arg, self.code.ty(arg).as_int()))
            .collect();
        if name == "barrier0" {
            args.push(self.code.constant(Type::I32, 0));
        }
        let (result_types, arg_types) = gpu.signature();
        let is_well_typed = args
            .iter()
            .map(|&arg| self.code.ty(arg))
            .eq(arg_types.iter().copied())
            && results
                .iter()
                .map(|ty| ty.as_int())
                .eq(result_types.iter().copied());
        is_well_typed.then(|| {
            let bits: Scalars = result_types
                .iter()
                .map(|&ty| self.code.function.values.opaque(ty))
                .collect();
            self.code.push(Opcode::Gpu(gpu), &bits, &args);
            bits.into_iter()
                .zip(results)
                .map(|(bits, &ty)| self.reinterpret(bits, ty))
                .collect()
        })
    }
}
