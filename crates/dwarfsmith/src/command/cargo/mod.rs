//! `dwarfsmith cargo` and `RUSTC_WRAPPER=dwarfsmith`, which build Rust with our backend.
//!
//! rustc runs once for each crate. It writes the crate's IR as text, and `-Clinker-plugin-lto` has
//! it leave bitcode wherever an object would go, so LLVM's backend does not run. We compile the
//! text, and put our object in the bitcode's place: in an archive once rustc has ended, and for a
//! link by standing in for the linker. The metadata is rustc's own, and is ready as early as ever.
//!
//! So a build runs this command in three [`Role`]s.

mod archive;
mod build_time;
mod dep_info;
mod invocation;
mod linker;
mod lld;
mod objects;
mod plan;
mod system_code;
mod wrapper;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;

use super::arguments::Arguments;
use super::driver::process::cannot_start;
use super::report;
use super::threads::Threads;

/// The environment variable that makes an error of a crate that would be left to rustc.
const STRICT_VARIABLE: &str = "DWARFSMITH_STRICT";

/// The part that this process plays in a build of Rust code.
pub(super) enum Role {
    /// `dwarfsmith cargo`, with cargo's arguments.
    Cargo(Vec<OsString>),
    /// `RUSTC_WRAPPER`, with rustc's whole command.
    Wrapper(Vec<OsString>),
    /// The linker of a crate, with the wrapper's temporary folder and the linker's arguments.
    Linker(PathBuf, Vec<OsString>),
}

impl Role {
    /// The role that the command line asks for, if any.
    pub(super) fn of_this_process() -> Option<Self> {
        let mut words = env::args_os();
        let own_name = words.next()?;
        let words: Vec<OsString> = words.collect();
        if let Some(folder) = linker::wrapper_folder(&own_name) {
            return Some(Self::Linker(folder, words));
        }
        let (first, rest) = words.split_first()?;
        let role = if first == "cargo" {
            Self::Cargo(rest.to_vec())
        } else if invocation::rustc_word_count(&words).is_some() && which::which(first).is_ok() {
            Self::Wrapper(words.clone())
        } else {
            return None;
        };
        (!compiles_file(first)).then_some(role)
    }

    pub(super) fn play(self, threads: &Threads) -> Result<ExitCode, String> {
        match self {
            Self::Cargo(arguments) => run_cargo(arguments),
            Self::Wrapper(words) => wrapper::wrap(&words, threads),
            Self::Linker(folder, arguments) => linker::link(&folder, arguments, threads),
        }
    }
}

/// Whether the command line is a valid one for an input that happens to be named like a program.
fn compiles_file(name: &OsStr) -> bool {
    let path = Path::new(".").join(name);
    path.is_file() && which::which(&path).is_err() && Arguments::try_parse().is_ok()
}

fn run_cargo(mut arguments: Vec<OsString>) -> Result<ExitCode, String> {
    let mut cargo = Command::new("cargo");
    cargo.env("RUSTC_WRAPPER", own_path()?);
    // The words after `--` are for the user's program.
    let mut own_words = arguments.iter().take_while(|word| *word != "--");
    if let Some(index) = own_words.position(|word| word == "--strict") {
        arguments.remove(index);
        cargo.env(STRICT_VARIABLE, "1");
    }
    Err(become_program(cargo.args(arguments)))
}

/// Replaces this process, so that signals and the exit status are the program's own. Returns only
/// the message of a failure.
fn become_program(command: &mut Command) -> String {
    super::cleanup::die_if_signalled();
    let error = command.exec();
    cannot_start(command, &error)
}

fn own_path() -> Result<PathBuf, String> {
    let path = env::current_exe();
    path.map_err(|error| report::error(&format!("cannot find dwarfsmith's own path: {error}")))
}

/// A function for `map_err`, which renders an error about a file.
fn file_error(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| report::error(&format!("{}: {error}", path.display()))
}
