//! How `-Og` gets IR that LLVM's optimiser has not touched.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use bstr::ByteSlice;

use super::command_line::starts_with;
use super::jobs::Job;

/// The front end's option that keeps LLVM's passes from running.
pub(super) const WITHOUT_PASSES: &str = "-disable-llvm-passes";

/// Its options that leave out what we do not use, and what makes the IR much larger.
pub(super) const WITHOUT_LIFETIMES_AND_TYPES: [&str; 2] =
    ["-disable-lifetime-markers", "-relaxed-aliasing"];

/// The front end's options that ask for instrumentation, which LLVM's passes add. Each is a prefix.
const INSTRUMENTING_OPTIONS: &[&str] = &[
    "-coverage-",
    "-fdebug-info-for-profiling",
    "-fenable-matrix",
    "-finstrument-function",
    "-fmemory-profile",
    "-fpass-plugin",
    "-fprofile-arcs",
    "-fprofile-instrument=",
    "-fsanitize",
    "-ftest-coverage",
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
        self.product().is_some() && self.has("-Og")
    }

    pub(super) fn debug_level(&self) -> DebugLevel {
        // IR keeps whatever debug information it has, with or without `-g`.
        if self.reads_ir() {
            return DebugLevel::Variables;
        }
        let mut words = self.front_end_options().iter().rev();
        let kind = words.find_map(|word| word.to_str()?.strip_prefix("-debug-info-kind="));
        match kind {
            None => DebugLevel::None,
            Some("line-tables-only" | "line-directives-only") => DebugLevel::Lines,
            Some(_) => DebugLevel::Variables,
        }
    }

    /// The folders of system headers, less any that holds the source: after `-isystem .`, the user
    /// still wants to debug the file that is being compiled.
    pub(super) fn system_folders(&self) -> Vec<PathBuf> {
        let source = fs::canonicalize(self.source()).ok();
        // Standard input has no path, and its debug information puts it in the current folder.
        let source = source.or_else(|| env::current_dir().ok());
        let mut folders = Vec::new();
        for pair in self.front_end_options().windows(2) {
            if !SYSTEM_FOLDER_OPTIONS
                .iter()
                .any(|option| pair[0] == *option)
            {
                continue;
            }
            let Ok(real_folder) = fs::canonicalize(&pair[1]) else {
                continue;
            };
            if !source
                .as_ref()
                .is_some_and(|it| it.starts_with(real_folder))
            {
                folders.push(PathBuf::from(&pair[1]));
            }
        }
        folders
    }

    pub(super) fn is_instrumented(&self) -> bool {
        let mut words = self.front_end_options().iter();
        words.any(|word| {
            INSTRUMENTING_OPTIONS
                .iter()
                .any(|option| starts_with(word, option))
        })
    }

    /// The command that writes the front end's IR, with no pass run on it.
    pub(super) fn command_emitting_unoptimised_ir(&self, ir: &Path) -> Command {
        // We keep variables ourselves, and clang's way would only take their addresses.
        let job = self.without(|word| starts_with(word, "-fextend-variable-liveness"));
        let mut command = job.command_emitting_ir(ir);
        command.arg(WITHOUT_PASSES);
        // The sanitisers read lifetimes and types.
        if !self.is_instrumented() {
            command.args(WITHOUT_LIFETIMES_AND_TYPES);
        }
        command
    }

    /// Whether the IR lacks something that LLVM's passes provide even at `-O0`.
    pub(super) fn needs_lowering(&self, ir: &[u8]) -> bool {
        self.is_instrumented() || ir.contains_str("@llvm.coro.id")
    }

    /// The command that runs those passes on a file of IR.
    pub(super) fn command_lowering(&self, ir: &Path, lowered: &Path) -> Command {
        let job = self.reading_ir(ir).without(|word| word == "-Og");
        job.command_emitting_ir(lowered)
    }
}
