//! Reads bitcode with the lld that comes with Rust, whose LLVM is the one that wrote it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::file_error;
use super::plan::{Crate, Mode};
use crate::command::driver::process::capture;
use crate::command::{files, report};

pub(super) struct Lld<'a> {
    program: PathBuf,
    input: PathBuf,
    output: PathBuf,
    krate: &'a Crate<'a>,
}

impl<'a> Lld<'a> {
    /// Prepares to read one module, with its files in `folder`.
    pub(super) fn new(bitcode: &[u8], krate: &'a Crate, folder: &Path) -> Result<Self, String> {
        let input = folder.join("module.bc");
        files::write(&input, bitcode)?;
        Ok(Self {
            program: find_lld(krate)?,
            input,
            output: folder.join("module.o"),
            krate,
        })
    }

    /// The module as text. This is slow for a large one.
    pub(super) fn disassemble(&self) -> Result<Vec<u8>, String> {
        self.run(&["--lto-newpm-passes=print", "--lto-emit-llvm"])
    }

    /// The object that LLVM's backend makes of the module.
    pub(super) fn compile(&self) -> Result<Vec<u8>, String> {
        let mut flags = match self.krate.mode {
            Mode::Debug | Mode::System => vec!["--lto-newpm-passes=default<O0>", "--lto-CGO0"],
            Mode::Optimised => vec!["--lto-O0", "--lto-CGO2"],
        };
        if self.krate.embeds_bitcode() {
            flags.extend(["-mllvm", "-lto-embed-bitcode=optimized"]);
        }
        self.run(&flags)?;
        fs::read(&self.output).map_err(file_error(&self.output))
    }

    /// Returns what lld writes to standard error.
    fn run(&self, flags: &[&str]) -> Result<Vec<u8>, String> {
        let mut command = Command::new(&self.program);
        command.args(["-flavor", "gnu", "--relocatable", "--threads=1"]);
        command.args(flags).arg(&self.input);
        let output = capture(command.arg("-o").arg(&self.output))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let program = self.program.display();
            return Err(format!("{said}{program} ended with {}", output.status));
        }
        Ok(output.stderr)
    }
}

/// A distribution's Rust may leave lld to the system, whose LLVM it shares.
fn find_lld(krate: &Crate) -> Result<PathBuf, String> {
    let mut rustc = krate.invocation.rustc();
    let printed = capture(rustc.args(["--print", "target-libdir"]))?.stdout;
    let libraries = Path::new(OsStr::from_bytes(printed.trim_ascii_end()));
    let bundled = libraries.with_file_name("bin").join("rust-lld");
    let found = which::which(bundled).or_else(|_| which::which("ld.lld"));
    found.map_err(|_| report::error("cannot find rust-lld, or ld.lld in its place"))
}
