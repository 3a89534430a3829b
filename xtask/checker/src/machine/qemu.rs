//! A program under qemu, driven through its stub for gdb's remote protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// How long qemu may take to start or to answer.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Qemu {
    stream: UnixStream,
    _emulator: Emulator,
}

struct Emulator {
    child: Child,
    /// Holds the socket, whose path has to be short.
    _folder: TempDir,
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn failed(error: std::io::Error) -> String {
    format!("cannot talk to qemu: {error}")
}

impl Qemu {
    /// Stops the program at its entry point.
    pub(super) fn start(qemu: &mut Command, executable: &Path) -> Result<Self, String> {
        let folder = tempfile::tempdir().map_err(failed)?;
        let (socket, begun) = (folder.path().join("socket"), Instant::now());
        let child = qemu
            .arg("-g")
            .args([&socket, executable])
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut emulator = Emulator {
            child: child.map_err(|error| format!("cannot start {qemu:?}: {error}"))?,
            _folder: folder,
        };
        let stream = loop {
            match (
                UnixStream::connect(&socket),
                emulator.child.try_wait().map_err(failed)?,
            ) {
                (Ok(stream), _) => break stream,
                (_, Some(status)) => return Err(format!("{qemu:?} ended with {status}")),
                (Err(error), _) if begun.elapsed() > PATIENCE => return Err(failed(error)),
                _ => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        stream.set_read_timeout(Some(PATIENCE)).map_err(failed)?;
        let this = Self {
            stream,
            _emulator: emulator,
        };
        // The stub gives single registers only to a client that has asked for their description.
        this.ask("qXfer:features:read:target.xml:0,1")?;
        Ok(this)
    }

    /// A packet is `$text#checksum`, and each side acknowledges one with `+`.
    fn ask(&self, request: &str) -> Result<String, String> {
        let (mut stream, mut reply) = (&self.stream, Vec::new());
        let checksum = request.bytes().fold(0, u8::wrapping_add);
        stream
            .write_all(format!("${request}#{checksum:02x}").as_bytes())
            .map_err(failed)?;
        let mut reader = BufReader::new(stream);
        reader
            .skip_until(b'$')
            .and_then(|_| reader.read_until(b'#', &mut reply))
            .map_err(failed)?;
        reader
            .read_exact(&mut [0; 2])
            .and_then(|()| stream.write_all(b"+"))
            .map_err(failed)?;
        reply.pop();
        Ok(String::from_utf8_lossy(&reply).into())
    }

    /// For a request whose answer is bytes in hexadecimal. An error is three characters, and so is not that.
    fn fetch(&self, request: &str) -> Result<Vec<u8>, String> {
        let reply = self.ask(request)?;
        let byte = |at| u8::from_str_radix(reply.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..reply.len()).step_by(2).map(byte).collect();
        bytes
            .filter(|bytes| !bytes.is_empty())
            .ok_or_else(|| format!("qemu answered `{request}` with `{reply}`"))
    }

    pub(super) fn step(&self) -> Result<(), String> {
        match self.ask("s")? {
            trap if trap.starts_with("T05") || trap == "S05" => Ok(()),
            other => Err(format!("the program stopped with `{other}`")),
        }
    }

    pub(super) fn general_registers(&self) -> Result<Vec<u8>, String> {
        self.fetch("g")
    }

    /// By the stub's own numbering.
    pub(super) fn register(&self, number: usize) -> Result<Vec<u8>, String> {
        self.fetch(&format!("p{number:x}"))
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let fetched = self
            .fetch(&format!("m{address:x},{:x}", bytes.len()))
            .ok()?;
        (fetched.len() == bytes.len()).then(|| bytes.copy_from_slice(&fetched))
    }
}
