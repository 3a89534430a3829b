//! What other compilers make of the fixtures, shared by all tests of one run.
//!
//! A fixture's tests need the same IR and the same reference objects many times over, and making
//! them anew would take much of the suite's time.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::TempDir;

use crate::Result;
use crate::process::CommandExt;

/// The outputs of commands whose inputs do not change during a run. They are deleted on drop.
#[derive(Default)]
pub(crate) struct Cache {
    /// For each command line, the folder that holds its output.
    outputs: Mutex<HashMap<String, Arc<OnceLock<Result<TempDir>>>>>,
}

impl Cache {
    /// Runs a command with `-o` and a path added, unless it has run before, and returns that path.
    /// The caller must not change the file.
    pub(crate) fn produce(&self, name: &str, command: &mut Command) -> Result<PathBuf> {
        let output = {
            let mut outputs = self.outputs.lock().expect("no holder of the lock panics");
            Arc::clone(outputs.entry(format!("{name} {command:?}")).or_default())
        };
        let folder = output.get_or_init(|| {
            let folder = tempfile::tempdir()?;
            command.arg("-o").arg(folder.path().join(name)).run()?;
            Ok(folder)
        });
        match folder {
            Ok(folder) => Ok(folder.path().join(name)),
            Err(failure) => Err(failure.clone()),
        }
    }
}
