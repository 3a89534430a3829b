//! Finds clang, and runs its commands.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};
use std::{env, io};

use crate::command::cleanup::{self, Temporary};
use crate::command::paths::STANDARD_STREAM;
use crate::command::{files, report};

/// The environment variable that names the clang to run.
const CLANG_VARIABLE: &str = "DWARFSMITH_CLANG";

/// Set for the clang that we start, so that a wrapper which leads back here cannot start it again.
pub(super) const NESTING_VARIABLE: &str = "DWARFSMITH_STARTED_CLANG";

/// The versions to look for as `clang-N`, which is the only name that Debian's packages install.
const CLANG_VERSIONS: RangeInclusive<u32> = 14..=22;

/// Finds the clang that the environment names, or else `clang`, or else the newest `clang-N`.
pub(in crate::command) fn find_clang() -> Result<PathBuf, String> {
    if let Some(wrapper) = env::var_os(NESTING_VARIABLE) {
        let wrapper = wrapper.display();
        let advice = format!("name the real clang in {CLANG_VARIABLE}");
        let message = format!("{wrapper} leads back to dwarfsmith: {advice}");
        return Err(report::error(&message));
    }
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
pub(in crate::command) fn run(command: &mut Command) -> Result<ExitStatus, String> {
    let output = cleanup::run_child(command);
    Ok(output
        .map_err(|error| cannot_start(command, &error))?
        .status)
}

/// Runs a command, and collects what it writes.
pub(in crate::command) fn capture(command: &mut Command) -> Result<Output, String> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = cleanup::run_child(command);
    output.map_err(|error| cannot_start(command, &error))
}

/// Passes on what a command wrote, as if that had not been collected.
pub(super) fn replay(output: &Output) -> Result<(), String> {
    let _ = io::stderr().write_all(&output.stderr);
    files::write(Path::new(STANDARD_STREAM), &output.stdout)
}

/// Passes on the messages and the exit code of a run of clang that has failed.
pub(super) fn fail_with(output: &Output) -> Result<ExitCode, String> {
    replay(output)?;
    // After a signal such as `SIGKILL`, clang has said nothing.
    if output.status.code().is_none() {
        report::show(report::error(&format!(
            "clang failed with {}",
            output.status
        )));
    }
    Ok(exit_code(output.status))
}

pub(in crate::command) fn temporary_folder() -> Result<Temporary, String> {
    let folder = Temporary::folder();
    folder.map_err(|error| report::error(&format!("cannot make a temporary folder: {error}")))
}

pub(in crate::command) fn cannot_start(command: &Command, error: &io::Error) -> String {
    let program = command.get_program().display();
    report::error(&format!("cannot start {program}: {error}"))
}

/// Passes a child's exit code on. A child that a signal ended has none, and counts as a failure.
pub(in crate::command) fn exit_code(status: ExitStatus) -> ExitCode {
    match status.code().map(u8::try_from) {
        Some(Ok(code)) => ExitCode::from(code),
        _ => ExitCode::FAILURE,
    }
}
