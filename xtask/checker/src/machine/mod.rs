//! All that the checker knows of an architecture: how to link for it, run on it, and call in it.

mod aarch64;
mod node;
mod process;
mod qemu;
mod toolchain;
mod wasm32;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod x86_64;

use std::ops::Range;
use std::path::Path;
use std::process::Command;

pub(crate) use process::{Memory, Process, Registers, WasmValue};

use crate::program::Type;

/// The machine for an architecture, which keeps its files in `folder`.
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

/// An architecture, and the means to run its code.
pub(crate) trait Machine {
    fn triple(&self) -> &'static str;

    fn address_bits(&self) -> u32 {
        64
    }

    /// The sets of extensions that programs with vectors take turns at, as `.dsir` lists them.
    fn vector_extensions(&self, calls_pass_vectors: bool) -> &'static [&'static str];

    /// Makes a command that links an object into a program with no C library, which starts by
    /// calling `main`.
    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command;

    /// Starts a program, and stops it at the first instruction of `main`.
    fn start(&self, executable: &Path) -> Result<Box<dyn Process>, String>;

    /// Where the function that has just been entered will return to.
    fn return_point(&self, entry: &Registers, memory: &Memory) -> Option<ReturnPoint>;

    /// Whether the machine has just returned to `point`. A machine without registers overrides
    /// this.
    fn has_returned(&self, point: ReturnPoint, now: &Registers) -> bool {
        self.convention()
            .is_some_and(|convention| convention.point_of(now) == point)
    }

    /// The integer that a function has just returned. A machine without registers overrides this.
    fn result(&self, now: &Registers) -> Option<u128> {
        now.get(0)
    }

    /// This is `None` if the machine has no registers, and its engine walks the stack for a
    /// debugger.
    fn convention(&self) -> Option<&dyn Convention>;
}

/// How a machine uses its registers, which go by their DWARF numbers.
pub(crate) trait Convention {
    fn stack_pointer(&self) -> u16;

    /// The registers that a callee gives back as it found them.
    fn preserved(&self) -> &'static [u16];

    /// How many bits of a register a location may name, or `None` if there is no such register.
    fn register_bits(&self, register: u16) -> Option<u32>;

    /// The registers that carry arguments of these types.
    fn argument_registers(&self, arguments: &[Type]) -> Vec<ArgumentRegister>;

    /// The point that a return has reached, if it left these registers.
    fn point_of(&self, registers: &Registers) -> ReturnPoint {
        ReturnPoint {
            address: registers.pc,
            cfa: registers.values[usize::from(self.stack_pointer())] as u64,
        }
    }
}

/// A register that carries an argument, or one word of it.
pub(crate) struct ArgumentRegister {
    pub(crate) register: u16,
    pub(crate) ty: Type,
}

/// The types of the 64-bit words in which an integer is passed, the lowest first.
fn words_of(ty: Type) -> impl ExactSizeIterator<Item = Type> {
    let offsets = (0..ty.bits()).step_by(64);
    offsets.map(move |offset| Type::Int((ty.bits() - offset).min(64)))
}

/// Gives each float among the arguments the next of some registers, while they last.
fn float_arguments(
    arguments: &[Type],
    registers: Range<u16>,
) -> impl Iterator<Item = ArgumentRegister> {
    let floats = arguments.iter().filter(|ty| ty.is_float());
    registers
        .zip(floats)
        .map(|(register, &ty)| ArgumentRegister { register, ty })
}

/// Where a call returns to. With recursion the address alone would not identify the frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ReturnPoint {
    pub(crate) address: u64,
    /// The caller's stack pointer, or on Wasm how many frames are left.
    pub(crate) cfa: u64,
}
