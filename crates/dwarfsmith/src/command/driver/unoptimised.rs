//! How `-Og` gets IR that LLVM's optimiser has not touched.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;

use super::jobs::Job;

/// The front end's options that ask for instrumentation, which LLVM's passes add. Each is a prefix.
const INSTRUMENTING_OPTIONS: &[&str] = &[
    "-coverage-",
    "-fenable-matrix",
    "-finstrument-function",
    "-fmemory-profile",
    "-fpass-plugin",
    "-fprofile-arcs",
    "-fprofile-instrument=",
    "-fsanitize",
    "-ftest-coverage",
    "-pg",
];

/// The options that a folder of system headers follows.
const SYSTEM_FOLDER_OPTIONS: &[&str] = &[
    "-c-isystem",
    "-cxx-isystem",
    "-idirafter",
    "-internal-externc-isystem",
    "-internal-isystem",
    "-isystem",
];

/// How much debug information a job asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DebugLevel {
    None,
    Lines,
    Variables,
}

impl Job {
    pub(super) fn optimises_for_debugging(&self) -> bool {
        self.object().is_some() && self.has("-Og")
    }

    pub(super) fn debug_level(&self) -> DebugLevel {
        let mut words = self.front_end_options().iter().rev();
        let kind = words.find_map(|word| word.to_str()?.strip_prefix("-debug-info-kind="));
        match kind {
            None => DebugLevel::None,
            Some("line-tables-only" | "line-directives-only") => DebugLevel::Lines,
            Some(_) => DebugLevel::Variables,
        }
    }

    pub(super) fn system_folders(&self) -> Vec<PathBuf> {
        let names_folder =
            |word: &OsStr| SYSTEM_FOLDER_OPTIONS.iter().any(|option| word == *option);
        let pairs = self.front_end_options().windows(2);
        let folders = pairs.filter(|pair| names_folder(&pair[0]));
        folders
            .filter_map(|pair| std::path::absolute(&pair[1]).ok())
            .collect()
    }

    fn is_instrumented(&self) -> bool {
        let mut words = self.front_end_options().iter();
        words.any(|word| {
            INSTRUMENTING_OPTIONS
                .iter()
                .any(|option| starts_with(word, option))
        })
    }

    /// The command that writes the front end's IR to standard output, with no pass run on it.
    pub(super) fn command_emitting_unoptimised_ir(&self) -> Command {
        // We keep variables ourselves, and clang's way would only take their addresses.
        let job = self.without(|word| starts_with(word, "-fextend-variable-liveness"));
        let mut command = job.command_emitting_ir();
        command.arg("-disable-llvm-passes");
        // The sanitisers read lifetimes and types. We use neither, and they make the IR much larger.
        if !self.is_instrumented() {
            command.args(["-disable-lifetime-markers", "-relaxed-aliasing"]);
        }
        command
    }

    /// Whether the IR lacks something that LLVM's passes provide even at `-O0`.
    pub(super) fn needs_lowering(&self, ir: &[u8]) -> bool {
        self.is_instrumented() || ir.contains_str("@llvm.coro.id")
    }

    /// The command that runs those passes on a file of IR, and writes IR to standard output.
    pub(super) fn command_lowering(&self, ir: &Path) -> Command {
        let job = self.reading_ir(ir).without(|word| word == "-Og");
        job.command_emitting_ir()
    }
}

fn starts_with(word: &OsStr, prefix: &str) -> bool {
    word.as_encoded_bytes().starts_with(prefix.as_bytes())
}
