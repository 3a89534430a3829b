//! The list of images that debuggers watch, as the chapter "JIT Compilation Interface" of gdb's
//! manual lays it out.
//!
//! Invariant: every entry on the list belongs to a live [`Listing`], and the descriptor and
//! the entries are touched only while `LIST_LOCK` is held.

#![allow(
    unsafe_code,
    reason = "a debugger finds the list by its name, and follows its pointers"
)]

use std::ptr::{NonNull, null_mut};
use std::sync::{Arc, Mutex, PoisonError};

/// Keeps an image on the list until this is dropped.
pub(super) struct Listing {
    entry: NonNull<Entry>,
    /// This owns the bytes that the entry points to.
    _image: Arc<Vec<u8>>,
}

// SAFETY: the entry is touched only while `LIST_LOCK` is held.
unsafe impl Send for Listing {}

/// A node of the doubly linked list, which gdb calls `jit_code_entry`.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    image: *const u8,
    size: u64,
}

/// The head of the list and its latest change, which gdb calls `jit_descriptor`.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    /// The entry that the action applies to.
    relevant: *mut Entry,
    first: *mut Entry,
}

/// A change to the list, which gdb calls `jit_actions_t`.
#[repr(u32)]
enum Action {
    None = 0,
    Register = 1,
    Unregister = 2,
}

const INTERFACE_VERSION: u32 = 1;

static LIST_LOCK: Mutex<()> = Mutex::new(());

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor = Descriptor {
    version: INTERFACE_VERSION,
    action: Action::None,
    relevant: null_mut(),
    first: null_mut(),
};

/// A debugger keeps a breakpoint here, and reads the descriptor when it is hit.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // This keeps the optimiser from removing the call, or the writes before it.
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

/// Changes the list and tells the debugger. `relink` is given the pointer to the first entry.
fn update_list(action: Action, relevant: *mut Entry, relink: impl FnOnce(&mut *mut Entry)) {
    let _guard = LIST_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the lock is held.
    unsafe {
        let mut first = __jit_debug_descriptor.first;
        relink(&mut first);
        __jit_debug_descriptor = Descriptor {
            version: INTERFACE_VERSION,
            action,
            relevant,
            first,
        };
    }
    __jit_debug_register_code();
}

impl Listing {
    /// Lists an image, and notifies any debugger that is attached.
    pub(super) fn new(image: Arc<Vec<u8>>) -> Self {
        let entry = Box::new(Entry {
            next: null_mut(),
            previous: null_mut(),
            image: image.as_ptr(),
            size: image.len() as u64,
        });
        let entry = NonNull::from(Box::leak(entry));
        let new_first = entry.as_ptr();
        // SAFETY: the new entry and each one on the list are alive, and the lock is held.
        update_list(Action::Register, new_first, |first| unsafe {
            if let Some(old_first) = first.as_mut() {
                old_first.previous = new_first;
            }
            (*new_first).next = *first;
            *first = new_first;
        });
        Self {
            entry,
            _image: image,
        }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let entry = self.entry.as_ptr();
        // SAFETY: each entry on the list is alive, and the lock is held.
        update_list(Action::Unregister, entry, |first| unsafe {
            let Entry { next, previous, .. } = *entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => *first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        });
        // SAFETY: the entry came from a box, and is off the list.
        drop(unsafe { Box::from_raw(entry) });
    }
}
