//! What holds for every input, and so is checked on every fixture.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::expectation::same_text;
use crate::process::Tool;
use crate::workshop::Workshop;

const PASSES: &[&str] = &[
    "import",
    "combine",
    "keep-values",
    "dead-code",
    "legalise",
    "allocate",
    "frame",
    "encode",
];

/// The object depends on the module alone: not on threads, line ends, paths, or a trip through `.dsir` text.
pub(super) fn same_object(workshop: &Workshop) -> Result {
    let input = workshop.main_input()?;
    let compile = |input: &Path, jobs: &str| -> Result<Vec<u8>> {
        Ok(std::fs::read(workshop.make(
            "größe 目.o",
            workshop.dwarfsmith(input).arg(jobs),
        )?)?)
    };
    let expected = compile(&input, "-j1")?;
    let check = |what: &str, input: &Path, jobs: &str| -> Result {
        if compile(input, jobs)? == expected {
            Ok(())
        } else {
            Err(format!("the object differs {what}").into())
        }
    };
    let save = |name: &str, text: &str| -> Result<PathBuf> {
        let path = workshop.new_file(name);
        std::fs::write(&path, text)?;
        Ok(path)
    };
    check("with four threads", &input, "-j4")?;
    let windows_text = std::fs::read_to_string(&input)?
        .lines()
        .collect::<Vec<_>>()
        .join("\r\n");
    check(
        "with CRLF and a non-ASCII path",
        &save("naïve вход.txt", &windows_text)?,
        "-j1",
    )?;
    for &pass in PASSES {
        let text = workshop
            .dwarfsmith(&input)
            .args(["--print-after", pass])
            .text()?;
        let module = ir_text::parse(&text).map_err(|error| format!("after {pass}: {error}"))?;
        same_text(
            &format!("the text after {pass} does not read back"),
            &text,
            &ir_text::print(&module),
        )?;
        if matches!(pass, "import" | "encode") {
            check(
                &format!("when made from the text after {pass}"),
                &save("printed.dsir", &text)?,
                "-j1",
            )?;
        }
    }
    Ok(())
}

/// Debug information never changes the code.
pub(super) fn same_code(workshop: &Workshop, is_llvm: bool) -> Result {
    let input = workshop.main_input()?;
    let disassemble = |input: &Path, flags: &[&str]| -> Result<String> {
        let object = workshop.make("code.o", workshop.dwarfsmith(input).args(flags))?;
        if workshop.fixture.is_ptx() {
            return super::ptx::instructions(&object);
        }
        workshop.verify_dwarf(&object)?;
        let text = workshop
            .tool("llvm-objdump-22")
            .args(["--disassemble", "--reloc"])
            .arg(&object)
            .text()?;
        Ok(text.replace(&*object.to_string_lossy(), ""))
    };
    let expected = disassemble(&input, &[])?;
    same_text(
        "--no-debug-info changes the code",
        &expected,
        &disassemble(&input, &["--no-debug-info"])?,
    )?;
    if is_llvm {
        let stripped = workshop.make(
            "stripped.ll",
            workshop
                .tool("opt-22")
                .args(["-strip-debug", "-S"])
                .arg(&input),
        )?;
        same_text(
            "opt -strip-debug changes the code",
            &expected,
            &disassemble(&stripped, &[])?,
        )?;
    }
    Ok(())
}
