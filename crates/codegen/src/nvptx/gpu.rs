//! Thread indices, barriers, and what the lanes of a warp do together.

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
    pub(super) fn gpu(&mut self, gpu: Gpu, results: &[ValueId], args: &[ValueId]) {
        let word = spelling(gpu);
        let Some(to) = results.first().map(|&result| self.register(result)) else {
            let which = self.operand(args[0]);
            emit!(self, "{word} {which};");
            return self.effect(Effect::Store);
        };
        match *args {
            [mask, value, lane, bounds] => {
                let [mask, value, lane, bounds] =
                    [mask, value, lane, bounds].map(|arg| self.operand(arg));
                emit!(self, "{word} {to}, {value}, {lane}, {bounds}, {mask};");
            }
            [mask, condition] => {
                let (mask, condition) = (self.operand(mask), self.condition(condition));
                let answer = if gpu == Ballot { to } else { self.predicate() };
                emit!(self, "{word} {answer}, {condition}, {mask};");
                if answer != to {
                    emit!(self, "selp.b32 {to}, 1, 0, {answer};");
                }
            }
            _ if gpu == ActiveLanes => emit!(self, "{word} {to};"),
            _ => emit!(self, "mov.u32 {to}, {word};"),
        }
    }
}
