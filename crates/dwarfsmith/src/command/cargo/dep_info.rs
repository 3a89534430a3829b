//! Tells cargo what else a crate's code depends on, through the file in which rustc lists sources.

use std::{env, fs};

use super::invocation::Invocation;
use super::plan::output;
use super::{STRICT_VARIABLE, file_error, own_path};
use crate::command::files;

/// Has cargo build the crate again after dwarfsmith is replaced. A crate that was refused also
/// depends on `--strict`, which it would otherwise pass for as long as it is fresh.
pub(super) fn extend(invocation: &Invocation, was_refused: bool) -> Result<(), String> {
    let path = output(invocation, "", "d");
    if !invocation.items("--emit").any(|it| it == "dep-info") || !path.is_file() {
        return Ok(());
    }
    let mut text = fs::read_to_string(&path).map_err(file_error(&path))?;
    // Cargo reads only the first rule.
    if let Some(own_path) = own_path()?.to_str().filter(|it| !it.contains('\n'))
        && let Some(end) = text.find('\n')
    {
        text.insert_str(end, &format!(" {}", own_path.replace(' ', "\\ ")));
    }
    if was_refused {
        let value = env::var(STRICT_VARIABLE).map(|value| format!("={value}"));
        text += &format!("# env-dep:{STRICT_VARIABLE}{}\n", value.unwrap_or_default());
    }
    files::write(&path, text.as_bytes())
}
