//! Internal: use it through `dwarfsmith`. Reads and writes every stage of the IR as `.dsir` text.
//!
//! `docs/dsir.md` defines the format. Each file under `syntax` has one topic, with the parsing and
//! the printing of each construct side by side.
//!
//! Invariant: parsing builds exactly what is written, and simplifies nothing. Printing loses only
//! the numbering of values and positions, the order of a switch's cases, and what nothing refers
//! to.

mod lexer;
mod parser;
mod printer;
mod syntax;
mod tokens;

use ir_core::{Error, Module};

/// The newest version of the format that we read, and the one that we write.
const VERSION: u32 = 1;

/// Reads a module, but does not verify it. An error has the offset of its cause in `text`.
pub fn parse(text: &str) -> Result<Module, Error> {
    syntax::parse_module(text)
}

/// Writes a module as text that [`parse`] reads back.
pub fn print(module: &Module) -> String {
    syntax::print_module(module)
}
