//! Links a fixture and its companions into a program: ours, or LLVM's for reference.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Sandbox;
use crate::fixture::{Companion, DwarfVersion, Language, Role};
use crate::process::CommandExt;
use crate::{Result, wasm};

/// A linker. It prints as the name that `-fuse-ld` takes.
#[derive(Clone, Copy)]
pub(crate) enum Linker {
    Gnu,
    Lld,
}

impl fmt::Display for Linker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gnu => "bfd",
            Self::Lld => "lld",
        })
    }
}

impl Sandbox<'_> {
    /// The linkers to try. Only lld links for other machines, and a large program is built once.
    pub(crate) fn linkers(&self) -> &'static [Linker] {
        if self.fixture.emulated.is_some() || self.fixture.is_large {
            &[Linker::Lld]
        } else {
            &[Linker::Gnu, Linker::Lld]
        }
    }

    /// Builds the program with dwarfsmith, and verifies its DWARF.
    pub(crate) fn our_program(&self, linker: Linker, version: DwarfVersion) -> Result<PathBuf> {
        if let Some(name) = self.fixture.example() {
            return self.example_program(name, linker);
        }
        // ELF linkers put all the code that they drop at address 0, which llvm-dwarfdump takes for
        // an overlap. The objects of such a program are verified in its place.
        let verifies_objects = self.linker_drops_code();
        let program = self.compile_and_link(linker, |source, flags| {
            let ir = self.ir(source, flags)?;
            let object = self.our_object(&ir, version)?;
            if verifies_objects {
                self.verify_dwarf(&object)?;
            }
            Ok(object)
        })?;
        if !verifies_objects {
            self.verify_dwarf(&program)?;
        }
        if self.fixture.is_wasm() {
            wasm::validate(&program)?;
        }
        Ok(program)
    }

    /// Whether the linker discards unused sections, or duplicates of inline C++ functions.
    fn linker_drops_code(&self) -> bool {
        let fixture = self.fixture;
        let has_duplicates = fixture.language() == Language::Cxx && !fixture.companions.is_empty();
        let mut flags = fixture.linker_flags.iter();
        has_duplicates || flags.any(|flag| flag.contains("gc-sections"))
    }

    /// Runs a cargo example, and links the object that it writes. A JIT example writes none, and
    /// is itself the program.
    fn example_program(&self, name: &OsStr, linker: Linker) -> Result<PathBuf> {
        let object = self.new_path("example.o");
        self.example(name, &object).run()?;
        if !object.exists() {
            return Ok(self.example_path(name));
        }
        let mut objects = vec![object];
        for Companion { path, role } in &self.fixture.companions {
            let Role::CompiledBy(compiler) = role else {
                return Err("an example's companion must name its compiler".into());
            };
            objects.push(self.their_object(compiler, path, &["-gdwarf-4"])?);
        }
        let program = self.link(linker, &objects, &[])?;
        self.verify_dwarf(&program)?;
        Ok(program)
    }

    /// Builds the program with clang or rustc alone.
    pub(crate) fn reference_program(&self) -> Result<PathBuf> {
        if self.fixture.language() == Language::Rust {
            let mut rustc = self.rustc(&self.fixture.path);
            return self.suite.cache.produce("program", &mut rustc);
        }
        self.compile_and_link(Linker::Lld, |source, flags| {
            self.their_object("clang-22", source, flags)
        })
    }

    /// Links the fixture and its companions. `compile` takes a source file and flags for clang,
    /// and returns an object.
    fn compile_and_link(
        &self,
        linker: Linker,
        compile: impl Fn(&Path, &[&str]) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let mut inputs = vec![compile(&self.fixture.path, &[])?];
        for Companion { path, role } in &self.fixture.companions {
            let input = match role {
                Role::Object => compile(path, &[])?,
                Role::SharedLibrary => {
                    let object = compile(path, &["-fPIC"])?;
                    self.link(linker, &[object], &["-shared"])?
                }
                // GNU ld merges the tails of strings, which llvm-dwarfdump takes for an error in
                // clang's DWARF 5.
                Role::CompiledBy(compiler) => self.their_object(compiler, path, &["-gdwarf-4"])?,
            };
            inputs.push(input);
        }
        self.link(linker, &inputs, &[])
    }

    /// Links objects with the libraries that the fixture's language needs. A warning is an error.
    pub(crate) fn link(
        &self,
        linker: Linker,
        objects: &[PathBuf],
        flags: &[&str],
    ) -> Result<PathBuf> {
        let emulated = self.fixture.emulated;
        let lacks_c_library = emulated.is_some_and(|architecture| architecture.triple().is_none());
        if lacks_c_library {
            let mut lld = self.command("ld.lld-22");
            return self.produce("program", lld.arg("--fatal-warnings").args(objects));
        }

        let mut clang = self.command("clang-22");
        clang.args(self.clang_target_flag());
        clang.arg(format!("-fuse-ld={linker}"));
        clang.args(objects).args(flags);
        clang.args(&self.fixture.linker_flags);
        if self.fixture.is_wasm() {
            clang.args(["-Wl,--fatal-warnings,--gc-sections", "-lm"]);
        } else {
            clang.args(self.standard_library_flags()?);
            clang.args(["-Wl,--fatal-warnings", "-lm", "-pthread"]);
        }
        self.produce("program", &mut clang)
    }

    /// The flags that link the standard library of C++ or Rust, if the fixture needs one.
    fn standard_library_flags(&self) -> Result<Vec<String>> {
        match self.fixture.language() {
            Language::Cxx => Ok(vec!["-lstdc++".into()]),
            Language::Rust => self.rust_library_flags(),
            _ => Ok(Vec::new()),
        }
    }

    fn rust_library_flags(&self) -> Result<Vec<String>> {
        let printed = self.command("rustc").arg("--print=target-libdir").run()?;
        let folder = printed.trim_end();
        let mut flags = vec![format!("-Wl,-rpath,{folder}")];
        // Each file's name has a hash between this prefix and suffix.
        for (prefix, suffix) in [("libstd-", ".so"), ("libcompiler_builtins-", ".rlib")] {
            for entry in Path::new(folder).read_dir()? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if name.starts_with(prefix) && name.ends_with(suffix) {
                    flags.push(format!("{folder}/{name}"));
                }
            }
        }
        Ok(flags)
    }
}
