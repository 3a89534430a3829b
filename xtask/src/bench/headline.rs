//! Sums the figures up in the README's two tables.

use super::metrics::{
    COMPILE_CPU_TIME, COMPILE_TIME, FIRING, RELATIVE_COMPILE_TIME, RELATIVE_RUN_TIME,
    RIGHT_AT_ALLOCATIONS, RIGHT_AT_BREAKPOINTS, WRONG_AT_ALLOCATIONS, WRONG_AT_BREAKPOINTS,
};
use super::report::{Comparison, rounded};

/// The label of each row, and the metrics whose range it gives.
const SHARES: [(&str, &[&str]); 4] = [
    ("Breakpoints that fire, %", &[FIRING]),
    ("Variables right at those, %", &[RIGHT_AT_BREAKPOINTS]),
    ("Variables right in backtraces, %", &[RIGHT_AT_ALLOCATIONS]),
    (
        "Variables wrong in either, %",
        &[WRONG_AT_BREAKPOINTS, WRONG_AT_ALLOCATIONS],
    ),
];

/// A column for each compiler, with the range of each share over the programs, and the mean times.
pub(super) fn builds(all: &Comparison) -> String {
    let columns = 0..all.compilers.len();
    let mut table = row("", all.compilers.iter().map(|name| name.to_string()));
    table += &format!("|---|{}\n", "--:|".repeat(columns.len()));
    for (label, metrics) in SHARES {
        let range_in = |column: usize| {
            let figures = metrics.iter().flat_map(|metric| all.of_programs(metric));
            range(figures.map(|figure| figure.values[column]))
        };
        table += &row(label, columns.clone().map(range_in));
    }
    for metric in [RELATIVE_RUN_TIME, RELATIVE_COMPILE_TIME] {
        table += &row(metric, all.mean(metric).values.into_iter().map(rounded));
    }
    table
}

/// How many times as fast as LLVM we compile at `-O2`, as a range over the programs.
pub(super) fn speed(whole: &Comparison, backend: &Comparison) -> String {
    let mut table = String::from(
        "| Times as fast, at -O2 | In elapsed time | In CPU time |\n\
         |---|--:|--:|\n",
    );
    let rows = [
        ("A whole compile, against clang", whole),
        ("The backend alone, against llc", backend),
    ];
    for (label, comparison) in rows {
        let speedups = |metric| {
            let figures = comparison.of_programs(metric);
            range(figures.map(|figure| figure.ratio().recip()))
        };
        table += &row(label, [COMPILE_TIME, COMPILE_CPU_TIME].map(speedups));
    }
    table
}

fn row(label: &str, cells: impl IntoIterator<Item = String>) -> String {
    let cells: Vec<String> = cells.into_iter().collect();
    format!("| {label} | {} |\n", cells.join(" | "))
}

/// The least and the greatest of some values, or one number if those read the same.
fn range(values: impl Iterator<Item = f64>) -> String {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let ends = values.first().into_iter().chain(values.last());
    let mut ends: Vec<String> = ends.copied().map(rounded).collect();
    ends.dedup();
    ends.join(" to ")
}
