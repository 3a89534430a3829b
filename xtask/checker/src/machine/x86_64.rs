//! System V x86-64, run natively under `ptrace`.

use std::io::IoSliceMut;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use nix::sys::ptrace::{self, regset::NT_PRFPREG};
use nix::sys::signal::Signal;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::{Convention, Machine, Memory, Process, Registers, ReturnPoint};
use crate::program::Type;
use crate::run;

const RSP: u16 = 7;
const XMM0: u16 = 17;
/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
const INTEGER_ARGUMENTS: [u16; 6] = [5, 4, 1, 2, 8, 9];

pub(super) struct X86_64 {
    start: PathBuf,
    libgcc: PathBuf,
}

impl X86_64 {
    pub(super) fn new(folder: &Path) -> Result<Self, String> {
        let (source, start) = (folder.join("start.s"), folder.join("start.o"));
        std::fs::write(&source, include_str!("x86_64.s")).map_err(|error| error.to_string())?;
        run(Command::new("gcc")
            .arg("-c")
            .arg(source)
            .arg("-o")
            .arg(&start))?;
        Ok(Self {
            start,
            libgcc: run(Command::new("gcc").arg("-print-libgcc-file-name"))?
                .trim_end()
                .into(),
        })
    }
}

impl Machine for X86_64 {
    fn triple(&self) -> &'static str {
        "x86_64-unknown-linux-gnu"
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
        let mut process = Traced(
            Command::new(executable)
                .spawn()
                .map_err(|error| error.to_string())?,
        );
        process
            .wait_for_trap()
            .map_err(|error| format!("{error}, at its start. Is ptrace allowed here?"))?;
        ptrace::setoptions(process.id(), ptrace::Options::PTRACE_O_EXITKILL).map_err(failed)?;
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
        &[3, 6, 12, 13, 14, 15]
    }

    fn register_bits(&self, register: u16) -> Option<u32> {
        match register {
            0..=15 => Some(64),
            XMM0..=32 => Some(128),
            _ => None,
        }
    }

    fn argument_registers(&self, arguments: &[Type]) -> Vec<(u16, Type)> {
        let floats = arguments.iter().copied().filter(|ty| ty.is_float());
        let mut words = Vec::new();
        for bits in arguments
            .iter()
            .filter(|ty| !ty.is_float())
            .map(|ty| ty.bits())
        {
            // One that does not fit goes wholly on the stack, and leaves the last register to those after it.
            if words.len() + bits.div_ceil(64) as usize <= INTEGER_ARGUMENTS.len() {
                words.extend(
                    (0..bits)
                        .step_by(64)
                        .map(|offset| Type::Int((bits - offset).min(64))),
                );
            }
        }
        INTEGER_ARGUMENTS
            .into_iter()
            .zip(words)
            .chain((XMM0..XMM0 + 8).zip(floats))
            .collect()
    }
}

/// A child that has asked to be traced by the thread that started it.
struct Traced(Child);

fn failed(error: nix::Error) -> String {
    format!("cannot trace the program: {error}")
}

impl Traced {
    fn id(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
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
        let vectors = ptrace::getregset::<NT_PRFPREG>(self.id())
            .map_err(failed)?
            .xmm_space;
        let low = [r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp];
        let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip];
        let vectors = vectors.chunks(4).map(|words| {
            words
                .iter()
                .rfold(0, |bits, &word| bits << 32 | u128::from(word))
        });
        let values = low
            .into_iter()
            .chain(high)
            .map(u128::from)
            .chain(vectors)
            .collect();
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
        (process_vm_readv(self.id(), &mut [IoSliceMut::new(bytes)], &[remote]) == Ok(remote.len))
            .then_some(())
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
