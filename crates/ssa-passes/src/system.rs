//! Tells system code from the user's own.
//!
//! *System code* is what a user calls but does not debug: system headers, Rust's standard library
//! and a crate's dependencies. It gets no statements, and its variables are not kept.

use std::path::{Component, Path, PathBuf};

use ir_core::SecondaryMap;
use ir_core::source::{EntityId, FileId, Source};

/// Which source files hold system code. By default none does.
#[derive(Default)]
pub struct SystemCode {
    files: SecondaryMap<FileId, bool>,
}

impl SystemCode {
    /// The files that lie under one of the folders.
    pub fn new(source: &Source, folders: &[PathBuf]) -> Self {
        let folders: Vec<PathBuf> = folders.iter().map(|folder| normalise(folder)).collect();
        let mut files = SecondaryMap::new();
        for (id, file) in &source.files {
            let path = normalise(&Path::new(&file.directory).join(&file.name));
            files[id] = folders.iter().any(|folder| path.starts_with(folder));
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
