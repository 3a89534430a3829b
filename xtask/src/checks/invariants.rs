//! The properties that hold for every input, and so are checked on every fixture that compiles.

use std::path::Path;

use super::ptx;
use crate::Result;
use crate::expectation::expect_same_text;
use crate::fixture::Language;
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

/// The passes after which `--print-after` can stop.
const PASSES: [&str; 9] = [
    "import",
    "optimise",
    "combine",
    "keep-values",
    "dead-code",
    "legalise",
    "allocate",
    "frame",
    "encode",
];

/// The text after these passes is compiled again: it holds all of the SSA and of the finished code.
const RECOMPILED_PASSES: [&str; 2] = ["import", "encode"];

/// Checks that the object depends on the module alone: not on the number of threads, on line ends,
/// on paths, or on a round trip through `.dsir` text.
pub(super) fn same_object(sandbox: &Sandbox) -> Result {
    let ir = sandbox.fixture_ir()?;
    let expected = object_bytes(sandbox, &ir, "-j1")?;
    let expect_same = |circumstance: &str, input: &Path, jobs: &str| -> Result {
        if object_bytes(sandbox, input, jobs)? != expected {
            return Err(format!("the object differs {circumstance}").into());
        }
        Ok(())
    };
    expect_same("with four threads", &ir, "-j4")?;

    let text = std::fs::read_to_string(&ir)?;
    let lines: Vec<&str> = text.lines().collect();
    let with_crlf = sandbox.write("naïve вход.txt", &lines.join("\r\n"))?;
    expect_same("with CRLF and a non-ASCII path", &with_crlf, "-j1")?;

    for pass in PASSES {
        if pass == "optimise" && !sandbox.uses_our_optimiser() {
            continue;
        }
        let text = sandbox
            .dwarfsmith(&ir)
            .args(["--print-after", pass])
            .run()?;
        check_round_trip(&text, pass)?;
        if RECOMPILED_PASSES.contains(&pass) {
            let printed = sandbox.write("printed.dsir", &text)?;
            let circumstance = format!("when made from the text after {pass}");
            expect_same(&circumstance, &printed, "-j1")?;
        }
    }
    Ok(())
}

fn object_bytes(sandbox: &Sandbox, input: &Path, jobs: &str) -> Result<Vec<u8>> {
    // The name checks in passing that an output path need not be ASCII.
    let object = sandbox.produce("größe 目.o", sandbox.dwarfsmith(input).arg(jobs))?;
    Ok(std::fs::read(object)?)
}

/// Checks that printed `.dsir` text parses, and prints as the same text again.
fn check_round_trip(text: &str, pass: &str) -> Result {
    let module = ir_text::parse(text).map_err(|error| format!("after {pass}: {error}"))?;
    let message = format!("the text after {pass} does not read back");
    expect_same_text(&message, text, &ir_text::print(&module))
}

/// Checks that debug information never changes the code, whether we drop it or `opt` strips it.
pub(super) fn same_code(sandbox: &Sandbox) -> Result {
    let ir = sandbox.fixture_ir()?;
    let expected = disassemble(sandbox, &ir, &[])?;
    let actual = disassemble(sandbox, &ir, &["--no-debug-info"])?;
    expect_same_text("--no-debug-info changes the code", &expected, &actual)?;

    // Our optimiser learns of statements and variables from the input's debug information, which
    // is why `cc -Og` always asks the front end for it.
    if sandbox.fixture.language() != Language::Dsir && !sandbox.uses_our_optimiser() {
        let mut opt = sandbox.command("opt-22");
        opt.args(["-strip-debug", "-S"]).arg(&ir);
        let stripped = sandbox.produce("stripped.ll", &mut opt)?;
        let actual = disassemble(sandbox, &stripped, &[])?;
        expect_same_text("opt -strip-debug changes the code", &expected, &actual)?;
    }
    Ok(())
}

/// Compiles IR, verifies the DWARF, and returns the instructions as text.
fn disassemble(sandbox: &Sandbox, ir: &Path, flags: &[&str]) -> Result<String> {
    let object = sandbox.produce("code.o", sandbox.dwarfsmith(ir).args(flags))?;
    if sandbox.fixture.is_ptx() {
        return ptx::instructions(&object);
    }
    sandbox.verify_dwarf(&object)?;
    let mut objdump = sandbox.command("llvm-objdump-22");
    objdump.args(["--disassemble", "--reloc"]).arg(&object);
    let text = objdump.run()?;
    // Each object has a path of its own, which the listing names.
    Ok(text.replace(&*object.to_string_lossy(), ""))
}
