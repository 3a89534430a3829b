//! A Wasm program in Node. The program runs ahead of the checker, and `node.js` writes out each
//! stop in the format that its header describes. A step here only reads the next stop.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::rc::Rc;

use super::process::{Process, Registers, WasmFrame, WasmValue};
use crate::command::KillOnDrop;

/// A Node process that is running a module, and the state at the last stop that was read.
pub(super) struct Node {
    child: KillOnDrop,
    stops: BufReader<ChildStdout>,
    /// The call stack, outermost first. The first frame stands for the host.
    frames: Vec<Rc<Registers>>,
    /// A copy of the linear memory, which each stop updates.
    memory: Vec<u8>,
}

impl Node {
    /// Starts a module, and reads its first stop.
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
            child: KillOnDrop(child),
            stops,
            frames: vec![Rc::default()],
            memory: Vec::new(),
        };
        this.step()?;
        Ok(this)
    }

    fn read_stop(&mut self) -> io::Result<()> {
        self.read_list(Self::read_frame)?;
        self.read_list(Self::read_memory_chunk)?;
        Ok(())
    }

    fn read_word(&mut self) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.stops.read_exact(&mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }

    fn read_list<T>(
        &mut self,
        read_item: impl Fn(&mut Self) -> io::Result<T>,
    ) -> io::Result<Vec<T>> {
        let count = self.read_word()?;
        (0..count).map(|_| read_item(self)).collect()
    }

    fn read_value(&mut self) -> io::Result<WasmValue> {
        let width = self.read_word()?;
        let mut bytes = [0; 16];
        self.stops.read_exact(&mut bytes[..width as usize / 8])?;
        let bits = u128::from_le_bytes(bytes);
        Ok(WasmValue { bits, width })
    }

    /// Replaces the frame at some depth, and forgets those above it.
    fn read_frame(&mut self) -> io::Result<()> {
        let depth = self.read_word()? as usize;
        let pc = self.read_word()?.into();
        let locals = self.read_list(Self::read_value)?;
        let operands = self.read_list(Self::read_value)?;
        let globals = self.read_list(Self::read_value)?;
        self.frames.truncate(depth);
        let caller = self.frames.last().cloned();
        let wasm = WasmFrame {
            locals,
            operands,
            globals,
            caller,
        };
        self.frames.push(Rc::new(Registers {
            pc,
            values: Vec::new(),
            wasm,
        }));
        Ok(())
    }

    fn read_memory_chunk(&mut self) -> io::Result<()> {
        let start = self.read_word()? as usize;
        let end = self.read_word()? as usize;
        self.memory.resize(self.memory.len().max(end), 0);
        self.stops.read_exact(&mut self.memory[start..end])
    }

    /// What Node has written to its standard error, once it has ended.
    fn take_stderr(&mut self) -> Option<String> {
        let stderr = self.child.0.stderr.take()?;
        io::read_to_string(stderr).ok()
    }
}

impl Process for Node {
    fn step(&mut self) -> Result<(), String> {
        let Err(error) = self.read_stop() else {
            return Ok(());
        };
        let stderr = self.take_stderr().unwrap_or_default();
        Err(format!("node stopped ({error}): {}", stderr.trim()))
    }

    fn registers(&self) -> Result<Registers, String> {
        Ok(Registers::clone(&self.frames[self.frames.len() - 1]))
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let from_address = self.memory.get(address as usize..)?;
        bytes.copy_from_slice(from_address.get(..bytes.len())?);
        Some(())
    }
}
