//! Makes the tests of a fixture: one for each kind of check at each optimisation level, and more
//! for the invariants. A test tries each of its DWARF versions in turn.

mod cargo;
mod compare;
mod containers;
mod debugger;
mod decoder;
mod driver;
mod forms;
mod invariants;
mod jit;
mod links;
mod node;
mod output;
mod ptx;
mod random;
mod run;
mod transcripts;
mod windows;

pub(crate) use cargo::cargo_tests;
pub(crate) use containers::container_tests;
pub(crate) use decoder::decoder_tests;
pub(crate) use driver::driver_tests;
pub(crate) use jit::jit_tests;
use libtest_mimic::Trial;
pub(crate) use links::links_test;
pub(crate) use random::random_program_tests;
pub(crate) use transcripts::transcripts_test;
pub(crate) use windows::windows_tests;

use crate::fixture::{Check, CheckKind, DwarfVersion, Fixture, OptLevel};
use crate::sandbox::Sandbox;
use crate::{Result, Suite, Tests};

/// Adds all the tests of one fixture.
pub(crate) fn add_tests(suite: &Suite, fixture: &Fixture, tests: &mut Tests) {
    let mut maker = TestMaker {
        suite,
        fixture,
        tests,
    };
    maker.add_variants();
    maker.add_checks();
    maker.add_invariants();
}

struct TestMaker<'a> {
    suite: &'a Suite,
    fixture: &'a Fixture,
    tests: &'a mut Tests,
}

impl TestMaker<'_> {
    fn add_checks(&mut self) {
        let fixture = self.fixture;
        for check in &fixture.checks {
            for &kind in &check.kinds {
                let name = check_name(fixture, check, kind);
                if !check.modes.is_empty() {
                    self.add_modes(&name, check, kind);
                    continue;
                }
                for level in levels(fixture, check, kind) {
                    let check = check.clone();
                    let test = move |sandbox: &Sandbox| perform(sandbox, &check, kind);
                    self.add(&name, level, kind.needs_tools(), test);
                }
            }
        }
    }

    /// Adds a test for each mode that a check runs its example in. A `gdb` check is repeated on the
    /// architectures that `@ also` names.
    fn add_modes(&mut self, name: &str, check: &Check, kind: CheckKind) {
        let mut variants = vec![(self.fixture.clone(), String::new())];
        if kind == CheckKind::Gdb {
            for &architecture in &self.fixture.also_on {
                let mut variant = self.fixture.clone();
                variant.emulated = Some(architecture);
                variants.push((variant, format!("::{}", architecture.name())));
            }
        }
        for (mut variant, suffix) in variants {
            variant.compiled_by = check.compiled_by.clone();
            for mode in &check.modes {
                variant.mode = Some(mode.clone());
                let name = format!("{}::{name}::{mode}{suffix}", variant.name);
                let check = check.clone();
                let test = move |sandbox: &Sandbox| perform(sandbox, &check, kind);
                let trial = self.trial(name, &variant, OptLevel::O2, test);
                self.tests.with_tools.push(trial);
            }
        }
    }

    /// Adds the tests of the invariants, at each level at which some check compiles the fixture.
    fn add_invariants(&mut self) {
        if self.fixture.example().is_some() || self.fixture.is_large {
            return;
        }
        for level in compiled_levels(self.fixture) {
            self.add("same_object", level, false, invariants::same_object);
            self.add("same_code", level, true, invariants::same_code);
        }
    }

    /// Adds the checks that `@ also`, `also=` and `@ from` repeat.
    fn add_variants(&mut self) {
        let fixture = self.fixture;
        for &architecture in &fixture.also_on {
            let mut variant = fixture.clone();
            variant.emulated = Some(architecture);
            let kinds = [CheckKind::Abi, CheckKind::Run];
            self.add_variant(&variant, architecture.name(), &kinds);
        }
        for check in &fixture.checks {
            for &architecture in &check.also_on {
                let mut variant = fixture.clone();
                variant.emulated = Some(architecture);
                variant.checks = vec![check.clone()];
                let suffix = format!("{}::{}", check.index, architecture.name());
                self.add_variant(&variant, &suffix, &check.kinds);
            }
        }
        for clang in &fixture.also_from {
            let mut variant = fixture.clone();
            variant.older_clang = Some(clang.clone());
            self.add_variant(&variant, clang, &[CheckKind::Gdb, CheckKind::Run]);
        }
    }

    /// Repeats some kinds of check on a changed copy of the fixture. To keep that cheap, only
    /// DWARF 5 is tried, and `O0` only if the check has no other level.
    fn add_variant(&mut self, variant: &Fixture, suffix: &str, kinds: &[CheckKind]) {
        for check in &variant.checks {
            for &kind in check.kinds.iter().filter(|kind| kinds.contains(kind)) {
                let mut levels = levels(variant, check, kind);
                if levels.len() > 1 {
                    levels.retain(|&level| level != OptLevel::O0);
                }
                for level in levels {
                    let name = format!("{}::{}::{level}::{suffix}", variant.name, kind.name());
                    let mut check = check.clone();
                    check.versions = vec![DwarfVersion::V5];
                    let test = move |sandbox: &Sandbox| perform(sandbox, &check, kind);
                    let trial = self.trial(name, variant, level, test);
                    self.tests.with_tools.push(trial);
                }
            }
        }
    }

    /// Adds a test named `FIXTURE::NAME`, with `::LEVEL` after that if the level has any effect.
    fn add(
        &mut self,
        name: &str,
        level: OptLevel,
        needs_tools: bool,
        test: impl FnOnce(&Sandbox) -> Result + Send + 'static,
    ) {
        let needs_front_end = self.fixture.needs_front_end();
        let mut name = format!("{}::{name}", self.fixture.name);
        if needs_front_end || level == OptLevel::OG {
            name += &format!("::{level}");
        }
        let trial = self.trial(name, self.fixture, level, test);
        if needs_tools || needs_front_end {
            self.tests.with_tools.push(trial);
        } else {
            self.tests.rust_only.push(trial);
        }
    }

    /// Wraps a test so that it gets a fresh sandbox when it runs.
    fn trial(
        &self,
        name: String,
        fixture: &Fixture,
        level: OptLevel,
        test: impl FnOnce(&Sandbox) -> Result + Send + 'static,
    ) -> Trial {
        let suite = self.suite.clone();
        let fixture = fixture.clone();
        Trial::test(name, move || test(&Sandbox::new(&suite, &fixture, level)?))
    }
}

/// The kind's name, followed by the check's number if the fixture has several checks of that kind.
fn check_name(fixture: &Fixture, check: &Check, kind: CheckKind) -> String {
    let checks = fixture.checks.iter();
    let same_kind = checks.filter(|other| other.kinds.contains(&kind));
    if same_kind.count() > 1 {
        format!("{}-{}", kind.name(), check.index + 1)
    } else {
        kind.name().to_owned()
    }
}

/// The levels at which a check is tried.
fn levels(fixture: &Fixture, check: &Check, kind: CheckKind) -> Vec<OptLevel> {
    if !check.levels.is_empty() {
        check.levels.clone()
    } else if fixture.needs_front_end() && matches!(kind, CheckKind::Abi | CheckKind::Run) {
        vec![OptLevel::O0, OptLevel::O2, OptLevel::OG]
    } else if fixture.needs_front_end() && !kind.is_dump() {
        vec![OptLevel::O0, OptLevel::O2]
    } else {
        vec![OptLevel::O2]
    }
}

/// The levels at which some check expects the fixture to compile.
fn compiled_levels(fixture: &Fixture) -> Vec<OptLevel> {
    let mut compiled = Vec::new();
    for check in &fixture.checks {
        for &kind in &check.kinds {
            for level in levels(fixture, check, kind) {
                if kind != CheckKind::Error && !compiled.contains(&level) {
                    compiled.push(level);
                }
            }
        }
    }
    compiled
}

/// The versions of DWARF with which a check is tried.
fn versions<'a>(sandbox: &Sandbox, check: &'a Check, kind: CheckKind) -> &'a [DwarfVersion] {
    let runs_at_og = kind == CheckKind::Run && sandbox.uses_our_optimiser();
    if !check.versions.is_empty() {
        &check.versions
    } else if kind.is_dump() || kind == CheckKind::Abi || runs_at_og || sandbox.fixture.is_ptx() {
        &[DwarfVersion::V5]
    } else {
        &[DwarfVersion::V5, DwarfVersion::V4]
    }
}

fn perform(sandbox: &Sandbox, check: &Check, kind: CheckKind) -> Result {
    for &version in versions(sandbox, check, kind) {
        if let Err(failure) = perform_with(sandbox, check, kind, version) {
            let message = failure.message().unwrap_or_default();
            return Err(format!("with DWARF {version}: {message}").into());
        }
    }
    Ok(())
}

fn perform_with(
    sandbox: &Sandbox,
    check: &Check,
    kind: CheckKind,
    version: DwarfVersion,
) -> Result {
    let is_ptx = sandbox.fixture.is_ptx();
    match kind {
        CheckKind::Abi => run::across_abi(sandbox, check, version),
        CheckKind::Compare if is_ptx => ptx::compare_with_llc(sandbox, check),
        CheckKind::Compare => compare::with_llc(sandbox, check, version),
        CheckKind::Dwarfdump => output::dwarfdump(sandbox, check, version),
        CheckKind::Error => output::error(sandbox, check),
        CheckKind::Explain => output::explain(sandbox, check),
        CheckKind::Forms => forms::same_meaning(sandbox),
        CheckKind::Gdb => debugger::session(sandbox, check, version, debugger::gdb),
        CheckKind::Lldb => debugger::session(sandbox, check, version, debugger::lldb),
        CheckKind::Macho => containers::macho::check(sandbox, check, version),
        CheckKind::Node => node::trace(sandbox, check, version),
        CheckKind::Objdump => output::objdump(sandbox, check, version),
        CheckKind::Print => output::print(sandbox, check),
        CheckKind::Ptx => output::ptx(sandbox, check),
        CheckKind::Run if is_ptx => ptx::simulate(sandbox),
        CheckKind::Run => run::against_reference(sandbox, check, version),
        CheckKind::Wasm => output::wasm(sandbox, check, version),
    }
}
