//! The pages that hold a loaded module.
//!
//! Invariant: no page is ever both writable and executable.

#![allow(unsafe_code, reason = "memmap2 protects only whole mappings")]

use std::io;

use dwarf_writer::{Access, Segment};
use memmap2::MmapMut;

/// Zeroed pages, which are freed when this is dropped.
#[derive(Debug)]
pub(super) struct Memory {
    map: MmapMut,
    /// The number of bytes that are skipped for the sake of alignment.
    padding: usize,
}

pub(super) fn page_size() -> u64 {
    // SAFETY: the call only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

impl Memory {
    /// `align` is a multiple of the size of a page.
    pub(super) fn new(size: u64, align: u64) -> io::Result<Self> {
        let map = MmapMut::map_anon((size + align - page_size()) as usize)?;
        let start = map.as_ptr().addr();
        let padding = start.next_multiple_of(align as usize) - start;
        Ok(Self { map, padding })
    }

    pub(super) fn address(&self) -> u64 {
        (self.map.as_ptr().expose_provenance() + self.padding) as u64
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        &mut self.map[self.padding..]
    }

    /// Leaves each segment only the access that it needs.
    pub(super) fn protect(mut self, segments: &[Segment]) -> io::Result<Protected> {
        let start = self.bytes().as_mut_ptr();
        for Segment { access, range } in segments {
            let protection = match access {
                Access::Execute => libc::PROT_READ | libc::PROT_EXEC,
                Access::ReadOnly => libc::PROT_READ,
                Access::Write => continue,
            };
            let pages = start.wrapping_add(range.start as usize);
            let size = (range.end - range.start) as usize;
            if *access == Access::Execute {
                flush_instruction_cache(pages, size);
            }
            // SAFETY: the pages are ours, and `Protected` makes no reference to them.
            if unsafe { libc::mprotect(pages.cast(), size, protection) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(Protected { _map: self.map })
    }
}

/// Pages that only the loaded code touches. They are freed when this is dropped.
#[derive(Debug)]
pub(super) struct Protected {
    _map: MmapMut,
}

/// Makes the processor fetch the instructions that were just written to our own pages.
fn flush_instruction_cache(start: *mut u8, size: usize) {
    unsafe extern "C" {
        fn __clear_cache(start: *mut u8, end: *mut u8);
    }
    // x86-64 keeps its caches coherent.
    if cfg!(not(target_arch = "x86_64")) {
        // SAFETY: the range is mapped, and its contents do not change.
        unsafe { __clear_cache(start, start.wrapping_add(size)) };
    }
}
