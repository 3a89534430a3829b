//! AArch64 under AAPCS64, run by qemu as a processor with no extension past ARMv8.0.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::qemu::Qemu;
use super::{Convention, Machine, Memory, Process, Registers, ReturnPoint};
use crate::program::{Type, low_bits};
use crate::run;

const TRIPLE: &str = "aarch64-unknown-linux-gnu";
const LINK: u16 = 30;
const SP: u16 = 31;
const V0: u16 = 64;
/// The stub numbers `v0` after `sp`, `pc` and the flags.
const STUB_V0: usize = 34;

pub(super) struct Aarch64 {
    start: PathBuf,
    libgcc: PathBuf,
}

impl Aarch64 {
    pub(super) fn new(folder: &Path) -> Result<Self, String> {
        let (source, start) = (folder.join("start.s"), folder.join("start.o"));
        std::fs::write(&source, include_str!("aarch64.s")).map_err(|error| error.to_string())?;
        run(Command::new("clang-22")
            .args(["-target", TRIPLE, "-c"])
            .arg(source)
            .arg("-o")
            .arg(&start))?;
        let libgcc =
            run(Command::new("clang-22").args(["-target", TRIPLE, "-print-libgcc-file-name"]))?;
        Ok(Self {
            start,
            libgcc: libgcc.trim_end().into(),
        })
    }
}

/// A call preserves only the low halves of `v8` to `v15`, so no location may name more of them.
fn bits(register: u16) -> Option<u32> {
    match register {
        0..=SP | 72..80 => Some(64),
        V0..96 => Some(128),
        _ => None,
    }
}

impl Machine for Aarch64 {
    fn triple(&self) -> &'static str {
        TRIPLE
    }

    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command {
        let mut lld = Command::new("ld.lld-22");
        lld.args([
            "-static",
            "--threads=1",
            &format!("--defsym=main={main}"),
            "-o",
        ]);
        lld.args([executable, &self.start, object, &self.libgcc]);
        lld
    }

    fn start(&self, executable: &Path) -> Result<Box<dyn Process>, String> {
        let qemu = Qemu::start(
            Command::new("qemu-aarch64").args(["-cpu", "cortex-a53"]),
            executable,
        )?;
        let mut process = Emulated {
            qemu,
            registers: Registers {
                values: vec![0; usize::from(V0) + 32],
                ..Registers::default()
            },
        };
        process.refresh(false)?;
        // Nothing sets the link register before the call of `main`.
        while process.registers.get(LINK) == Some(0) {
            process.qemu.step()?;
            process.refresh(false)?;
        }
        process.refresh(true)?;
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
        &[
            19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79,
        ]
    }

    fn register_bits(&self, register: u16) -> Option<u32> {
        bits(register)
    }

    fn argument_registers(&self, arguments: &[Type]) -> Vec<(u16, Type)> {
        let (mut words, mut next) = (Vec::new(), 0u16);
        for ty in arguments.iter().filter(|ty| !ty.is_float()) {
            // A pair starts at an even register, so it is never half on the stack.
            next = next.next_multiple_of(ty.bits().div_ceil(64) as u16);
            for offset in (0..ty.bits()).step_by(64) {
                words.extend((next < 8).then(|| (next, Type::Int((ty.bits() - offset).min(64)))));
                next += 1;
            }
        }
        words.extend((V0..V0 + 8).zip(arguments.iter().copied().filter(|ty| ty.is_float())));
        words
    }
}

struct Emulated {
    qemu: Qemu,
    registers: Registers,
}

impl Emulated {
    fn refresh(&mut self, vectors_too: bool) -> Result<(), String> {
        let general = self.qemu.general_registers()?;
        let mut words = general
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word));
        for (value, word) in self.registers.values[..=usize::from(SP)]
            .iter_mut()
            .zip(&mut words)
        {
            *value = word.into();
        }
        self.registers.pc = words.next().ok_or("qemu gave too few registers")?;
        for (register, number) in (V0..V0 + 32).zip(STUB_V0..).filter(|_| vectors_too) {
            let bytes = self
                .qemu
                .register(number)?
                .try_into()
                .map_err(|_| "a vector register is not 16 bytes")?;
            self.registers.values[usize::from(register)] =
                u128::from_le_bytes(bytes) & bits(register).map_or(0, low_bits);
        }
        Ok(())
    }
}

impl Process for Emulated {
    fn step(&mut self) -> Result<(), String> {
        let mut word = [0; 4];
        self.read(self.registers.pc, &mut word)
            .ok_or("the program counter is outside memory")?;
        self.qemu.step()?;
        // Each vector register takes a request. Every instruction that can write one has bits 26 and 27 set.
        self.refresh(u32::from_le_bytes(word) >> 26 & 3 == 3)?;
        // A real processor faults when it uses such a stack pointer, and qemu does not.
        if self.registers.values[usize::from(SP)].is_multiple_of(16) {
            Ok(())
        } else {
            Err("the stack is misaligned".into())
        }
    }

    fn registers(&self) -> Result<Registers, String> {
        Ok(self.registers.clone())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.qemu.read(address, bytes)
    }
}
