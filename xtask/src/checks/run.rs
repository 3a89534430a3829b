//! The `run` and `abi` checks: our code computes what another compiler's does.

use std::path::PathBuf;

use crate::Result;
use crate::expectation::expect_same_text;
use crate::fixture::{Check, DwarfVersion, Language};
use crate::sandbox::{Linker, Sandbox};

/// A program that prints nothing would pass whatever it computed.
const NO_OUTPUT: &str = "there is no output to compare with";

/// Checks that our program prints what LLVM's does, and matches the patterns, with each linker.
pub(super) fn against_reference(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let reference = reference_output(sandbox)?;
    if reference.as_ref().is_none_or(String::is_empty) && !check.expectation.has_patterns() {
        return Err(NO_OUTPUT.into());
    }
    for &linker in sandbox.linkers() {
        let program = sandbox.our_program(linker, version)?;
        let output = sandbox.run_program(&program)?;
        check.expectation.check_patterns(&output)?;
        if let Some(reference) = &reference {
            let message = format!("LLVM's program (<) and ours (>), linked by {linker}, differ");
            expect_same_text(&message, reference, &output)?;
        }
    }
    Ok(())
}

/// What LLVM's build of the fixture prints, or `None` if LLVM cannot build such a fixture.
fn reference_output(sandbox: &Sandbox) -> Result<Option<String>> {
    let language = sandbox.fixture.language();
    if matches!(language, Language::Dsir | Language::Example) {
        return Ok(None);
    }
    let program = sandbox.reference_program()?;
    Ok(Some(sandbox.run_program(&program)?))
}

/// The two objects that one compiler makes of an `abi` fixture.
struct Sides {
    caller: PathBuf,
    callee: PathBuf,
}

impl Sides {
    /// The fixture holds the callees if `CALLEE` is defined, and otherwise their caller. `compile`
    /// takes the flags for one side.
    fn compile(compile: impl Fn(&[&str]) -> Result<PathBuf>) -> Result<Self> {
        Ok(Self {
            caller: compile(&[])?,
            callee: compile(&["-DCALLEE"])?,
        })
    }
}

/// Checks that calls work in both directions between our code and that of each other compiler.
pub(super) fn across_abi(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let source = &sandbox.fixture.path;
    let run = |calling: &Sides, called: &Sides| {
        let objects = [calling.caller.clone(), called.callee.clone()];
        let program = sandbox.link(Linker::Lld, &objects, &[])?;
        sandbox.run_program(&program)
    };
    let ours = Sides::compile(|flags| {
        let ir = sandbox.ir(source, flags)?;
        sandbox.our_object(&ir, version)
    })?;
    for peer in peer_compilers(sandbox, check) {
        let theirs = Sides::compile(|flags| sandbox.their_object(peer, source, flags))?;
        let reference = run(&theirs, &theirs)?;
        if reference.is_empty() {
            return Err(NO_OUTPUT.into());
        }
        let message = format!("when we call {peer}'s code");
        expect_same_text(&message, &reference, &run(&ours, &theirs)?)?;
        let message = format!("when {peer}'s code calls ours");
        expect_same_text(&message, &reference, &run(&theirs, &ours)?)?;
    }
    Ok(())
}

/// The compilers that an `abi` check names, by default clang and gcc.
fn peer_compilers<'a>(sandbox: &Sandbox, check: &'a Check) -> Vec<&'a str> {
    let mut peers: Vec<&str> = check.arguments.iter().map(String::as_str).collect();
    if peers.is_empty() {
        peers = vec!["clang-22", "gcc"];
    }
    if sandbox.fixture.emulated.is_some() {
        // The tests have no gcc for other architectures.
        peers.retain(|&peer| peer != "gcc");
    }
    peers
}
