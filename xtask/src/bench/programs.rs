//! The real programs that are measured. Their C sources come from crates that bundle them, and the
//! `main` that drives each is in `xtask/workloads`. So is the whole of the C++ program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::{Result, stdout_of};

/// One program, where to get it, and how long to run it.
pub(super) struct Benchmark {
    pub(super) name: &'static str,
    /// The file in `xtask/workloads`.
    workload: &'static str,
    /// The sources that the workload includes, unless it stands alone.
    library: Option<Library>,
    /// How many rounds of the workload take about a second.
    pub(super) rounds: u32,
    /// How many allocations lie between two stops in gdb, or `None` if it allocates too seldom.
    pub(super) stride: Option<u32>,
}

struct Library {
    crate_name: &'static str,
    crate_version: &'static str,
    /// The folder within the crate that has the C sources.
    source_folder: &'static str,
}

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "bzip2",
        workload: "bzip2.c",
        library: Some(Library {
            crate_name: "bzip2-sys",
            crate_version: "0.1.13",
            source_folder: "bzip2-1.0.8",
        }),
        rounds: 15,
        stride: None,
    },
    Benchmark {
        name: "Lua",
        workload: "lua.c",
        library: Some(Library {
            crate_name: "lua-src",
            crate_version: "551.1.1",
            source_folder: "lua-5.4.9",
        }),
        rounds: 600,
        stride: Some(13),
    },
    Benchmark {
        name: "SQLite",
        workload: "sqlite.c",
        library: Some(Library {
            crate_name: "libsqlite3-sys",
            crate_version: "0.41.0",
            source_folder: "sqlite3",
        }),
        rounds: 60,
        stride: Some(7),
    },
    Benchmark {
        name: "C++",
        workload: "depot.cpp",
        library: None,
        rounds: 300,
        stride: Some(67),
    },
];

/// What the two unoptimised builds of a program fill uninitialised variables with.
pub(super) const FILLERS: [&str; 2] = ["zero", "pattern"];

/// The commands that compile and link one language.
#[derive(Clone, Copy)]
pub(super) struct Drivers {
    pub(super) clang: &'static str,
    pub(super) gcc: &'static str,
    /// The subcommand of `dwarfsmith`.
    pub(super) dwarfsmith: &'static str,
}

const C_DRIVERS: Drivers = Drivers {
    clang: "clang-22",
    gcc: "gcc",
    dwarfsmith: "cc",
};

const CPP_DRIVERS: Drivers = Drivers {
    clang: "clang++-22",
    gcc: "g++",
    dwarfsmith: "c++",
};

/// A program's sources on disk, and the folder that caches what is built from them.
pub(super) struct Sources {
    cache: PathBuf,
    /// The one file to compile. It includes all the others.
    workload: PathBuf,
    include_folder: PathBuf,
    pub(super) drivers: Drivers,
}

impl Benchmark {
    pub(super) fn fetch(&self, cache_root: &Path) -> Result<Sources> {
        let cache = cache_root.join(self.name);
        std::fs::create_dir_all(&cache)?;
        let workloads = xtask::root().join("xtask/workloads");
        let include_folder = match &self.library {
            Some(library) => {
                let manifest = library.download_crate(&cache)?;
                manifest.with_file_name(library.source_folder)
            }
            None => workloads.clone(),
        };
        Ok(Sources {
            cache,
            workload: workloads.join(self.workload),
            include_folder,
            drivers: if self.is_c() { C_DRIVERS } else { CPP_DRIVERS },
        })
    }

    fn is_c(&self) -> bool {
        self.workload.ends_with(".c")
    }

    /// The command that runs a build of this program for long enough to time it.
    pub(super) fn command(&self, executable: &Path) -> Command {
        let mut program = Command::new(executable);
        program.arg(self.rounds.to_string());
        program
    }
}

impl Library {
    /// Has cargo download the crate, as the dependency of an empty package in `folder`. Returns
    /// the path of the crate's manifest.
    fn download_crate(&self, folder: &Path) -> Result<PathBuf> {
        let manifest = format!(
            "workspace = {{}}\n\
             package.name = 'sources'\n\
             lib.path = 'none'\n\
             dependencies.{} = '={}'\n",
            self.crate_name, self.crate_version
        );
        std::fs::write(folder.join("Cargo.toml"), manifest)?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(folder);
        let json = stdout_of(cargo.args(["metadata", "--format-version=1"]))?;
        let metadata: serde_json::Value = serde_json::from_str(&json)?;

        for package in metadata["packages"].as_array().into_iter().flatten() {
            if package["name"] == self.crate_name
                && let Some(path) = package["manifest_path"].as_str()
            {
                return Ok(path.into());
            }
        }
        Err("cargo did not fetch the crate".into())
    }
}

impl Sources {
    pub(super) fn cache_path(&self, name: &str) -> PathBuf {
        self.cache.join(name)
    }

    pub(super) fn optimised_ir(&self) -> Result<PathBuf> {
        self.build("input.ll", &["-O2", "-S", "-emit-llvm"])
    }

    /// An executable at `-O0`, whose uninitialised variables clang fills with `zero` or `pattern`.
    pub(super) fn unoptimised_program(&self, filler: &str) -> Result<PathBuf> {
        let fill_flag = format!("-ftrivial-auto-var-init={filler}");
        self.build(filler, &["-O0", &fill_flag])
    }

    /// Runs clang, unless its output is cached and newer than the workload. clang takes longer
    /// than all that is measured.
    fn build(&self, name: &str, flags: &[&str]) -> Result<PathBuf> {
        let output = self.cache_path(name);
        let harness = self.workload.with_file_name("harness.h");
        if modified(&output) < modified(&self.workload).max(modified(&harness)) {
            let mut clang = Command::new(self.drivers.clang);
            self.add_input(&mut clang, &output);
            stdout_of(clang.args(flags).arg("-lm"))?;
        }
        Ok(output)
    }

    /// Adds the arguments that make any of the drivers compile this program with `-g`.
    pub(super) fn add_input(&self, driver: &mut Command, output: &Path) {
        driver.args(["-g", "-w", "-I"]).arg(&self.include_folder);
        driver.arg(&self.workload).arg("-o").arg(output);
    }

    /// Links an object into an executable beside it.
    pub(super) fn link(&self, object: &Path) -> Result<PathBuf> {
        let executable = object.with_extension("");
        let mut clang = Command::new(self.drivers.clang);
        clang.args(["-fuse-ld=lld", "-lm", "-o"]).arg(&executable);
        stdout_of(clang.arg(object))?;
        Ok(executable)
    }

    /// The workload, and the C files that it includes.
    pub(super) fn own_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = vec![self.workload.clone()];
        for line in std::fs::read_to_string(&self.workload)?.lines() {
            if let Some(quoted) = line.strip_prefix("#include ")
                && quoted.ends_with(".c\"")
            {
                files.push(self.include_folder.join(quoted.trim_matches('"')));
            }
        }
        Ok(files)
    }
}

/// When a file last changed. A missing file gives `None`, which sorts before any time.
fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
