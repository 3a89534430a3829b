//! The command's allocator, which treats running out of memory as an error like any other.
//!
//! Rust would abort, and leave temporary files behind and make's tokens unreturned.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::io::{self, Write};
use std::process;
use std::sync::Mutex;

use mimalloc::MiMalloc;

use super::cleanup;

/// mimalloc, except that a failure ends the process with a message and status 1.
pub struct Allocator;

// SAFETY: each call goes to mimalloc unchanged, and its result comes back unchanged or not at all.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        or_exit(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exit_without_memory();
    }
    block
}

#[cold]
fn exit_without_memory() -> ! {
    /// The first thread to fail keeps this, so that no other exits before the cleanup is done.
    static EXITING: Mutex<()> = Mutex::new(());
    thread_local! {
        static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
    }
    // The cleanup may itself run out of memory.
    if HAS_FAILED.replace(true) {
        process::exit(1);
    }
    let _exiting = EXITING.lock();
    let _ = io::stderr().write_all(b"error: out of memory\n");
    cleanup::release_before_exit();
    process::exit(1)
}
