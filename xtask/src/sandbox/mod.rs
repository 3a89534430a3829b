//! The temporary folder of one test, and the commands that build its fixture there.
//!
//! Invariant: a test changes only files in its own sandbox, so tests can run in parallel.

mod cache;
mod compile;
mod link;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use cache::Cache;
pub(crate) use compile::UNOPTIMISED_IR_FLAGS;
pub(crate) use link::Linker;
use tempfile::TempDir;

use crate::fixture::{Emulated, Fixture, OptLevel};
use crate::process::CommandExt;
use crate::{Result, Suite, wasm};

/// What one test works with: a fixture, an optimisation level and a folder that is deleted on drop.
pub(crate) struct Sandbox<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) fixture: &'a Fixture,
    level: OptLevel,
    folder: TempDir,
    /// How many paths have been handed out. Each name begins with its number, to be unique.
    file_count: Cell<u32>,
}

impl<'a> Sandbox<'a> {
    pub(crate) fn new(suite: &'a Suite, fixture: &'a Fixture, level: OptLevel) -> Result<Self> {
        Ok(Self {
            suite,
            fixture,
            level,
            folder: tempfile::tempdir()?,
            file_count: Cell::new(0),
        })
    }

    /// A path in the sandbox that ends in `name`, and that nothing else uses.
    pub(crate) fn new_path(&self, name: &str) -> PathBuf {
        let number = self.file_count.get() + 1;
        self.file_count.set(number);
        self.folder.path().join(format!("{number}-{name}"))
    }

    /// Writes a new file, and returns its path.
    pub(crate) fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.new_path(name);
        std::fs::write(&path, text)?;
        Ok(path)
    }

    /// Runs a command with `-o` and a new path added, and returns that path.
    pub(crate) fn produce(&self, name: &str, command: &mut Command) -> Result<PathBuf> {
        let output = self.new_path(name);
        command.arg("-o").arg(&output).run()?;
        Ok(output)
    }

    /// A command that runs in the fixture's folder, so that no folder appears in what it prints.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.fixture.folder());
        command.env("LC_ALL", "C.UTF-8");
        command.env_remove("DEBUGINFOD_URLS");
        command
    }

    /// Runs a program that was built for the fixture's architecture, and returns what it printed.
    pub(crate) fn run_program(&self, program: &Path) -> Result<String> {
        match self.fixture.emulated {
            None => self.command(program).run(),
            Some(Emulated::Wasm32) => {
                let [python, arguments @ ..] = wasm::command_line(program);
                self.command(python).args(arguments).run()
            }
            Some(architecture @ (Emulated::Aarch64 | Emulated::Mipsel | Emulated::Riscv64)) => {
                self.qemu(architecture).arg(program).run()
            }
        }
    }

    /// The qemu for an architecture. The caller adds options, and then the program.
    pub(crate) fn qemu(&self, architecture: Emulated) -> Command {
        let mut qemu = self.command(format!("qemu-{}", architecture.name()));
        if let Some(triple) = architecture.triple() {
            // The dynamic loader and the C library are under this prefix.
            qemu.arg("-L").arg(format!("/usr/{triple}"));
        }
        qemu
    }

    /// What llvm-dwarfdump prints of a file.
    pub(crate) fn dwarfdump(&self, flags: &[&str], file: &Path) -> Result<String> {
        let mut dwarfdump = self.command("llvm-dwarfdump-22");
        dwarfdump.args(flags).arg(file).run()
    }

    pub(crate) fn verify_dwarf(&self, file: &Path) -> Result {
        self.dwarfdump(&["--verify"], file)?;
        Ok(())
    }

    /// The flag that makes clang compile or link for the fixture's architecture, if it needs one.
    fn clang_target_flag(&self) -> Option<String> {
        let architecture = self.fixture.emulated?;
        Some(match architecture.triple() {
            Some(triple) => format!("--target={triple}"),
            None => format!("--target={}-linux-gnu", architecture.name()),
        })
    }
}
