//! Measures dwarfsmith beside llc, on IR that LLVM has optimised.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::programs::{Benchmark, FILLERS, Sources};
use super::readings::Readings;
use super::report::{Comparison, Figure, Scale};
use super::{PROGRAM_RUNS, Part, Result, growth, measure, two_at_a_time};

const COMPILE_TIME: &str = "Compile time, s";
const RUN_TIME: &str = "Run time, s";
const RIGHT_READINGS: &str = "Right readings in gdb, %";
const WRONG_READINGS: &str = "Wrong readings in gdb, %";

/// The metrics that get a panel in the chart.
const CHARTED: [&str; 4] = [RIGHT_READINGS, WRONG_READINGS, COMPILE_TIME, RUN_TIME];

/// How many times each compiler is timed, of which the fastest counts.
const LLC_RUNS: u32 = 1;
const DWARFSMITH_RUNS: u32 = 3;

pub(super) fn measure(benchmarks: &[&Benchmark], compiler: &Path, cache: &Path) -> Result<Part> {
    let growth_table = growth::table(compiler)?;
    let mut figures = Vec::new();
    for benchmark in benchmarks {
        if benchmark.is_c() {
            eprintln!("Measuring {} beside llc", benchmark.name);
            figures.extend(measure_benchmark(benchmark, compiler, cache)?);
        }
    }
    let comparison = Comparison {
        compilers: &["llc -O2", "dwarfsmith"],
        figures,
        scale: Scale::PerProgram,
    };
    Ok(Part {
        tables: format!("{}\n{growth_table}", comparison.table()),
        chart: comparison.chart(&CHARTED)?,
    })
}

/// Builds one program with both compilers, and pairs up what was measured.
fn measure_benchmark(benchmark: &Benchmark, compiler: &Path, cache: &Path) -> Result<Vec<Figure>> {
    let sources = benchmark.fetch(cache)?;
    let reference = match benchmark.stride {
        Some(stride) => {
            let build = |filler: &&str| sources.unoptimised_program(filler);
            let unoptimised = two_at_a_time(&FILLERS, build)?;
            Some(Readings::reference(&unoptimised, stride)?)
        }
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
            values: vec![llc, ours],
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

        let executable = self.sources.link(&object)?;
        let program = self.benchmark.command(&executable);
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
