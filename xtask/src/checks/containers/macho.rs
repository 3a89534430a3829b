//! Links Mach-O objects, and reads and runs the result.
//!
//! There is no macOS here. But a program that imports nothing needs little from its system, and
//! `loader.c` provides that on Linux. libgcc's unwinder then reads the linked `__eh_frame`.

use std::path::{Path, PathBuf};

use super::meaning::{Symbols, debug_information, unwind_rows};
use super::{MACHINES, Machine, finished_code, own_file, retarget};
use crate::Result;
use crate::expectation::{Expectation, expect_same_text};
use crate::fixture::{Check, DwarfVersion};
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

/// Links a program that begins at `work`, unless the flags say otherwise. A warning is a failure.
pub(super) fn link(
    sandbox: &Sandbox,
    machine: Machine,
    objects: &[PathBuf],
    flags: &[&str],
) -> Result<PathBuf> {
    let mut linker = sandbox.command("ld64.lld-22");
    linker.args(["-arch", machine.apple_name]);
    linker.args(["-platform_version", "macos", "12", "12"]);
    linker.args(["-undefined", "dynamic_lookup", "-fatal_warnings"]);
    // Without chained fixups, each pointer holds the address that it was linked for.
    linker.args(["-no_fixup_chains", "-e", "_work"]);
    sandbox.produce("program", linker.args(flags).args(objects))
}

/// Has dsymutil gather a program's DWARF from its objects. A warning is a failure.
pub(super) fn gather_dwarf(sandbox: &Sandbox, program: &Path) -> Result<PathBuf> {
    let output = sandbox.new_path("program.dwarf");
    let mut dsymutil = sandbox.command("dsymutil-22");
    let warnings = dsymutil
        .arg("--flat")
        .arg(program)
        .arg("-o")
        .arg(&output)
        .run()?;
    if !warnings.is_empty() {
        return Err(warnings.into());
    }
    sandbox.verify_dwarf(&output)?;
    Ok(output)
}

/// Builds `loader.c`, with any further sources, and runs it.
fn run_loader(
    sandbox: &Sandbox,
    machine: Machine,
    sources: &[&Path],
    arguments: &[&Path],
) -> Result<String> {
    let mut clang = sandbox.command("clang-22");
    clang.arg(format!("--target={}-linux-gnu", machine.name));
    clang.args(["-fuse-ld=lld", "-funwind-tables"]);
    clang.arg(own_file("loader.c")).args(sources);
    let loader = sandbox.suite.cache.produce("loader", &mut clang)?;
    let mut command = match machine.emulated {
        Some(architecture) => sandbox.qemu(architecture),
        None => sandbox.command("env"),
    };
    command.arg(loader).args(arguments).run()
}

/// The check `macho` of a `.dsir` fixture. It matches the linked program's symbols, its DWARF, and
/// what it prints.
pub(in crate::checks) fn check(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let fixture = sandbox.fixture;
    let module = ir_text::parse(&std::fs::read_to_string(&fixture.path)?)?;
    let machine = MACHINES
        .into_iter()
        .find(|it| module.target.name.starts_with(it.apple_name));
    let machine = machine.ok_or("the target is neither x86_64 nor arm64")?;
    let mut objects = vec![sandbox.our_object(&fixture.path, version)?];
    for companion in &fixture.companions {
        objects.push(sandbox.our_object(&companion.path, version)?);
    }
    let program = link(sandbox, machine, &objects, &["-dead_strip"])?;
    let mut text = sandbox
        .command("llvm-nm-22")
        .arg("-m")
        .arg(&program)
        .run()?;
    if !module.source.units.is_empty() {
        text += &sandbox.dwarfdump(&[], &gather_dwarf(sandbox, &program)?)?;
    }
    text += &run_loader(sandbox, machine, &[], &[&program])?;
    Ok(check.expectation.check_patterns(&text)?)
}

/// The program prints what clang's build does, and unwinds as its ELF twin does, also when the
/// linker moves its functions.
pub(super) fn run_program(sandbox: &Sandbox, machine: Machine) -> Result {
    let expected = run_loader(sandbox, machine, &[&sandbox.fixture.path], &[])?;
    if !expected.starts_with("order 12\n") {
        return Err(format!("clang's build does not unwind:\n{expected}").into());
    }
    // These flags bring loads from the GOT, and common symbols.
    let for_elf = finished_code(sandbox, &["-fPIC", "-fcommon"])?;
    let for_macho = retarget(sandbox, &for_elf, &machine.apple_triple())?;
    let objects = [sandbox.our_object(&for_macho, DwarfVersion::V5)?];
    let order = sandbox.write("order.txt", "_average\n_work\n_price\n_weigh\n")?;
    let reordering = ["-order_file", order.to_str().ok_or("a path is not UTF-8")?];
    let reordered = link(sandbox, machine, &objects, &reordering)?;
    let stripped = link(sandbox, machine, &objects, &["-dead_strip"])?;
    for program in [&reordered, &stripped] {
        let actual = run_loader(sandbox, machine, &[], &[program])?;
        expect_same_text("the program prints something else", &expected, &actual)?;
    }

    let elf = super::link(
        sandbox,
        &sandbox.our_object(&for_elf, DwarfVersion::V5)?,
        &[],
    )?;
    let in_elf = Symbols::read(sandbox, &elf, "")?;
    let in_macho = Symbols::read(sandbox, &reordered, "_")?;
    let expected = unwind_rows(sandbox, &elf, &in_elf)?;
    let actual = unwind_rows(sandbox, &reordered, &in_macho)?;
    expect_same_text("the unwind rows differ", &expected, &actual)?;
    let expected = debug_information(sandbox, &elf, &in_elf)?;
    let actual = debug_information(sandbox, &gather_dwarf(sandbox, &reordered)?, &in_macho)?;
    expect_same_text("the DWARF differs", &expected, &actual)?;

    let left = sandbox.dwarfdump(&[], &gather_dwarf(sandbox, &stripped)?)?;
    expect(&left, &["[..](\"weigh\")"], &["[..]never_called[..]"])
}

/// lldb finds lines, variables and data, both through the debug map and in dsymutil's output.
pub(super) fn ask_lldb(sandbox: &Sandbox, machine: Machine) -> Result {
    let for_macho = retarget(
        sandbox,
        &finished_code(sandbox, &[])?,
        &machine.apple_triple(),
    )?;
    let object = sandbox.our_object(&for_macho, DwarfVersion::V5)?;
    let program = link(sandbox, machine, &[object], &["-dead_strip"])?;
    let add_symbols = format!(
        "target symbols add {}",
        gather_dwarf(sandbox, &program)?.display()
    );
    for first_command in ["image list", &add_symbols] {
        let mut lldb = sandbox.command("lldb-22");
        lldb.args(["--batch", "--no-lldbinit"]).arg(&program);
        lldb.args(["-o", first_command, "-o", "image lookup -v -a weigh"]);
        lldb.args([
            "-o",
            "target variable bolt",
            "-o",
            "breakpoint set -n square",
        ]);
        let wanted = [
            "LineEntry: [..]program.c:[..]",
            "Variable: [..] name = \"item\", type = \"const item *\", [..]DW_OP_reg[..]",
            "Variable: [..] name = \"factor\", type = \"double\", [..]DW_OP_reg[..]",
            "name = [..] \"bolt\"",
            "place = (x = 3, y = 4)",
            "state = SOLD",
            "Breakpoint 1: 2 locations.",
        ];
        expect(&lldb.run()?, &wanted, &["warning: [..]", "error: [..]"])?;
    }
    Ok(())
}

/// Macros, embedded source and the index of names are in the object, and come through dsymutil.
pub(super) fn other_forms(sandbox: &Sandbox, machine: Machine) -> Result {
    let flags = [
        "-fdebug-macro",
        "-DSTOCK=12",
        "-gembed-source",
        "-gpubnames",
    ];
    let for_elf = finished_code(sandbox, &flags)?;
    let for_macho = retarget(sandbox, &for_elf, &machine.apple_triple())?;
    let objects = [sandbox.our_object(&for_macho, DwarfVersion::V5)?];
    sandbox.verify_dwarf(&objects[0])?;
    let gathered = gather_dwarf(sandbox, &link(sandbox, machine, &objects, &[])?)?;
    for file in [&objects[0], &gathered] {
        for (section, wanted) in [
            ("--debug-macro", "[..]macro: STOCK 12"),
            (
                "--debug-line",
                "source: \"// A program that needs nothing[..]",
            ),
            ("--debug-names", "String: [..] \"weigh\""),
        ] {
            expect(&sandbox.dwarfdump(&[section], file)?, &[wanted], &[])?;
        }
    }
    Ok(())
}

/// The adapter's objects keep their variables through dsymutil, and their tables through the linker.
pub(super) fn from_cranelift(sandbox: &Sandbox, machine: Machine) -> Result {
    let build = |source: &str, entry: &str| -> Result<(PathBuf, String)> {
        let object = sandbox.new_path("cranelift.o");
        let mut compiler = sandbox.example("cranelift_language".as_ref(), &object);
        compiler
            .arg("speed-keep")
            .arg(crate::root().join("fixtures/cranelift").join(source));
        compiler.arg(machine.apple_triple()).run()?;
        let expected = debug_information(sandbox, &object, &Symbols::read(sandbox, &object, "_")?)?;
        let program = link(sandbox, machine, &[object], &["-e", entry])?;
        let symbols = Symbols::read(sandbox, &program, "_")?;
        let actual = debug_information(sandbox, &gather_dwarf(sandbox, &program)?, &symbols)?;
        expect_same_text("dsymutil changes the DWARF", &expected, &actual)?;
        let rows = unwind_rows(sandbox, &program, &symbols)?;
        Ok((program, actual + &rows))
    };

    let (program, text) = build("exceptions.example", "_main")?;
    let wanted = ["location main+[..]", "main+0 CFA=[..]", "relay+0 CFA=[..]"];
    expect(&text, &wanted, &[])?;
    let mut objdump = sandbox.command("llvm-objdump-22");
    let bindings = objdump.args(["--macho", "--bind"]).arg(&program).run()?;
    let mut lines = bindings.lines();
    let binding = lines.find(|line| line.ends_with("___gxx_personality_v0"));
    let got_entry = binding.and_then(|line| line.split_whitespace().nth(2));
    let got_entry = got_entry.ok_or("the personality is not imported")?;
    let personality = format!("Personality Address: [..]{}", got_entry[2..].to_lowercase());
    let tables = sandbox.dwarfdump(&["--eh-frame"], &program)?;
    expect(&tables, &[&personality, "LSDA Address: [..]"], &[])?;

    let (_, text) = build("thread_local.example", "_report")?;
    let wanted = [
        "location before+0, DW_OP_form_tls_address",
        "location calls+0, [..]",
    ];
    expect(&text, &wanted, &[])
}

fn expect(text: &str, present: &[&str], absent: &[&str]) -> Result {
    let owned = |patterns: &[&str]| patterns.iter().map(|&it| it.to_owned()).collect();
    let expectation = Expectation {
        present: owned(present),
        absent: owned(absent),
        golden: Vec::new(),
    };
    Ok(expectation.check_patterns(text)?)
}
