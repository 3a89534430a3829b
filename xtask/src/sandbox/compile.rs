//! Turns a source file into IR with a front end, and into an object with dwarfsmith or another
//! compiler.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Sandbox;
use crate::fixture::{DwarfVersion, Language, OptLevel};
use crate::{Result, wasm};

/// These make clang compile only device code, with no CUDA toolkit installed.
const CUDA_FLAGS: &[&str] = &[
    "-nocudainc",
    "-nocudalib",
    "--cuda-device-only",
    "--cuda-gpu-arch=sm_80",
    "--cuda-feature=+ptx80",
    // Without this flag, optimised IR has no variables.
    "--cuda-noopt-device-debug",
];

/// These make clang write the IR that `dwarfsmith cc -Og` asks for, which no pass has run on.
pub(crate) const UNOPTIMISED_IR_FLAGS: &[&str] = &[
    "-Xclang",
    "-disable-llvm-passes",
    "-Xclang",
    "-disable-lifetime-markers",
    "-fno-strict-aliasing",
];

impl Sandbox<'_> {
    /// The compiler under test, set to compile `input` and to check each of its passes.
    pub(crate) fn dwarfsmith(&self, input: &Path) -> Command {
        let mut command = self.command(&self.suite.compiler);
        command.arg("--verify").arg(self.relative(input));
        if self.uses_our_optimiser() {
            command.args(["--optimise", "--keep-values"]);
        }
        command
    }

    pub(super) fn example_path(&self, name: &OsStr) -> PathBuf {
        self.suite.compiler.with_file_name("examples").join(name)
    }

    /// The command that has a cargo example write an object: `OBJECT [MODE [SOURCE [ARCH]]]`.
    pub(crate) fn example(&self, name: &OsStr, object: &Path) -> Command {
        let mut command = self.command(self.example_path(name));
        command.arg(object).args(&self.fixture.mode);
        if let Some(compiled_by) = &self.fixture.compiled_by {
            command.arg(&compiled_by.source);
            command.args(self.fixture.emulated.map(|it| it.name()));
        }
        command
    }

    /// Whether dwarfsmith optimises and keeps values, as it does for `cc -Og`.
    pub(crate) fn uses_our_optimiser(&self) -> bool {
        self.level == OptLevel::OG
    }

    /// The file that dwarfsmith reads for the fixture itself.
    pub(crate) fn fixture_ir(&self) -> Result<PathBuf> {
        self.ir(&self.fixture.path, &[])
    }

    /// The file that dwarfsmith reads for `source`: a front end's IR, or the file itself if it is
    /// IR already. `clang_flags` apply to C and C++.
    pub(crate) fn ir(&self, source: &Path, clang_flags: &[&str]) -> Result<PathBuf> {
        let mut front_end = match Language::of(source) {
            Some(Language::C | Language::Cxx) => self.clang_to_ir(source, clang_flags),
            Some(Language::Cuda) => self.clang_to_ir(source, CUDA_FLAGS),
            Some(Language::Rust) => {
                let mut rustc = self.rustc(source);
                rustc.arg("--emit=llvm-ir");
                rustc
            }
            Some(Language::LlvmIr | Language::Dsir | Language::Example) | None => {
                return Ok(source.to_owned());
            }
        };
        self.suite.cache.produce("input.ll", &mut front_end)
    }

    /// Compiles IR with dwarfsmith. A Wasm object is validated too.
    pub(crate) fn our_object(&self, ir: &Path, version: DwarfVersion) -> Result<PathBuf> {
        let mut dwarfsmith = self.dwarfsmith(ir);
        dwarfsmith.arg(format!("--dwarf-version={version}"));
        dwarfsmith.args(&self.fixture.dwarfsmith_flags);
        let object = self.produce("ours.o", &mut dwarfsmith)?;
        if self.fixture.is_wasm() {
            wasm::validate(&object)?;
        }
        Ok(object)
    }

    /// Compiles a source file with clang or gcc alone.
    pub(crate) fn their_object(
        &self,
        compiler: &str,
        source: &Path,
        flags: &[&str],
    ) -> Result<PathBuf> {
        let mut command = self.c_compiler(compiler, source, flags);
        self.suite.cache.produce("theirs.o", command.arg("-c"))
    }

    fn clang_to_ir(&self, source: &Path, flags: &[&str]) -> Command {
        let clang = self.fixture.older_clang.as_deref().unwrap_or("clang-22");
        let mut command = self.c_compiler(clang, source, flags);
        command.args(["-S", "-emit-llvm"]);
        if self.uses_our_optimiser() {
            command.args(UNOPTIMISED_IR_FLAGS);
            // Older clangs neither extend lifetimes at `-Og` nor know this flag.
            if self.fixture.older_clang.is_none() {
                command.arg("-fextend-variable-liveness=none");
            }
        }
        command
    }

    fn c_compiler(&self, program: &str, source: &Path, flags: &[&str]) -> Command {
        let mut command = self.command(program);
        command.args(["-g", "-w"]).arg(self.level.clang_flag());
        command.args(flags).arg(self.relative(source));
        let is_clang = program != "gcc";
        if is_clang {
            command.args(["-fno-vectorize", "-fno-slp-vectorize"]);
            command.arg("-fdebug-compilation-dir=.");
            command.args(self.clang_target_flag());
            // The fixture's flags come last, so that they can override those above.
            command.args(&self.fixture.clang_flags);
        }
        command
    }

    pub(super) fn rustc(&self, source: &Path) -> Command {
        let mut command = self.command("rustc");
        command.args(["--edition=2024", "-g", "-Ccodegen-units=1"]);
        command.arg(self.level.rustc_flag());
        command.arg(self.relative(source));
        command
    }

    /// A path as seen from the fixture's folder, in which every command runs.
    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.fixture.folder()).unwrap_or(path)
    }
}
