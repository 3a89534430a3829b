//! Measures `dwarfsmith cc` beside clang and gcc, each building from source, at `-Og` and at `-O2`.
//!
//! Invariant: nothing else runs while a command is timed.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::measure::{Cost, fastest_of, run_once};
use super::metrics::{
    COMPILE_CPU_TIME, COMPILE_TIME, FIRING, RELATIVE_COMPILE_TIME, RELATIVE_RUN_TIME,
    RIGHT_AT_ALLOCATIONS, RIGHT_AT_BREAKPOINTS, RUN_TIME, WRONG_AT_ALLOCATIONS,
    WRONG_AT_BREAKPOINTS,
};
use super::programs::{Benchmark, FILLERS, Sources};
use super::readings::{FirstStops, Readings, Score};
use super::report::{Comparison, Figure, Scale, rounded};
use super::{Result, statements, stdout_of, two_at_a_time};

/// The metrics that both levels' tables begin with.
const IN_GDB: [&str; 5] = [
    FIRING,
    RIGHT_AT_BREAKPOINTS,
    WRONG_AT_BREAKPOINTS,
    RIGHT_AT_ALLOCATIONS,
    WRONG_AT_ALLOCATIONS,
];
const OG_TIMES: [&str; 2] = [RELATIVE_RUN_TIME, RELATIVE_COMPILE_TIME];
const O2_TIMES: [&str; 3] = [RUN_TIME, COMPILE_TIME, COMPILE_CPU_TIME];

/// How many times each built program is timed, of which the fastest counts.
const PROGRAM_RUNS: u32 = 5;

/// How many times a compilation is timed, of which the fastest counts. One that runs LLVM's or
/// GCC's optimiser takes so long that noise matters less, and that repeating it would double the
/// time of the whole benchmark.
const QUICK_COMPILER_RUNS: u32 = 3;
const SLOW_COMPILER_RUNS: u32 = 1;

#[derive(Clone, Copy)]
enum Contender {
    ClangOg,
    GccOg,
    DwarfsmithOg,
    ClangO2,
    DwarfsmithO2,
}

/// In the order of their declaration, so that each is its own index.
const CONTENDERS: [Contender; 5] = [
    Contender::ClangOg,
    Contender::GccOg,
    Contender::DwarfsmithOg,
    Contender::ClangO2,
    Contender::DwarfsmithO2,
];

impl Contender {
    fn name(self) -> &'static str {
        match self {
            Self::ClangOg => "clang -Og",
            Self::GccOg => "gcc -Og",
            Self::DwarfsmithOg => "dwarfsmith -Og",
            Self::ClangO2 => "clang -O2",
            Self::DwarfsmithO2 => "dwarfsmith -O2",
        }
    }

    fn level(self) -> &'static str {
        match self {
            Self::ClangOg | Self::GccOg | Self::DwarfsmithOg => "-Og",
            Self::ClangO2 | Self::DwarfsmithO2 => "-O2",
        }
    }

    fn build(self, sources: &Sources, dwarfsmith: &Path) -> Result<Build> {
        let drivers = sources.drivers;
        let mut compiler = match self {
            Self::ClangOg | Self::ClangO2 => Command::new(drivers.clang),
            Self::GccOg => Command::new(drivers.gcc),
            Self::DwarfsmithOg | Self::DwarfsmithO2 => {
                let mut compiler = Command::new(dwarfsmith);
                compiler.args([drivers.dwarfsmith, "--strict"]);
                compiler
            }
        };
        let runs = match self {
            Self::DwarfsmithOg => QUICK_COMPILER_RUNS,
            _ => SLOW_COMPILER_RUNS,
        };
        let object = sources.cache_path(&format!("{}.o", self.name().replace(' ', "")));
        sources.add_input(compiler.args([self.level(), "-c"]), &object);
        Ok(Build {
            compilation: fastest_of(runs, &compiler)?,
            executable: sources.link(&object)?,
        })
    }
}

struct Build {
    compilation: Cost,
    executable: PathBuf,
}

/// What the figures of one program are shares or multiples of.
struct Baseline {
    compile_seconds: f64,
    /// `None` if the program is not measured in gdb.
    sample: Option<SampleSize>,
}

struct SampleSize {
    breakpoints: usize,
    at_breakpoints: usize,
    at_allocations: usize,
}

pub(super) struct FromSource {
    /// It has a column for each [`Contender`].
    pub(super) all: Comparison,
    /// A Markdown table of each program's [`Baseline`].
    pub(super) baselines: String,
}

impl FromSource {
    pub(super) fn og(&self) -> Comparison {
        let columns = Contender::ClangOg as usize..=Contender::DwarfsmithOg as usize;
        let metrics = [&IN_GDB[..], &OG_TIMES].concat();
        self.all.select(columns, &metrics, Scale::Shared)
    }

    pub(super) fn o2(&self) -> Comparison {
        let columns = Contender::ClangO2 as usize..=Contender::DwarfsmithO2 as usize;
        let metrics = [&IN_GDB[..], &O2_TIMES].concat();
        self.all.select(columns, &metrics, Scale::PerProgram)
    }
}

pub(super) fn measure(
    benchmarks: &[&Benchmark],
    dwarfsmith: &Path,
    cache: &Path,
) -> Result<FromSource> {
    let mut figures = Vec::new();
    let mut baselines = String::from(
        "| Program | Breakpoints | Readings at breakpoints | Readings at allocations \
         | Compile time of clang -O0, s |\n\
         |---|--:|--:|--:|--:|\n",
    );
    for benchmark in benchmarks {
        eprintln!("Measuring {} from source", benchmark.name);
        let sources = benchmark.fetch(cache)?;
        let mut builds = Vec::new();
        for contender in CONTENDERS {
            builds.push(contender.build(&sources, dwarfsmith)?);
        }
        let mut subject = Subject {
            benchmark,
            sources,
            builds,
            figures: &mut figures,
        };
        baselines += &subject.measure()?.row(benchmark.name);
    }
    let mut all = Comparison {
        compilers: CONTENDERS.map(Contender::name).to_vec(),
        figures,
        scale: Scale::Shared,
    };
    for metric in OG_TIMES.into_iter().chain(O2_TIMES) {
        all.figures.push(all.mean(metric));
    }
    Ok(FromSource { all, baselines })
}

impl Baseline {
    fn row(&self, program: &str) -> String {
        let counts = match &self.sample {
            Some(size) => format!(
                "{} | {} | {}",
                size.breakpoints, size.at_breakpoints, size.at_allocations
            ),
            None => " |  | ".to_string(),
        };
        let compile_time = rounded(self.compile_seconds);
        format!("| {program} | {counts} | {compile_time} |\n")
    }
}

/// A program that each contender has built, and the list to which its figures go.
struct Subject<'a> {
    benchmark: &'a Benchmark,
    sources: Sources,
    /// In the order of [`CONTENDERS`].
    builds: Vec<Build>,
    figures: &'a mut Vec<Figure>,
}

impl Subject<'_> {
    fn measure(&mut self) -> Result<Baseline> {
        let compile_seconds = self.measure_compile_times()?;
        self.measure_run_times()?;
        let stride = self.benchmark.stride;
        let sample = stride.map(|stride| self.measure_in_gdb(stride));
        Ok(Baseline {
            compile_seconds,
            sample: sample.transpose()?,
        })
    }

    /// Returns the time of `clang -O0`.
    fn measure_compile_times(&mut self) -> Result<f64> {
        let mut clang = Command::new(self.sources.drivers.clang);
        let object = self.sources.cache_path("clang-O0.o");
        self.sources.add_input(clang.args(["-O0", "-c"]), &object);
        let baseline = fastest_of(QUICK_COMPILER_RUNS, &clang)?.seconds;

        self.record_compilations(COMPILE_TIME, |cost| cost.seconds);
        self.record_compilations(COMPILE_CPU_TIME, |cost| cost.cpu_seconds);
        self.record_compilations(RELATIVE_COMPILE_TIME, |cost| cost.seconds / baseline);
        Ok(baseline)
    }

    fn measure_run_times(&mut self) -> Result {
        let reference = &self.builds[Contender::ClangO2 as usize].executable;
        let expected = stdout_of(&mut self.benchmark.command(reference))?;

        // The builds take turns, so that a slow spell of the machine does not hit only one.
        let mut fastest = vec![f64::INFINITY; self.builds.len()];
        for _ in 0..PROGRAM_RUNS {
            for (Build { executable, .. }, seconds) in self.builds.iter().zip(&mut fastest) {
                let cost = run_once(&self.benchmark.command(executable))?;
                if cost.stdout != expected {
                    let actual = format!("{} prints {:?}", executable.display(), cost.stdout);
                    return Err(format!("{actual}, and clang -O2's build {expected:?}").into());
                }
                *seconds = seconds.min(cost.seconds);
            }
        }
        let baseline = fastest[Contender::ClangO2 as usize];
        let ratios = fastest.iter().map(|seconds| seconds / baseline);
        self.record(RELATIVE_RUN_TIME, ratios.collect());
        self.record(RUN_TIME, fastest);
        Ok(())
    }

    fn measure_in_gdb(&mut self, stride: u32) -> Result<SampleSize> {
        let build = |filler: &&str| self.sources.unoptimised_program(filler);
        let unoptimised = two_at_a_time(&FILLERS, build)?;
        let expected_readings = Readings::reference(&unoptimised, stride)?;
        let sample = statements::sample(&self.sources.own_files()?)?;
        let expected_stops = FirstStops::reference(&unoptimised, &sample)?;
        let places = expected_stops.places();

        let sessions = two_at_a_time(&CONTENDERS, |&contender| {
            let executable = &self.builds[contender as usize].executable;
            let readings = Readings::take(executable, stride)?;
            let stops = FirstStops::take(executable, &places)?;
            Ok((readings, stops))
        })?;
        let mut at_allocations = Vec::new();
        let mut at_breakpoints = Vec::new();
        let mut firing = Vec::new();
        for (readings, stops) in &sessions {
            at_allocations.push(readings.score(&expected_readings));
            at_breakpoints.push(stops.readings.score(&expected_stops.readings));
            firing.push(stops.moments.score(&expected_stops.moments).percent_right);
        }
        self.record(FIRING, firing);
        self.record_scores(RIGHT_AT_ALLOCATIONS, WRONG_AT_ALLOCATIONS, &at_allocations);
        self.record_scores(RIGHT_AT_BREAKPOINTS, WRONG_AT_BREAKPOINTS, &at_breakpoints);
        Ok(SampleSize {
            breakpoints: places.len(),
            at_breakpoints: expected_stops.readings.count(),
            at_allocations: expected_readings.count(),
        })
    }

    fn record_compilations(&mut self, metric: &'static str, value_of: impl Fn(&Cost) -> f64) {
        let values = self.builds.iter().map(|build| value_of(&build.compilation));
        self.record(metric, values.collect());
    }

    /// Also prints our own wrong readings. At `-Og` each is a bug to look into, and at `-O2` it may
    /// come from LLVM's optimiser.
    fn record_scores(&mut self, right: &'static str, wrong: &'static str, scores: &[Score]) {
        let right_shares = scores.iter().map(|score| score.percent_right);
        self.record(right, right_shares.collect());
        let wrong_shares = scores.iter().map(|score| score.percent_wrong);
        self.record(wrong, wrong_shares.collect());
        for fault in &scores[Contender::DwarfsmithOg as usize].faults {
            eprintln!("Wrong reading at -Og: {fault}");
        }
        for fault in &scores[Contender::DwarfsmithO2 as usize].faults {
            eprintln!("Wrong reading at -O2: {fault}");
        }
    }

    fn record(&mut self, metric: &'static str, values: Vec<f64>) {
        self.figures.push(Figure {
            metric,
            program: self.benchmark.name,
            values,
        });
    }
}
