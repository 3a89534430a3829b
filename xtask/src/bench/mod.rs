//! `cargo xtask bench`: measures `dwarfsmith cc` beside clang and gcc, the backend beside llc, and
//! `RangeBuilder` beside gimli. `docs/figures.md` describes the method.

mod backend;
mod growth;
mod headline;
mod measure;
mod metrics;
mod pages;
mod programs;
mod ranges;
mod readings;
mod report;
mod sizes;
mod source;
mod statements;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::builder::PossibleValuesParser;
use metrics::{COMPILE_TIME, RELATIVE_COMPILE_TIME, RELATIVE_RUN_TIME, RUN_TIME};
use pages::{FIGURES, Pages, README};
use programs::{BENCHMARKS, Benchmark};

use crate::cargo::{cargo, run};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Write the figures into docs/ and the README
    #[arg(long)]
    publish: bool,

    /// Measure only this part
    #[arg(long, value_name = "PART")]
    only: Option<Part>,

    /// Measure only these programs, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = program_names(), conflicts_with = "publish")]
    programs: Vec<String>,

    /// Use this dwarfsmith command, in place of a fresh release build
    #[arg(long, value_name = "PATH")]
    compiler: Option<PathBuf>,
}

fn program_names() -> PossibleValuesParser {
    PossibleValuesParser::new(BENCHMARKS.iter().map(|benchmark| benchmark.name))
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Builds at -Og and -O2, and the backend alone
    Compilers,
    /// The size of each form of DWARF
    Sizes,
    /// How the cost grows with the input
    Growth,
    /// RangeBuilder beside gimli
    Ranges,
}

impl Bench {
    pub(crate) fn run(self) -> Result {
        if matches!(self.only, Some(Part::Growth | Part::Ranges)) && !self.programs.is_empty() {
            return Err("that part measures none of the programs".into());
        }
        let pages = Pages {
            publish: self.publish,
        };
        let target_folder = xtask::root().join("target");
        if self.includes(Part::Ranges) {
            pages.table(FIGURES, "ranges", &ranges::table(&target_folder)?)?;
        }
        if self.only == Some(Part::Ranges) {
            return Ok(());
        }

        let compiler = match &self.compiler {
            Some(path) => path.clone(),
            None => build_release(&target_folder)?,
        };
        let cache = target_folder.join("bench");
        let chosen: Vec<&Benchmark> = BENCHMARKS.iter().filter(|each| self.wants(each)).collect();
        if self.includes(Part::Compilers) {
            compare_compilers(&chosen, &compiler, &cache, &pages)?;
        }
        if self.includes(Part::Sizes) {
            pages.table(FIGURES, "sizes", &sizes::table(&chosen, &compiler, &cache)?)?;
        }
        if self.includes(Part::Growth) {
            pages.table(FIGURES, "growth", &growth::table(&compiler)?)?;
        }
        Ok(())
    }

    /// Naming programs leaves out the parts that use none.
    fn includes(&self, part: Part) -> bool {
        match self.only {
            Some(only) => only == part,
            None => self.programs.is_empty() || matches!(part, Part::Compilers | Part::Sizes),
        }
    }

    fn wants(&self, benchmark: &Benchmark) -> bool {
        let is_named = |name: &String| name.eq_ignore_ascii_case(benchmark.name);
        self.programs.is_empty() || self.programs.iter().any(is_named)
    }
}

fn compare_compilers(
    benchmarks: &[&Benchmark],
    compiler: &Path,
    cache: &Path,
    pages: &Pages,
) -> Result {
    let builds = source::measure(benchmarks, compiler, cache)?;
    let backend = backend::measure(benchmarks, compiler, cache)?;
    let o2 = builds.o2();
    pages.level(
        "og",
        &builds.og(),
        [RELATIVE_RUN_TIME, RELATIVE_COMPILE_TIME],
    )?;
    pages.level("o2", &o2, [RUN_TIME, COMPILE_TIME])?;
    pages.table(FIGURES, "baselines", &builds.baselines)?;
    pages.table(FIGURES, "backend", &backend.table())?;
    pages.table(README, "builds", &headline::builds(&builds.all))?;
    pages.table(README, "speed", &headline::speed(&o2, &backend))
}

fn build_release(target_folder: &Path) -> Result<PathBuf> {
    let mut build = cargo();
    build.args(["build", "--release", "--package", "dwarfsmith"]);
    run(build.arg("--target-dir").arg(target_folder))?;
    Ok(target_folder.join("release/dwarfsmith"))
}

/// Does a job for each input, on two threads, and returns the results in the inputs' order.
fn two_at_a_time<Input: Sync, Output: Send + Sync, const COUNT: usize>(
    inputs: &[Input; COUNT],
    job: impl Fn(&Input) -> Result<Output> + Sync,
) -> Result<[Output; COUNT]> {
    let results = [const { OnceLock::new() }; COUNT];
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(input) = inputs.get(index) else {
                return;
            };
            results[index].get_or_init(|| job(input));
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    let finished = results.into_iter().filter_map(OnceLock::into_inner);
    let outputs: Vec<Output> = finished.collect::<Result<_>>()?;
    let Ok(outputs) = outputs.try_into() else {
        unreachable!("each input is taken by one of the threads");
    };
    Ok(outputs)
}

/// Runs a command that has to succeed, with no time limit, and returns its standard output.
fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} failed:\n{stderr}").into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
