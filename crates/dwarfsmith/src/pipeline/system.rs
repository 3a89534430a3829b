//! Finds the files of a module that hold system code.

use std::path::PathBuf;

use ir_core::Module;
use ir_core::source::SystemCode;

use crate::Options;

/// Where system code lies unless the options name more: the C and C++ libraries' headers, and the
/// sources of Rust's standard library as rustc names them.
const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/include",
    "/usr/lib",
    "/usr/local/include",
    "/rustc",
    "/rust/deps",
];

pub(super) fn system_code(module: &Module, options: &Options) -> SystemCode {
    let mut folders: Vec<PathBuf> = SYSTEM_FOLDERS.iter().map(PathBuf::from).collect();
    folders.extend_from_slice(&options.system_folders);
    SystemCode::new(&module.source, &folders)
}
