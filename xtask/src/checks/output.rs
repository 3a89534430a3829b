//! The checks that match one text against a fixture's patterns or golden: the module after a pass,
//! a dump of the object, an explanation or an error message.

use crate::expectation::expect_same_text;
use crate::fixture::{Check, DwarfVersion};
use crate::process::{CommandExt, Outcome};
use crate::sandbox::{Linker, Sandbox};
use crate::{Result, wasm};

/// A dump's lines with these words depend on the machine, on the layout of a section or on the
/// fixture's own comments, so they are dropped.
const UNSTABLE_LINES: [&str; 6] = [
    "file format",
    "DW_AT_producer",
    "DW_AT_comp_dir",
    "Compile Unit:",
    "md5_checksum",
    " NULL",
];

/// llvm-dwarfdump indents an attribute by this much to clear the column of offsets.
const OFFSET_COLUMN: &str = "            ";

/// llvm-dwarfdump prints an offset into a debug section with 8 digits, and an address with 16.
const OFFSET_DIGITS: usize = 8;

/// Matches the `.dsir` text after the pass that the check names.
pub(super) fn print(sandbox: &Sandbox, check: &Check) -> Result {
    let mut dwarfsmith = sandbox.dwarfsmith(&sandbox.fixture_ir()?);
    dwarfsmith.arg("--print-after").args(&check.arguments);
    let text = dwarfsmith.run()?;
    // The first two lines of every module give its format and target.
    let items = text.splitn(3, '\n').last().unwrap_or_default();
    match_output(sandbox, check, items)
}

pub(super) fn explain(sandbox: &Sandbox, check: &Check) -> Result {
    let mut dwarfsmith = sandbox.command(&sandbox.suite.compiler);
    dwarfsmith.arg("explain").arg(sandbox.fixture_ir()?);
    let text = dwarfsmith.args(&check.arguments).run()?;
    match_output(sandbox, check, &text)
}

pub(super) fn dwarfdump(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let dump = dump_object("llvm-dwarfdump-22", sandbox, check, version)?;
    let lines: Vec<String> = dump.lines().map(without_offsets).collect();
    match_output(sandbox, check, &lines.join("\n"))
}

pub(super) fn objdump(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let dump = dump_object("llvm-objdump-22", sandbox, check, version)?;
    match_output(sandbox, check, &dump)
}

/// Matches the PTX, which ptxas has to accept, followed by the DWARF of its cubin.
pub(super) fn ptx(sandbox: &Sandbox, check: &Check) -> Result {
    let mut dwarfsmith = sandbox.dwarfsmith(&sandbox.fixture_ir()?);
    let ptx = sandbox.produce("ours.ptx", dwarfsmith.args(&check.arguments))?;
    let cubin = super::ptx::assemble(sandbox, &ptx)?;
    let mut text = std::fs::read_to_string(ptx)?;
    text += &sandbox.dwarfdump(&[], &cubin)?;
    match_output(sandbox, check, &text)
}

/// Matches the contents of our Wasm object, followed by those of the linked program.
pub(super) fn wasm(sandbox: &Sandbox, check: &Check, version: DwarfVersion) -> Result {
    let object = sandbox.our_object(&sandbox.fixture_ir()?, version)?;
    let mut text = wasm::describe(&object)?;
    let program = sandbox.our_program(Linker::Lld, version)?;
    for line in wasm::describe(&program)?.lines() {
        text.extend(["linked ", line, "\n"]);
    }
    match_output(sandbox, check, &text)
}

/// Matches the message for a refused input, which must leave an earlier output as it was.
pub(super) fn error(sandbox: &Sandbox, check: &Check) -> Result {
    const OLD_CONTENTS: &str = "an earlier object";
    let object = sandbox.write("old.o", OLD_CONTENTS)?;
    let mut compiler = match sandbox.fixture.example() {
        Some(name) => sandbox.example(name, &object),
        None => {
            let mut dwarfsmith = sandbox.dwarfsmith(&sandbox.fixture_ir()?);
            dwarfsmith.args(&check.arguments).arg("-o").arg(&object);
            dwarfsmith
        }
    };
    let Outcome { status, output } = compiler.outcome()?;
    if status.code() != Some(1) {
        return Err(format!("expected exit status 1, and got {status}:\n{output}").into());
    }
    if std::fs::read(&object)? != OLD_CONTENTS.as_bytes() {
        return Err("the old output was overwritten".into());
    }
    match_output(sandbox, check, &output)
}

/// Compiles the fixture, and returns the stable lines that a tool prints of the object.
fn dump_object(
    tool: &str,
    sandbox: &Sandbox,
    check: &Check,
    version: DwarfVersion,
) -> Result<String> {
    let object = sandbox.our_object(&sandbox.fixture_ir()?, version)?;
    sandbox.verify_dwarf(&object)?;
    let mut command = sandbox.command(tool);
    let printed = command.args(&check.arguments).arg(object).run()?;

    let mut dump = String::new();
    for line in printed.lines() {
        let is_unstable = UNSTABLE_LINES.iter().any(|words| line.contains(words));
        if !is_unstable && !line.trim().is_empty() {
            dump += &line.replace('\t', " ");
            dump.push('\n');
        }
    }
    Ok(dump)
}

/// Drops the offsets into debug sections from a line, and the leading zeros of other numbers.
fn without_offsets(line: &str) -> String {
    let line = line.strip_prefix(OFFSET_COLUMN).unwrap_or(line);
    let mut parts = line.split("0x");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|next: char| next.is_ascii_hexdigit());
        let digits = &part[..part.len() - rest.len()];
        let stands_alone = rest.is_empty() || rest.starts_with([':', ' ']);
        if digits.len() == OFFSET_DIGITS && stands_alone {
            // After an entry's own offset and its colon, the spaces show the depth, so they stay.
            let after_colon = rest.strip_prefix(": ");
            result += after_colon.unwrap_or(rest.trim_start_matches([':', ' ']));
        } else if let Ok(number) = u64::from_str_radix(digits, 16) {
            result += &format!("{number:#x}{rest}");
        } else {
            result += &format!("0x{part}");
        }
    }
    result
}

/// Matches an output against the check's patterns and golden, or rewrites the golden when
/// blessing. A check without patterns always has a golden.
pub(super) fn match_output(sandbox: &Sandbox, check: &Check, output: &str) -> Result {
    let lines = output.trim_matches('\n').lines();
    let lines: Vec<&str> = lines.map(str::trim_end).collect();
    let output = lines.join("\n");

    let expectation = &check.expectation;
    expectation.check_patterns(&output)?;
    let golden = expectation.golden.join("\n");
    if expectation.has_patterns() && golden.is_empty() {
        return Ok(());
    }
    if output.is_empty() {
        return Err("there is no output".into());
    }
    if sandbox.suite.bless && golden != output {
        return sandbox.fixture.write_golden(check, &output);
    }
    let message = "the golden (<) differs. If the change is right, run `cargo xtask bless`";
    expect_same_text(message, &golden, &output)
}
