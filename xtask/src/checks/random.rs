//! Runs the checker on a few random programs, and on each fault that it must catch.

use std::ops::Range;

use checker::{Checker, Plant, Report};
use libtest_mimic::Trial;

use crate::{Result, Suite};

pub(crate) fn random_programs(suite: &Suite) -> Vec<Trial> {
    let passes = |seeds: Range<u64>| {
        move |checker: Checker| expect(checker.check(seeds, None), Report::has_passed)
    };
    let mut trials = vec![
        trial(suite, "default", "x86_64", &[], passes(0..12)),
        trial(
            suite,
            "dwarf_4",
            "x86_64",
            &["--dwarf-version=4"],
            passes(12..18),
        ),
        trial(
            suite,
            "keep_values",
            "x86_64",
            &["--keep-values"],
            passes(18..24),
        ),
        trial(suite, "aarch64", "aarch64", &[], passes(24..28)),
        trial(suite, "wasm32::default", "wasm32", &[], passes(0..2)),
        trial(
            suite,
            "wasm32::dwarf_4",
            "wasm32",
            &["--dwarf-version=4"],
            passes(3..5),
        ),
        trial(
            suite,
            "wasm32::keep_values",
            "wasm32",
            &["--keep-values"],
            passes(5..7),
        ),
        trial(
            suite,
            "wasm32::zeros_above_an_awaited_result",
            "wasm32",
            &[],
            passes(1010..1013),
        ),
    ];
    // These seeds are among those that pass, so any fault is the planted one.
    let catches = |arch, seeds: Range<u64>, plant| {
        let test = move |checker: Checker| {
            expect(checker.check(seeds, Some(plant)), |report| {
                report.has_caught(plant)
            })
        };
        trial(
            suite,
            &format!("{arch}::catches::{plant:?}"),
            arch,
            &[],
            test,
        )
    };
    trials.extend(Plant::X86_64.map(|plant| catches("x86_64", 0..5, plant)));
    trials.extend(Plant::WASM32.map(|plant| catches("wasm32", 0..1, plant)));
    trials
}

fn trial(
    suite: &Suite,
    name: &str,
    arch: &'static str,
    flags: &'static [&str],
    test: impl FnOnce(Checker) -> Result + Send + 'static,
) -> Trial {
    let compiler = suite.compiler.clone();
    Trial::test(format!("checker::{name}"), move || {
        let folder = tempfile::tempdir()?;
        test(Checker::new(&compiler, arch, flags, folder.path())?)
    })
}

fn expect(report: Report, is_expected: impl Fn(&Report) -> bool) -> Result {
    if is_expected(&report) {
        Ok(())
    } else {
        Err(report.into())
    }
}
