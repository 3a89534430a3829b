//! Tells system code from the user's own.
//!
//! *System code* is what a user calls but does not debug, such as system headers and Rust's
//! standard library. The optimiser gives it no statements and does not keep its variables, and in
//! rearranged code it gets no stops that would cost DWARF.

use std::path::PathBuf;

use super::path::{self, NormalPath};
use super::{EntityId, FileId, Source};
use crate::SecondaryMap;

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
            let base = main_file.map_or("", |id| &source.files[id].directory);
            for folder in folders {
                let full_path = path::join(base, &folder.to_string_lossy());
                full_folders.push(NormalPath::new(&full_path));
            }
        }
        full_folders.sort();
        full_folders.dedup();

        let mut files = SecondaryMap::new();
        for (id, file) in &source.files {
            let path = NormalPath::new(&file.path());
            files[id] = full_folders.iter().any(|folder| path.is_under(folder));
        }
        Self { files }
    }

    pub fn has_file(&self, file: FileId) -> bool {
        self.files[file]
    }

    /// Whether a function or variable is declared in a system file.
    pub fn has_entity(&self, entity: EntityId, source: &Source) -> bool {
        let outwards = std::iter::successors(Some(entity), |&inner| source.entities[inner].parent);
        let mut files = outwards.filter_map(|id| source.entities[id].file());
        files.next().is_some_and(|file| self.has_file(file))
    }
}
