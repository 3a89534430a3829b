//! The real programs. Their sources come in crates, and what drives them is in `xtask/workloads`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, output};

pub(super) struct Recipe {
    pub(super) name: &'static str,
    /// The crate, its version, and the folder within it.
    source: [&'static str; 3],
    /// How many rounds take about a second.
    pub(super) rounds: u32,
    /// How many allocations lie between two stops in gdb, if it allocates enough.
    pub(super) stride: Option<u32>,
}

pub(super) const RECIPES: &[Recipe] = &[
    Recipe {
        name: "bzip2",
        source: ["bzip2-sys", "0.1.13", "bzip2-1.0.8"],
        rounds: 15,
        stride: None,
    },
    Recipe {
        name: "Lua",
        source: ["lua-src", "551.1.1", "lua-5.4.9"],
        rounds: 600,
        stride: Some(13),
    },
    Recipe {
        name: "SQLite",
        source: ["libsqlite3-sys", "0.41.0", "sqlite3"],
        rounds: 60,
        stride: Some(7),
    },
];

pub(super) struct Program {
    folder: PathBuf,
    workload: PathBuf,
    includes: PathBuf,
}

impl Recipe {
    pub(super) fn fetch(&self, cache: &Path) -> Result<Program> {
        let (folder, [name, version, within]) = (cache.join(self.name), self.source);
        std::fs::create_dir_all(&folder)?;
        let manifest = format!(
            "workspace = {{}}\npackage.name = 'sources'\nlib.path = 'none'\ndependencies.{name} = '={version}'\n"
        );
        std::fs::write(folder.join("Cargo.toml"), manifest)?;
        let metadata = output(
            Command::new(env!("CARGO"))
                .current_dir(&folder)
                .args(["metadata", "--format-version=1"]),
        )?;
        let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
        let package = metadata["packages"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|package| package["name"] == name);
        let manifest = package
            .and_then(|package| package["manifest_path"].as_str())
            .ok_or("cargo did not fetch the crate")?;
        let workload =
            xtask::root().join(format!("xtask/workloads/{}.c", self.name.to_lowercase()));
        Ok(Program {
            folder,
            workload,
            includes: Path::new(manifest).with_file_name(within),
        })
    }
}

impl Program {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub(super) fn ir(&self) -> Result<PathBuf> {
        self.clang("input.ll", &["-O2", "-S", "-emit-llvm"])
    }

    pub(super) fn unoptimised(&self, filler: &str) -> Result<PathBuf> {
        self.clang(
            filler,
            &["-O0", &format!("-ftrivial-auto-var-init={filler}")],
        )
    }

    /// Keeps the result until the workload changes, since clang takes longer than all that is measured.
    fn clang(&self, name: &str, flags: &[&str]) -> Result<PathBuf> {
        let (path, changed) = (self.path(name), |path: &Path| {
            path.metadata().and_then(|file| file.modified()).ok()
        });
        if changed(&path) < changed(&self.workload) {
            let mut clang = Command::new("clang-22");
            output(
                clang
                    .args(["-g", "-w", "-I"])
                    .args([&self.includes, &self.workload])
                    .args(flags)
                    .args(["-lm", "-o"])
                    .arg(&path),
            )?;
        }
        Ok(path)
    }
}

pub(super) fn link(object: &Path) -> Result<PathBuf> {
    let executable = object.with_extension("");
    output(
        Command::new("clang-22")
            .args(["-fuse-ld=lld", "-lm", "-o"])
            .arg(&executable)
            .arg(object),
    )?;
    Ok(executable)
}
