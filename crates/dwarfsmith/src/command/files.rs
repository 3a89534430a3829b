use std::io::{self, Read, Write};
use std::path::Path;

use super::{mistakes, report};

pub(super) const STANDARD_STREAM: &str = "-";
const MAX_INPUT: u64 = u32::MAX as u64;

pub(super) fn read(path: &Path) -> Result<String, String> {
    let bytes = read_bytes(path)
        .map_err(|error| report::plain(&format!("cannot read {}: {error}", path.display())))?;
    if let Some(mistake) = mistakes::in_bytes(&bytes) {
        return Err(report::mistaken(mistake, path));
    }
    String::from_utf8(bytes).map_err(|error| {
        let (text, offset) = (
            String::from_utf8_lossy(error.as_bytes()),
            error.utf8_error().valid_up_to(),
        );
        report::at(
            "this is not UTF-8, which the input must be",
            path,
            &text,
            offset,
        )
    })
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let (stream, size): (Box<dyn Read>, _) = if path == STANDARD_STREAM {
        (Box::new(io::stdin()), 0)
    } else {
        (Box::new(std::fs::File::open(path)?), path.metadata()?.len())
    };
    let check = |size| {
        if size <= MAX_INPUT {
            Ok(())
        } else {
            Err(io::Error::other("it has 4 GiB or more"))
        }
    };
    check(size)?;
    let mut bytes = Vec::with_capacity(size as usize);
    check(stream.take(MAX_INPUT + 1).read_to_end(&mut bytes)? as u64).map(|()| bytes)
}

pub(super) fn refuse_overwriting(input: &Path, output: &Path) -> Result<(), String> {
    match (input.canonicalize(), output.canonicalize()) {
        (Ok(read), Ok(written)) if read == written && read.is_file() => {
            Err(report::plain(&format!(
                "the output would replace the input, {}: name another with -o",
                input.display()
            )))
        }
        _ => Ok(()),
    }
}

/// A file is replaced whole or not at all.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let written = if path == STANDARD_STREAM {
        io::stdout().write_all(bytes).or_else(|error| {
            if error.kind() == io::ErrorKind::BrokenPipe {
                Ok(())
            } else {
                Err(error)
            }
        })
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
