//! Generates C functions with random signatures, and checks that their arguments and results cross
//! between our code and clang's in both directions.

mod program;
mod ssa_builder;
mod types;

use std::fmt::Debug;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
pub use ssa_builder::check_built_structs;
pub(crate) use ssa_builder::ssa_builder_tests;

use crate::process::CommandExt;
use crate::sandbox::UNOPTIMISED_IR_FLAGS;
use crate::{Result, Suite, wasm};

const SIGNATURES_PER_SEED: usize = 30;

/// The seeds of the test suite, which are one for each level.
const SEEDS: u64 = 3;

/// A target, with the features that change how it passes arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Machine {
    #[value(name = "x86_64")]
    X86_64,
    Avx,
    Avx512,
    Aarch64,
    Wasm32,
    Simd128,
}

impl Machine {
    /// The machines whose code can run here. No emulator has AVX-512.
    pub fn runnable() -> Vec<Self> {
        let mut machines = vec![Self::X86_64, Self::Aarch64, Self::Wasm32, Self::Simd128];
        #[cfg(target_arch = "x86_64")]
        {
            machines.extend(is_x86_feature_detected!("avx").then_some(Self::Avx));
            machines.extend(is_x86_feature_detected!("avx512f").then_some(Self::Avx512));
        }
        machines
    }

    fn is_wasm(self) -> bool {
        matches!(self, Self::Wasm32 | Self::Simd128)
    }

    pub(crate) fn clang(self) -> Command {
        let mut clang = Command::new("clang-22");
        clang.args(["-Xclang", "-fexperimental-max-bitint-width=512"]);
        clang.arg("-w").arg(match self {
            Self::X86_64 => "-mno-avx",
            Self::Avx => "-mavx",
            Self::Avx512 => "-mavx512f",
            Self::Aarch64 => "--target=aarch64-linux-gnu",
            Self::Wasm32 | Self::Simd128 => "--target=wasm32-wasi",
        });
        clang.args((self == Self::Simd128).then_some("-msimd128"));
        clang
    }

    pub(crate) fn runner(self, program: &Path) -> Command {
        let mut command;
        match self {
            Self::X86_64 | Self::Avx | Self::Avx512 => command = Command::new(program),
            Self::Aarch64 => {
                command = Command::new("qemu-aarch64");
                command.args(["-L", "/usr/aarch64-linux-gnu"]).arg(program);
            }
            Self::Wasm32 | Self::Simd128 => {
                let [python, arguments @ ..] = wasm::command_line(program);
                command = Command::new(python);
                command.args(arguments);
            }
        }
        command
    }
}

pub(crate) fn signature_tests(suite: &Suite) -> Vec<Trial> {
    let mut trials = Vec::new();
    for machine in Machine::runnable() {
        let seeds = match machine {
            Machine::X86_64 | Machine::Aarch64 | Machine::Wasm32 => 0..SEEDS,
            Machine::Avx | Machine::Simd128 => 1..2,
            Machine::Avx512 => 2..3,
        };
        for seed in seeds {
            let compiler = suite.compiler.clone();
            let name = format!("signatures::{machine:?}::{seed}").to_lowercase();
            trials.push(Trial::test(name, move || {
                check_signatures(&compiler, machine, seed)
            }));
        }
    }
    trials
}

/// Checks the signatures of one seed. If that fails, their files are kept.
pub fn check_signatures(compiler: &Path, machine: Machine, seed: u64) -> Result {
    in_folder(machine, seed, |folder| {
        check_output(&build_and_run(compiler, machine, seed, folder)?)
    })
}

/// Runs a check in a new folder, which is kept and named if the check fails.
pub(crate) fn in_folder(
    machine: impl Debug,
    seed: u64,
    check: impl FnOnce(&Path) -> Result,
) -> Result {
    let folder = tempfile::tempdir()?;
    check(folder.path()).map_err(|error| {
        let message = error.message().unwrap_or_default();
        let kept = folder.keep();
        format!(
            "{machine:?}, seed {seed}, in {}:\n{message}",
            kept.display()
        )
        .into()
    })
}

fn build_and_run(compiler: &Path, machine: Machine, seed: u64, folder: &Path) -> Result<String> {
    let source = program::generate(machine, seed, SIGNATURES_PER_SEED);
    std::fs::write(folder.join("calls.c"), source)?;

    let mut front_end = machine.clang();
    front_end.args([
        "-DOURS",
        "-g",
        "-S",
        "-emit-llvm",
        "calls.c",
        "-o",
        "ours.ll",
    ]);
    let mut ours = Command::new(compiler);
    ours.args(["--verify", "ours.ll", "-o", "ours.o"]);
    match seed % SEEDS {
        0 => front_end.arg("-O0"),
        1 => front_end.arg("-O2"),
        _ => {
            ours.args(["--optimise", "--keep-values"]);
            front_end.arg("-O1").args(UNOPTIMISED_IR_FLAGS)
        }
    };
    let mut theirs = machine.clang();
    theirs.args([
        "-O1",
        "-fuse-ld=lld",
        "-Wl,--fatal-warnings",
        "calls.c",
        "ours.o",
        "-o",
        "program",
    ]);
    if matches!(machine, Machine::X86_64 | Machine::Avx | Machine::Avx512) {
        // clang's code converts to `__bf16` through a function that gcc 12's library lacks.
        theirs.arg("--rtlib=compiler-rt");
    }
    for mut step in [front_end, ours, theirs] {
        step.current_dir(folder).run()?;
    }
    machine.runner(&folder.join("program")).run()
}

/// The program prints a line for each signature: `ok`, `void` if clang disagrees with itself, or else
/// our function and the position that went wrong. The result is position 0.
fn check_output(output: &str) -> Result {
    let faults: Vec<&str> = output
        .lines()
        .filter(|&line| line != "ok" && line != "void")
        .collect();
    if !faults.is_empty() {
        return Err(faults.join("\n").into());
    }
    let passed = output.lines().filter(|&line| line == "ok").count();
    if passed < output.lines().count().max(SIGNATURES_PER_SEED) * 3 / 4 {
        return Err(format!("only {passed} signatures were checked").into());
    }
    Ok(())
}
