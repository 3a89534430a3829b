//! Makes a test of each check, for each optimisation level and DWARF version that it covers.

mod compare;
mod debugger;
mod driver;
mod example;
mod invariants;
mod output;
mod ptx;
mod random;
mod run;

pub(crate) use driver::driver;
pub(crate) use example::example;
use libtest_mimic::Trial;
pub(crate) use random::random_programs;

use crate::fixture::{Check, Fixture, Kind, has_extension};
use crate::workshop::Workshop;
use crate::{Result, Suite, Tests};

type Test = Box<dyn FnOnce(&Workshop) -> Result + Send>;

pub(crate) fn add(suite: &Suite, fixture: Fixture, tests: &mut Tests) {
    for architecture in &fixture.also_on {
        let variant = Fixture {
            emulated: Some(architecture.clone()),
            ..fixture.clone()
        };
        add_variant(
            suite,
            &variant,
            architecture,
            &[Kind::Abi, Kind::Run],
            tests,
        );
    }
    for clang in &fixture.also_from {
        let variant = Fixture {
            older_clang: Some(clang.clone()),
            ..fixture.clone()
        };
        add_variant(suite, &variant, clang, &[Kind::Gdb, Kind::Run], tests);
    }
    let mut add = |name: &str, level: &'static str, needs_tools: bool, test: Test| {
        let level_suffix = if fixture.is_source() {
            format!("::{level}")
        } else {
            String::new()
        };
        let name = format!("{}::{name}{level_suffix}", fixture.name);
        let list = if needs_tools || fixture.is_source() {
            &mut tests.with_tools
        } else {
            &mut tests.rust_alone
        };
        let (suite, fixture) = (suite.clone(), fixture.clone());
        list.push(Trial::test(name, move || {
            test(&Workshop::new(&suite, &fixture, level)?)
        }));
    };
    let mut compiled_levels = Vec::new();
    for check in &fixture.checks {
        for &(name, kind) in &check.kinds {
            let is_repeated = fixture
                .checks
                .iter()
                .filter(|other| other.kinds.contains(&(name, kind)))
                .count()
                > 1;
            let name = if is_repeated {
                format!("{name}-{}", check.index + 1)
            } else {
                name.to_owned()
            };
            for level in levels(&fixture, check, kind) {
                let check = check.clone();
                let needs_tools = !matches!(kind, Kind::Error | Kind::Explain | Kind::Print);
                add(
                    &name,
                    level,
                    needs_tools,
                    Box::new(move |workshop| perform(workshop, &check, kind)),
                );
                compiled_levels.extend(
                    (kind != Kind::Error && !compiled_levels.contains(&level)).then_some(level),
                );
            }
        }
    }
    for level in compiled_levels
        .into_iter()
        .filter(|_| fixture.example().is_none() && !fixture.is_large)
    {
        add(
            "same_object",
            level,
            false,
            Box::new(invariants::same_object),
        );
        let is_llvm = !has_extension(&fixture.path, "dsir");
        add(
            "same_code",
            level,
            true,
            Box::new(move |workshop| invariants::same_code(workshop, is_llvm)),
        );
    }
}

/// Repeats some kinds of check. To keep that cheap, only optimised code is tried, with one version of DWARF.
fn add_variant(suite: &Suite, fixture: &Fixture, variant: &str, kinds: &[Kind], tests: &mut Tests) {
    for check in &fixture.checks {
        for &(name, kind) in check.kinds.iter().filter(|(_, kind)| kinds.contains(kind)) {
            let level = levels(fixture, check, kind)
                .pop()
                .expect("a check has a level");
            let name = format!("{}::{name}::{level}::{variant}", fixture.name);
            let (suite, check) = (
                suite.clone(),
                Check {
                    versions: vec![5],
                    ..check.clone()
                },
            );
            let fixture = fixture.clone();
            let test = move || perform(&Workshop::new(&suite, &fixture, level)?, &check, kind);
            tests.with_tools.push(Trial::test(name, test));
        }
    }
}

fn has_one_output(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Dwarfdump
            | Kind::Explain
            | Kind::Objdump
            | Kind::Print
            | Kind::Ptx
            | Kind::Error
            | Kind::Wasm
    )
}

fn levels(fixture: &Fixture, check: &Check, kind: Kind) -> Vec<&'static str> {
    match &check.levels[..] {
        [] if fixture.is_source() && !has_one_output(kind) => vec!["O0", "O2"],
        [] => vec!["O2"],
        levels => levels.to_vec(),
    }
}

fn perform(workshop: &Workshop, check: &Check, kind: Kind) -> Result {
    let versions = match &check.versions[..] {
        [] if has_one_output(kind) || workshop.fixture.is_ptx() || kind == Kind::Abi => &[5],
        [] => &[5, 4][..],
        versions => versions,
    };
    versions.iter().try_for_each(|&version| {
        let result = match kind {
            Kind::Compare if workshop.fixture.is_ptx() => ptx::beside_llc(workshop),
            Kind::Run if workshop.fixture.is_ptx() => ptx::simulate(workshop),
            Kind::Ptx => output::ptx(workshop, check),
            Kind::Abi => run::across_abi(workshop, check, version),
            Kind::Compare => compare::with_llc(workshop, version),
            Kind::Dwarfdump => output::dwarfdump(workshop, check, version),
            Kind::Error => output::error(workshop, check),
            Kind::Explain => output::explain(workshop, check),
            Kind::Gdb => debugger::session(workshop, check, version, debugger::gdb),
            Kind::Lldb => debugger::session(workshop, check, version, debugger::lldb),
            Kind::Objdump => output::objdump(workshop, check, version),
            Kind::Print => output::print(workshop, check),
            Kind::Run => run::beside_clang(workshop, check, version),
            Kind::Wasm => output::wasm(workshop, check, version),
        };
        result.map_err(|failure| {
            format!(
                "with DWARF {version}: {}",
                failure.message().unwrap_or_default()
            )
            .into()
        })
    })
}
