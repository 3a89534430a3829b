//! A running program under our control, and the registers and memory that it shows at a stop.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// A program that is stopped before an instruction.
pub(crate) trait Process {
    /// Runs one instruction.
    fn step(&mut self) -> Result<(), String>;

    fn registers(&self) -> Result<Registers, String>;

    /// Fills `bytes` from memory, or returns `None` if some of them are not mapped.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()>;
}

/// The state of one frame, apart from memory.
#[derive(Clone, Default)]
pub(crate) struct Registers {
    pub(crate) pc: u64,
    /// The contents of each register, by its DWARF number.
    pub(crate) values: Vec<u128>,
    pub(crate) wasm: WasmFrame,
}

/// A Wasm value of any type, which is 32, 64 or 128 bits wide.
#[derive(Clone, Copy)]
pub(crate) struct WasmValue {
    pub(crate) bits: u128,
    pub(crate) width: u32,
}

/// What Wasm has in place of registers.
#[derive(Clone, Default)]
pub(crate) struct WasmFrame {
    pub(crate) locals: Vec<WasmValue>,
    /// The operand stack, from the bottom.
    pub(crate) operands: Vec<WasmValue>,
    pub(crate) globals: Vec<WasmValue>,
    /// The calling frame as the engine shows it, at its call instruction.
    pub(super) caller: Option<Rc<Registers>>,
}

impl Registers {
    pub(crate) fn get(&self, register: u16) -> Option<u128> {
        self.values.get(usize::from(register)).copied()
    }

    /// The calling Wasm frame. Globals belong to no frame, so it gets their current values.
    pub(crate) fn wasm_caller(&self) -> Option<Self> {
        let mut caller = Self::clone(self.wasm.caller.as_ref()?);
        caller.wasm.globals.clone_from(&self.wasm.globals);
        Some(caller)
    }
}

/// Memory is fetched in aligned chunks of this size, which never span two pages.
const CHUNK_SIZE: usize = 2048;

type Chunk = Box<[u8; CHUNK_SIZE]>;

/// A cache of a process's memory, which is valid for one stop.
pub(crate) struct Memory<'a> {
    process: &'a dyn Process,
    /// The chunks by their addresses. One that is not mapped is `None`.
    chunks: RefCell<FxHashMap<u64, Option<Chunk>>>,
}

impl<'a> Memory<'a> {
    pub(crate) fn of(process: &'a dyn Process) -> Self {
        Self {
            process,
            chunks: RefCell::default(),
        }
    }

    pub(crate) fn byte(&self, address: u64) -> Option<u8> {
        self.read(address, 1).map(|byte| byte as u8)
    }

    /// Reads a little-endian number of at most 16 bytes.
    pub(crate) fn read(&self, address: u64, size: usize) -> Option<u128> {
        let mut chunks = self.chunks.borrow_mut();
        let mut bytes = [0; 16];
        let mut done = 0;
        while done < size {
            let next = address.checked_add(done as u64)?;
            let offset = next as usize % CHUNK_SIZE;
            let start = next - offset as u64;
            let chunk = chunks.entry(start).or_insert_with(|| self.fetch(start));
            let count = (size - done).min(CHUNK_SIZE - offset);
            let fetched = &chunk.as_ref()?[offset..offset + count];
            bytes.get_mut(done..done + count)?.copy_from_slice(fetched);
            done += count;
        }
        Some(u128::from_le_bytes(bytes))
    }

    fn fetch(&self, start: u64) -> Option<Chunk> {
        let mut chunk = Box::new([0; CHUNK_SIZE]);
        self.process.read(start, &mut *chunk)?;
        Some(chunk)
    }
}
