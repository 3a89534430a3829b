//! Internal: use it through `dwarfsmith`. Finds what x86-64 and AArch64 instructions do from their
//! bytes, either to check a description of them or to supply one.
//!
//! # Stages
//!
//! 1. `x86_64` and `aarch64` turn bytes into an `Instruction`: its writes, and where control goes.
//!    Nothing else here knows an opcode.
//! 2. `listing` decodes all that control can reach from the entry. Other bytes are data.
//! 3. `frame` follows the stack pointer, the frame pointer and the caller's registers.
//! 4. `check` compares all that with what a client has said, or `supply` makes effects of it.
//!    `observe` only reports it, for Windows' unwind table.

mod aarch64;
mod check;
mod frame;
mod instruction;
mod listing;
mod machine;
mod observe;
mod outline;
mod split;
mod supply;
mod x86_64;

pub use check::{check_effects, check_ranges};
pub use observe::{Description, observe};
pub use split::{instruction_align, split_instructions};
pub use supply::supply_effects;
