//! A compiler backend and DWARF writer for debugging optimised code.
//!
//! Make a [`Module`] for a [`Target`], and describe the source's types, scopes and variables on it.
//! [`Module::add_member`], [`Module::set_parent`] and [`Module::set_attribute`] add namespaces,
//! methods, generics and the like. Then add each function with the builder that suits what you
//! have:
//!
//! | You have | Use | dwarfsmith works out |
//! |---|---|---|
//! | A front end | `SsaBuilder`, or `Module::parse` for LLVM IR | Machine code, and all below |
//! | x86-64 or AArch64 code | [`CodeBuilder::set_decoding`] | Its effects, and all below |
//! | Machine code, and its effects | [`CodeBuilder`] | Locations, call sites and unwind tables |
//! | Machine code, and its variables' locations | [`RangeBuilder`] | Only the DWARF encoding |
//!
//! Finally, write [a whole object](Module::write_object), [only the debug
//! sections](Module::write_sections), or [an image for a JIT](Module::write_image). No thread is
//! started unless [`Options::threads`] asks for that. Called within a rayon pool, the library uses
//! that pool's threads.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `jit` | `Registration`, `Jitdump` and `Module::load`, for code in memory |
//! | `ssa` | `SsaBuilder` and the code generator |
//! | `text` | `Module::parse` and `Module::print_after`, and the feature `ssa` |
//! | `validate-wasm` | Validation of your own Wasm code under [`Options::verify`] |
//! | `compression` | `Options::compression`, with the libraries for zlib and Zstandard |
//! | `command` | The `dwarfsmith` command, and the features `compression`, `text` and `validate-wasm` |
//!
//! `command` is on by default, so turn default features off when you use this crate as a library.

#![warn(missing_docs)]

#[cfg(feature = "ssa")]
mod assembler;
mod build;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
#[cfg(feature = "compression")]
mod compression;
mod error;
#[cfg(feature = "jit")]
mod jit;
#[cfg(feature = "ssa")]
mod marked_calls;
mod module;
mod options;
mod output;
mod pipeline;
mod source;
mod symbols;
mod target;
#[cfg(feature = "text")]
mod text;
mod timings;
mod value;
mod wasm;
mod write;

#[cfg(feature = "ssa")]
pub use build::{
    Atomic, Checked, Clause, Definition, FrameOption, Inlining, Intrinsic, Layout, Local, Math,
    Order, Signature, SsaBuilder,
};
pub use build::{Builder, Call, CodeBuilder, Instruction, Location, RangeBuilder};
#[cfg(feature = "compression")]
pub use compression::Compression;
pub use error::{Error, ErrorKind};
#[cfg(feature = "jit")]
pub use jit::Registration;
#[cfg(all(feature = "jit", target_os = "linux", target_pointer_width = "64"))]
pub use jit::{Jitdump, LoadedModule, process_symbol};
pub use module::{Contents, Linkage, Module, Symbol};
pub use options::{DwarfVersion, Options, Pass};
pub use output::{Relocation, RelocationTarget, Section, SplitObject};
pub use source::{
    ArrayBound, Attribute, AttributeValue, Dimension, Encoding, Entity, File, InlinedCall, Label,
    Member, Modifier, Position, Scope, SourceType, TypeExpression, Variable,
};
pub use symbols::{TlsModel, Visibility};
pub use target::{Architecture, Convention, ConventionId, FrameBase, Place, Register, Target};
pub use value::{Block, Conversion, Op, Type, Value};
pub use wasm::WasmGlobal;

/// Has rustdoc compile the first example of each guide.
#[cfg(all(doctest, feature = "ssa"))]
#[doc = include_str!("../../../docs/ssa-builder.md")]
#[doc = include_str!("../../../docs/own-code.md")]
struct Guides;
