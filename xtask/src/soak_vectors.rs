//! `cargo xtask vectors`: checks every vector operation against llc's code, on many seeds.

use std::process::ExitCode;

use xtask::{VectorMode, VectorProgram};

use crate::cargo::Compiler;

#[derive(clap::Args)]
pub(crate) struct Vectors {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many seeds to check
    #[arg(long, default_value_t = 10)]
    count: u64,

    /// Check these modes instead of those of the suite
    #[arg(long, value_delimiter = ',')]
    arch: Vec<VectorMode>,

    #[command(flatten)]
    compiler: Compiler,
}

impl Vectors {
    pub(crate) fn run(mut self) -> Result<ExitCode, String> {
        let compiler = self.compiler.find_or_build()?;
        if self.arch.is_empty() {
            self.arch.extend(VectorMode::DEFAULT);
        }
        let mut failures = 0;
        for seed in (self.seed..=u64::MAX).take(self.count as usize) {
            let program = VectorProgram::new(seed).map_err(|error| {
                let message = error.message().unwrap_or_default();
                format!("seed {seed} has no reference: {message}")
            })?;
            for &mode in &self.arch {
                if let Err(error) = program.check(&compiler, mode) {
                    println!("{}\n", error.message().unwrap_or_default());
                    failures += 1;
                }
            }
        }
        println!("{failures} programs failed");
        Ok(ExitCode::from(u8::from(failures > 0)))
    }
}
