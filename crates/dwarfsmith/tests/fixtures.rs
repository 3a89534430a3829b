//! Runs the checks under `fixtures/` that need no tool but the `dwarfsmith` command.
//! `cargo xtask test` runs the others.

use std::process::ExitCode;

fn main() -> ExitCode {
    let suite = xtask::Suite::new(env!("CARGO_BIN_EXE_dwarfsmith").into(), false);
    let arguments = libtest_mimic::Arguments::from_args();
    libtest_mimic::run(&arguments, suite.tests().rust_only).exit_code()
}
