//! Builds a fixture, in a temporary folder that belongs to one test.

use std::cell::Cell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::fixture::{Fixture, Role, has_extension, is_c_family};
use crate::process::Tool;
use crate::{Result, Suite, wasm};

/// Without the last, optimised IR has no variables.
const CUDA_FLAGS: &[&str] = &[
    "-nocudainc",
    "-nocudalib",
    "--cuda-device-only",
    "--cuda-gpu-arch=sm_80",
    "--cuda-feature=+ptx80",
    "--cuda-noopt-device-debug",
];

pub(crate) struct Workshop<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) fixture: &'a Fixture,
    /// How clang optimises C, such as `O2`.
    level: &'a str,
    folder: TempDir,
    file_count: Cell<u32>,
}

impl<'a> Workshop<'a> {
    pub(crate) fn new(suite: &'a Suite, fixture: &'a Fixture, level: &'a str) -> Result<Self> {
        Ok(Self {
            suite,
            fixture,
            level,
            folder: tempfile::tempdir()?,
            file_count: Cell::new(0),
        })
    }

    /// A path that nothing else uses.
    pub(crate) fn new_file(&self, name: &str) -> PathBuf {
        self.file_count.update(|count| count + 1);
        self.folder
            .path()
            .join(format!("{}-{name}", self.file_count.get()))
    }

    /// Runs a command that takes `-o`.
    pub(crate) fn make(&self, name: &str, command: &mut Command) -> Result<PathBuf> {
        let output = self.new_file(name);
        command.arg("-o").arg(&output).text()?;
        Ok(output)
    }

    /// A command that runs beside the fixture, so that what it prints has no folder in it.
    pub(crate) fn tool(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.fixture.folder())
            .env("LC_ALL", "C.UTF-8")
            .env_remove("DEBUGINFOD_URLS");
        command
    }

    /// The command that runs a program, under wasmtime, or under qemu and with these options for it, if need be.
    pub(crate) fn launcher(&self, program: &Path, qemu_options: &[&OsStr]) -> Command {
        let Some(architecture) = &self.fixture.emulated else {
            return self.tool(program);
        };
        if self.fixture.is_wasm() {
            let [python, arguments @ ..] = wasm::launcher(program);
            let mut command = self.tool(python);
            command.args(arguments);
            return command;
        }
        let mut command = self.tool(format!("qemu-{architecture}"));
        command.args(
            self.fixture
                .cross_triple()
                .map(|triple| ["-L".into(), format!("/usr/{triple}")])
                .iter()
                .flatten(),
        );
        command.args(qemu_options).arg(program);
        command
    }

    /// Only lld links for other machines, and a large program is built only once.
    pub(crate) fn linkers(&self) -> &'static [&'static str] {
        if self.fixture.emulated.is_some() || self.fixture.is_large {
            &["lld"]
        } else {
            &["bfd", "lld"]
        }
    }

    fn target_flag(&self) -> Option<String> {
        self.fixture
            .cross_triple()
            .map(|triple| format!("--target={triple}"))
    }

    pub(crate) fn dwarfsmith(&self, input: &Path) -> Command {
        let mut command = self.tool(&self.suite.compiler);
        command.arg("--verify").arg(self.relative(input));
        command
    }

    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.fixture.folder()).unwrap_or(path)
    }

    fn c_compiler(&self, program: &str, source: &Path, flags: &[&str]) -> Command {
        let mut command = self.tool(program);
        command
            .args(["-g", "-w", &format!("-{}", self.level)])
            .args(flags)
            .arg(self.relative(source));
        if program != "gcc" {
            command.args([
                "-fno-vectorize",
                "-fno-slp-vectorize",
                "-fdebug-compilation-dir=.",
            ]);
            command
                .args(self.target_flag())
                .args(&self.fixture.clang_flags);
        }
        command
    }

    fn rustc(&self, source: &Path) -> Command {
        let mut command = self.tool("rustc");
        command.args([
            "--edition=2024",
            "-g",
            "-Ccodegen-units=1",
            &self.level.replace('O', "-Copt-level="),
        ]);
        command.arg(self.relative(source));
        command
    }

    /// The flags that link Rust's standard library.
    fn rust_libraries(&self) -> Result<Vec<String>> {
        let folder = self.tool("rustc").arg("--print=target-libdir").text()?;
        let mut flags = vec![format!("-Wl,-rpath,{}", folder.trim_end())];
        for (start, end) in [("libstd-", ".so"), ("libcompiler_builtins-", ".rlib")] {
            let names = Path::new(folder.trim_end())
                .read_dir()?
                .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            let found = names.filter(|name| name.starts_with(start) && name.ends_with(end));
            flags.extend(found.map(|name| format!("{}/{name}", folder.trim_end())));
        }
        Ok(flags)
    }

    /// What dwarfsmith reads: a front end's IR for a source file, and any other file as it is.
    pub(crate) fn input(&self, source: &Path, flags: &[&str]) -> Result<PathBuf> {
        let clang = self.fixture.older_clang.as_deref().unwrap_or("clang-22");
        if has_extension(source, "cu") {
            return self.make(
                "input.ll",
                self.c_compiler(clang, source, CUDA_FLAGS)
                    .args(["-S", "-emit-llvm"]),
            );
        } else if has_extension(source, "rs") {
            return self.make("input.ll", self.rustc(source).arg("--emit=llvm-ir"));
        } else if !is_c_family(source) {
            return Ok(source.to_owned());
        }
        self.make(
            "input.ll",
            self.c_compiler(clang, source, flags)
                .args(["-S", "-emit-llvm"]),
        )
    }

    pub(crate) fn main_input(&self) -> Result<PathBuf> {
        self.input(&self.fixture.path, &[])
    }

    pub(crate) fn our_object(&self, input: &Path, version: u8) -> Result<PathBuf> {
        let version = format!("--dwarf-version={version}");
        let object = self.make(
            "ours.o",
            self.dwarfsmith(input)
                .arg(version)
                .args(&self.fixture.options),
        )?;
        if self.fixture.is_wasm() {
            wasm::check(&object).map(|()| object)
        } else {
            Ok(object)
        }
    }

    pub(crate) fn their_object(
        &self,
        compiler: &str,
        source: &Path,
        flags: &[&str],
    ) -> Result<PathBuf> {
        self.make(
            "theirs.o",
            self.c_compiler(compiler, source, flags).arg("-c"),
        )
    }

    pub(crate) fn link(
        &self,
        linker: &str,
        objects: &[PathBuf],
        flags: &[&str],
    ) -> Result<PathBuf> {
        if self.fixture.emulated.is_some() && self.fixture.cross_triple().is_none() {
            return self.make(
                "program",
                self.tool("ld.lld-22").arg("--fatal-warnings").args(objects),
            );
        }
        let mut command = self.tool("clang-22");
        command
            .args(self.target_flag())
            .arg(format!("-fuse-ld={linker}"))
            .args(objects)
            .args(flags);
        command.args(&self.fixture.linker_flags);
        if self.fixture.is_wasm() {
            return self.make(
                "program",
                command.args(["-Wl,--fatal-warnings,--gc-sections", "-lm"]),
            );
        }
        command.args(has_extension(&self.fixture.path, "cc").then_some("-lstdc++"));
        if self.fixture.is_rust() {
            command.args(self.rust_libraries()?);
        }
        self.make(
            "program",
            command.args(["-Wl,--fatal-warnings", "-lm", "-pthread"]),
        )
    }

    /// The fixture and its companions, as dwarfsmith compiles them. Their DWARF is verified.
    pub(crate) fn our_program(&self, linker: &str, version: u8) -> Result<PathBuf> {
        // ELF linkers put all the code that they drop at address 0, which llvm-dwarfdump takes for an overlap.
        let has_copies =
            has_extension(&self.fixture.path, "cc") && !self.fixture.companions.is_empty();
        let drops_code = has_copies
            || self
                .fixture
                .linker_flags
                .iter()
                .any(|flag| flag.contains("gc-sections"));
        let program = match self.fixture.example() {
            Some(name) => self.example_program(name, linker)?,
            None => self.program(linker, |source, flags| {
                let object = self.our_object(&self.input(source, flags)?, version)?;
                if drops_code {
                    self.verify_dwarf(&object).map(|()| object)
                } else {
                    Ok(object)
                }
            })?,
        };
        if program.starts_with(&self.folder) && !drops_code {
            self.verify_dwarf(&program)?;
        }
        if self.fixture.is_wasm() {
            wasm::check(&program).map(|()| program)
        } else {
            Ok(program)
        }
    }

    /// What an example of the library writes, linked. The JIT writes nothing, and is debugged itself.
    fn example_program(&self, name: &OsStr, linker: &str) -> Result<PathBuf> {
        let (example, object) = (
            self.suite.compiler.with_file_name("examples").join(name),
            self.new_file("example.o"),
        );
        self.tool(&example).arg(&object).text()?;
        if object.exists() {
            self.link(linker, &[object], &[])
        } else {
            Ok(example)
        }
    }

    /// The program as LLVM compiles it.
    pub(crate) fn reference_program(&self) -> Result<PathBuf> {
        if self.fixture.is_rust() {
            return self.make("program", &mut self.rustc(&self.fixture.path));
        }
        self.program("lld", |source, flags| {
            self.their_object("clang-22", source, flags)
        })
    }

    fn program(
        &self,
        linker: &str,
        compile: impl Fn(&Path, &[&str]) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let mut objects = vec![compile(&self.fixture.path, &[])?];
        for (source, role) in &self.fixture.companions {
            objects.push(match role {
                Role::Unit => compile(source, &[])?,
                Role::Library => {
                    self.link(linker, &[compile(source, &["-fPIC"])?], &["-shared"])?
                }
                // GNU ld merges the tails of strings, which llvm-dwarfdump takes for a fault of clang's DWARF 5.
                Role::CompiledBy(compiler) => {
                    self.their_object(compiler, source, &["-gdwarf-4"])?
                }
            });
        }
        self.link(linker, &objects, &[])
    }

    pub(crate) fn verify_dwarf(&self, file: &Path) -> Result {
        self.tool("llvm-dwarfdump-22")
            .arg("--verify")
            .arg(file)
            .text()
            .map(drop)
    }
}
