//! `cargo xtask soak`: runs the independent checker on many random programs.

use std::process::ExitCode;

use checker::{Checker, Style};

use crate::cargo::Compiler;

#[derive(clap::Args)]
pub(crate) struct Soak {
    /// The seed of the first program
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many programs to check
    #[arg(long, default_value_t = 2000)]
    count: u64,

    /// Compile programs of a front end with --optimise, and check them at each statement
    #[arg(long)]
    optimise: bool,

    /// Give the optimiser the programs in SSA form that are checked without it
    #[arg(long, requires = "optimise")]
    ssa: bool,

    /// Generate programs with vectors
    #[arg(long)]
    vectors: bool,

    /// Compile with --keep-values
    #[arg(long)]
    keep_values: bool,

    /// Compile to this version of DWARF
    #[arg(long, value_name = "VERSION", default_value = "5", value_parser = ["4", "5"])]
    dwarf_version: String,

    /// Check code for this machine: AArch64 runs under qemu, and Wasm in Node
    #[arg(long, default_value = "x86_64", value_parser = ["x86_64", "aarch64", "wasm32"])]
    arch: String,

    /// Shrink the one program of --seed for as long as it fails, and keep its files
    #[arg(long, requires = "seed", conflicts_with = "count")]
    reduce: bool,

    #[command(flatten)]
    compiler: Compiler,
}

impl Soak {
    pub(crate) fn run(self) -> Result<ExitCode, String> {
        let mut flags = vec!["--dwarf-version", &self.dwarf_version];
        if self.keep_values {
            flags.push("--keep-values");
        }
        if self.optimise {
            flags.push("--optimise");
        }
        let style = if self.optimise && !self.ssa {
            Style::FrontEnd
        } else {
            Style::Ssa
        };
        let compiler = self.compiler.find_or_build()?;
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let checker = Checker::new(&compiler, &self.arch, &flags, folder.path())?;
        let checker = checker.with_style(style).with_vectors(self.vectors);
        let report = if self.reduce {
            println!("The files go in {}", folder.keep().display());
            checker.reduce(self.seed)
        } else {
            let seeds = (self.seed..=u64::MAX).take(self.count as usize);
            checker.check(seeds, None)
        };
        print!("{report}");
        Ok(if report.has_passed() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
