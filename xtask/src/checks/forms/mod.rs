//! The `forms` check: split, 64-bit and unindexed DWARF say exactly what the plain object says.

mod expressions;
mod meaning;

use std::path::Path;

use crate::expectation::expect_same_text;
use crate::sandbox::Sandbox;
use crate::{Result, wasm};

pub(super) fn same_meaning(sandbox: &Sandbox) -> Result {
    let ir = sandbox.fixture_ir()?;
    let plain = linked_meaning(sandbox, &ir, &[])?;
    if !plain.contains("DW_TAG_") {
        return Err("the fixture has no debug information".into());
    }
    let mut forms = vec![&["--split-dwarf"][..]];
    if plain.starts_with("unit with addresses of 8 bytes") {
        forms.push(&["--dwarf64"]);
        // This has no indices, even where the plain object is large enough for them.
        forms.push(&["--for-dwz"]);
        forms.push(&["--dwarf64", "--split-dwarf=single"]);
    }
    for flags in forms {
        let message = format!("{} changes what the DWARF says", flags.join(" "));
        expect_same_text(&message, &plain, &linked_meaning(sandbox, &ir, flags)?)?;
    }
    Ok(())
}

/// Compiles IR, links the object alone, and describes the result.
fn linked_meaning(sandbox: &Sandbox, ir: &Path, flags: &[&str]) -> Result<String> {
    let mut dwarfsmith = sandbox.dwarfsmith(ir);
    dwarfsmith.args(&sandbox.fixture.dwarfsmith_flags);
    let object = sandbox.produce("ours.o", dwarfsmith.arg("--dwarf-version=5").args(flags))?;
    sandbox.verify_dwarf(&object)?;

    let mut linker;
    if sandbox.fixture.is_wasm() {
        wasm::validate(&object)?;
        linker = sandbox.command("wasm-ld-22");
        linker.args(["--no-entry", "--no-gc-sections", "--allow-undefined"]);
    } else {
        linker = sandbox.command("ld.lld-22");
        linker.args(["--entry=0", "--noinhibit-exec"]);
    }
    meaning::describe(&sandbox.produce("program", linker.arg(object))?)
}
