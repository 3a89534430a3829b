//! Tells system code from the user's own.
//!
//! *System code* is what a user calls but does not debug, such as system headers and Rust's
//! standard library. It gets no statements, and its variables are not kept.

use std::path::{Component, Path, PathBuf};

use ir_core::SecondaryMap;
use ir_core::source::{EntityId, FileId, Source};

/// Which source files hold system code. By default none does.
#[derive(Default)]
pub struct SystemCode {
    files: SecondaryMap<FileId, bool>,
}

impl SystemCode {
    /// The files that lie under one of the folders. A relative folder counts from the folder that
    /// a unit was compiled in, as the names of its files do.
    pub fn new(source: &Source, folders: &[PathBuf]) -> Self {
        let mut full_folders = Vec::new();
        for &unit in &source.units {
            let main_file = source.entities[unit].file();
            let base = Path::new(main_file.map_or("", |id| &source.files[id].directory));
            full_folders.extend(folders.iter().map(|folder| normalise(&base.join(folder))));
        }
        full_folders.sort();
        full_folders.dedup();

        let mut files = SecondaryMap::new();
        for (id, file) in &source.files {
            let path = normalise(&Path::new(&file.directory).join(&file.name));
            files[id] = full_folders.iter().any(|folder| is_under(&path, folder));
        }
        Self { files }
    }

    pub(crate) fn has_file(&self, file: FileId) -> bool {
        self.files[file]
    }

    /// Whether a function or variable is declared in a system file.
    pub(crate) fn has_entity(&self, entity: EntityId, source: &Source) -> bool {
        let outwards = std::iter::successors(Some(entity), |&inner| source.entities[inner].parent);
        let mut files = outwards.filter_map(|id| source.entities[id].file());
        files.next().is_some_and(|file| self.has_file(file))
    }
}

/// Both paths are normalised. The current folder is then the empty path, which begins every other.
fn is_under(path: &Path, folder: &Path) -> bool {
    let rest = path.strip_prefix(folder);
    rest.is_ok_and(|rest| rest.is_relative() && !rest.starts_with(".."))
}

/// Resolves `..` by the text alone, so that the answer is the same on every machine.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            _ => normal.push(component),
        }
    }
    normal
}
