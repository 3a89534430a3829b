//! What a JIT needs of 64-bit Linux.
//!
//! `unwinder` hands an image's `frames` to the program's own unwinder. `jitdump` writes them for
//! perf, with the code and its `lines`. `load` compiles a module into `memory`.

mod frames;
mod jitdump;
mod lines;
mod load;
mod memory;
mod unwinder;

pub use self::jitdump::Jitdump;
pub use self::load::{LoadedModule, process_symbol};
pub(super) use self::unwinder::{Origin, UnwindTables};
