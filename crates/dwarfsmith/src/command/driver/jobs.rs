//! The commands that `clang -###` lists. Each begins a line with a space, and has every word in double quotes.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;
use std::process::Command;

use bstr::{ByteSlice, ByteVec};

/// A program and its arguments. Those of clang's front end close with `-x LANGUAGE SOURCE`.
pub(super) struct Job(Vec<OsString>);

/// The jobs, and the other lines: the version, warnings and errors.
pub(super) fn parse(listing: &[u8]) -> (Vec<Job>, Vec<String>) {
    let (mut jobs, mut remarks, mut open) = (Vec::new(), Vec::new(), Vec::new());
    for line in listing.lines_with_terminator() {
        if open.is_empty() && !line.starts_with(b" \"") {
            remarks.push(line.trim_ascii_end().to_str_lossy().into_owned());
            continue;
        }
        // A word may hold a line break, and then its quote is still open.
        open.extend_from_slice(line);
        if let Some(words) = shlex::bytes::split(&open) {
            jobs.push(Job(words
                .into_iter()
                .filter_map(|word| word.into_os_string().ok())
                .collect()));
            open.clear();
        }
    }
    (jobs, remarks)
}

impl Job {
    pub(super) fn has(&self, option: &str) -> bool {
        self.0.iter().any(|word| word == option)
    }

    pub(super) fn front_end_options(&self) -> &[OsString] {
        if self.is_front_end() { &self.0 } else { &[] }
    }

    /// Whether it compiles source to something that is, or will be made into, an object.
    pub(super) fn generates_code(&self) -> bool {
        self.is_front_end()
            && (self.has("-emit-obj")
                || self.has("-S")
                || self.has("-flto=full")
                || self.has("-flto=thin"))
    }

    fn is_front_end(&self) -> bool {
        self.0.get(1).is_some_and(|word| word == "-cc1")
    }

    pub(super) fn source(&self) -> &Path {
        Path::new(&self.0[self.0.len() - 1])
    }

    fn output_index(&self) -> Option<usize> {
        self.0
            .windows(2)
            .rposition(|pair| pair[0] == "-o")
            .map(|index| index + 1)
    }

    /// The object that it compiles from source, if that is what it does.
    pub(super) fn object(&self) -> Option<&Path> {
        Some(Path::new(
            &self.0[self
                .output_index()
                .filter(|_| self.is_front_end() && self.has("-emit-obj"))?],
        ))
    }

    pub(super) fn command(&self) -> Command {
        command(self.0.iter().map(OsString::as_os_str))
    }

    /// The same job, but writing IR text to standard output.
    pub(super) fn emitting_ir(&self) -> Command {
        let output = self.output_index();
        command(
            self.0
                .iter()
                .enumerate()
                .map(|(index, word)| match word.to_str() {
                    _ if Some(index) == output => "-".as_ref(),
                    Some("-emit-obj") => "-emit-llvm".as_ref(),
                    _ => word.as_os_str(),
                }),
        )
    }

    /// The same job, but starting from the IR that it made, which is optimised already.
    pub(super) fn compiling_ir(&self, ir: &Path) -> Command {
        let mut command = command(
            self.0[..self.0.len().saturating_sub(3)]
                .iter()
                .map(OsString::as_os_str),
        );
        command.args(["-disable-llvm-passes", "-x", "ir"]).arg(ir);
        command
    }
}

fn command<'a>(mut words: impl Iterator<Item = &'a OsStr>) -> Command {
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

/// As `clang -v` shows it, with quotes only around the program and where they are needed.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(index, word)| match word.to_string_lossy() {
                word if index == 0
                    || word.contains(|it: char| {
                        it.is_whitespace() || it.is_control() || it == '"'
                    }) =>
                {
                    write!(f, " {word:?}")
                }
                word => write!(f, " {word}"),
            })
    }
}
