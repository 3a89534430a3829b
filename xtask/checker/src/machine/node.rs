//! A Wasm program in Node. It runs ahead of us, and `node.js` reports each stop in the form that is described there.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::rc::Rc;

use gimli::Value;

use super::{Process, Registers, WasmFrame};

pub(super) struct Node {
    child: Child,
    stops: BufReader<ChildStdout>,
    /// Outermost first. The first stands for the host.
    frames: Vec<Rc<Registers>>,
    memory: Vec<u8>,
}

impl Node {
    pub(super) fn start(module: &Path) -> Result<Self, String> {
        let mut node = Command::new("node");
        node.args(["--single-threaded", "--eval", include_str!("node.js")])
            .arg(module);
        node.stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = node
            .spawn()
            .map_err(|error| format!("cannot start node: {error}"))?;
        let stops = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut this = Self {
            child,
            stops,
            frames: vec![Rc::default()],
            memory: Vec::new(),
        };
        this.step()?;
        Ok(this)
    }

    fn word(&mut self) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.stops
            .read_exact(&mut bytes)
            .map(|()| u32::from_le_bytes(bytes))
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        (0..self.word()?).map(|_| item(self)).collect()
    }

    fn value(&mut self) -> io::Result<Value> {
        Ok(match self.word()? {
            32 => Value::U32(self.word()?),
            _ => Value::U64(u64::from(self.word()?) | u64::from(self.word()?) << 32),
        })
    }

    /// Replaces a frame, and forgets those inside it.
    fn frame(&mut self) -> io::Result<()> {
        let (depth, pc) = (self.word()? as usize, self.word()?.into());
        let (locals, operands, globals) = (
            self.list(Self::value)?,
            self.list(Self::value)?,
            self.list(Self::value)?,
        );
        self.frames.truncate(depth);
        let wasm = WasmFrame {
            locals,
            operands,
            globals,
            caller: self.frames.last().cloned(),
        };
        self.frames.push(Rc::new(Registers {
            pc,
            values: Vec::new(),
            wasm,
        }));
        Ok(())
    }

    fn piece_of_memory(&mut self) -> io::Result<()> {
        let (start, end) = (self.word()? as usize, self.word()? as usize);
        self.memory.resize(self.memory.len().max(end), 0);
        self.stops.read_exact(&mut self.memory[start..end])
    }
}

impl Process for Node {
    fn step(&mut self) -> Result<(), String> {
        self.list(Self::frame)
            .and_then(|_| self.list(Self::piece_of_memory))
            .map(drop)
            .map_err(|error| {
                let complaint = self
                    .child
                    .stderr
                    .take()
                    .and_then(|stderr| io::read_to_string(stderr).ok());
                format!(
                    "node stopped ({error}): {}",
                    complaint.unwrap_or_default().trim()
                )
            })
    }

    fn registers(&self) -> Result<Registers, String> {
        Ok(Registers::clone(&self.frames[self.frames.len() - 1]))
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        bytes.copy_from_slice(self.memory.get(address as usize..)?.get(..bytes.len())?);
        Some(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
