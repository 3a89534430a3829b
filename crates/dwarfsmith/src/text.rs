//! Reads modules from LLVM IR or `.dsir` text, and prints them as `.dsir`.

use crate::{Error, ErrorKind, Module, Options, Pass, pipeline};

/// Some editors put this character at the start of a UTF-8 file. It is no part of the text.
pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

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
        let inner = parse(text).map_err(Error::of(ErrorKind::Text))?;
        Ok(Self {
            inner,
            given: Default::default(),
            description: Default::default(),
            symbols: Default::default(),
        })
    }

    /// Compiles as far as `pass`, and returns the module as `.dsir` text.
    ///
    /// This fails if a function came from a [`RangeBuilder`](crate::RangeBuilder), because `.dsir`
    /// has no form for location ranges.
    pub fn print_after(mut self, pass: Pass, options: &Options) -> Result<String, Error> {
        if !self.given.is_empty() {
            let message = "a function with ready ranges cannot be printed";
            return Err(Error::new(ErrorKind::Output, message));
        }
        self.complete_source(options)?;
        let module =
            pipeline::with_threads(options, || pipeline::run_until(self.inner, pass, options))?;
        Ok(ir_text::print(&module))
    }
}

/// Chooses the parser by the first line that is neither blank nor a comment.
fn parse(text: &str) -> Result<ir_core::Module, ir_core::Error> {
    // A comment would run on past such a line end, and silently take the code after it.
    if let Some(offset) = find_bare_carriage_return(text) {
        let message = "this line ends in a bare CR: save the file with LF or CRLF line ends";
        return Err(ir_core::Error::at(offset, message));
    }
    let Some(first_line) = first_line_of_code(text) else {
        let message = "the input is empty, or has only comments";
        return Err(ir_core::Error::at(0, message));
    };
    if first_line.starts_with("dsir") {
        ir_text::parse(text)
    } else {
        llvm_import::import(text)
    }
}

/// The offset of the first CR that has more text after it on what would be the same line.
fn find_bare_carriage_return(text: &str) -> Option<usize> {
    let is_bare = |&offset: &usize| {
        let next = text.as_bytes().get(offset + 1);
        !matches!(next, None | Some(b'\r' | b'\n'))
    };
    let mut offsets = text.match_indices('\r').map(|(offset, _)| offset);
    offsets.find(is_bare)
}

fn first_line_of_code(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let mut lines = text.lines().map(str::trim_start);
    lines.find(|line| !line.is_empty() && !line.starts_with(';'))
}
