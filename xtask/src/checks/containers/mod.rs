//! Checks that one module of finished code means the same in ELF, Mach-O and COFF.
//!
//! Our code generator compiles `program.c` for ELF. Its finished code is then given each of the
//! other containers, with that container's numbers for the same relocations.

pub(super) mod macho;
mod meaning;

use std::path::{Path, PathBuf};

use ir_core::target::Target;
use ir_core::{Function, RelocationKind};
use libtest_mimic::Trial;

use self::meaning::{Symbols, debug_information};
use crate::expectation::expect_same_text;
use crate::fixture::{DwarfVersion, Emulated, Fixture, OptLevel};
use crate::process::CommandExt;
use crate::sandbox::Sandbox;
use crate::{Result, Suite};

/// An architecture that has all three containers.
#[derive(Clone, Copy)]
struct Machine {
    name: &'static str,
    apple_name: &'static str,
    /// How a GNU linker is told to write a program for Windows.
    windows_emulation: &'static str,
    emulated: Option<Emulated>,
}

const MACHINES: [Machine; 2] = [
    Machine {
        name: "x86_64",
        apple_name: "x86_64",
        windows_emulation: "i386pep",
        emulated: None,
    },
    Machine {
        name: "aarch64",
        apple_name: "arm64",
        windows_emulation: "arm64pe",
        emulated: Some(Emulated::Aarch64),
    },
];

impl Machine {
    fn apple_triple(self) -> String {
        format!("{}-apple-macosx12.0.0", self.apple_name)
    }
}

type Test = fn(&Sandbox, Machine) -> Result;

const TESTS: [(&str, Test); 5] = [
    ("same_tree", same_tree),
    ("macho::run", macho::run_program),
    ("macho::lldb", macho::ask_lldb),
    ("macho::forms", macho::other_forms),
    ("macho::cranelift", macho::from_cranelift),
];

pub(crate) fn container_tests(suite: &Suite) -> Vec<Trial> {
    let mut trials = Vec::new();
    for machine in MACHINES {
        for (name, test) in TESTS {
            let suite = suite.clone();
            let fixture = Fixture {
                path: own_file("program.c"),
                emulated: machine.emulated,
                ..Fixture::default()
            };
            let test = move || test(&Sandbox::new(&suite, &fixture, OptLevel::O2)?, machine);
            trials.push(Trial::test(
                format!("containers::{name}::{}", machine.name),
                test,
            ));
        }
    }
    trials
}

fn own_file(name: &str) -> PathBuf {
    crate::root().join("xtask/src/checks/containers").join(name)
}

fn same_tree(sandbox: &Sandbox, machine: Machine) -> Result {
    let for_elf = finished_code(sandbox, &[])?;
    let for_macho = retarget(sandbox, &for_elf, &machine.apple_triple())?;
    let for_coff = retarget(
        sandbox,
        &for_elf,
        &format!("{}-pc-windows-gnu", machine.name),
    )?;
    let describe = |file: &Path, prefix| {
        debug_information(sandbox, file, &Symbols::read(sandbox, file, prefix)?)
    };
    for version in [DwarfVersion::V5, DwarfVersion::V4] {
        let elf = link(sandbox, &sandbox.our_object(&for_elf, version)?, &[])?;
        let expected = describe(&elf, "")?;
        for wanted in [
            "inlined_subroutine",
            "call_site_parameter",
            "entry_value",
            "DW_OP_piece",
        ] {
            if !expected.contains(wanted) {
                return Err(format!("the module has no `{wanted}` to compare").into());
            }
        }

        let macho_object = sandbox.our_object(&for_macho, version)?;
        let macho = macho::link(sandbox, machine, std::slice::from_ref(&macho_object), &[])?;
        let coff_object = sandbox.our_object(&for_coff, version)?;
        let coff = link(sandbox, &coff_object, &["-m", machine.windows_emulation])?;
        for (name, file, prefix) in [
            ("the Mach-O object", macho_object, "_"),
            (
                "dsymutil's output",
                macho::gather_dwarf(sandbox, &macho)?,
                "_",
            ),
            ("the COFF program", coff, ""),
        ] {
            let message = format!("with DWARF {version}, {name} differs from the ELF program");
            expect_same_text(&message, &expected, &describe(&file, prefix)?)?;
        }
    }
    Ok(())
}

/// The `.dsir` file of the program's finished code, for ELF.
fn finished_code(sandbox: &Sandbox, clang_flags: &[&str]) -> Result<PathBuf> {
    let ir = sandbox.ir(&sandbox.fixture.path, clang_flags)?;
    let text = sandbox
        .dwarfsmith(&ir)
        .args(["--print-after", "encode"])
        .run()?;
    sandbox.write("finished.dsir", &text)
}

/// Copies a `.dsir` file for another system. The code keeps its own calling conventions.
fn retarget(sandbox: &Sandbox, dsir: &Path, triple: &str) -> Result<PathBuf> {
    let mut module = ir_text::parse(&std::fs::read_to_string(dsir)?)?;
    module.target = Target {
        conventions: module.target.conventions,
        ..Target::from_triple(triple)?
    };
    let container = &module.target.container;
    for function in &mut module.functions {
        let Function::Finished(function) = function else {
            return Err("the module has code that is not finished".into());
        };
        for relocation in &mut function.code.relocations {
            // COFF has one type for both branches of AArch64, and none for a call on x86-64.
            let plainer = [RelocationKind::Call, RelocationKind::Relative32];
            if matches!(relocation.kind, RelocationKind::Call | RelocationKind::Jump) {
                let mut known = plainer.into_iter();
                let kind = known.find(|&kind| container.relocation_number(kind).is_some());
                relocation.kind = kind.ok_or("the container has no calls")?;
            }
        }
    }
    sandbox.write("retargeted.dsir", &ir_text::print(&module))
}

/// Links one object with nothing else, for ELF unless the flags say otherwise.
fn link(sandbox: &Sandbox, object: &Path, flags: &[&str]) -> Result<PathBuf> {
    let mut linker = sandbox.command("ld.lld-22");
    linker.args(flags).args(["--entry", "work"]).arg(object);
    sandbox.produce("program.exe", &mut linker)
}
