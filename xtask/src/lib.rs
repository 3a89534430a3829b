//! Turns the files under `fixtures/` into tests of a `dwarfsmith` command. `docs/testing.md` is the
//! manual.
//!
//! Invariant: nothing is skipped. A missing tool, a misspelt directive or a file that no test uses
//! is a failure.

mod api;
mod checks;
mod dwarfdump;
mod expectation;
mod fixture;
mod process;
mod release;
mod sandbox;
mod signatures;
mod vectors;
mod wasm;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use libtest_mimic::{Failed, Trial};

use crate::sandbox::Cache;
pub use crate::signatures::{Machine, check_built_structs, check_signatures};
pub use crate::vectors::{VectorMode, VectorProgram};

type Result<T = ()> = std::result::Result<T, Failed>;

/// The compiler under test, and how to treat goldens.
#[derive(Clone)]
pub struct Suite {
    /// The `dwarfsmith` command, as an absolute path.
    compiler: PathBuf,
    /// Whether a golden that differs is rewritten instead of reported.
    bless: bool,
    cache: Arc<Cache>,
}

/// The tests, grouped by what has to be installed to run them.
#[derive(Default)]
pub struct Tests {
    /// These need only the compiler under test, so `cargo test` runs them.
    pub rust_only: Vec<Trial>,
    /// These also need clang, a debugger or another system tool.
    pub with_tools: Vec<Trial>,
}

impl Suite {
    /// A suite that tests the `dwarfsmith` command at this absolute path.
    pub fn new(compiler: PathBuf, bless: bool) -> Self {
        Self {
            compiler,
            bless,
            cache: Arc::default(),
        }
    }

    /// Lists every test. Fixtures that cannot be read give one test, which fails with the reason.
    pub fn tests(&self) -> Tests {
        let mut tests = Tests::default();
        match fixture::read_all(&root().join("fixtures")) {
            Ok(fixtures) => {
                for fixture in &fixtures {
                    checks::add_tests(self, fixture, &mut tests);
                    tests.rust_only.extend(release::text_test(self, fixture));
                }
            }
            Err(error) => {
                let failing = Trial::test("fixtures", || Err(error));
                tests.rust_only.push(failing);
            }
        }
        tests.rust_only.extend(release::api_tests());
        tests.rust_only.push(checks::links_test());
        tests.with_tools.push(release::commands_test(self));
        tests.with_tools.push(checks::transcripts_test(self));
        tests.with_tools.extend(checks::random_program_tests(self));
        tests.with_tools.extend(signatures::signature_tests(self));
        tests.with_tools.extend(signatures::ssa_builder_tests(self));
        tests.with_tools.extend(vectors::vector_tests(self));
        tests.with_tools.extend(checks::driver_tests(self));
        tests.with_tools.extend(checks::cargo_tests(self));
        tests.with_tools.extend(checks::jit_tests(self));
        tests.with_tools.extend(checks::container_tests(self));
        tests.with_tools.extend(checks::decoder_tests(self));
        tests.with_tools.extend(checks::windows_tests(self));
        tests.with_tools.extend(api::snapshot_tests(self));
        tests.with_tools.push(api::small_build_test());
        tests
    }
}

/// The top folder of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the repository")
}

/// The folder in which `cargo xtask test` puts what it installs with pip.
pub fn python_packages() -> PathBuf {
    root().join("target/python")
}

/// The path of NVIDIA's PTX assembler.
pub fn ptxas() -> PathBuf {
    python_packages().join("nvidia/cuda_nvcc/bin/ptxas")
}
