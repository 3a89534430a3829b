//! The formats in which debug sections can be compressed.
//!
//! A section is cut into *shards*, which are compressed on their own and so in parallel.
//!
//! Invariant: the cuts depend only on the section's size, so the bytes do not depend on the number
//! of threads.

use dwarf_writer::Compressor;
use ir_core::parallel;
use zlib_rs::adler32::adler32;
use zlib_rs::{Deflate, DeflateFlush, compress_bound};

/// A shard cannot refer to the one before it. At this size that costs about 1% of the result.
const SHARD_SIZE: usize = 1 << 20;

const ZLIB_LEVEL: i32 = 4;
const ZLIB_WINDOW_BITS: u8 = 15;
/// Says that deflate with this window follows (RFC 1950, section 2.2).
const ZLIB_HEADER: [u8; 2] = [0x78, 0x5e];
/// A last block of deflate that is empty (RFC 1951, section 3.2.3).
const LAST_BLOCK: [u8; 2] = [0x03, 0x00];
/// What a flush may add to the library's bound: an empty block, after the bits that fill a byte.
const FLUSH_SIZE: usize = 6;
const ADLER32_START: u32 = 1;

/// A format for compressed debug sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// zlib, which all linkers and debuggers read.
    Zlib,
    /// Zstandard, which is faster. It needs binutils 2.40, gdb 13 or LLVM 16.
    Zstd,
}

impl Compression {
    pub(crate) fn compressor(self) -> Compressor {
        match self {
            Self::Zlib => Compressor::Zlib(zlib),
            Self::Zstd => Compressor::Zstd(zstd),
        }
    }
}

fn compress_shards(bytes: &[u8], compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let shards: Vec<_> = bytes.chunks(SHARD_SIZE).collect();
    parallel::map(&shards, |shard| compress(shard)).concat()
}

/// One zlib stream, since readers stop at the end of the first.
fn zlib(bytes: &[u8]) -> Vec<u8> {
    let blocks = compress_shards(bytes, deflate);
    let checksum = adler32(ADLER32_START, bytes).to_be_bytes();
    [&ZLIB_HEADER[..], &blocks, &LAST_BLOCK, &checksum].concat()
}

/// Blocks of deflate that end at a whole byte, so that those of another shard can follow them.
fn deflate(shard: &[u8]) -> Vec<u8> {
    let has_header = false;
    let mut stream = Deflate::new(ZLIB_LEVEL, has_header, ZLIB_WINDOW_BITS);
    let mut blocks = vec![0; compress_bound(shard.len()) + FLUSH_SIZE];
    let status = stream.compress(shard, &mut blocks, DeflateFlush::SyncFlush);
    status.expect("a new stream takes any bytes");
    let size = stream.total_out() as usize;
    assert!(size < blocks.len(), "a shard fits within its bound");
    blocks.truncate(size);
    blocks
}

/// One frame for each shard. Zstandard data is any number of frames (RFC 8878, section 3).
fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_shards(bytes, |shard| {
        let frame = zstd::bulk::compress(shard, zstd::DEFAULT_COMPRESSION_LEVEL);
        frame.expect("the level is valid, and the library sizes the buffer")
    })
}
