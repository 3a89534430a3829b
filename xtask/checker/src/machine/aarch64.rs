//! AArch64 under AAPCS64, run by qemu as a processor with no extension past ARMv8.0.

use std::path::Path;
use std::process::Command;

use super::qemu::Qemu;
use super::toolchain::{Runtime, clang};
use super::{
    ArgumentRegister, Convention, Machine, Memory, Process, Registers, ReturnPoint,
    float_arguments, words_of,
};
use crate::program::{Type, low_bits};

const TRIPLE: &str = "aarch64-unknown-linux-gnu";
// These are the registers' DWARF numbers.
const LINK: u16 = 30;
const SP: u16 = 31;
const V0: u16 = 64;
const V8: u16 = V0 + 8;
const V15: u16 = V0 + 15;
const V31: u16 = V0 + 31;
/// `x19` to `x29`, and `v8` to `v15`.
const PRESERVED: &[u16] = &[
    19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79,
];
/// Integers and floats each have this many argument registers.
const ARGUMENT_REGISTERS: u16 = 8;

/// The stub's number for `v0`, which comes after `sp`, `pc` and the flags.
const STUB_V0: usize = 34;
/// Every instruction that can write a vector register has these bits set.
const VECTOR_INSTRUCTION_BITS: u32 = 0b11 << 26;

pub(super) struct Aarch64 {
    runtime: Runtime,
}

impl Aarch64 {
    pub(super) fn new(folder: &Path) -> Result<Self, String> {
        let source = folder.join("start.s");
        let runtime = Runtime::build(|| clang(TRIPLE), &source, include_str!("aarch64.s"))?;
        Ok(Self { runtime })
    }
}

/// A call preserves only the low halves of `v8` to `v15`, so no location may name more of them.
fn bits(register: u16) -> Option<u32> {
    match register {
        0..=SP | V8..=V15 => Some(64),
        V0..=V31 => Some(128),
        _ => None,
    }
}

impl Machine for Aarch64 {
    fn triple(&self) -> &'static str {
        TRIPLE
    }

    fn vector_extensions(&self, _: bool) -> &'static [&'static str] {
        &[""]
    }

    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command {
        self.runtime.elf_linker(object, main, executable)
    }

    fn start(&self, executable: &Path) -> Result<Box<dyn Process>, String> {
        let mut command = Command::new("qemu-aarch64");
        command.args(["-cpu", "cortex-a53"]);
        let qemu = Qemu::start(&mut command, executable)?;
        let registers = Registers {
            values: vec![0; usize::from(V31) + 1],
            ..Registers::default()
        };
        let mut process = Emulated { qemu, registers };
        process.fetch_general_registers()?;
        // Nothing sets the link register before the call of `main`.
        while process.registers.get(LINK) == Some(0) {
            process.qemu.step()?;
            process.fetch_general_registers()?;
        }
        process.fetch_vector_registers()?;
        Ok(Box::new(process))
    }

    fn return_point(&self, entry: &Registers, _: &Memory) -> Option<ReturnPoint> {
        Some(ReturnPoint {
            address: entry.get(LINK)? as u64,
            cfa: entry.get(SP)? as u64,
        })
    }

    fn convention(&self) -> Option<&dyn Convention> {
        Some(self)
    }
}

impl Convention for Aarch64 {
    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn preserved(&self) -> &'static [u16] {
        PRESERVED
    }

    fn register_bits(&self, register: u16) -> Option<u32> {
        bits(register)
    }

    fn argument_registers(&self, arguments: &[Type]) -> Vec<ArgumentRegister> {
        let mut registers = Vec::new();
        let mut register = 0u16;
        for &integer in arguments.iter().filter(|ty| !ty.is_float()) {
            let words = words_of(integer);
            // A pair starts at an even register, so it is never half on the stack.
            register = register.next_multiple_of(words.len() as u16);
            for ty in words {
                if register < ARGUMENT_REGISTERS {
                    registers.push(ArgumentRegister { register, ty });
                }
                register += 1;
            }
        }
        registers.extend(float_arguments(arguments, V0..V0 + ARGUMENT_REGISTERS));
        registers
    }
}

/// A program under qemu, and a copy of its registers.
struct Emulated {
    qemu: Qemu,
    registers: Registers,
}

impl Emulated {
    /// Fetches `x0` to `x30`, `sp` and `pc`, which the stub sends in that order.
    fn fetch_general_registers(&mut self) -> Result<(), String> {
        let bytes = self.qemu.general_registers()?;
        let (words, _) = bytes.as_chunks();
        let word = |index: usize| match words.get(index) {
            Some(&word) => Ok(u64::from_le_bytes(word)),
            None => Err("qemu gave too few registers"),
        };
        let count = usize::from(SP) + 1;
        for index in 0..count {
            self.registers.values[index] = word(index)?.into();
        }
        self.registers.pc = word(count)?;
        Ok(())
    }

    fn fetch_vector_registers(&mut self) -> Result<(), String> {
        for (register, stub_number) in (V0..=V31).zip(STUB_V0..) {
            let bytes = self.qemu.register(stub_number)?;
            let Ok(bytes) = bytes.try_into() else {
                return Err("a vector register is not 16 bytes".into());
            };
            let mask = bits(register).map_or(0, low_bits);
            self.registers.values[usize::from(register)] = u128::from_le_bytes(bytes) & mask;
        }
        Ok(())
    }
}

impl Process for Emulated {
    fn step(&mut self) -> Result<(), String> {
        let mut bytes = [0; 4];
        self.read(self.registers.pc, &mut bytes)
            .ok_or("the program counter is outside memory")?;
        let instruction = u32::from_le_bytes(bytes);
        self.qemu.step()?;
        self.fetch_general_registers()?;
        // Each vector register takes a request, so they are fetched only if they may have changed.
        if instruction & VECTOR_INSTRUCTION_BITS == VECTOR_INSTRUCTION_BITS {
            self.fetch_vector_registers()?;
        }
        // A real processor faults when it uses a misaligned stack pointer, but qemu does not.
        if !self.registers.values[usize::from(SP)].is_multiple_of(16) {
            return Err("the stack is misaligned".into());
        }
        Ok(())
    }

    fn registers(&self) -> Result<Registers, String> {
        Ok(self.registers.clone())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.qemu.read(address, bytes)
    }
}
