//! Gives unwind tables to the unwinder that the program was linked with.
//!
//! Both of the usual ones have `__register_frame`, which takes an FDE. LLVM's libunwind reads only
//! that. libgcc reads on to the end of the table, and takes the table to cover all addresses from
//! its first function to its last. So each *run* of functions with no room for other code between
//! them gets a table of its own.

#![allow(unsafe_code, reason = "the unwinder has only a C interface")]

use super::frames::{self, Frame, TERMINATOR};
use crate::jit::image::Image;

unsafe extern "C" {
    fn __register_frame(fde: *const u8);
    fn __deregister_frame(fde: *const u8);
    fn _Unwind_Find_FDE(address: usize, bases: *mut [usize; 3]) -> *const u8;
}

/// A gap before a function is taken for padding if it only leads to this alignment.
const FUNCTION_ALIGN: u64 = 16;

/// Who has put the code of an image in memory.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::jit) enum Origin {
    /// Other code may lie between the functions. A function without unwind rules is left out: it may
    /// have a frame that the client has not described, in which the unwinder would crash.
    Client,
    /// The functions lie together.
    Loader,
}

/// The unwinder knows an image's functions until this is dropped.
#[derive(Default)]
pub(in crate::jit) struct UnwindTables {
    /// The tables, end to end. They do not change once any is registered.
    bytes: Vec<u8>,
    /// The offsets of the FDEs that were given to the unwinder.
    registered: Vec<usize>,
}

impl UnwindTables {
    /// Registers nothing unless the image is one of ours, for this machine.
    pub(in crate::jit) fn register(image: &[u8], origin: Origin) -> Self {
        let frames = Image::parse(image).and_then(|image| frames::read(&image));
        let frames = frames.unwrap_or_default();
        let is_one_run = |a: &Frame, b: &Frame| origin == Origin::Loader || adjoin(a, b);
        let is_trusted = |frame: &&Frame| origin == Origin::Loader || frame.has_rules();

        let mut tables = Self::default();
        let mut runs = Vec::new();
        for run in frames.chunk_by(is_one_run) {
            let run = Vec::from_iter(run.iter().filter(is_trusted));
            if run.is_empty() {
                continue;
            }
            let offsets = run.iter().map(|frame| frame.append_to(&mut tables.bytes));
            let offsets = Vec::from_iter(offsets);
            tables.bytes.extend(TERMINATOR);
            runs.push((run, offsets));
        }
        for (run, offsets) in runs {
            tables.add(offsets[0]);
            // Which unwinder we have shows in whether it has read on.
            if run.get(1).is_some_and(|next| !is_known(next.code.start)) {
                offsets[1..].iter().for_each(|&offset| tables.add(offset));
            }
        }
        tables
    }

    fn add(&mut self, fde: usize) {
        // SAFETY: the FDE is in a table with a terminator, which stays as it is until we deregister
        // it.
        unsafe { __register_frame(self.bytes.as_ptr().add(fde)) };
        self.registered.push(fde);
    }
}

impl Drop for UnwindTables {
    fn drop(&mut self) {
        // libgcc finds the latest first.
        for &fde in self.registered.iter().rev() {
            // SAFETY: `add` has registered this FDE.
            unsafe { __deregister_frame(self.bytes.as_ptr().add(fde)) };
        }
    }
}

fn adjoin(first: &Frame, second: &Frame) -> bool {
    let end = first.code.end;
    let start = second.code.start;
    start == end || Some(start) == end.checked_next_multiple_of(FUNCTION_ALIGN)
}

fn is_known(address: u64) -> bool {
    let mut bases = [0; 3];
    // SAFETY: the address is only looked up, and `bases` has the layout of `dwarf_eh_bases`.
    let fde = unsafe { _Unwind_Find_FDE(address as usize, &raw mut bases) };
    !fde.is_null()
}
