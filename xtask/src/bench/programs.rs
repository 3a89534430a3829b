//! The real programs that are measured. Their C sources come from crates that bundle them, and the
//! `main` that drives each is in `xtask/workloads`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::{Result, stdout_of};

/// One program, where to get it, and how long to run it.
pub(super) struct Benchmark {
    pub(super) name: &'static str,
    crate_name: &'static str,
    crate_version: &'static str,
    /// The folder within the crate that has the C sources.
    source_folder: &'static str,
    /// How many rounds of the workload take about a second.
    pub(super) rounds: u32,
    /// How many allocations lie between two stops in gdb, or `None` if it allocates too seldom.
    pub(super) stride: Option<u32>,
}

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "bzip2",
        crate_name: "bzip2-sys",
        crate_version: "0.1.13",
        source_folder: "bzip2-1.0.8",
        rounds: 15,
        stride: None,
    },
    Benchmark {
        name: "Lua",
        crate_name: "lua-src",
        crate_version: "551.1.1",
        source_folder: "lua-5.4.9",
        rounds: 600,
        stride: Some(13),
    },
    Benchmark {
        name: "SQLite",
        crate_name: "libsqlite3-sys",
        crate_version: "0.41.0",
        source_folder: "sqlite3",
        rounds: 60,
        stride: Some(7),
    },
];

/// A program's sources on disk, and the folder that caches what is built from them.
pub(super) struct Sources {
    cache: PathBuf,
    /// The one file to compile. It includes all the others.
    workload: PathBuf,
    include_folder: PathBuf,
}

impl Benchmark {
    pub(super) fn fetch(&self, cache_root: &Path) -> Result<Sources> {
        let cache = cache_root.join(self.name);
        std::fs::create_dir_all(&cache)?;
        let manifest = self.download_crate(&cache)?;
        let workload = format!("xtask/workloads/{}.c", self.name.to_lowercase());
        Ok(Sources {
            cache,
            workload: xtask::root().join(workload),
            include_folder: manifest.with_file_name(self.source_folder),
        })
    }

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
        if modified(&output) < modified(&self.workload) {
            let mut clang = Command::new("clang-22");
            clang.args(["-g", "-w", "-I"]).arg(&self.include_folder);
            clang.arg(&self.workload).args(flags).arg("-lm");
            stdout_of(clang.arg("-o").arg(&output))?;
        }
        Ok(output)
    }
}

/// When a file last changed. A missing file gives `None`, which sorts before any time.
fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Links an object into an executable beside it.
pub(super) fn link(object: &Path) -> Result<PathBuf> {
    let executable = object.with_extension("");
    let mut clang = Command::new("clang-22");
    clang.args(["-fuse-ld=lld", "-lm", "-o"]).arg(&executable);
    stdout_of(clang.arg(object))?;
    Ok(executable)
}
