//! All that the checker knows of an architecture: how to link for it, run on it, and call in it.

mod aarch64;
mod node;
mod qemu;
mod wasm32;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod x86_64;

use std::cell::RefCell;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::program::Type;

/// The machine keeps its files in `folder`.
pub(crate) fn named(arch: &str, folder: &Path) -> Result<Box<dyn Machine>, String> {
    Ok(match arch {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        "x86_64" => Box::new(x86_64::X86_64::new(folder)?),
        "aarch64" => Box::new(aarch64::Aarch64::new(folder)?),
        "wasm32" => Box::new(wasm32::Wasm32::new(folder)?),
        _ => {
            return Err(format!(
                "the checker cannot run {arch} code on this machine"
            ));
        }
    })
}

pub(crate) trait Machine {
    fn triple(&self) -> &'static str;

    fn address_bits(&self) -> u32 {
        64
    }

    /// Makes a command that links an object into a program with no C library, which starts by calling `main`.
    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command;

    /// Starts a program, and stops it at the first instruction of `main`.
    fn start(&self, executable: &Path) -> Result<Box<dyn Process>, String>;

    /// Where the function that has just been entered will return to.
    fn return_point(&self, entry: &Registers, memory: &Memory) -> Option<ReturnPoint>;

    /// A machine without registers has to answer this and the next for itself.
    fn has_returned(&self, point: ReturnPoint, now: &Registers) -> bool {
        self.convention()
            .is_some_and(|convention| convention.point_of(now) == point)
    }

    /// The integer that a function has just returned.
    fn result(&self, now: &Registers) -> Option<u128> {
        now.get(0)
    }

    /// `None` if the machine has no registers, and its engine walks the stack for a debugger.
    fn convention(&self) -> Option<&dyn Convention>;
}

/// How a machine uses its registers, which go by their DWARF numbers.
pub(crate) trait Convention {
    fn stack_pointer(&self) -> u16;

    /// The registers that a callee gives back as it found them.
    fn preserved(&self) -> &'static [u16];

    fn register_bits(&self, register: u16) -> Option<u32>;

    /// The registers that carry such arguments, each with the type of what it carries.
    fn argument_registers(&self, arguments: &[Type]) -> Vec<(u16, Type)>;

    /// The return point that has led to these registers, if one has.
    fn point_of(&self, registers: &Registers) -> ReturnPoint {
        ReturnPoint {
            address: registers.pc,
            cfa: registers.values[usize::from(self.stack_pointer())] as u64,
        }
    }
}

pub(crate) trait Process {
    /// Runs one instruction.
    fn step(&mut self) -> Result<(), String>;

    fn registers(&self) -> Result<Registers, String>;

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()>;
}

#[derive(Clone, Default)]
pub(crate) struct Registers {
    pub(crate) pc: u64,
    /// By DWARF number.
    pub(crate) values: Vec<u128>,
    pub(crate) wasm: WasmFrame,
}

/// What Wasm has in place of registers. A float is given as an integer with its bits.
#[derive(Clone, Default)]
pub(crate) struct WasmFrame {
    pub(crate) locals: Vec<gimli::Value>,
    /// From the bottom.
    pub(crate) operands: Vec<gimli::Value>,
    pub(crate) globals: Vec<gimli::Value>,
    /// As the engine shows it, at its call instruction.
    caller: Option<Rc<Registers>>,
}

impl Registers {
    pub(crate) fn get(&self, register: u16) -> Option<u128> {
        self.values.get(usize::from(register)).copied()
    }

    pub(crate) fn wasm_caller(&self) -> Option<Self> {
        let mut caller = Self::clone(self.wasm.caller.as_ref()?);
        caller.wasm.globals.clone_from(&self.wasm.globals);
        Some(caller)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ReturnPoint {
    pub(crate) address: u64,
    /// The caller's stack pointer, or on Wasm how many frames are left.
    pub(crate) cfa: u64,
}

/// A stopped process's memory, fetched in pieces that never span two pages.
pub(crate) struct Memory<'a> {
    process: &'a dyn Process,
    pieces: RefCell<FxHashMap<u64, Option<Box<[u8; Memory::PIECE]>>>>,
}

impl<'a> Memory<'a> {
    const PIECE: usize = 2048;

    pub(crate) fn of(process: &'a dyn Process) -> Self {
        Self {
            process,
            pieces: RefCell::default(),
        }
    }

    pub(crate) fn byte(&self, address: u64) -> Option<u8> {
        self.read(address, 1).map(|byte| byte as u8)
    }

    /// A little-endian number of at most 16 bytes.
    pub(crate) fn read(&self, address: u64, size: usize) -> Option<u128> {
        let (mut pieces, mut bytes, mut done) = (self.pieces.borrow_mut(), [0; 16], 0);
        while done < size {
            let next = address.checked_add(done as u64)?;
            let offset = next as usize % Self::PIECE;
            let piece = pieces
                .entry(next - offset as u64)
                .or_insert_with_key(|&start| {
                    let mut piece = Box::new([0; Memory::PIECE]);
                    self.process.read(start, &mut *piece).map(|()| piece)
                });
            let count = (size - done).min(Self::PIECE - offset);
            bytes
                .get_mut(done..done + count)?
                .copy_from_slice(&piece.as_ref()?[offset..offset + count]);
            done += count;
        }
        Some(u128::from_le_bytes(bytes))
    }
}
