//! Builds and links the little runtime that a program needs in place of a C library.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::command::run;

/// What is linked with every program.
pub(super) struct Runtime {
    /// Our own start-up code or memory functions.
    pub(super) object: PathBuf,
    /// The C compiler's library, for arithmetic that the machine lacks.
    pub(super) builtins: PathBuf,
}

impl Runtime {
    /// Writes `text` to the file `source`, and compiles it with the C compiler that `cc` starts.
    pub(super) fn build(
        cc: impl Fn() -> Command,
        source: &Path,
        text: &str,
    ) -> Result<Self, String> {
        let object = source.with_extension("o");
        std::fs::write(source, text).map_err(|error| error.to_string())?;
        run(cc().arg("-c").arg(source).arg("-o").arg(&object))?;
        let builtins = run(cc().arg("-print-libgcc-file-name"))?;
        Ok(Self {
            object,
            builtins: builtins.trim_end().into(),
        })
    }

    /// The command that links a static ELF executable.
    pub(super) fn elf_linker(&self, object: &Path, main: &str, executable: &Path) -> Command {
        let mut lld = Command::new("ld.lld-22");
        lld.args(["-static", "--threads=1"]);
        lld.arg(format!("--defsym=main={main}"));
        lld.arg("-o").arg(executable);
        lld.args([&self.object, object, &self.builtins]);
        lld
    }
}

/// A command that runs clang for a target.
pub(super) fn clang(triple: &str) -> Command {
    let mut clang = Command::new("clang-22");
    clang.args(["-target", triple]);
    clang
}
