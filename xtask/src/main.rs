//! `cargo xtask`: runs the test suite, the checker and the benchmark.

mod bench;
mod cargo;
mod soak;
mod soak_signatures;
mod soak_vectors;
mod tools;

use std::process::ExitCode;

use clap::Parser;
use xtask::Suite;

use crate::cargo::{Compiler, cargo, run};

/// Tests dwarfsmith. See docs/testing.md
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the missing system tools, and run every test
    Test(Selection),
    /// Rewrite the goldens to match what the compiler does now
    Bless(Selection),
    /// Check the debug information of many random programs. See docs/checker.md
    Soak(soak::Soak),
    /// Check calls to and from clang's code, on many random signatures
    Signatures(soak_signatures::Signatures),
    /// Check every vector operation against llc's code, on many seeds
    Vectors(soak_vectors::Vectors),
    /// Measure dwarfsmith beside clang, gcc and llc. See docs/figures.md
    Bench(bench::Bench),
}

#[derive(clap::Args)]
struct Selection {
    /// Only the tests whose names contain this
    filter: Option<String>,

    #[command(flatten)]
    compiler: Compiler,
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(code) => code,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn perform(task: Task) -> Result<ExitCode, String> {
    tools::install_missing()?;
    match task {
        Task::Test(selection) => test(selection, false),
        Task::Bless(selection) => test(selection, true),
        Task::Soak(soak) => soak.run(),
        Task::Signatures(signatures) => signatures.run(),
        Task::Vectors(vectors) => vectors.run(),
        Task::Bench(bench) => {
            bench.run().map_err(|error| error.to_string())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn test(selection: Selection, bless: bool) -> Result<ExitCode, String> {
    let Selection { filter, compiler } = selection;
    let runs_cargo_test = !bless && !compiler.is_prebuilt();
    if runs_cargo_test {
        let mut test = cargo();
        test.args(["test", "--workspace", "--no-fail-fast"]);
        run(test.args(&filter))?;
    }
    if !compiler.is_prebuilt() {
        // The tests of the public API read these pages.
        let mut doc = cargo();
        doc.args(["doc", "--workspace", "--no-deps"]);
        run(doc.env("RUSTDOCFLAGS", "--deny warnings"))?;
    }

    let suite = Suite::new(compiler.find_or_build()?, bless);
    let tests = suite.tests();
    let mut trials = tests.with_tools;
    if !runs_cargo_test {
        trials.extend(tests.rust_only);
    }
    let arguments = libtest_mimic::Arguments {
        filter,
        ..Default::default()
    };
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
