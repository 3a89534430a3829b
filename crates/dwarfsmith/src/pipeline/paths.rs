//! Rewrites the paths of source files, so that the output need not say where it was built.
//!
//! A *prefix map* is a list of old and new prefixes. Of the pairs that match a path, the last wins.

use ir_core::Module;
use ir_core::source::{File, path};

type PrefixMap = [(String, String)];

/// A path with its prefix replaced.
struct Replaced {
    path: String,
    /// The index of the pair that matched. A higher one takes precedence.
    rank: usize,
}

pub(super) fn replace_prefixes(module: &mut Module, map: &PrefixMap) {
    if map.is_empty() {
        return;
    }
    replace_in_place(&mut module.name, map);
    let source = &mut module.source;
    let units = source.units.iter().map(|&unit| &source.entities[unit]);
    let main_files: Vec<_> = units.filter_map(|unit| unit.file()).collect();
    for (id, file) in source.files.iter_mut() {
        replace_in_file(file, main_files.contains(&id), map);
    }
}

fn replace_in_file(file: &mut File, is_main_file: bool, map: &PrefixMap) {
    // clang splits a header's path where it leaves the working directory. That may be within a
    // prefix, which then matches neither half, so we try the joined path too.
    let may_be_split =
        !is_main_file && !file.directory.is_empty() && !path::is_absolute(&file.name);
    let joined = if may_be_split {
        replace(&file.path(), map)
    } else {
        None
    };

    let name_rank = replace_in_place(&mut file.name, map);
    let directory_rank = replace_in_place(&mut file.directory, map);
    if let Some(joined) = joined
        && Some(joined.rank) > name_rank.max(directory_rank)
    {
        file.name = joined.path;
        file.directory = String::new();
    }
}

/// Returns the rank of the pair that matched, if any did.
pub(super) fn replace_in_place(path: &mut String, map: &PrefixMap) -> Option<usize> {
    let replaced = replace(path, map)?;
    *path = replaced.path;
    Some(replaced.rank)
}

fn replace(path: &str, map: &PrefixMap) -> Option<Replaced> {
    // An empty path means that there is none, so even an empty prefix does not match it.
    if path.is_empty() {
        return None;
    }
    for (rank, (old, new)) in map.iter().enumerate().rev() {
        if let Some(rest) = path.strip_prefix(old) {
            let path = format!("{new}{rest}");
            return Some(Replaced { path, rank });
        }
    }
    None
}
