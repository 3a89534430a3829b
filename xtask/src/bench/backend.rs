//! Measures the backend alone beside llc, on IR that LLVM has optimised. How its code runs and
//! debugs is measured [from source](super::source).

use std::path::Path;
use std::process::Command;

use super::metrics::{COMPILE_CPU_TIME, COMPILE_TIME};
use super::programs::{Benchmark, Sources};
use super::report::{Comparison, Figure, Scale};
use super::{Result, measure};

/// How many times each compiler is timed, of which the fastest counts.
const LLC_RUNS: u32 = 1;
const DWARFSMITH_RUNS: u32 = 3;

pub(super) fn measure(
    benchmarks: &[&Benchmark],
    compiler: &Path,
    cache: &Path,
) -> Result<Comparison> {
    let mut figures = Vec::new();
    for benchmark in benchmarks {
        eprintln!("Measuring {} beside llc", benchmark.name);
        let sources = benchmark.fetch(cache)?;
        let theirs = compile(&sources, llc(), "llc.o", LLC_RUNS)?;
        let ours = compile(&sources, Command::new(compiler), "ours.o", DWARFSMITH_RUNS)?;
        for ((metric, theirs), (_, ours)) in theirs.into_iter().zip(ours) {
            figures.push(Figure {
                metric,
                program: benchmark.name,
                values: vec![theirs, ours],
            });
        }
    }
    Ok(Comparison {
        compilers: vec!["llc -O2", "dwarfsmith"],
        figures,
        scale: Scale::PerProgram,
    })
}

/// llc, with the settings that `clang -O2 -g` gives its own backend.
pub(super) fn llc() -> Command {
    let mut llc = Command::new("llc-22");
    llc.args(["-O2", "-filetype=obj", "-relocation-model=pic"]);
    llc.arg("-emit-call-site-info");
    llc
}

/// Compiles a program's optimised IR, and returns the name and value of each metric.
fn compile(
    sources: &Sources,
    mut compiler: Command,
    object_name: &str,
    runs: u32,
) -> Result<Vec<(&'static str, f64)>> {
    let object = sources.cache_path(object_name);
    compiler.arg(sources.optimised_ir()?).arg("-o").arg(&object);
    let compilation = measure::fastest_of(runs, &compiler)?;
    let code_size = measure::section_kibibytes(&object, ".text")?;
    let covered = measure::variables_covered(&sources.link(&object)?)?;
    Ok(vec![
        (COMPILE_TIME, compilation.seconds),
        (COMPILE_CPU_TIME, compilation.cpu_seconds),
        ("Peak memory, MiB", compilation.mebibytes),
        ("Code, KiB", code_size),
        ("Variables covered", covered),
    ])
}
