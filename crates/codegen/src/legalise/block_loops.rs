//! Copies, moves or fills a block of any size without a call: one loop for its whole words, and
//! another for the bytes that are left.

use ir_core::Op::{Add, And, Mul, Ne, Sub, UGt};
use ir_core::ssa::{Access, Intrinsic, Terminator};
use ir_core::{Edge, Type, ValueId};

use super::bits::ONE_IN_EACH_BYTE;
use super::edit::{edge_with, split_block};
use super::legaliser::Legaliser;

const WORD: Type = Type::I64;

/// What the loops write.
#[derive(Clone, Copy)]
enum Source {
    /// A word, all of whose bytes are the same.
    Pattern(ValueId),
    /// The memory at an address.
    Memory(ValueId),
}

#[derive(Clone, Copy)]
struct Block {
    to: ValueId,
    source: Source,
    size: ValueId,
    /// For a move, whether it has to start at the end so as not to overwrite what it will read.
    is_backwards: Option<ValueId>,
}

impl Legaliser<'_, '_> {
    /// Expands a `MemCopy`, a `MemMove` or a `MemSet`.
    pub(super) fn block_loops(&mut self, intrinsic: Intrinsic, [to, source, size]: [ValueId; 3]) {
        let is_move = intrinsic == Intrinsic::MemMove;
        let block = Block {
            to,
            source: match intrinsic {
                Intrinsic::MemSet => Source::Pattern(self.repeat_byte(source)),
                _ => Source::Memory(source),
            },
            size,
            is_backwards: is_move.then(|| self.binary(UGt, to, source)),
        };
        let start = self.builder.constant(self.ty(size), 0);
        // The block may be too little aligned for words.
        let end_of_words = if self.needs_aligned_access() {
            start
        } else {
            self.builder
                .binary_with(And, size, -i64::from(WORD.bytes()))
        };
        self.block_loop(block, WORD, start, end_of_words);
        self.block_loop(block, Type::I8, end_of_words, size);
    }

    /// A word that has this byte in each of its own.
    pub(super) fn repeat_byte(&mut self, byte: ValueId) -> ValueId {
        let extended = self.builder.resize(byte, WORD, false);
        self.binary_with(Mul, extended, ONE_IN_EACH_BYTE)
    }

    /// Writes pieces of type `ty`, while the count of bytes that are done goes from `start` to `end`.
    fn block_loop(&mut self, block: Block, ty: Type, start: ValueId, end: ValueId) {
        if start == end {
            return;
        }
        let split = split_block(self.builder, [start]);
        let done = self.builder.add_param(split.middle, self.ty(start));
        let has_more = self.binary(Ne, done, end);
        let body = self.builder.add_block();
        let edges = [Edge::to(body), Edge::to(split.end)];
        self.builder.terminate(Terminator::Branch(has_more), edges);

        self.builder.block = body;
        let next = self.binary_with(Add, done, ty.bytes().into());
        let mut offset = done;
        if let Some(is_backwards) = block.is_backwards {
            let from_end = self.binary(Sub, block.size, next);
            offset = self.builder.select(is_backwards, from_end, done);
        }
        let piece = match block.source {
            Source::Pattern(word) => self.builder.resize(word, ty, false),
            Source::Memory(from) => {
                let address = self.binary(Add, from, offset);
                self.builder.load(ty, address, 0, Access::PLAIN)
            }
        };
        let address = self.binary(Add, block.to, offset);
        self.builder.store(piece, address, 0, Access::PLAIN);
        let back_edge = edge_with(split.middle, [next]);
        self.builder.terminate(Terminator::Jump, [back_edge]);
        self.builder.block = split.end;
    }
}
