//! Runs the compiler, the linkers and other tools.

use std::process::{Child, Command};

/// Runs a command, and returns its standard output. If it fails, the error has its standard error.
pub(crate) fn run(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| format!("cannot start {name}: {error}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!(
            "{name} failed ({}): {}",
            output.status,
            stderr.trim()
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// A child process that does not outlive this value.
pub(crate) struct KillOnDrop(pub(crate) Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // Both calls fail only if the child has ended already.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
