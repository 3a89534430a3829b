//! The list of images that debuggers watch, as the chapter "JIT Compilation Interface" of gdb's manual lays it out.

#![allow(
    unsafe_code,
    reason = "a debugger finds the list by its name, and follows its pointers"
)]

use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, PoisonError};

/// Makes an [image](crate::Module::write_image) known to gdb and lldb until this is dropped.
///
/// The feature `jit` defines the interface's two symbols. Leave it off if another crate of your program does, and give
/// the image to that one.
#[derive(Debug)]
#[must_use = "debuggers forget the code when it is dropped"]
pub struct Registration {
    entry: NonNull<Entry>,
    _image: Vec<u8>,
}

// SAFETY: the entry is touched only under `TURN`.
unsafe impl Send for Registration {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Registration {}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    image: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

static TURN: Mutex<()> = Mutex::new(());

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor = Descriptor {
    version: 1,
    action: 0,
    relevant: null_mut(),
    first: null_mut(),
};

/// A debugger keeps a breakpoint here.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

/// Changes the list, and tells the debugger.
fn announce(action: u32, relevant: *mut Entry, relink: impl FnOnce(&mut *mut Entry)) {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: it is our turn.
    unsafe {
        let mut first = __jit_debug_descriptor.first;
        relink(&mut first);
        __jit_debug_descriptor = Descriptor {
            version: 1,
            action,
            relevant,
            first,
        };
    }
    __jit_debug_register_code();
}

impl Registration {
    /// Adds an image to the list.
    pub fn new(image: Vec<u8>) -> Self {
        let entry = Entry {
            next: null_mut(),
            previous: null_mut(),
            image: image.as_ptr(),
            size: image.len() as u64,
        };
        let entry = NonNull::from(Box::leak(Box::new(entry)));
        // SAFETY: each entry on the list is alive.
        announce(REGISTER, entry.as_ptr(), |first| unsafe {
            if let Some(old) = first.as_mut() {
                old.previous = entry.as_ptr();
            }
            (*entry.as_ptr()).next = std::mem::replace(first, entry.as_ptr());
        });
        Self {
            entry,
            _image: image,
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: each entry on the list is alive.
        announce(UNREGISTER, self.entry.as_ptr(), |first| unsafe {
            let Entry { next, previous, .. } = *self.entry.as_ptr();
            *previous
                .as_mut()
                .map_or(first, |previous| &mut previous.next) = next;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        });
        // SAFETY: it came from a box, and is off the list.
        drop(unsafe { Box::from_raw(self.entry.as_ptr()) });
    }
}
