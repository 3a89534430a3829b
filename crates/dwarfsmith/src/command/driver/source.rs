//! Lets the front end read a source more than once, even if that comes from a pipe.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::command::paths::STANDARD_STREAM;
use crate::command::report;

/// A job's source.
pub(super) enum RereadableSource<'a> {
    /// The front end can open it again by itself.
    File,
    /// A copy of all that standard input held.
    StandardInput(PathBuf),
    /// A pipe's name, such as the `/dev/fd/63` of a shell's `<(…)`, and a copy of all that it held.
    Pipe(&'a Path, PathBuf),
}

impl<'a> RereadableSource<'a> {
    /// `copy` is where to put a copy, if one is needed.
    pub(super) fn new(path: &'a Path, copy: PathBuf) -> Result<Self, String> {
        let failed = |error| report::error(&format!("cannot read {}: {error}", path.display()));
        let save = |stream: &mut dyn io::Read| io::copy(stream, &mut File::create(&copy)?);
        if path == STANDARD_STREAM {
            save(&mut io::stdin()).map_err(failed)?;
            return Ok(Self::StandardInput(copy));
        }
        // Clang reports a source that is missing, or is a folder.
        let is_pipe = fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
        if !is_pipe {
            return Ok(Self::File);
        }
        save(&mut File::open(path).map_err(failed)?).map_err(failed)?;
        Ok(Self::Pipe(path, copy))
    }

    /// Makes a command of the front end read the copy, if there is one.
    pub(super) fn feed(&self, mut command: Command) -> Result<Command, String> {
        match self {
            Self::File => {}
            Self::StandardInput(copy) => {
                command.stdin(File::open(copy).map_err(temporary_error)?);
            }
            Self::Pipe(name, copy) => {
                let mut name_and_copy = name.as_os_str().to_owned();
                name_and_copy.push(";");
                name_and_copy.push(copy);
                command.arg("-remap-file").arg(name_and_copy);
            }
        }
        Ok(command)
    }
}

pub(super) fn temporary_error(error: io::Error) -> String {
    report::error(&format!("cannot use a temporary file: {error}"))
}
