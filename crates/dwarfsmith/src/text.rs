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
        Ok(Self {
            inner: parse(text).map_err(Error::of(ErrorKind::Text))?,
            given: Default::default(),
        })
    }

    /// Compiles as far as `pass`, and returns the module as `.dsir` text, which has no form for ready ranges.
    pub fn print_after(self, pass: Pass, options: &Options) -> Result<String, Error> {
        if !self.given.is_empty() {
            return Err(Error::new(
                ErrorKind::Output,
                "a function with ready ranges cannot be printed",
            ));
        }
        Ok(ir_text::print(&pipeline::run_until(
            self.inner, pass, options,
        )?))
    }
}

fn parse(text: &str) -> Result<ir_core::Module, ir_core::Error> {
    // A comment would run on past such a line end, and silently take the code after it.
    let is_bare = |&offset: &usize| {
        text.as_bytes()
            .get(offset + 1)
            .is_some_and(|next| !b"\r\n".contains(next))
    };
    if let Some(offset) = text
        .match_indices('\r')
        .map(|(offset, _)| offset)
        .find(is_bare)
    {
        return Err(ir_core::Error::at(
            offset,
            "this line ends in a bare CR: save the file with LF or CRLF line ends",
        ));
    }
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim_start);
    match lines.find(|line| !line.is_empty() && !line.starts_with(';')) {
        None => Err(ir_core::Error::at(
            0,
            "the input is empty, or has only comments",
        )),
        Some(first) if first.starts_with("dsir") => ir_text::parse(text),
        Some(_) => llvm_import::import(text),
    }
}
