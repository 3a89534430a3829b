//! Reads the command's input and writes its output. Each error is a message that is ready to show.
//!
//! Invariant: an output file is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::cleanup::Temporary;
use super::paths::STANDARD_STREAM;
use super::{mistakes, report};

/// The size of the largest input, in bytes.
const MAX_INPUT_SIZE: u64 = u32::MAX as u64;

/// How many symbolic links are followed, which is as many as Linux follows.
const MAX_LINKS: usize = 40;

/// The folders whose entries stand for files that are open already, and may have no other name.
const DESCRIPTOR_FOLDERS: [&str; 2] = ["/proc", "/dev/fd"];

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

/// Fails if the input and the output are the same regular file, by whatever name or stream.
pub(super) fn refuse_overwriting(input: &Path, output: &Path) -> Result<(), String> {
    if let Some(input_file) = regular_file(input, Handle::stdin)
        && regular_file(output, Handle::stdout) == Some(input_file)
    {
        let input = report::display_name(input);
        let message = format!("the output would replace the input, {input}: name another with -o");
        return Err(report::error(&message));
    }
    Ok(())
}

/// Identifies the regular file that a path leads to. `stream` is the one that `-` stands for.
fn regular_file(path: &Path, stream: fn() -> io::Result<Handle>) -> Option<Handle> {
    if path == STANDARD_STREAM {
        let handle = stream().ok()?;
        let is_regular = handle.as_file().metadata().ok()?.is_file();
        return is_regular.then_some(handle);
    }
    // Opening a named pipe would wait for a writer.
    if !path.is_file() {
        return None;
    }
    Handle::from_path(path).ok()
}

/// A file that is yet to be written.
pub(super) struct OutputFile {
    pub(super) path: PathBuf,
    bytes: Vec<u8>,
}

impl OutputFile {
    pub(super) fn new(path: &Path, bytes: Vec<u8>) -> Self {
        let path = path.to_owned();
        Self { path, bytes }
    }
}

/// Writes to a file, a device or standard output.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let staged = stage(path, bytes).map_err(cannot_write(path))?;
    staged.commit().map_err(cannot_write(path))
}

/// Writes files that belong together. None is replaced until all have been written.
pub(super) fn write_all(files: &[OutputFile]) -> Result<(), String> {
    let mut all_staged = Vec::new();
    for OutputFile { path, bytes } in files {
        all_staged.push((path, stage(path, bytes).map_err(cannot_write(path))?));
    }
    for (path, staged) in all_staged {
        staged.commit().map_err(cannot_write(path))?;
    }
    Ok(())
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| report::error(&format!("cannot write {}: {error}", path.display()))
}

/// Whether a path leads to standard output, a device or a pipe.
pub(super) fn is_stream(path: &Path) -> bool {
    destination(path).is_ok_and(|it| !matches!(it, Destination::File(_)))
}

/// Removes what an earlier run wrote, so that it cannot pass for the output of one that has failed.
/// A link or a device stays.
pub(super) fn remove_stale(path: &Path) {
    if path != STANDARD_STREAM && path.symlink_metadata().is_ok_and(|it| it.is_file()) {
        let _ = fs::remove_file(path);
    }
}

enum Destination {
    StandardOutput,
    /// A device, a pipe or an open descriptor. A rename would replace its name, and not reach it.
    Stream,
    /// A regular file, or none yet, by a name that is no symbolic link.
    File(PathBuf),
}

fn destination(path: &Path) -> io::Result<Destination> {
    if path == STANDARD_STREAM {
        return Ok(Destination::StandardOutput);
    }
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let folder = folder_of(&path).canonicalize()?;
        if DESCRIPTOR_FOLDERS.iter().any(|it| folder.starts_with(it)) {
            // Opening it anew would lose its position, and is impossible for a socket.
            let own_folder = Path::new("/dev/fd").canonicalize();
            if path.ends_with("1") && own_folder.is_ok_and(|own| own == folder) {
                return Ok(Destination::StandardOutput);
            }
            return Ok(Destination::Stream);
        }
        match path.symlink_metadata() {
            Ok(entry) if entry.is_symlink() => path = folder.join(path.read_link()?),
            Ok(entry) if !entry.is_file() => return Ok(Destination::Stream),
            _ => return Ok(Destination::File(path)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if parent != "" => parent,
        _ => Path::new("."),
    }
}

/// A reader that stops early, as `head` does, is no error.
fn write_to_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Output that has been written, but has not yet replaced anything.
enum Staged {
    /// A stream has had its bytes already.
    Sent,
    File {
        temporary: Temporary,
        path: PathBuf,
    },
}

/// Writes to a stream, or to a temporary file beside the one that `path` leads to.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Staged> {
    match destination(path)? {
        Destination::StandardOutput => write_to_stdout(bytes)?,
        Destination::Stream => fs::write(path, bytes)?,
        Destination::File(path) => {
            let (temporary, mut file) = Temporary::file_in(folder_of(&path))?;
            file.write_all(bytes)?;
            return Ok(Staged::File { temporary, path });
        }
    }
    Ok(Staged::Sent)
}

impl Staged {
    fn commit(self) -> io::Result<()> {
        match self {
            Self::Sent => Ok(()),
            Self::File { temporary, path } => fs::rename(temporary.path(), path),
        }
    }
}
