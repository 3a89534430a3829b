//! A compiler backend whose optimised code can be debugged.
//!
//! Make a [`Module`] for a [`Target`], describe the source's types, scopes and variables on it, and add each function
//! in the way that suits what you have:
//!
//! | You have | Use | dwarfsmith works out |
//! |---|---|---|
//! | A front end | `SsaBuilder`, or `Module::parse` for LLVM IR | The machine code, and all below |
//! | Machine code, and what each instruction does | [`CodeBuilder`] | Locations, call sites and unwind tables |
//! | Machine code, and where its variables are | [`RangeBuilder`] | Only how to say that in DWARF |
//!
//! Then take [a whole object](Module::write_object), [just the debug sections](Module::write_sections), or
//! [an image for a JIT](Module::write_image). Functions are compiled in parallel, on the current rayon thread pool.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `jit` | `Registration`, which tells debuggers of an image |
//! | `ssa` | `SsaBuilder` and the code generator |
//! | `text` | That, and `Module::parse` and `Module::print_after` |
//! | `command` | Those, and the `dwarfsmith` command. It is the default, so a library turns default features off |

#![warn(missing_docs)]

mod build;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod error;
#[cfg(feature = "jit")]
mod jit;
mod module;
mod options;
mod output;
mod pipeline;
mod source;
mod target;
#[cfg(feature = "text")]
mod text;
mod timings;
mod value;

pub use build::{Builder, Call, CodeBuilder, Instruction, Location, RangeBuilder};
#[cfg(feature = "ssa")]
pub use build::{Local, SsaBuilder};
pub use error::{Error, ErrorKind};
#[cfg(feature = "jit")]
pub use jit::Registration;
pub use module::{Contents, Linkage, Module, Symbol};
pub use options::{DwarfVersion, Options, Pass};
pub use output::{Relocation, RelocationTarget, Section};
pub use source::{Encoding, File, InlinedCall, Position, Scope, SourceType, Variable};
pub use target::{Architecture, Convention, ConventionId, FrameBase, Place, Register, Target};
pub use value::{Block, Conversion, Op, Type, Value};
