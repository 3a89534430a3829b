//! Builds a function's pool of read-only data: float constants and jump tables.
//!
//! Invariant: each item is aligned to its size, and equal constants share one copy.

use ir_core::finished::{Chunk, Function};
use ir_core::{BlockId, Relocation, RelocationKind, RelocationTarget};
use rustc_hash::FxHashMap;

/// The base-2 logarithm of the size of a jump table's entry.
pub(crate) const TABLE_ENTRY_SHIFT: u8 = 2;
const TABLE_ENTRY_SIZE: usize = 1 << TABLE_ENTRY_SHIFT;

#[derive(Default)]
pub(super) struct Pool {
    chunk: Chunk,
    /// The offset of each constant.
    constants: FxHashMap<Constant, u32>,
    /// The block that each of the chunk's relocations refers to. All are entries of jump tables.
    table_targets: Vec<BlockId>,
}

#[derive(PartialEq, Eq, Hash)]
struct Constant {
    bits: u128,
    size: usize,
}

impl Pool {
    /// Adds a constant, zero-extended to `size` bytes, and returns its offset.
    pub(super) fn constant(&mut self, bits: u128, size: usize) -> u32 {
        let bytes = &mut self.chunk.bytes;
        let append = || {
            let offset = bytes.len().next_multiple_of(size);
            bytes.resize(offset, 0);
            bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
            offset as u32
        };
        let entry = self.constants.entry(Constant { bits, size });
        *entry.or_insert_with(append)
    }

    /// Adds a jump table and returns its offset. Each entry is the signed 32-bit distance from
    /// the start of the table to a block.
    pub(super) fn jump_table(&mut self, targets: impl Iterator<Item = BlockId>) -> u32 {
        let start = self.chunk.bytes.len().next_multiple_of(TABLE_ENTRY_SIZE);
        for (index, target) in targets.enumerate() {
            let offset_in_table = index * TABLE_ENTRY_SIZE;
            let offset = start + offset_in_table;
            // The relocation counts from the entry, and the addend makes up the difference.
            self.chunk.relocations.push(Relocation {
                offset: offset as u64,
                kind: RelocationKind::Relative32,
                target: RelocationTarget::Code,
                addend: offset_in_table as i64,
            });
            self.table_targets.push(target);
            self.chunk.bytes.resize(offset + TABLE_ENTRY_SIZE, 0);
        }
        start as u32
    }

    /// Completes the jump tables, once relaxation has fixed the offsets of the function's blocks.
    pub(super) fn finish(mut self, function: &Function) -> Chunk {
        for (relocation, block) in self.chunk.relocations.iter_mut().zip(self.table_targets) {
            relocation.addend += i64::from(function.start_of(block));
        }
        self.chunk
    }
}
