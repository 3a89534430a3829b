//! The intrinsics of a GPU, which runs a *grid* of *blocks* of threads, a *warp* of *lanes* at a
//! time.

use crate::Type;

keywords! {
    /// A GPU intrinsic. One that works across a warp first takes a mask of the lanes that take
    /// part.
    Gpu {
        ThreadX = "thread_x",
        ThreadY = "thread_y",
        ThreadZ = "thread_z",
        BlockX = "block_x",
        BlockY = "block_y",
        BlockZ = "block_z",
        BlockSizeX = "block_size_x",
        BlockSizeY = "block_size_y",
        BlockSizeZ = "block_size_z",
        GridSizeX = "grid_size_x",
        GridSizeY = "grid_size_y",
        GridSizeZ = "grid_size_z",
        Lane = "lane",
        WarpSize = "warp_size",
        ActiveLanes = "active_lanes",
        /// Takes a barrier's number, and waits there for all threads of the block.
        Barrier = "barrier",
        WarpBarrier = "warp_barrier",
        /// Takes a value, a lane and the bounds of its segment, and gives that lane's value.
        Shuffle = "shuffle",
        /// Like `shuffle`, but it takes how far below its own the source lane is.
        ShuffleUp = "shuffle_up",
        ShuffleDown = "shuffle_down",
        ShuffleXor = "shuffle_xor",
        VoteAll = "vote_all",
        VoteAny = "vote_any",
        VoteSame = "vote_same",
        /// Gives each lane's condition as one bit.
        Ballot = "ballot",
    }
}

impl Gpu {
    /// The types of the intrinsic's results, and then those of its arguments.
    pub fn signature(self) -> (&'static [Type], &'static [Type]) {
        use Gpu::*;
        const WORD: Type = Type::I32;
        match self {
            Barrier | WarpBarrier => (&[], &[WORD]),
            Shuffle | ShuffleUp | ShuffleDown | ShuffleXor => (&[WORD], &[WORD; 4]),
            VoteAll | VoteAny | VoteSame => (&[Type::BOOL], &[WORD, Type::BOOL]),
            Ballot => (&[WORD], &[WORD, Type::BOOL]),
            _ => (&[WORD], &[]),
        }
    }
}
