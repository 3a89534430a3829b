//! Recognises the code that runs only during the build, which stays with LLVM: build scripts,
//! procedural macros, and the libraries that only they use.
//!
//! Cargo does not say what a library is for, so that is a guess. A library that we pass over gets a
//! *mark*, an empty file beside it, by which a program that uses it shows that the guess was wrong.

use std::env;
use std::path::Path;

use super::invocation::Invocation;
use super::plan::{is_only_rlib, is_rlib, output};
use crate::command::files;

const MARK_EXTENSION: &str = "for-build";

pub(super) fn is_for_build(invocation: &Invocation) -> bool {
    let is_run_by_build_script = is_set("CARGO_CFG_TARGET_ARCH") && !is_run_by_cargo();
    is_run_by_build_script
        || is_build_script(invocation)
        || is_macro(invocation)
        || is_library_for_build(invocation)
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some()
}

fn is_run_by_cargo() -> bool {
    is_set("CARGO_CRATE_NAME")
}

/// A user's library or program may have such a name too.
fn is_build_script(invocation: &Invocation) -> bool {
    let name = invocation.value("--crate-name").unwrap_or_default();
    name.starts_with("build_script_")
        && invocation.value("--crate-type") == Some("bin")
        && !is_set("CARGO_BIN_NAME")
}

/// The tests of a macro's crate have no type, but they too are given `proc_macro`.
fn is_macro(invocation: &Invocation) -> bool {
    let mut types = invocation.items("--crate-type");
    let mut dependencies = invocation.values("--extern");
    types.any(|it| it == "proc-macro") || dependencies.any(|it| it == "proc_macro")
}

/// Cargo builds such a library for the host, with neither optimisation nor debug information.
fn is_library_for_build(invocation: &Invocation) -> bool {
    is_run_by_cargo()
        && is_only_rlib(invocation)
        && !invocation.has("--target")
        && !invocation.is_on("-Copt-level")
        && !invocation.is_on("-Cdebuginfo")
        && !is_bare_debug_profile(invocation)
}

/// A debug profile with `debug = false` builds the program's libraries just as a build script's, so
/// there we take them all. Cargo gives it away by asking for them to be stripped.
fn is_bare_debug_profile(invocation: &Invocation) -> bool {
    let folder = Path::new(invocation.value("--out-dir").unwrap_or_default());
    let has_assertions = !invocation.has("-Cdebug-assertions");
    invocation.is_on("-Cstrip") && (has_assertions || folder.ends_with("debug/deps"))
}

/// Marks the crate if it is a library that we pass over.
pub(super) fn mark(invocation: &Invocation) -> Result<(), String> {
    if !is_library_for_build(invocation) {
        return Ok(());
    }
    files::write(&output(invocation, "lib", MARK_EXTENSION), &[])
}

/// Removes the mark that a build with other flags may have left.
pub(super) fn unmark(invocation: &Invocation) {
    files::remove_stale(&output(invocation, "lib", MARK_EXTENSION));
}

/// The name of a marked library among a program's direct dependencies. A library's own do not count,
/// since it may be for a build script after all, even if it is also built as a `cdylib`.
pub(super) fn misjudged_library(invocation: &Invocation) -> Option<&str> {
    let is_rust_library = |crate_type| is_rlib(crate_type) || crate_type == "dylib";
    if invocation.items("--crate-type").any(is_rust_library) {
        return None;
    }
    let mut dependencies = invocation.values("--extern");
    dependencies.find_map(|dependency| {
        let (name, path) = dependency.split_once('=')?;
        let mark = Path::new(path).with_extension(MARK_EXTENSION);
        mark.exists().then_some(name)
    })
}
