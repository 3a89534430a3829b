//! Rewrites the paths of source files, so that the output need not say where it was built.

use ir_core::Module;
use ir_core::source::File;

pub(super) fn replace_prefixes(module: &mut Module, map: &[(String, String)]) {
    // A path as the last pair that matches has it, and that pair's place.
    let replaced = |path: &str| {
        let apply = |(rank, (old, new)): (usize, &(String, String))| {
            Some((rank, format!("{new}{}", path.strip_prefix(old)?)))
        };
        map.iter()
            .enumerate()
            .rev()
            .find_map(apply)
            .filter(|_| !path.is_empty())
    };
    let replace = |path: &mut String| {
        let (rank, new) = replaced(path)?;
        *path = new;
        Some(rank)
    };
    replace(&mut module.name);
    let source = &mut module.source;
    let main_files: Vec<_> = source
        .units
        .iter()
        .filter_map(|&unit| source.entities[unit].file())
        .collect();
    for (
        id,
        File {
            name, directory, ..
        },
    ) in source.files.iter_mut()
    {
        // clang cuts a header's path where it leaves the working directory, which may be within a prefix.
        let is_cut = !map.is_empty()
            && !directory.is_empty()
            && !name.starts_with('/')
            && !main_files.contains(&id);
        let whole = is_cut
            .then(|| replaced(&format!("{}/{name}", directory.trim_end_matches('/'))))
            .flatten();
        let best = replace(name).max(replace(directory));
        if let Some((_, whole)) = whole.filter(|&(rank, _)| Some(rank) > best) {
            (*name, *directory) = (whole, String::new());
        }
    }
}
