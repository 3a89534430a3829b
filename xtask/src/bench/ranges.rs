//! Measures a `RangeBuilder` beside a program that writes the same DWARF directly with gimli. The
//! crate `xtask/describe` has both.

use std::path::Path;
use std::process::Command;

use super::measure::{Cost, run_once};
use super::report::{Comparison, Figure, Scale};
use super::{Result, stdout_of};
use crate::cargo::{cargo, run};

const FUNCTIONS: &str = "100000";
/// The two are compared byte for byte on this many functions.
const COMPARED_FUNCTIONS: &str = "1000";
/// How many times each is run, in turns. The run with the least CPU time counts.
const RUNS: u32 = 7;
const PROFILE: &str = "client";

pub(super) fn table(target_folder: &Path) -> Result<String> {
    let mut build = cargo();
    build.args([
        "build",
        "--profile",
        PROFILE,
        "--package",
        "dwarfsmith-describe",
    ]);
    run(build.arg("--target-dir").arg(target_folder))?;
    let program = target_folder.join(PROFILE).join("describe");
    stdout_of(Command::new(&program).args(["compare", COMPARED_FUNCTIONS]))?;

    eprintln!("Measuring RangeBuilder beside gimli");
    let run_with = |writer| run_once(Command::new(&program).args([writer, FUNCTIONS]));
    let mut theirs = run_with("gimli")?;
    let mut ours = run_with("dwarfsmith")?;
    for _ in 1..RUNS {
        theirs = cheaper(theirs, run_with("gimli")?);
        ours = cheaper(ours, run_with("dwarfsmith")?);
    }

    let figure = |metric, of: fn(&Cost) -> f64| Figure {
        metric,
        program: "100,000 functions",
        values: vec![of(&theirs), of(&ours)],
    };
    let comparison = Comparison {
        compilers: vec!["gimli", "RangeBuilder"],
        figures: vec![
            figure("CPU time, s", |cost| cost.cpu_seconds),
            figure("Peak memory, MiB", |cost| cost.mebibytes),
        ],
        scale: Scale::PerProgram,
    };
    Ok(comparison.table())
}

fn cheaper(first: Cost, second: Cost) -> Cost {
    if second.cpu_seconds < first.cpu_seconds {
        second
    } else {
        first
    }
}
