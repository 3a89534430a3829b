//! Finds clang, and runs its commands.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Output};
use std::{env, io};

use crate::command::report;

/// The environment variable that names the clang to run.
const CLANG_VARIABLE: &str = "DWARFSMITH_CLANG";

/// The versions to look for as `clang-N`, which is the only name that Debian's packages install.
const CLANG_VERSIONS: RangeInclusive<u32> = 14..=22;

/// Finds the clang that the environment names, or else `clang`, or else the newest `clang-N`.
pub(super) fn find_clang() -> Result<PathBuf, String> {
    if let Some(path) = env::var_os(CLANG_VARIABLE) {
        return Ok(path.into());
    }
    if let Ok(path) = which::which("clang") {
        return Ok(path);
    }
    for version in CLANG_VERSIONS.rev() {
        if let Ok(path) = which::which(format!("clang-{version}")) {
            return Ok(path);
        }
    }
    let message = format!("cannot find clang: install it, or name it in {CLANG_VARIABLE}");
    Err(report::error(&message))
}

/// Runs a command with our own standard streams.
pub(super) fn run(command: &mut Command) -> Result<ExitStatus, String> {
    let status = command.status();
    status.map_err(|error| cannot_start(command, &error))
}

/// Runs a command, and collects what it writes.
pub(super) fn capture(command: &mut Command) -> Result<Output, String> {
    let output = command.output();
    output.map_err(|error| cannot_start(command, &error))
}

fn cannot_start(command: &Command, error: &io::Error) -> String {
    let program = command.get_program().display();
    report::error(&format!("cannot start {program}: {error}"))
}

/// Passes a child's exit code on. A child that a signal ended has none, and counts as a failure.
pub(super) fn exit_code(status: ExitStatus) -> ExitCode {
    match status.code().map(u8::try_from) {
        Some(Ok(code)) => ExitCode::from(code),
        _ => ExitCode::FAILURE,
    }
}
