//! `cargo xtask`: the project's chores.

mod bench;
mod soak;
mod tools;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::Parser;
use xtask::{Suite, Tests};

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
    /// Measure dwarfsmith beside llc. See docs/figures.md
    Bench(bench::Bench),
}

#[derive(clap::Args)]
struct Selection {
    /// Only the tests whose names contain this
    filter: Option<String>,

    #[command(flatten)]
    compiler: Compiler,
}

#[derive(clap::Args)]
struct Compiler {
    /// Use this dwarfsmith command. Nothing is built, and `cargo test` is not run
    #[arg(long = "compiler", value_name = "PATH")]
    path: Option<PathBuf>,
}

fn main() -> ExitCode {
    let task = Task::parse();
    let result = tools::install_missing().and_then(|()| match task {
        Task::Test(selection) => test(selection, false),
        Task::Bless(selection) => test(selection, true),
        Task::Soak(soak) => soak.run(),
        Task::Bench(bench) => bench
            .run()
            .map(|()| ExitCode::SUCCESS)
            .map_err(|error| error.to_string()),
    });
    result.unwrap_or_else(|message| {
        eprintln!("error: {message}");
        ExitCode::FAILURE
    })
}

fn test(Selection { filter, compiler }: Selection, bless: bool) -> Result<ExitCode, String> {
    let runs_cargo_test = !bless && compiler.path.is_none();
    if runs_cargo_test {
        run(cargo()
            .args(["test", "--workspace", "--no-fail-fast"])
            .args(&filter))?;
    }
    if compiler.path.is_none() {
        let mut doc = cargo();
        run(doc
            .args(["doc", "--workspace", "--no-deps"])
            .env("RUSTDOCFLAGS", "--deny warnings"))?;
    }
    let Tests {
        rust_alone,
        with_tools: mut tests,
    } = Suite {
        compiler: compiler.find()?,
        bless,
    }
    .tests();
    if !runs_cargo_test {
        tests.extend(rust_alone);
    }
    Ok(libtest_mimic::run(
        &libtest_mimic::Arguments {
            filter,
            ..Default::default()
        },
        tests,
    )
    .exit_code())
}

impl Compiler {
    /// The command that was named, or else a fresh build with debug assertions.
    fn find(self) -> Result<PathBuf, String> {
        let path = match self.path {
            Some(path) => path,
            None => {
                run(cargo().args(["build", "--workspace", "--bins", "--examples"]))?;
                std::env::current_exe()
                    .map_err(|error| error.to_string())?
                    .with_file_name("dwarfsmith")
            }
        };
        path.canonicalize()
            .map_err(|error| format!("{}: {error}", path.display()))
    }
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(xtask::root());
    command
}

/// Runs a command whose output the user watches.
fn run(command: &mut Command) -> Result<(), String> {
    let status = command
        .status()
        .map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("{command:?} failed"))
    }
}
