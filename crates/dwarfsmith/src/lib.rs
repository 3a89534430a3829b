//! A compiler backend whose optimised code can be debugged.
//!
//! It takes LLVM IR text or `.dsir` text, and makes an object file with DWARF.
//!
//! ```
//! let text = "define i32 @answer() { ret i32 42 }";
//! let object = dwarfsmith::compile(text, &dwarfsmith::Options::default())?;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), dwarfsmith::Error>(())
//! ```
//!
//! Functions are compiled in parallel, on the current rayon thread pool.

#![warn(missing_docs)]

mod error;
mod options;
mod pipeline;

pub use error::Error;
pub use options::{DwarfVersion, Options, Pass};

/// Compiles LLVM IR text, or `.dsir` text, to the bytes of an object file for the target that it names.
pub fn compile(text: &str, options: &Options) -> Result<Vec<u8>, Error> {
    pipeline::read(text).and_then(|module| pipeline::compile(module, options)).map_err(Error::from_input)
}

/// Compiles as far as `pass`, and returns the module as `.dsir` text.
pub fn print_after(text: &str, pass: Pass, options: &Options) -> Result<String, Error> {
    let module = pipeline::read(text).and_then(|module| pipeline::run_until(module, pass, options));
    module.map(|module| ir_text::print(&module)).map_err(Error::from_input)
}
