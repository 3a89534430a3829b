//! Gives the same IR to llc and to dwarfsmith, and compares the DWARF of the two by meaning.
//!
//! The trees of entries must describe the same program ([`tree`]). Beyond that, ours must say at
//! least what llc's does about [`frame_bases`], [`call_sites`] and the [`coverage`] of variables.
//! If llc writes an index of [`names`], ours must have the same.
//!
//! The two compilers make different code, so a difference can be legitimate, or known and not yet
//! fixed. A fixture names each such *exception* in an `@ except` line, and says why in a comment.
//!
//! Invariant: the differences found are exactly the exceptions named. An exception that is no
//! longer needed fails too, so that none can hide a later loss.

mod call_sites;
mod coverage;
mod discriminators;
mod exemptions;
mod frame_bases;
mod names;
mod scopes;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};

use crate::Result;
use crate::dwarfdump::Dump;
use crate::fixture::{Check, DwarfVersion};
use crate::sandbox::Sandbox;

/// One way in which our DWARF says less than llc's, or something else.
struct Difference {
    /// The word with which a fixture accepts this difference, or `None` if no fixture may.
    exception: Option<String>,
    message: String,
}

/// The `compare` check for ELF and Wasm.
pub(super) fn with_llc(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let ir = sandbox.fixture_ir()?;
    let their_object = llc_object(sandbox, &ir, version)?;
    let our_object = sandbox.our_object(&ir, version)?;
    // Tuned for lldb, llc also adds DWARF 5's index to older units.
    if version == DwarfVersion::V5 {
        names::compare(sandbox, &their_object, &our_object)?;
    }
    let theirs = read_dump(sandbox, &their_object)?;
    let ours = read_dump(sandbox, &our_object)?;
    compare(&theirs, &ours, sandbox.fixture.is_wasm(), &check.exceptions)
}

fn llc_object(sandbox: &Sandbox, ir: &Path, version: DwarfVersion) -> Result<PathBuf> {
    let mut llc = sandbox.command("llc-22");
    llc.arg("-filetype=obj");
    llc.arg(format!("-dwarf-version={version}"));
    // Tuned for gdb, llc writes bit-fields in a form that DWARF 4 replaced.
    llc.arg("-debugger-tune=lldb");
    // clang asks for the values of arguments, and for entry values. llc does not by default.
    llc.arg("-emit-call-site-info");
    if !sandbox.fixture.is_wasm() {
        llc.arg("-relocation-model=pic");
    }
    sandbox.produce("llc.o", llc.arg(ir))
}

/// Dumps an object in such a way that no two functions share an address.
fn read_dump(sandbox: &Sandbox, object: &Path) -> Result<Dump> {
    let file = if sandbox.fixture.is_wasm() {
        object.to_owned()
    } else {
        // Every section of an ELF object begins at address 0 until it is linked.
        let mut lld = sandbox.command("ld.lld-22");
        lld.args(["--unresolved-symbols=ignore-all", "--entry=0"]);
        sandbox.produce("linked", lld.arg(object))?
    };
    Dump::parse(&sandbox.dwarfdump(&["--debug-info", "--debug-line"], &file)?)
}

fn compare(theirs: &Dump, ours: &Dump, is_wasm: bool, exceptions: &[String]) -> Result {
    tree::compare(theirs, ours)?;
    let mut differences = frame_bases::differences(theirs, ours);
    differences.extend(call_sites::differences(theirs, ours, is_wasm));
    differences.extend(coverage::differences(theirs, ours));
    differences.extend(discriminators::differences(theirs, ours));
    check_exceptions(&differences, exceptions)
}

/// Fails for each difference that is not among the exceptions, and for each unused exception.
fn check_exceptions(differences: &[Difference], exceptions: &[String]) -> Result {
    let mut failures = Vec::new();
    for Difference { exception, message } in differences {
        match exception {
            Some(word) if exceptions.contains(word) => {}
            Some(word) => failures.push(format!("{message} [{word}]")),
            None => failures.push(message.clone()),
        }
    }
    for word in exceptions {
        let mut used = differences.iter().flat_map(|found| &found.exception);
        if !used.any(|used| used == word) {
            failures.push(format!("the exception `{word}` is not needed"));
        }
    }
    if !failures.is_empty() {
        return Err(failures.join("\n").into());
    }
    Ok(())
}
