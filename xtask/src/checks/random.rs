//! Runs the independent checker on a few random programs, and on each planted fault that it must
//! catch. `cargo xtask soak` runs it on many more.

use std::ops::Range;

use checker::{Checker, Plant, Style};
use libtest_mimic::Trial;

use crate::Suite;

const DWARF_4: &[&str] = &["--dwarf-version=4"];
const KEEP_VALUES: &[&str] = &["--keep-values"];
const OPTIMISE: &[&str] = &["--optimise"];
const OPTIMISE_AND_KEEP: &[&str] = &["--optimise", "--keep-values"];

/// One run of the checker.
struct Run {
    architecture: &'static str,
    /// Flags for dwarfsmith.
    flags: &'static [&'static str],
    style: Style,
    has_vectors: bool,
    /// Each seed generates one program.
    seeds: Range<u64>,
    /// The fault to plant in the DWARF and then catch. With none, the programs have to pass.
    fault: Option<Plant>,
}

pub(crate) fn random_program_tests(suite: &Suite) -> Vec<Trial> {
    let mut trials = optimiser_tests(suite);
    trials.extend(vector_tests(suite));
    let mut passes = |name, architecture, flags, seeds| {
        let run = Run {
            architecture,
            flags,
            style: Style::Ssa,
            has_vectors: false,
            seeds,
            fault: None,
        };
        trials.push(run.into_trial(suite, name));
    };
    passes("default", "x86_64", &[][..], 0..12);
    passes("dwarf_4", "x86_64", DWARF_4, 12..18);
    passes("keep_values", "x86_64", KEEP_VALUES, 18..24);
    passes("aarch64", "aarch64", &[], 24..28);
    passes("wasm32::default", "wasm32", &[], 0..2);
    passes("wasm32::dwarf_4", "wasm32", DWARF_4, 3..5);
    passes("wasm32::keep_values", "wasm32", KEEP_VALUES, 5..7);
    let regression = "wasm32::zeros_above_an_awaited_result";
    passes(regression, "wasm32", &[], 1010..1013);

    // These seeds are among those that pass above, so any fault that is found is the planted one.
    for fault in Plant::X86_64 {
        trials.push(catches(suite, "x86_64", 0..5, fault));
    }
    for fault in Plant::MEMORY {
        trials.push(catches(suite, "x86_64", 1..2, fault));
    }
    trials.push(catches(suite, "wasm32", 1..2, Plant::DroppedStore));
    for fault in Plant::WASM32 {
        trials.push(catches(suite, "wasm32", 0..1, fault));
    }
    trials
}

/// A run of a front end's programs passes only if the optimiser has promoted and inlined enough.
fn optimiser_tests(suite: &Suite) -> Vec<Trial> {
    use Style::{FrontEnd, Ssa};

    let mut trials = Vec::new();
    let mut add = |name: &str, architecture, flags, style, seeds, fault| {
        let run = Run {
            architecture,
            flags,
            style,
            has_vectors: false,
            seeds,
            fault,
        };
        trials.push(run.into_trial(suite, &format!("optimised::{architecture}::{name}")));
    };
    for (architecture, count) in [("x86_64", 16), ("aarch64", 4), ("wasm32", 3)] {
        let seeds = 0..count;
        add(
            "keep_values",
            architecture,
            OPTIMISE_AND_KEEP,
            FrontEnd,
            seeds.clone(),
            None,
        );
        add("default", architecture, OPTIMISE, FrontEnd, seeds, None);
    }
    add("ssa", "x86_64", OPTIMISE, Ssa, 0..6, None);
    add(
        "ssa_keep_values",
        "x86_64",
        OPTIMISE_AND_KEEP,
        Ssa,
        6..10,
        None,
    );
    // These seeds are among those that pass above.
    for fault in Plant::OPTIMISED {
        let name = format!("catches::{fault:?}");
        add(
            &name,
            "x86_64",
            OPTIMISE_AND_KEEP,
            FrontEnd,
            0..2,
            Some(fault),
        );
    }
    let fault = Some(Plant::WrongPointee);
    add(
        "catches::WrongPointee",
        "x86_64",
        OPTIMISE,
        FrontEnd,
        0..4,
        fault,
    );
    trials
}

fn vector_tests(suite: &Suite) -> Vec<Trial> {
    let mut trials = Vec::new();
    let mut add = |name: &str, architecture, flags, seeds, fault| {
        let is_optimised = flags == OPTIMISE_AND_KEEP;
        let run = Run {
            architecture,
            flags,
            style: if is_optimised {
                Style::FrontEnd
            } else {
                Style::Ssa
            },
            has_vectors: true,
            seeds,
            fault,
        };
        trials.push(run.into_trial(suite, &format!("vectors::{architecture}::{name}")));
    };
    for (architecture, count) in [("x86_64", 4), ("aarch64", 2), ("wasm32", 1)] {
        add("default", architecture, &[][..], 0..count, None);
        add("optimised", architecture, OPTIMISE_AND_KEEP, 0..count, None);
    }
    // This program puts a scalar in a lane several lines after it has loaded it.
    add("loaded_lane", "wasm32", &[], 502..503, None);
    // These seeds are among those that pass above.
    add(
        "catches::WrongLane",
        "x86_64",
        &[],
        0..4,
        Some(Plant::WrongLane),
    );
    trials
}

fn catches(suite: &Suite, architecture: &'static str, seeds: Range<u64>, fault: Plant) -> Trial {
    let run = Run {
        architecture,
        flags: &[],
        style: Style::Ssa,
        has_vectors: false,
        seeds,
        fault: Some(fault),
    };
    run.into_trial(suite, &format!("{architecture}::catches::{fault:?}"))
}

impl Run {
    fn into_trial(self, suite: &Suite, name: &str) -> Trial {
        let compiler = suite.compiler.clone();
        Trial::test(format!("checker::{name}"), move || {
            let folder = tempfile::tempdir()?;
            let checker = Checker::new(&compiler, self.architecture, self.flags, folder.path())?;
            let checker = checker
                .with_style(self.style)
                .with_vectors(self.has_vectors);
            let report = checker.check(self.seeds, self.fault);
            let is_as_expected = match self.fault {
                Some(fault) => report.has_caught(fault),
                None => report.has_passed(),
            };
            if !is_as_expected {
                return Err(report.into());
            }
            Ok(())
        })
    }
}
