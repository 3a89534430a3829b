//! Runs a tool and collects what it prints.

use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::Result;

/// Miscompiled code may never stop. No sound test comes near this.
const PATIENCE: Duration = Duration::from_secs(180);

/// A process that does not outlive its test.
pub(crate) struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) trait Tool {
    fn start(&mut self) -> Result<Running>;

    /// The exit status, and standard output and standard error as one text.
    fn outcome(&mut self) -> Result<(ExitStatus, String)>;

    /// The text of a run that has to succeed.
    fn text(&mut self) -> Result<String>;
}

impl Tool for Command {
    fn start(&mut self) -> Result<Running> {
        let child = self.stdin(Stdio::null()).spawn();
        Ok(Running(child.map_err(|error| {
            format!("cannot start {self:?}: {error}")
        })?))
    }

    fn outcome(&mut self) -> Result<(ExitStatus, String)> {
        let mut log = tempfile::tempfile()?;
        let mut running = self
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .start()?;
        let status = wait_for(&format!("the end of {self:?}"), || {
            Ok(running.0.try_wait()?)
        })?;
        let mut bytes = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut bytes)?;
        Ok((status, String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn text(&mut self) -> Result<String> {
        let (status, text) = self.outcome()?;
        if status.success() {
            Ok(text)
        } else {
            Err(format!("{self:?} ended with {status}:\n{text}").into())
        }
    }
}

pub(crate) fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(result) = poll()? {
            return Ok(result);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Err(format!("gave up waiting for {what}").into())
}
