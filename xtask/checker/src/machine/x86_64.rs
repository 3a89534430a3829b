//! System V x86-64, run natively under `ptrace`.

use std::io::IoSliceMut;
use std::path::Path;
use std::process::Command;

use nix::sys::ptrace::{self, regset::NT_PRFPREG};
use nix::sys::signal::Signal;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::toolchain::Runtime;
use super::{
    ArgumentRegister, Convention, Machine, Memory, Process, Registers, ReturnPoint,
    float_arguments, words_of,
};
use crate::command::KillOnDrop;
use crate::program::Type;

// These are the registers' DWARF numbers.
const RSP: u16 = 7;
const R15: u16 = 15;
const XMM0: u16 = 17;
const XMM15: u16 = XMM0 + 15;
/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
const INTEGER_ARGUMENTS: [u16; 6] = [5, 4, 1, 2, 8, 9];
/// `rbx`, `rbp`, and `r12` to `r15`.
const PRESERVED: &[u16] = &[3, 6, 12, 13, 14, 15];

pub(super) struct X86_64 {
    runtime: Runtime,
}

impl X86_64 {
    pub(super) fn new(folder: &Path) -> Result<Self, String> {
        let source = folder.join("start.s");
        let runtime = Runtime::build(|| Command::new("gcc"), &source, include_str!("x86_64.s"))?;
        Ok(Self { runtime })
    }
}

impl Machine for X86_64 {
    fn triple(&self) -> &'static str {
        "x86_64-unknown-linux-gnu"
    }

    fn vector_extensions(&self, _: bool) -> &'static [&'static str] {
        &["", "ssse3, sse4.1, sse4.2"]
    }

    fn linker(&self, object: &Path, main: &str, executable: &Path) -> Command {
        self.runtime.elf_linker(object, main, executable)
    }

    fn start(&self, executable: &Path) -> Result<Box<dyn Process>, String> {
        let child = Command::new(executable).spawn();
        let child = child.map_err(|error| error.to_string())?;
        let mut process = Traced {
            child: KillOnDrop(child),
        };
        process
            .wait_for_trap()
            .map_err(|error| format!("{error}, at its start. Is ptrace allowed here?"))?;
        ptrace::setoptions(process.id(), ptrace::Options::PTRACE_O_EXITKILL).map_err(failed)?;
        // The start-up code stops just before it calls `main`.
        process.step()?;
        Ok(Box::new(process))
    }

    fn return_point(&self, entry: &Registers, memory: &Memory) -> Option<ReturnPoint> {
        let top = entry.get(RSP)? as u64;
        Some(ReturnPoint {
            address: memory.read(top, 8)? as u64,
            cfa: top + 8,
        })
    }

    fn convention(&self) -> Option<&dyn Convention> {
        Some(self)
    }
}

impl Convention for X86_64 {
    fn stack_pointer(&self) -> u16 {
        RSP
    }

    fn preserved(&self) -> &'static [u16] {
        PRESERVED
    }

    fn register_bits(&self, register: u16) -> Option<u32> {
        match register {
            0..=R15 => Some(64),
            XMM0..=XMM15 => Some(128),
            _ => None,
        }
    }

    fn argument_registers(&self, arguments: &[Type]) -> Vec<ArgumentRegister> {
        let mut registers = Vec::new();
        for &integer in arguments.iter().filter(|ty| !ty.is_float()) {
            let words = words_of(integer);
            let free = &INTEGER_ARGUMENTS[registers.len()..];
            // An integer that does not fit goes wholly on the stack, and leaves the last register
            // to those after it.
            if words.len() <= free.len() {
                for (&register, ty) in free.iter().zip(words) {
                    registers.push(ArgumentRegister { register, ty });
                }
            }
        }
        registers.extend(float_arguments(arguments, XMM0..XMM0 + 8));
        registers
    }
}

/// A child that has asked to be traced by the thread that started it.
struct Traced {
    child: KillOnDrop,
}

fn failed(error: nix::Error) -> String {
    format!("cannot trace the program: {error}")
}

impl Traced {
    fn id(&self) -> Pid {
        Pid::from_raw(self.child.0.id() as i32)
    }

    fn wait_for_trap(&self) -> Result<(), String> {
        match waitpid(self.id(), None).map_err(failed)? {
            WaitStatus::Stopped(_, Signal::SIGTRAP) => Ok(()),
            WaitStatus::Stopped(_, signal) | WaitStatus::Signaled(_, signal, _) => {
                Err(format!("the program got {signal}"))
            }
            status => Err(format!("the program ended: {status:?}")),
        }
    }
}

impl Process for Traced {
    fn step(&mut self) -> Result<(), String> {
        ptrace::step(self.id(), None).map_err(failed)?;
        self.wait_for_trap()
    }

    fn registers(&self) -> Result<Registers, String> {
        let r = ptrace::getregs(self.id()).map_err(failed)?;
        let floats = ptrace::getregset::<NT_PRFPREG>(self.id()).map_err(failed)?;
        // The values are in the order of their DWARF numbers.
        let low = [r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp];
        let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip];
        let mut values: Vec<u128> = low.into_iter().chain(high).map(u128::from).collect();
        for words in floats.xmm_space.chunks(4) {
            let append = |high: u128, &word| (high << 32) | u128::from(word);
            values.push(words.iter().rfold(0, append));
        }
        Ok(Registers {
            pc: r.rip,
            values,
            ..Registers::default()
        })
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let remote = RemoteIoVec {
            base: address as usize,
            len: bytes.len(),
        };
        let count = process_vm_readv(self.id(), &mut [IoSliceMut::new(bytes)], &[remote]).ok()?;
        (count == remote.len).then_some(())
    }
}
