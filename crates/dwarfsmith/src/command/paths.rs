//! The one path that has a special meaning on the command line.

/// As a path, this names standard input or standard output.
pub(super) const STANDARD_STREAM: &str = "-";
