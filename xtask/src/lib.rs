//! Turns the files under `fixtures/` into tests of a `dwarfsmith` command. `docs/testing.md` is the manual.
//!
//! Invariant: nothing is skipped. A missing tool, a misspelt directive or a file that no test uses is a failure.

mod api;
mod checks;
mod expectation;
mod fixture;
mod process;
mod wasm;
mod workshop;

use std::path::{Path, PathBuf};

use libtest_mimic::{Failed, Trial};

type Result<T = ()> = std::result::Result<T, Failed>;

/// What the tests run against.
#[derive(Clone)]
pub struct Suite {
    /// The `dwarfsmith` command, as an absolute path.
    pub compiler: PathBuf,
    /// Whether a golden that differs is rewritten, and not reported.
    pub bless: bool,
}

/// The tests, by what they need installed.
#[derive(Default)]
pub struct Tests {
    pub rust_alone: Vec<Trial>,
    pub with_tools: Vec<Trial>,
}

impl Suite {
    pub fn tests(&self) -> Tests {
        let mut tests = Tests::default();
        match fixture::read_all(&root().join("fixtures")) {
            Ok(fixtures) => fixtures
                .into_iter()
                .for_each(|fixture| checks::add(self, fixture, &mut tests)),
            Err(error) => tests
                .rust_alone
                .push(Trial::test("fixtures", || Err(error))),
        }
        tests.with_tools.push(checks::example(self));
        tests.with_tools.extend(checks::random_programs(self));
        tests.with_tools.extend(checks::driver(self));
        tests
            .with_tools
            .extend(api::snapshots(self).chain([api::small_build()]));
        tests
    }
}

/// The top folder of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the repository")
}

/// Where `cargo xtask test` puts what it installs with pip.
pub fn python_packages() -> PathBuf {
    root().join("target/python")
}

/// NVIDIA's assembler.
pub fn ptxas() -> PathBuf {
    python_packages().join("nvidia/cuda_nvcc/bin/ptxas")
}
