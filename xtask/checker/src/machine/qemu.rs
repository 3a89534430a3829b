//! A program under qemu, driven through its stub for gdb's remote protocol.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::command::KillOnDrop;

/// How long qemu may take to start or to answer.
const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_INTERVAL: Duration = Duration::from_millis(2);

/// A qemu process, and the connection to its stub.
pub(super) struct Qemu {
    stream: UnixStream,
    _emulator: KillOnDrop,
    /// The socket has a folder of its own, because its path has to be short.
    _folder: TempDir,
}

fn failed(error: io::Error) -> String {
    format!("cannot talk to qemu: {error}")
}

/// Waits until the `child` that `command` started listens on the socket.
fn connect(socket: &Path, child: &mut Child, command: &Command) -> Result<UnixStream, String> {
    let started = Instant::now();
    loop {
        let error = match UnixStream::connect(socket) {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        if let Some(status) = child.try_wait().map_err(failed)? {
            return Err(format!("{command:?} ended with {status}"));
        }
        if started.elapsed() > TIMEOUT {
            return Err(failed(error));
        }
        std::thread::sleep(CONNECT_INTERVAL);
    }
}

impl Qemu {
    /// Starts a program with the emulator's `command`, and stops it at its entry point.
    pub(super) fn start(command: &mut Command, executable: &Path) -> Result<Self, String> {
        let folder = tempfile::tempdir().map_err(failed)?;
        let socket = folder.path().join("socket");
        command.arg("-g").args([&socket, executable]);
        command.stdin(Stdio::null()).stderr(Stdio::null());
        let child = command
            .spawn()
            .map_err(|error| format!("cannot start {command:?}: {error}"))?;
        let mut emulator = KillOnDrop(child);
        let stream = connect(&socket, &mut emulator.0, command)?;
        stream.set_read_timeout(Some(TIMEOUT)).map_err(failed)?;
        let qemu = Self {
            stream,
            _emulator: emulator,
            _folder: folder,
        };
        // The stub gives single registers only to a client that has asked for their description.
        qemu.exchange("qXfer:features:read:target.xml:0,1")
            .map_err(failed)?;
        Ok(qemu)
    }

    /// Sends a request, and returns the reply. A packet is `$text#checksum`, and each side
    /// acknowledges one with `+`.
    fn exchange(&self, request: &str) -> io::Result<String> {
        let mut stream = &self.stream;
        let checksum = request.bytes().fold(0, u8::wrapping_add);
        stream.write_all(format!("${request}#{checksum:02x}").as_bytes())?;

        let mut reader = BufReader::new(stream);
        let mut reply = Vec::new();
        reader.skip_until(b'$')?;
        reader.read_until(b'#', &mut reply)?;
        reply.pop();
        let mut reply_checksum = [0; 2];
        reader.read_exact(&mut reply_checksum)?;
        stream.write_all(b"+")?;
        Ok(String::from_utf8_lossy(&reply).into())
    }

    /// Makes a request whose reply is bytes in hexadecimal. An error has three characters, so it
    /// cannot be mistaken for bytes.
    fn fetch(&self, request: &str) -> Result<Vec<u8>, String> {
        let reply = self.exchange(request).map_err(failed)?;
        let byte_at = |at| u8::from_str_radix(reply.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..reply.len()).step_by(2).map(byte_at).collect();
        match bytes {
            Some(bytes) if !bytes.is_empty() => Ok(bytes),
            _ => Err(format!("qemu answered `{request}` with `{reply}`")),
        }
    }

    pub(super) fn step(&self) -> Result<(), String> {
        let reply = self.exchange("s").map_err(failed)?;
        // Signal 5 is SIGTRAP.
        if reply.starts_with("T05") || reply == "S05" {
            return Ok(());
        }
        Err(format!("the program stopped with `{reply}`"))
    }

    pub(super) fn general_registers(&self) -> Result<Vec<u8>, String> {
        self.fetch("g")
    }

    /// Reads one register, by the stub's own numbering.
    pub(super) fn register(&self, number: usize) -> Result<Vec<u8>, String> {
        self.fetch(&format!("p{number:x}"))
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let request = format!("m{address:x},{:x}", bytes.len());
        let fetched = self.fetch(&request).ok()?;
        if fetched.len() != bytes.len() {
            return None;
        }
        bytes.copy_from_slice(&fetched);
        Some(())
    }
}
