//! `cargo xtask bench`: measures dwarfsmith beside llc. `docs/figures.md` describes the method.

mod growth;
mod measure;
mod programs;
mod readings;
mod report;

use std::path::{Path, PathBuf};
use std::process::Command;

use programs::{BENCHMARKS, Benchmark, Sources};
use readings::Readings;
use report::Figure;

use crate::cargo::{cargo, run};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const COMPILE_TIME: &str = "Compile time, s";
const RUN_TIME: &str = "Run time, s";
const RIGHT_READINGS: &str = "Right readings in gdb, %";
const WRONG_READINGS: &str = "Wrong readings in gdb, %";

/// The metrics that get a panel in the chart.
const CHARTED: [&str; 4] = [RIGHT_READINGS, WRONG_READINGS, COMPILE_TIME, RUN_TIME];

/// `docs/figures.md` has the generated tables between two of these lines.
const TABLE_MARKER: &str = "<!-- cargo xtask bench --publish -->\n";

/// How many times each command is timed, of which the fastest counts.
const LLC_RUNS: u32 = 1;
const DWARFSMITH_RUNS: u32 = 3;
const PROGRAM_RUNS: u32 = 5;

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Write the figures and the chart into docs/
    #[arg(long)]
    publish: bool,

    /// Measure only how the cost grows with the input
    #[arg(long, conflicts_with = "publish")]
    growth: bool,

    /// Use this dwarfsmith command, in place of a fresh release build
    #[arg(long, value_name = "PATH")]
    compiler: Option<PathBuf>,
}

impl Bench {
    pub(crate) fn run(self) -> Result {
        let target_folder = xtask::root().join("target");
        let compiler = match self.compiler {
            Some(path) => path,
            None => build_release(&target_folder)?,
        };
        let growth_table = growth::table(&compiler)?;
        if self.growth {
            print!("{growth_table}");
            return Ok(());
        }

        let cache = target_folder.join("bench");
        let mut figures = Vec::new();
        for benchmark in BENCHMARKS {
            eprintln!("Measuring {}", benchmark.name);
            figures.extend(measure_benchmark(benchmark, &compiler, &cache)?);
        }
        let tables = format!("{}\n{growth_table}", report::table(&figures));
        print!("{tables}");
        if self.publish {
            publish(&tables, &figures)?;
        }
        Ok(())
    }
}

fn build_release(target_folder: &Path) -> Result<PathBuf> {
    let mut build = cargo();
    build.args(["build", "--release", "--package", "dwarfsmith"]);
    run(build.arg("--target-dir").arg(target_folder))?;
    Ok(target_folder.join("release/dwarfsmith"))
}

/// Rewrites the tables in `docs/figures.md`, and the chart beside it.
fn publish(tables: &str, figures: &[Figure]) -> Result {
    let page = xtask::root().join("docs/figures.md");
    let old_text = std::fs::read_to_string(&page)?;
    let parts: Vec<&str> = old_text.split(TABLE_MARKER).collect();
    let [before, _old_tables, after] = parts[..] else {
        return Err("docs/figures.md lacks its marks".into());
    };
    let new_text = format!("{before}{TABLE_MARKER}\n{tables}\n{TABLE_MARKER}{after}");
    std::fs::write(&page, new_text)?;
    let chart = report::chart(figures, &CHARTED)?;
    Ok(std::fs::write(page.with_extension("svg"), chart)?)
}

/// Builds one program with both compilers, and pairs up what was measured.
fn measure_benchmark(benchmark: &Benchmark, compiler: &Path, cache: &Path) -> Result<Vec<Figure>> {
    let sources = benchmark.fetch(cache)?;
    let reference = match benchmark.stride {
        Some(stride) => Some(Readings::reference(&sources, stride)?),
        None => None,
    };
    let subject = Subject {
        benchmark,
        ir: sources.optimised_ir()?,
        sources,
        reference,
    };

    let mut llc = Command::new("llc-22");
    llc.args(["-O2", "-filetype=obj", "-relocation-model=pic"]);
    llc.arg("-emit-call-site-info");
    let theirs = subject.measure(llc, "llc.o", LLC_RUNS)?;
    let ours = subject.measure(Command::new(compiler), "ours.o", DWARFSMITH_RUNS)?;
    let program = benchmark.name;
    if ours.stdout != theirs.stdout {
        let actual = format!("{program} prints {:?}", ours.stdout);
        return Err(format!("{actual}, and llc's build {:?}", theirs.stdout).into());
    }

    let mut figures = Vec::new();
    for ((metric, llc), (_, ours)) in theirs.values.into_iter().zip(ours.values) {
        figures.push(Figure {
            metric,
            program,
            llc,
            ours,
        });
    }
    Ok(figures)
}

/// A program that is ready to be compiled and measured.
struct Subject<'a> {
    benchmark: &'a Benchmark,
    sources: Sources,
    ir: PathBuf,
    /// What gdb should show, if the program is measured in gdb.
    reference: Option<Readings>,
}

/// What was measured of one compiler's build.
struct Measurements {
    /// The name and value of each metric, in the same order for both compilers.
    values: Vec<(&'static str, f64)>,
    /// What the built program printed.
    stdout: String,
}

impl Subject<'_> {
    fn measure(&self, mut compiler: Command, object_name: &str, runs: u32) -> Result<Measurements> {
        let object = self.sources.cache_path(object_name);
        compiler.arg(&self.ir).arg("-o").arg(&object);
        let compilation = measure::fastest_of(runs, &compiler)?;

        let executable = programs::link(&object)?;
        let mut program = Command::new(&executable);
        program.arg(self.benchmark.rounds.to_string());
        let execution = measure::fastest_of(PROGRAM_RUNS, &program)?;

        let code_size = measure::section_kibibytes(&object, ".text")?;
        let dwarf_size = measure::section_kibibytes(&executable, ".debug")?;
        let covered = measure::variables_covered(&executable)?;
        let mut values = vec![
            (COMPILE_TIME, compilation.seconds),
            ("CPU time to compile, s", compilation.cpu_seconds),
            ("Peak memory, MiB", compilation.mebibytes),
            (RUN_TIME, execution.seconds),
            ("Code, KiB", code_size),
            ("DWARF, KiB", dwarf_size),
            ("Variables covered", covered),
        ];
        if let Some(reference) = &self.reference
            && let Some(stride) = self.benchmark.stride
        {
            let score = Readings::take(&executable, stride)?.score(reference);
            values.push((RIGHT_READINGS, score.percent_right));
            values.push((WRONG_READINGS, score.percent_wrong));
        }
        let stdout = execution.stdout;
        Ok(Measurements { values, stdout })
    }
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
