//! Tells cargo what else a crate's code depends on, through the file in which rustc lists sources.

use std::{env, fs};

use super::invocation::Invocation;
use super::plan::output;
use super::{STRICT_VARIABLE, file_error};
use crate::command::files;

/// Has cargo build a refused crate again under `--strict`, which it would otherwise pass for as long
/// as it is fresh.
pub(super) fn depend_on_strictness(invocation: &Invocation) -> Result<(), String> {
    let path = output(invocation, "", "d");
    if !invocation.items("--emit").any(|it| it == "dep-info") || !path.is_file() {
        return Ok(());
    }
    let mut text = fs::read_to_string(&path).map_err(file_error(&path))?;
    let value = env::var(STRICT_VARIABLE).map(|value| format!("={value}"));
    text += &format!("# env-dep:{STRICT_VARIABLE}{}\n", value.unwrap_or_default());
    files::write(&path, text.as_bytes())
}
