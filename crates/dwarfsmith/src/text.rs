//! Modules as text.

use crate::{Error, ErrorKind, Module, Options, Pass, pipeline};

/// # Text
impl Module {
    /// Reads LLVM IR text, or `.dsir` text if its first word is `dsir`. The text names the target.
    ///
    /// ```
    /// let module = dwarfsmith::Module::parse("define i32 @answer() { ret i32 42 }")?;
    /// let object = module.write_object(&dwarfsmith::Options::default())?;
    /// assert!(object.starts_with(b"\x7fELF"));
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with(';')).unwrap_or_default();
        let inner = if first.starts_with("dsir") { ir_text::parse(text) } else { llvm_import::import(text) };
        Ok(Self { inner: inner.map_err(Error::of(ErrorKind::Text))?, given: Default::default() })
    }

    /// Compiles as far as `pass`, and returns the module as `.dsir` text, which has no form for ready ranges.
    pub fn print_after(self, pass: Pass, options: &Options) -> Result<String, Error> {
        if !self.given.is_empty() {
            return Err(Error::new(ErrorKind::Output, "a function with ready ranges cannot be printed"));
        }
        Ok(ir_text::print(&pipeline::run_until(self.inner, pass, options)?))
    }
}
