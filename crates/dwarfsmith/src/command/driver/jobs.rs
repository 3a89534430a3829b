//! The jobs that clang lists or logs, and the commands that we derive from them.
//!
//! In the listing, a job's line begins with a space and has every word in double quotes.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;
use std::process::Command;

use bstr::{ByteSlice, ByteVec};

use crate::command::assembler::Assembler;

/// A job of clang's front end ends with this many words: `-x LANGUAGE SOURCE`.
const INPUT_WORDS: usize = 3;

/// The front end's options that make it generate code, now or at link time.
const CODE_GENERATION_OPTIONS: [&str; 4] = ["-emit-obj", "-S", "-flto=full", "-flto=thin"];

/// What `clang -###` printed.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) jobs: Vec<Job>,
    /// The other lines: the version, warnings and errors.
    pub(super) remarks: Vec<String>,
    /// Whether clang has refused the arguments.
    pub(super) has_failed: bool,
}

impl Listing {
    pub(super) fn parse(text: &[u8]) -> Self {
        let mut listing = Self::default();
        // A word may hold a line break, so a job's lines gather here until its quotes are closed.
        let mut job_text = Vec::new();
        for line in text.lines_with_terminator() {
            if job_text.is_empty() && !line.starts_with(b" \"") {
                let remark = line.trim_ascii_end().to_str_lossy();
                listing.remarks.push(remark.into_owned());
                continue;
            }
            job_text.extend_from_slice(line);
            if let Some(words) = shlex::bytes::split(&job_text) {
                listing.jobs.push(Job::new(words));
                job_text.clear();
            }
        }
        // Older clangs exit with success after an error, if they only list their jobs.
        listing.has_failed = listing.remarks.iter().any(|line| is_message(line, "error"));
        listing
    }

    /// The remarks that clang prints without `-v` too.
    pub(super) fn messages(&self) -> impl Iterator<Item = &String> {
        let levels = ["error", "warning", "note"];
        let remarks = self.remarks.iter();
        remarks.filter(move |line| levels.iter().any(|level| is_message(line, level)))
    }
}

/// Whether a line of clang's driver is a message of this level, with or without colour.
fn is_message(line: &str, level: &str) -> bool {
    let Some((_program, message)) = line.split_once(": ") else {
        return false;
    };
    let label = message.split_once(": ").unwrap_or_default().0;
    label.ends_with(level)
}

/// One command that clang would run.
#[derive(Clone)]
pub(super) struct Job {
    /// The program, and then its arguments.
    words: Vec<OsString>,
}

impl Job {
    fn new(words: Vec<Vec<u8>>) -> Self {
        let words = words
            .into_iter()
            .filter_map(|word| word.into_os_string().ok());
        Self {
            words: words.collect(),
        }
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    /// Whether any word has this text in it.
    pub(super) fn mentions(&self, text: &OsStr) -> bool {
        let mut words = self.words.iter().map(|word| word.as_encoded_bytes());
        words.any(|word| word.contains_str(text.as_encoded_bytes()))
    }

    /// The word that follows the last use of an option.
    pub(super) fn value_of(&self, option: &str) -> Option<&OsStr> {
        Some(&self.words[self.value_index(option)?])
    }

    fn value_index(&self, option: &str) -> Option<usize> {
        let index = self.words.windows(2).rposition(|pair| pair[0] == option)?;
        Some(index + 1)
    }

    /// Whether the job runs clang's front end or its assembler.
    pub(super) fn is_clang(&self) -> bool {
        self.is_front_end() || self.words.get(1).is_some_and(|word| word == "-cc1as")
    }

    fn is_front_end(&self) -> bool {
        self.words.get(1).is_some_and(|word| word == "-cc1")
    }

    /// The job's words if it runs clang's front end, and otherwise none.
    pub(super) fn front_end_options(&self) -> &[OsString] {
        if self.is_front_end() {
            &self.words
        } else {
            &[]
        }
    }

    /// The words of a job of the front end, between its program and its input.
    pub(super) fn options_before_input(&self) -> &[OsString] {
        let input_start = self.words.len().saturating_sub(INPUT_WORDS);
        self.words.get(1..input_start).unwrap_or_default()
    }

    /// Whether the job compiles source to something that is, or will be made into, an object.
    pub(super) fn generates_code(&self) -> bool {
        self.is_front_end()
            && CODE_GENERATION_OPTIONS
                .iter()
                .any(|option| self.has(option))
    }

    /// The file that a job of the front end reads.
    pub(super) fn source(&self) -> &Path {
        Path::new(self.words.last().expect("a job names its program"))
    }

    /// Whether that file is LLVM IR.
    pub(super) fn reads_ir(&self) -> bool {
        matches!(self.front_end_options(), [.., language, _] if language == "ir")
    }

    pub(super) fn output(&self) -> Option<&Path> {
        self.value_of("-o").map(Path::new)
    }

    /// Where the job writes its split DWARF. Assembly text has that in sections of its own instead.
    pub(super) fn dwo_file(&self) -> Option<&Path> {
        let file = self.value_of("-split-dwarf-output").map(Path::new);
        file.filter(|_| !self.makes_assembly())
    }

    /// Whether the job compiles source to assembly text, other than for a GPU.
    pub(super) fn makes_assembly(&self) -> bool {
        self.is_front_end() && self.has("-S") && !self.has("-fcuda-is-device")
    }

    /// The file that the job writes, if that is our work: an object or assembly, made from source.
    pub(super) fn product(&self) -> Option<&Path> {
        let makes_object = self.is_front_end() && self.has("-emit-obj");
        self.output()
            .filter(|_| makes_object || self.makes_assembly())
    }

    /// The job's own clang as an assembler, which looks for files where `-I` says, and reads
    /// module-level assembly in the job's dialect.
    pub(super) fn assembler(&self) -> Assembler {
        let includes = self.words.windows(2).filter(|pair| pair[0] == "-I");
        let mut arguments: Vec<OsString> = includes.flatten().cloned().collect();
        if self.has("-x86-asm-syntax=intel") {
            arguments.push("-masm=intel".into());
        }
        Assembler {
            program: self.words.first().map(Into::into),
            arguments,
            complaints: None,
        }
    }

    /// The command that runs the job as clang would.
    pub(super) fn command(&self) -> Command {
        command_of(&self.words)
    }

    /// The command that runs the job, but writes IR text in place of its product. That needs a
    /// file, because options such as `-MF -` write to standard output.
    pub(super) fn command_emitting_ir(&self, ir: &Path) -> Command {
        let action = if self.has("-S") { "-S" } else { "-emit-obj" };
        let job = self.replacing(action, "-emit-llvm");
        job.writing_to(ir).command()
    }

    /// The same job, with another output.
    pub(super) fn writing_to(&self, output: &Path) -> Self {
        let mut job = self.clone();
        if let Some(index) = self.value_index("-o") {
            job.words[index] = output.into();
        }
        job
    }

    /// The same job, with one option in place of another.
    pub(super) fn replacing(&self, old: &str, new: &str) -> Self {
        let mut job = self.clone();
        if let Some(word) = job.words.iter_mut().find(|word| *word == old) {
            *word = new.into();
        }
        job
    }

    /// Adds an option, if the job runs the front end.
    pub(super) fn add_option(&mut self, option: &str) {
        if self.is_front_end() {
            self.words.insert(2, option.into());
        }
    }

    /// The same job, less an option and its value.
    pub(super) fn without_option(&self, option: &str) -> Self {
        let mut job = self.clone();
        if let Some(index) = self.value_index(option) {
            job.words.drain(index - 1..=index);
        }
        job
    }

    /// The same job, less the last run of these options, if it has one.
    pub(super) fn without_sequence(&self, options: &[&str]) -> Option<Self> {
        let mut runs = self.words.windows(options.len());
        let start = runs.rposition(|run| run == options)?;
        let mut job = self.clone();
        job.words.drain(start..start + options.len());
        Some(job)
    }

    /// The same job, with a file of IR as its input.
    pub(super) fn reading_ir(&self, ir: &Path) -> Self {
        let input_start = self.words.len().saturating_sub(INPUT_WORDS);
        let mut words = self.words[..input_start].to_vec();
        words.extend(["-x".into(), "ir".into(), ir.into()]);
        Self { words }
    }

    /// The same job, less some of its options.
    pub(super) fn without(&self, is_unwanted: impl Fn(&OsStr) -> bool) -> Self {
        let mut words = self.words.clone();
        words.retain(|word| !is_unwanted(word));
        Self { words }
    }
}

/// Makes a command from a program and its arguments.
fn command_of(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut words = words.into_iter();
    let mut command = match words.next() {
        Some(program) => Command::new(program),
        None => Command::new(""),
    };
    command.args(words);
    command
}

/// Shows a job as `clang -v` does, with quotes only around the program and where they are needed.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_quotes = |c: char| c.is_whitespace() || c.is_control() || c == '"';
        for (index, word) in self.words.iter().enumerate() {
            let word = word.to_string_lossy();
            if index == 0 || word.contains(needs_quotes) {
                write!(f, " {word:?}")?;
            } else {
                write!(f, " {word}")?;
            }
        }
        Ok(())
    }
}
