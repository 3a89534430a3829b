//! Tells the workspace's source files from those of its dependencies. A crate's module has both,
//! because it holds the instances of its dependencies' generic functions.

use std::env;
use std::path::{Path, PathBuf};

use ir_core::source::{File, Source};

use super::plan::Mode;

/// The files by which cargo marks a package that it has unpacked or vendored.
const PACKAGE_MARKERS: [&str; 2] = [".cargo-checksum.json", ".cargo-ok"];

/// The files of a module that hold system code.
pub(super) fn system_files(source: &Source, mode: Mode) -> Vec<PathBuf> {
    let files = source.files.values().map(full_path);
    match mode {
        Mode::Optimised => Vec::new(),
        Mode::System => files.collect(),
        Mode::Debug => {
            let roots = own_folders(source);
            let is_own = |file: &PathBuf| roots.iter().any(|root| is_own(file, root));
            files.filter(|file| !is_own(file)).collect()
        }
    }
}

fn full_path(file: &File) -> PathBuf {
    Path::new(&file.directory).join(&file.name)
}

/// The workspace's root, also as `--remap-path-prefix` has it, and where a build script writes.
fn own_folders(source: &Source) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    folders.extend(env::current_dir());
    let main_file = source.units.first();
    let main_file = main_file.and_then(|&unit| source.entities[unit].file());
    folders.extend(main_file.map(|id| PathBuf::from(&source.files[id].directory)));
    folders.extend(env::var_os("OUT_DIR").map(PathBuf::from));
    folders
}

/// Whether a file is under `root`, and not in a package that cargo has put there.
fn is_own(file: &Path, root: &Path) -> bool {
    let is_package = |folder: &Path| PACKAGE_MARKERS.iter().any(|it| folder.join(it).exists());
    let mut folders = file.ancestors().take_while(|&folder| folder != root);
    file.starts_with(root) && !folders.any(is_package)
}
