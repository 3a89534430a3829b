//! Runs a tool and collects what it prints.
//!
//! Invariant: no process outlives the test that started it, and none is waited for without limit.

use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::Result;

/// Miscompiled code may never stop. No passing test comes near this limit.
const TIMEOUT: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A child process that is killed when this is dropped.
pub(crate) struct ChildGuard(Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        // Both calls fail only if the process has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// How a process ended.
pub(crate) struct Outcome {
    pub(crate) status: ExitStatus,
    /// Standard output and standard error, interleaved as they were written.
    pub(crate) output: String,
}

/// The ways in which tests run a [`Command`]. Its standard input is always empty.
pub(crate) trait CommandExt {
    /// Starts the command in the background.
    fn start(&mut self) -> Result<ChildGuard>;

    /// Runs the command to its end, whether or not it succeeds.
    fn outcome(&mut self) -> Result<Outcome>;

    /// Runs a command that has to succeed, and returns all that it printed.
    fn run(&mut self) -> Result<String>;
}

impl CommandExt for Command {
    fn start(&mut self) -> Result<ChildGuard> {
        match self.stdin(Stdio::null()).spawn() {
            Ok(child) => Ok(ChildGuard(child)),
            Err(error) => Err(format!("cannot start {self:?}: {error}").into()),
        }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        // A pipe could fill up and block the child while we poll it, so the output goes to a file.
        let mut log = tempfile::tempfile()?;
        self.stdout(log.try_clone()?);
        self.stderr(log.try_clone()?);
        let mut child = self.start()?;
        let awaited = format!("the end of {self:?}");
        let status = wait_for(&awaited, || Ok(child.0.try_wait()?))?;

        let mut bytes = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut bytes)?;
        let output = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Outcome { status, output })
    }

    fn run(&mut self) -> Result<String> {
        let Outcome { status, output } = self.outcome()?;
        if !status.success() {
            return Err(format!("{self:?} ended with {status}:\n{output}").into());
        }
        Ok(output)
    }
}

/// Calls `poll` until it has a result or the time is up. `what` names the event for the error.
pub(crate) fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        if let Some(result) = poll()? {
            return Ok(result);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Err(format!("gave up waiting for {what}").into())
}
