//! Writes the GPU's intrinsics: thread indices, barriers, and what the lanes of a warp do together.

use ir_core::ValueId;
use ir_core::finished::Effect;
use ir_core::ssa::Gpu::{self, *};

use super::writer::{Writer, emit};

/// The special register that an intrinsic reads, or else its instruction.
fn spelling(gpu: Gpu) -> &'static str {
    match gpu {
        ThreadX => "%tid.x",
        ThreadY => "%tid.y",
        ThreadZ => "%tid.z",
        BlockX => "%ctaid.x",
        BlockY => "%ctaid.y",
        BlockZ => "%ctaid.z",
        BlockSizeX => "%ntid.x",
        BlockSizeY => "%ntid.y",
        BlockSizeZ => "%ntid.z",
        GridSizeX => "%nctaid.x",
        GridSizeY => "%nctaid.y",
        GridSizeZ => "%nctaid.z",
        Lane => "%laneid",
        WarpSize => "WARP_SZ",

        ActiveLanes => "activemask.b32",
        Barrier => "bar.sync",
        WarpBarrier => "bar.warp.sync",
        Shuffle => "shfl.sync.idx.b32",
        ShuffleUp => "shfl.sync.up.b32",
        ShuffleDown => "shfl.sync.down.b32",
        ShuffleXor => "shfl.sync.bfly.b32",
        VoteAll => "vote.sync.all.pred",
        VoteAny => "vote.sync.any.pred",
        VoteSame => "vote.sync.uni.pred",
        Ballot => "vote.sync.ballot.b32",
    }
}

impl Writer<'_> {
    /// The kinds of intrinsic are told apart by how many results and operands they have.
    pub(super) fn gpu(&mut self, gpu: Gpu, results: &[ValueId], args: &[ValueId]) {
        let name = spelling(gpu);
        let Some(&result) = results.first() else {
            let barrier = self.operand(args[0]);
            emit!(self, "{name} {barrier};");
            // After a barrier, other threads' stores are visible.
            return self.effect(Effect::Store);
        };
        let to = self.register(result);
        match *args {
            // A shuffle.
            [mask, value, lane, bounds] => {
                let mask = self.operand(mask);
                let operands = self.operand_list(&[value, lane, bounds]);
                emit!(self, "{name} {to}, {operands}, {mask};");
            }
            // A vote, of which only a ballot gives a number and no predicate.
            [mask, condition] => {
                let mask = self.operand(mask);
                let condition = self.condition(condition);
                if gpu == Ballot {
                    return emit!(self, "{name} {to}, {condition}, {mask};");
                }
                let outcome = self.temporary_predicate();
                emit!(self, "{name} {outcome}, {condition}, {mask};");
                emit!(self, "selp.b32 {to}, 1, 0, {outcome};");
            }
            _ if gpu == ActiveLanes => emit!(self, "{name} {to};"),
            _ => emit!(self, "mov.u32 {to}, {name};"),
        }
    }
}
