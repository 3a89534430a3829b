//! Reads the command's input and writes its output. Each error is a message that is ready to show.
//!
//! Invariant: an output file is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::paths::STANDARD_STREAM;
use super::{mistakes, report};

/// The size of the largest input, in bytes.
const MAX_INPUT_SIZE: u64 = u32::MAX as u64;

/// Reads a file, or standard input, which must be UTF-8 text.
pub(super) fn read(path: &Path) -> Result<String, String> {
    let cannot_read = |error| report::error(&format!("cannot read {}: {error}", path.display()));
    let bytes = read_bytes(path).map_err(cannot_read)?;
    if let Some(mistake) = mistakes::in_bytes(&bytes) {
        return Err(report::wrong_kind_of_file(mistake, path));
    }
    String::from_utf8(bytes).map_err(|error| {
        let text = String::from_utf8_lossy(error.as_bytes());
        let offset = error.utf8_error().valid_up_to();
        let message = "this is not UTF-8, which the input must be";
        report::error_at(message, path, &text, offset)
    })
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    if path == STANDARD_STREAM {
        return read_stream(io::stdin(), 0);
    }
    let file = File::open(path)?;
    let size = path.metadata()?.len();
    check_size(size)?;
    read_stream(file, size as usize)
}

/// Reads to the end of a stream, but no further than the limit, since a pipe may be endless.
fn read_stream(stream: impl Read, expected_size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected_size);
    stream.take(MAX_INPUT_SIZE + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    Ok(bytes)
}

fn check_size(size: u64) -> io::Result<()> {
    if size > MAX_INPUT_SIZE {
        return Err(io::Error::other("it has 4 GiB or more"));
    }
    Ok(())
}

/// Fails if both paths lead to the same regular file.
pub(super) fn refuse_overwriting(input: &Path, output: &Path) -> Result<(), String> {
    if let Ok(real_input) = input.canonicalize()
        && let Ok(real_output) = output.canonicalize()
        && real_input == real_output
        && real_input.is_file()
    {
        let input = input.display();
        let message = format!("the output would replace the input, {input}: name another with -o");
        return Err(report::error(&message));
    }
    Ok(())
}

/// Writes to a file, a device or standard output.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let result = if path == STANDARD_STREAM {
        write_to_stdout(bytes)
    } else if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        // Renaming over `/dev/null` or a pipe would replace the device itself.
        fs::write(path, bytes)
    } else {
        replace_atomically(path, bytes)
    };
    result.map_err(|error| report::error(&format!("cannot write {}: {error}", path.display())))
}

/// A reader that stops early, as `head` does, is no error.
fn write_to_stdout(bytes: &[u8]) -> io::Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a temporary file beside `path`, and then renames it.
fn replace_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    // The file is created like any other, so that it gets the usual permissions.
    let create = |temporary: &Path| File::create_new(temporary);
    let mut file = tempfile::Builder::new().make_in(directory, create)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
