//! Code in SSA form, with block parameters for phis.
//!
//! Invariant: every value that an instruction, terminator or edge uses is a constant, or is defined
//! by a parameter or instruction that dominates the use, or is a copy of such a value.

mod block;
mod builder;
mod call;
mod function;
mod gpu;
mod inst;
mod lanes;
mod math;
mod memory;
mod overflow;
mod promise;
mod scalars;
mod size;
mod va_arg;
mod vectors;
mod verify;
mod x87;

pub use block::{Block, Case, Terminator};
pub use builder::Builder;
pub use call::{Call, Passing, Signature, TailCall};
pub use function::Function;
pub use gpu::Gpu;
pub use inst::{Inst, Intrinsic, Opcode};
pub use lanes::LaneLayout;
pub use math::Math;
pub use memory::{Access, Atomic, Order, Space, Threads};
pub use overflow::Overflowing;
pub use promise::{ArgumentSet, CallPromise, Promise, Unaliased};
pub use scalars::ScalarCode;
pub use size::SizeLimit;
pub use verify::{verify, verify_naming_lines};
pub use x87::X87;
