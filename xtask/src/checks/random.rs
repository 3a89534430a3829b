//! Runs the checker on a few random programs, and on each fault that it must catch.

use std::ops::Range;

use checker::{Checker, Plant, Report};
use libtest_mimic::Trial;

use crate::{Result, Suite};

pub(crate) fn random_programs(suite: &Suite) -> Vec<Trial> {
    let passes = |seeds: Range<u64>| move |checker: Checker| expect(checker.check(seeds, None), Report::has_passed);
    let mut trials = vec![
        trial(suite, "default", &[], passes(0..12)),
        trial(suite, "dwarf_4", &["--dwarf-version=4"], passes(12..18)),
        trial(suite, "keep_values", &["--keep-values"], passes(18..24)),
        trial(suite, "aarch64", &[], move |checker| passes(24..28)(checker.on_aarch64()?)),
    ];
    // These seeds are among those that pass, so any fault is the planted one.
    trials.extend(Plant::ALL.map(|plant| {
        let catches =
            move |checker: Checker| expect(checker.check(0..5, Some(plant)), |report| report.has_caught(plant));
        trial(suite, &format!("catches::{plant:?}"), &[], catches)
    }));
    trials
}

fn trial(
    suite: &Suite,
    name: &str,
    flags: &'static [&str],
    test: impl FnOnce(Checker) -> Result + Send + 'static,
) -> Trial {
    let compiler = suite.compiler.clone();
    Trial::test(format!("checker::{name}"), move || {
        let folder = tempfile::tempdir()?;
        test(Checker::new(&compiler, flags, folder.path())?)
    })
}

fn expect(report: Report, is_expected: impl Fn(&Report) -> bool) -> Result {
    if is_expected(&report) { Ok(()) } else { Err(report.into()) }
}
