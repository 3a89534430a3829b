//! Makes code in memory known to the tools that look at a running program.
//!
//! Everything is read from the code's `image`. `batches` decides which images to `merge` before
//! they go on the list that `debuggers` watch, and looks at the `stack` for that. The rest is in
//! `linux`.

mod batches;
mod debuggers;
mod image;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod linux;
mod merge;
mod stack;

use std::fmt;

use self::batches::Member;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub use self::linux::{Jitdump, LoadedModule, process_symbol};

/// Makes the code of an [image](crate::Module::write_image) known to gdb, to lldb and to the
/// program's unwinder, until this is dropped.
///
/// On 64-bit Linux, a backtrace, a C++ exception or a Rust panic can then pass through the code. The
/// unwinder trusts the image, so its addresses and unwind rules must be true. It stops at a function
/// that was given no rules. Drop this before you free the code, and only when no thread is running
/// that.
///
/// Registrations are cheap enough to have one for each function, since debuggers are given them in
/// batches. An image for another machine, or one that dwarfsmith did not write, goes only to
/// debuggers, and as it is.
///
/// The feature `jit` defines the two symbols of gdb's JIT interface. If another crate in your
/// program defines them, leave the feature off and give the image to that crate.
#[must_use = "debuggers and the unwinder forget the code when it is dropped"]
pub struct Registration {
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    _tables: linux::UnwindTables,
    member: Member,
}

impl Registration {
    /// Registers an image, and notifies any debugger that is attached.
    pub fn new(image: Vec<u8>) -> Self {
        Self {
            #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
            _tables: linux::UnwindTables::register(&image, linux::Origin::Client),
            member: Member::new(image),
        }
    }
}

// The released API spells out the next three impls, although the fields alone would do their work.
// SAFETY: the assertion below shows that the fields are `Send` and `Sync`.
#[allow(unsafe_code, reason = "the released API has this impl")]
unsafe impl Send for Registration {}
// SAFETY: as for `Send`.
#[allow(unsafe_code, reason = "the released API has this impl")]
unsafe impl Sync for Registration {}

impl Drop for Registration {
    fn drop(&mut self) {}
}

const _: () = {
    const fn is_thread_safe<T: Send + Sync>() {}
    is_thread_safe::<Member>();
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    is_thread_safe::<linux::UnwindTables>();
};

impl fmt::Debug for Registration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Registration");
        fields.field("image_size", &self.member.image().len());
        fields.finish_non_exhaustive()
    }
}
