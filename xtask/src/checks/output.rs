//! Checks on a text: the module after a pass, a dump of the object, or an error message.

use crate::expectation::same_text;
use crate::fixture::Check;
use crate::process::Tool;
use crate::workshop::Workshop;
use crate::{Result, wasm};

/// Lines of a dump that depend on the machine, the layout of a section or the fixture's own comments.
const NOISE: &[&str] = &[
    "file format",
    "DW_AT_producer",
    "DW_AT_comp_dir",
    "Compile Unit:",
    "md5_checksum",
    " NULL",
];

pub(super) fn print(workshop: &Workshop, check: &Check) -> Result {
    let text = workshop
        .dwarfsmith(&workshop.main_input()?)
        .arg("--print-after")
        .args(&check.arguments)
        .text()?;
    // Every module opens with its format and target.
    judge(
        workshop,
        check,
        text.splitn(3, '\n').last().unwrap_or_default(),
    )
}

pub(super) fn explain(workshop: &Workshop, check: &Check) -> Result {
    let mut command = workshop.tool(&workshop.suite.compiler);
    judge(
        workshop,
        check,
        &command
            .arg("explain")
            .arg(workshop.main_input()?)
            .args(&check.arguments)
            .text()?,
    )
}

pub(super) fn dwarfdump(workshop: &Workshop, check: &Check, version: u8) -> Result {
    let dump = dump("llvm-dwarfdump-22", workshop, check, version)?;
    judge(
        workshop,
        check,
        &dump
            .lines()
            .map(without_offsets)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

pub(super) fn objdump(workshop: &Workshop, check: &Check, version: u8) -> Result {
    judge(
        workshop,
        check,
        &dump("llvm-objdump-22", workshop, check, version)?,
    )
}

/// The PTX, which ptxas has to accept, and then the DWARF of its cubin.
pub(super) fn ptx(workshop: &Workshop, check: &Check) -> Result {
    let ptx = workshop.make(
        "ours.ptx",
        workshop
            .dwarfsmith(&workshop.main_input()?)
            .args(&check.arguments),
    )?;
    let dump = workshop
        .tool("llvm-dwarfdump-22")
        .arg(super::ptx::assemble(workshop, &ptx)?)
        .text()?;
    judge(workshop, check, &(std::fs::read_to_string(ptx)? + &dump))
}

/// What `object` reads in our Wasm object, and then in the linked program.
pub(super) fn wasm(workshop: &Workshop, check: &Check, version: u8) -> Result {
    let object = wasm::describe(&workshop.our_object(&workshop.main_input()?, version)?)?;
    let program = wasm::describe(&workshop.our_program("lld", version)?)?;
    judge(
        workshop,
        check,
        &program
            .lines()
            .fold(object, |text, line| text + "linked " + line + "\n"),
    )
}

pub(super) fn error(workshop: &Workshop, check: &Check) -> Result {
    const OLD_OUTPUT: &str = "an earlier object";
    let output = workshop.new_file("old.o");
    std::fs::write(&output, OLD_OUTPUT)?;
    let (status, message) = workshop
        .dwarfsmith(&workshop.main_input()?)
        .args(&check.arguments)
        .arg("-o")
        .arg(&output)
        .outcome()?;
    if status.code() != Some(1) {
        return Err(format!("expected exit status 1, and got {status}:\n{message}").into());
    }
    if std::fs::read(&output)? != OLD_OUTPUT.as_bytes() {
        return Err("the old output was overwritten".into());
    }
    judge(workshop, check, &message)
}

fn dump(tool: &str, workshop: &Workshop, check: &Check, version: u8) -> Result<String> {
    let object = workshop.our_object(&workshop.main_input()?, version)?;
    workshop.verify_dwarf(&object)?;
    let text = workshop
        .tool(tool)
        .args(&check.arguments)
        .arg(object)
        .text()?;
    let lines = text
        .lines()
        .filter(|line| !line.trim().is_empty() && !NOISE.iter().any(|noise| line.contains(noise)));
    Ok(lines.map(|line| line.replace('\t', " ") + "\n").collect())
}

/// Drops offsets into debug sections, which have 8 digits, and shortens addresses, which have 16.
fn without_offsets(line: &str) -> String {
    let mut parts = line
        .strip_prefix("            ")
        .unwrap_or(line)
        .split("0x");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digits, rest) = part.split_at(
            part.find(|next: char| !next.is_ascii_hexdigit())
                .unwrap_or(part.len()),
        );
        let is_offset = digits.len() == 8 && (rest.starts_with([':', ' ']) || rest.is_empty());
        match u64::from_str_radix(digits, 16) {
            _ if is_offset => {
                result += rest
                    .strip_prefix(": ")
                    .unwrap_or(rest.trim_start_matches([':', ' ']))
            }
            Ok(number) => result += &format!("{number:#x}{rest}"),
            Err(_) => result += &format!("0x{part}"),
        }
    }
    result
}

/// A check without patterns has a golden.
fn judge(workshop: &Workshop, check: &Check, output: &str) -> Result {
    let expectation = &check.expectation;
    let output = output
        .trim_matches('\n')
        .lines()
        .map(str::trim_end)
        .collect::<Vec<_>>()
        .join("\n");
    expectation.check_patterns(&output)?;
    let golden = expectation.golden.join("\n");
    if expectation.has_patterns() && golden.is_empty() {
        Ok(())
    } else if output.is_empty() {
        Err("there is no output".into())
    } else if workshop.suite.bless && golden != output {
        workshop.fixture.write_golden(check, &output)
    } else {
        same_text(
            "the golden (<) differs. If the change is right, run `cargo xtask bless`",
            &golden,
            &output,
        )
    }
}
