//! The checks under `fixtures/` that need no tool but the command. `cargo xtask test` runs the others.

fn main() -> std::process::ExitCode {
    let suite = xtask::Suite {
        compiler: env!("CARGO_BIN_EXE_dwarfsmith").into(),
        bless: false,
    };
    libtest_mimic::run(
        &libtest_mimic::Arguments::from_args(),
        suite.tests().rust_alone,
    )
    .exit_code()
}
