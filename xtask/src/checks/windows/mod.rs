//! The tests of COFF objects and of Windows' unwind table. Our side is in `fixtures/windows`, and
//! clang's in `xtask/clients/windows`.

mod objects;
mod program;
mod tables;
mod wine;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::expectation::Expectation;
use crate::fixture::{Fixture, OptLevel};
use crate::process::CommandExt;
use crate::sandbox::Sandbox;
use crate::{Result, Suite};

const X86_64: &str = "x86_64-pc-windows-gnu";
const AARCH64: &str = "aarch64-pc-windows-gnu";

type Test = fn(&Sandbox) -> Result;

/// A Wine prefix takes long to make, so one test does all that needs it.
const TESTS: [(&str, Test); 7] = [
    ("wine", program::run_and_debug),
    ("tables::x86_64", |it| {
        tables::compare_with_clang(it, X86_64)
    }),
    ("tables::aarch64", |it| {
        tables::compare_with_clang(it, AARCH64)
    }),
    ("aarch64", objects::link_for_aarch64),
    ("aarch64::entries", objects::entries_for_aarch64),
    ("aarch64::cranelift", objects::cranelift_for_aarch64),
    ("many_relocations", objects::link_many_relocations),
];

pub(crate) fn windows_tests(suite: &Suite) -> [Trial; 7] {
    TESTS.map(|(name, test)| {
        let suite = suite.clone();
        Trial::test(format!("windows::{name}"), move || {
            let fixture = Fixture {
                path: crate::root().join("fixtures/windows/frames.dsir"),
                ..Fixture::default()
            };
            test(&Sandbox::new(&suite, &fixture, OptLevel::O2)?)
        })
    })
}

fn c_source(name: &str) -> PathBuf {
    crate::root().join("xtask/clients/windows").join(name)
}

/// Has dwarfsmith write an object, whose effects and DWARF are verified.
fn our_object(sandbox: &Sandbox, source: impl AsRef<Path>, flags: &[&str]) -> Result<PathBuf> {
    let mut compiler = sandbox.command(&sandbox.suite.compiler);
    compiler.arg(source.as_ref()).arg("--verify").args(flags);
    let object = sandbox.produce("ours.o", &mut compiler)?;
    sandbox.verify_dwarf(&object)?;
    Ok(object)
}

fn cranelift_object(sandbox: &Sandbox, triple: &str) -> Result<PathBuf> {
    let object = sandbox.new_path("cranelift.o");
    let mut example = sandbox.example("cranelift_language".as_ref(), &object);
    example
        .args(["speed-keep", "cranelift.txt", triple])
        .run()?;
    sandbox.verify_dwarf(&object)?;
    Ok(object)
}

/// Checks that lines of the output match these patterns, in order.
fn expect(output: &str, patterns: &[&str]) -> Result {
    let expectation = Expectation {
        present: patterns.iter().map(|&pattern| pattern.into()).collect(),
        ..Expectation::default()
    };
    Ok(expectation.check_patterns(output)?)
}
