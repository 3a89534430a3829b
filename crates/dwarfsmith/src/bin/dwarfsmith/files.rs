use std::io::{self, Write};
use std::path::Path;

use crate::report;

pub(crate) const STANDARD_STREAM: &str = "-";

pub(crate) fn read(path: &Path) -> Result<String, String> {
    let text = if path == STANDARD_STREAM { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    text.map_err(|error| report::plain(&format!("cannot read {}: {error}", path.display())))
}

/// A file is replaced whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let written = if path == STANDARD_STREAM {
        io::stdout()
            .write_all(bytes)
            .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    } else if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        // Renaming over `/dev/null` or a pipe would replace the device itself.
        std::fs::write(path, bytes)
    } else {
        replace(path, bytes)
    };
    written.map_err(|error| report::plain(&format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Created like any other file, so that it gets the usual permissions.
    let create = |temporary: &Path| std::fs::File::create_new(temporary);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
