//! `cargo xtask bench`: measures `dwarfsmith cc -Og` beside clang and gcc, the backend beside llc,
//! and `RangeBuilder` beside gimli. `docs/figures.md` describes the method.

mod backend;
mod growth;
mod measure;
mod og;
mod programs;
mod ranges;
mod readings;
mod report;
mod sizes;
mod statements;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::builder::PossibleValuesParser;
use programs::{BENCHMARKS, Benchmark};

use crate::cargo::{cargo, run};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// `docs/figures.md` has each part's generated tables between two copies of its line.
const OG_MARKER: &str = "<!-- cargo xtask bench --og --publish -->\n";
const BACKEND_MARKER: &str = "<!-- cargo xtask bench --publish -->\n";
const SIZES_MARKER: &str = "<!-- cargo xtask bench --sizes --publish -->\n";
const RANGES_MARKER: &str = "<!-- cargo xtask bench --ranges --publish -->\n";

/// How many times each built program is timed, of which the fastest counts.
const PROGRAM_RUNS: u32 = 5;

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Write the figures and the charts into docs/
    #[arg(long)]
    publish: bool,

    /// Measure only -Og, and leave the other published figures as they are
    #[arg(long)]
    og: bool,

    /// Measure only how the cost grows with the input
    #[arg(long, conflicts_with_all = ["publish", "og", "programs"])]
    growth: bool,

    /// Measure only RangeBuilder beside gimli
    #[arg(long, conflicts_with_all = ["og", "growth", "programs", "compiler"])]
    ranges: bool,

    /// Measure only the sizes of the forms of DWARF
    #[arg(long, conflicts_with_all = ["og", "growth", "ranges"])]
    sizes: bool,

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

/// What one part of the benchmark has to show.
struct Part {
    /// Markdown.
    tables: String,
    /// SVG.
    chart: String,
}

impl Bench {
    pub(crate) fn run(self) -> Result {
        let target_folder = xtask::root().join("target");
        if self.ranges {
            return self.run_ranges(&target_folder);
        }
        let compiler = match &self.compiler {
            Some(path) => path.clone(),
            None => build_release(&target_folder)?,
        };
        if self.growth {
            print!("{}", growth::table(&compiler)?);
            return Ok(());
        }

        let cache = target_folder.join("bench");
        let chosen: Vec<&Benchmark> = BENCHMARKS.iter().filter(|each| self.wants(each)).collect();
        if self.sizes {
            return self.run_sizes(&chosen, &compiler, &cache);
        }
        let og = og::measure(&chosen, &compiler, &cache)?;
        print!("{}", og.tables);
        if self.publish {
            og.publish(OG_MARKER, "figures.svg")?;
        }
        if self.og {
            return Ok(());
        }

        let backend = backend::measure(&chosen, &compiler, &cache)?;
        print!("\n{}", backend.tables);
        if self.publish {
            backend.publish(BACKEND_MARKER, "figures-llc.svg")?;
        }
        println!();
        self.run_sizes(&chosen, &compiler, &cache)?;
        if self.programs.is_empty() {
            println!();
            self.run_ranges(&target_folder)?;
        }
        Ok(())
    }

    fn run_sizes(&self, benchmarks: &[&Benchmark], compiler: &Path, cache: &Path) -> Result {
        let table = sizes::table(benchmarks, compiler, cache)?;
        print!("{table}");
        if self.publish {
            publish_tables(SIZES_MARKER, &table)?;
        }
        Ok(())
    }

    fn run_ranges(&self, target_folder: &Path) -> Result {
        let table = ranges::table(target_folder)?;
        print!("{table}");
        if self.publish {
            publish_tables(RANGES_MARKER, &table)?;
        }
        Ok(())
    }

    fn wants(&self, benchmark: &Benchmark) -> bool {
        let is_named = |name: &String| name.eq_ignore_ascii_case(benchmark.name);
        self.programs.is_empty() || self.programs.iter().any(is_named)
    }
}

fn build_release(target_folder: &Path) -> Result<PathBuf> {
    let mut build = cargo();
    build.args(["build", "--release", "--package", "dwarfsmith"]);
    run(build.arg("--target-dir").arg(target_folder))?;
    Ok(target_folder.join("release/dwarfsmith"))
}

impl Part {
    /// Rewrites this part's tables in `docs/figures.md`, and its chart beside that page.
    fn publish(&self, marker: &str, chart_name: &str) -> Result {
        publish_tables(marker, &self.tables)?;
        std::fs::write(xtask::root().join("docs").join(chart_name), &self.chart)?;
        Ok(())
    }
}

/// Rewrites what `docs/figures.md` has between the two copies of a marker.
fn publish_tables(marker: &str, tables: &str) -> Result {
    let page = xtask::root().join("docs/figures.md");
    let old_text = std::fs::read_to_string(&page)?;
    let pieces: Vec<&str> = old_text.split(marker).collect();
    let [before, _old_tables, after] = pieces[..] else {
        return Err(format!("docs/figures.md needs two of {}", marker.trim()).into());
    };
    let new_text = format!("{before}{marker}\n{tables}\n{marker}{after}");
    Ok(std::fs::write(&page, new_text)?)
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
