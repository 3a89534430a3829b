//! Finds what may be the return addresses of the calling thread.
//!
//! Like a conservative garbage collector, this takes any word on the stack for one. An unwinder
//! would be exact, but would crash in a function whose client gave it no true unwind rules.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

/// How many bytes of the stack are read, unless its memory ends sooner.
const DEPTH: u64 = 1 << 18;

/// The words of the stack, from the innermost frame outwards. A system that does not let a process
/// read its memory as a file gives none.
pub(super) fn words() -> Vec<u64> {
    let innermost = 0u64;
    let start = (&raw const innermost).addr() as u64;
    let mut bytes = Vec::new();
    if cfg!(target_os = "linux")
        && let Ok(mut memory) = File::open("/proc/self/mem")
        && memory.seek(SeekFrom::Start(start)).is_ok()
    {
        // The end of the stack's memory is an error, after which `bytes` has all that came before.
        let _ = memory.take(DEPTH).read_to_end(&mut bytes);
    }
    let (words, _) = bytes.as_chunks();
    words.iter().copied().map(u64::from_ne_bytes).collect()
}
