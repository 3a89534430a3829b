//! The paths of source files, which may be those of Unix or of Windows whatever the host is.
//!
//! Invariant: nothing here uses `std::path`, whose answers depend on the host. So one module gives
//! the same bytes on every system.

const SEPARATORS: [char; 2] = ['/', '\\'];

/// Splits off what makes a path absolute: a separator, and any drive before it, as in `C:\`.
fn split_root(path: &str) -> (&str, &str) {
    let root_length = match path.as_bytes() {
        [b'/' | b'\\', ..] => 1,
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => 3,
        _ => 0,
    };
    path.split_at(root_length)
}

pub fn is_absolute(path: &str) -> bool {
    let (root, _) = split_root(path);
    !root.is_empty()
}

/// The path without its folders.
pub fn file_name(path: &str) -> &str {
    path.rsplit(SEPARATORS).next().unwrap_or_default()
}

/// The folder and the name of an absolute path, if it has both beside its root.
pub fn split_absolute(path: &str) -> Option<(&str, &str)> {
    let (root, _) = split_root(path);
    // On Unix, a backslash is an ordinary character of a name.
    let separators: &[char] = if root == "/" { &['/'] } else { &SEPARATORS };
    let (folder, name) = path.rsplit_once(separators)?;
    let has_both = folder.len() > root.len() && !name.is_empty();
    (is_absolute(path) && has_both).then_some((folder, name))
}

/// The path of `name`, if that counts from `folder`. The separator is like that of the folder's root.
pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || is_absolute(name) {
        return name.into();
    }
    let (root, _) = split_root(folder);
    let separator = if root.ends_with('\\') { '\\' } else { '/' };
    format!("{}{separator}{name}", folder.trim_end_matches(SEPARATORS))
}

/// A path whose `.` and `..` have been resolved by the text alone.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct NormalPath {
    /// This is `/` or such as `C:/`. A relative path has none.
    root: String,
    /// Any `..` that is left stands at the front.
    names: Vec<String>,
}

impl NormalPath {
    pub fn new(path: &str) -> Self {
        let (root, rest) = split_root(path);
        let mut names: Vec<String> = Vec::new();
        for name in rest.split(SEPARATORS) {
            match name {
                "" | "." => {}
                ".." if names.last().is_some_and(|last| last != "..") => {
                    names.pop();
                }
                _ => names.push(name.into()),
            }
        }
        let root = root.to_ascii_uppercase().replace('\\', "/");
        Self { root, names }
    }

    /// Whether this is `folder`, or lies anywhere within it.
    pub fn is_under(&self, folder: &Self) -> bool {
        let Some(rest) = self.names.strip_prefix(&folder.names[..]) else {
            return false;
        };
        self.root == folder.root && rest.first().is_none_or(|name| name != "..")
    }
}
