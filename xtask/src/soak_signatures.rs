//! `cargo xtask signatures`: checks calls to and from clang's code, on many random signatures.

use std::process::ExitCode;

use xtask::{Machine, check_built_structs, check_signatures};

use crate::cargo::Compiler;

#[derive(clap::Args)]
pub(crate) struct Signatures {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many seeds to check
    #[arg(long, default_value_t = 100)]
    count: u64,

    /// Check only this machine
    #[arg(long)]
    arch: Option<Machine>,

    /// Make our side with `SsaBuilder` from the layouts of structs, and not from clang's IR
    #[arg(long)]
    builder: bool,

    #[command(flatten)]
    compiler: Compiler,
}

impl Signatures {
    pub(crate) fn run(self) -> Result<ExitCode, String> {
        let compiler = self.compiler.find_or_build()?;
        let machines = self.arch.map_or_else(Machine::runnable, |it| vec![it]);
        let check = if self.builder {
            check_built_structs
        } else {
            check_signatures
        };
        let mut failures = 0;
        for seed in (self.seed..=u64::MAX).take(self.count as usize) {
            for &machine in &machines {
                if let Err(error) = check(&compiler, machine, seed) {
                    println!("{}\n", error.message().unwrap_or_default());
                    failures += 1;
                }
            }
        }
        println!("{failures} programs failed");
        Ok(ExitCode::from(u8::from(failures > 0)))
    }
}
