//! Measures `dwarfsmith cc -Og` beside `clang -Og` and `gcc -Og`, each building from source.
//!
//! Invariant: nothing else runs while a command is timed.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::measure::fastest_of;
use super::programs::{Benchmark, FILLERS, Sources};
use super::readings::{FirstStops, Readings, Score};
use super::report::{self, Comparison, Figure, Scale, rounded};
use super::{PROGRAM_RUNS, Part, Result, statements, stdout_of, two_at_a_time};

const RIGHT_AT_ALLOCATIONS: &str = "Right readings at allocations, %";
const WRONG_AT_ALLOCATIONS: &str = "Wrong readings at allocations, %";
const FIRING: &str = "Breakpoints that fire, %";
const RIGHT_AT_BREAKPOINTS: &str = "Right readings at breakpoints, %";
const WRONG_AT_BREAKPOINTS: &str = "Wrong readings at breakpoints, %";
const RUN_TIME: &str = "Run time, against clang -O2";
const COMPILE_TIME: &str = "Compile time, against clang -O0";

/// The order of the table.
const METRICS: [&str; 7] = [
    RIGHT_AT_ALLOCATIONS,
    WRONG_AT_ALLOCATIONS,
    FIRING,
    RIGHT_AT_BREAKPOINTS,
    WRONG_AT_BREAKPOINTS,
    RUN_TIME,
    COMPILE_TIME,
];

/// The metrics that get a panel in the chart.
const CHARTED: [&str; 6] = [
    RIGHT_AT_ALLOCATIONS,
    RIGHT_AT_BREAKPOINTS,
    FIRING,
    WRONG_AT_BREAKPOINTS,
    RUN_TIME,
    COMPILE_TIME,
];

/// How many times a compilation is timed, of which the fastest counts. The peers take so long
/// that noise matters less, and that repeating them would double the time of the whole benchmark.
const QUICK_COMPILER_RUNS: u32 = 3;
const PEER_RUNS: u32 = 1;

#[derive(Clone, Copy)]
enum Contender {
    Clang,
    Gcc,
    Dwarfsmith,
}

const CONTENDERS: [Contender; 3] = [Contender::Clang, Contender::Gcc, Contender::Dwarfsmith];

impl Contender {
    fn name(self) -> &'static str {
        match self {
            Self::Clang => "clang -Og",
            Self::Gcc => "gcc -Og",
            Self::Dwarfsmith => "dwarfsmith -Og",
        }
    }

    fn build(self, sources: &Sources, dwarfsmith: &Path) -> Result<Build> {
        let drivers = sources.drivers;
        let (mut compiler, runs) = match self {
            Self::Clang => (Command::new(drivers.clang), PEER_RUNS),
            Self::Gcc => (Command::new(drivers.gcc), PEER_RUNS),
            Self::Dwarfsmith => {
                let mut compiler = Command::new(dwarfsmith);
                compiler.args([drivers.dwarfsmith, "--strict"]);
                (compiler, QUICK_COMPILER_RUNS)
            }
        };
        let object = sources.cache_path(&format!("{}.o", self.name().replace(' ', "")));
        sources.add_input(compiler.args(["-Og", "-c"]), &object);
        Ok(Build {
            compile_seconds: fastest_of(runs, &compiler)?.seconds,
            executable: sources.link(&object)?,
        })
    }
}

struct Build {
    compile_seconds: f64,
    executable: PathBuf,
}

/// What the figures of one program are shares or multiples of.
struct Baseline {
    compile_seconds: f64,
    run_seconds: f64,
    /// `None` if the program is not measured in gdb.
    sample: Option<SampleSize>,
}

struct SampleSize {
    at_allocations: usize,
    breakpoints: usize,
    at_breakpoints: usize,
}

pub(super) fn measure(benchmarks: &[&Benchmark], dwarfsmith: &Path, cache: &Path) -> Result<Part> {
    let mut figures = Vec::new();
    let mut baselines = String::from(
        "| Program | Readings at allocations | Breakpoints | Readings at breakpoints \
         | Run time of clang -O2, s | Compile time of clang -O0, s |\n\
         |---|--:|--:|--:|--:|--:|\n",
    );
    for benchmark in benchmarks {
        eprintln!("Measuring {} at -Og", benchmark.name);
        let sources = benchmark.fetch(cache)?;
        let [clang, gcc, ours] = CONTENDERS.map(|each| each.build(&sources, dwarfsmith));
        let mut subject = Subject {
            benchmark,
            sources,
            builds: [clang?, gcc?, ours?],
            figures: &mut figures,
        };
        let baseline = subject.measure()?;
        baselines += &baseline.row(benchmark.name);
    }
    for metric in [RUN_TIME, COMPILE_TIME] {
        figures.push(report::geometric_mean(&figures, metric));
    }
    figures.sort_by_key(|figure| METRICS.iter().position(|&metric| metric == figure.metric));

    let comparison = Comparison {
        compilers: &CONTENDERS.map(Contender::name),
        figures,
        scale: Scale::Shared,
    };
    Ok(Part {
        tables: format!("{}\n{baselines}", comparison.table()),
        chart: comparison.chart(&CHARTED)?,
    })
}

impl Baseline {
    fn row(&self, program: &str) -> String {
        let counts = match &self.sample {
            Some(size) => format!(
                "{} | {} | {}",
                size.at_allocations, size.breakpoints, size.at_breakpoints
            ),
            None => " |  | ".to_string(),
        };
        let run_time = rounded(self.run_seconds);
        let compile_time = rounded(self.compile_seconds);
        format!("| {program} | {counts} | {run_time} | {compile_time} |\n")
    }
}

/// A program that each contender has built, and the list to which its figures go.
struct Subject<'a> {
    benchmark: &'a Benchmark,
    sources: Sources,
    /// In the order of [`CONTENDERS`].
    builds: [Build; 3],
    figures: &'a mut Vec<Figure>,
}

impl Subject<'_> {
    fn measure(&mut self) -> Result<Baseline> {
        let sources = &self.sources;
        let Some(stride) = self.benchmark.stride else {
            return self.measure_times(&sources.optimised_program()?);
        };
        // The optimised build takes longest, so it goes first.
        let fillers = [None, Some(FILLERS[0]), Some(FILLERS[1])];
        let [optimised, unoptimised @ ..] = two_at_a_time(&fillers, |filler| match filler {
            Some(filler) => sources.unoptimised_program(filler),
            None => sources.optimised_program(),
        })?;
        let mut baseline = self.measure_times(&optimised)?;
        baseline.sample = Some(self.measure_in_gdb(&unoptimised, stride)?);
        Ok(baseline)
    }

    fn measure_times(&mut self, optimised: &Path) -> Result<Baseline> {
        let mut clang = Command::new(self.sources.drivers.clang);
        let object = self.sources.cache_path("clang-O0.o");
        self.sources.add_input(clang.args(["-O0", "-c"]), &object);
        let compile_seconds = fastest_of(QUICK_COMPILER_RUNS, &clang)?.seconds;
        let times = self.builds.iter().map(|build| build.compile_seconds);
        let ratios = times.map(|seconds| seconds / compile_seconds).collect();
        self.record(COMPILE_TIME, ratios);

        // The builds take turns, so that a slow spell of the machine does not hit only one.
        let mut executables = vec![optimised];
        executables.extend(self.builds.iter().map(|build| build.executable.as_path()));
        let expected = stdout_of(&mut self.benchmark.command(optimised))?;
        let mut fastest = vec![f64::INFINITY; executables.len()];
        for _ in 0..PROGRAM_RUNS {
            for (executable, seconds) in executables.iter().zip(&mut fastest) {
                let cost = fastest_of(1, &self.benchmark.command(executable))?;
                if cost.stdout != expected {
                    let actual = format!("{} prints {:?}", executable.display(), cost.stdout);
                    return Err(format!("{actual}, and clang -O2's build {expected:?}").into());
                }
                *seconds = seconds.min(cost.seconds);
            }
        }
        let run_seconds = fastest.remove(0);
        let ratios = fastest.iter().map(|seconds| seconds / run_seconds);
        self.record(RUN_TIME, ratios.collect());
        Ok(Baseline {
            compile_seconds,
            run_seconds,
            sample: None,
        })
    }

    fn measure_in_gdb(&mut self, unoptimised: &[PathBuf; 2], stride: u32) -> Result<SampleSize> {
        let expected_readings = Readings::reference(unoptimised, stride)?;
        let sample = statements::sample(&self.sources.own_files()?)?;
        let expected_stops = FirstStops::reference(unoptimised, &sample)?;
        let places = expected_stops.places();

        let sessions = two_at_a_time(&self.builds, |build| {
            let readings = Readings::take(&build.executable, stride)?;
            let stops = FirstStops::take(&build.executable, &places)?;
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
            at_allocations: expected_readings.count(),
            breakpoints: places.len(),
            at_breakpoints: expected_stops.readings.count(),
        })
    }

    /// Also prints our own wrong readings, because each is a bug to look into.
    fn record_scores(&mut self, right: &'static str, wrong: &'static str, scores: &[Score]) {
        let right_shares = scores.iter().map(|score| score.percent_right);
        self.record(right, right_shares.collect());
        let wrong_shares = scores.iter().map(|score| score.percent_wrong);
        self.record(wrong, wrong_shares.collect());
        for fault in &scores[Contender::Dwarfsmith as usize].faults {
            eprintln!("Wrong reading: {fault}");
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
