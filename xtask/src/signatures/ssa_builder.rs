//! Runs the programs that are half built with `SsaBuilder` and half compiled by clang. The client in
//! `xtask/clients/ssa_builder` writes both halves.

use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use super::{Machine, check_output, in_folder};
use crate::process::CommandExt;
use crate::{Result, Suite};

/// The client optimises for an odd seed, so each program is tried both ways.
const SEEDS: u64 = 2;

const MACHINES: [(Machine, &str); 3] = [
    (Machine::X86_64, "x86_64-unknown-linux-gnu"),
    (Machine::Aarch64, "aarch64-unknown-linux-gnu"),
    (Machine::Wasm32, "wasm32-wasi"),
];

/// One program, for one machine.
#[derive(Clone, Copy)]
struct Case {
    program: &'static str,
    machine: Machine,
    triple: &'static str,
    seed: u64,
}

pub(crate) fn ssa_builder_tests(suite: &Suite) -> Vec<Trial> {
    let mut trials = Vec::new();
    for (machine, triple) in MACHINES {
        let programs: &[&str] = match machine {
            Machine::Wasm32 => &["structs", "portable"],
            _ => &["structs", "portable", "hosted"],
        };
        for &program in programs {
            let rare_seeds: &[u64] = match (program, machine) {
                // A nested struct is the only unaligned field, and a nested union has a `long double`.
                ("structs", Machine::X86_64) => &[7, 24],
                // Packed `long double`s go on the stack, and a union of floats has a padded member.
                ("structs", Machine::Aarch64) => &[14, 31],
                _ => &[],
            };
            for seed in (0..SEEDS).chain(rare_seeds.iter().copied()) {
                let case = Case {
                    program,
                    machine,
                    triple,
                    seed,
                };
                let compiler = suite.compiler.clone();
                let name = format!("ssa_builder::{program}::{machine:?}::{seed}").to_lowercase();
                trials.push(Trial::test(name, move || case.check(&compiler)));
            }
        }
    }
    trials
}

/// Checks the random struct layouts of one seed, if the client builds for this machine.
pub fn check_built_structs(compiler: &Path, machine: Machine, seed: u64) -> Result {
    let Some(&(_, triple)) = MACHINES.iter().find(|&&(known, _)| known == machine) else {
        return Ok(());
    };
    let case = Case {
        program: "structs",
        machine,
        triple,
        seed,
    };
    case.check(compiler)
}

impl Case {
    fn check(self, compiler: &Path) -> Result {
        in_folder(self.machine, self.seed, |folder| {
            let output = self.build_and_run(compiler, folder)?;
            match self.program {
                "structs" => check_output(&output),
                _ if output == "done\n" => Ok(()),
                _ => Err(format!("it printed: {output}").into()),
            }
        })
    }

    fn build_and_run(self, compiler: &Path, folder: &Path) -> Result<String> {
        let mut client = Command::new(compiler.with_file_name("examples").join("ssa_builder"));
        client.args(["half.o", self.program, self.triple, &self.seed.to_string()]);
        let mut clang = self.machine.clang();
        clang.args([
            "-O1",
            "-fno-strict-aliasing",
            "-fuse-ld=lld",
            "-o",
            "program",
        ]);
        clang.args(["-Wl,--fatal-warnings,--gc-sections", "half.o"]);
        if self.program == "hosted" {
            clang.args([
                "half.twin.o",
                "half.cc",
                "-lstdc++",
                "-pthread",
                "-rdynamic",
            ]);
        } else {
            clang.args(["half.c", "-lm"]);
        }
        for mut step in [client, clang] {
            step.current_dir(folder).run()?;
        }
        self.machine.runner(&folder.join("program")).run()
    }
}
