//! Keeps `examples/` true: the IR is what clang makes of the C, and the transcript is what gdb prints.

use std::path::Path;

use libtest_mimic::Trial;

use super::debugger;
use crate::expectation::same_text;
use crate::fixture::Fixture;
use crate::process::Tool;
use crate::workshop::Workshop;
use crate::{Result, Suite};

const SOURCE: &str = "examples/change.c";
const PROMPT: &str = "(gdb) ";

pub(crate) fn example(suite: &Suite) -> Trial {
    let suite = suite.clone();
    Trial::test(SOURCE, move || {
        let fixture = Fixture { path: crate::root().join(SOURCE), ..Fixture::default() };
        let workshop = Workshop::new(&suite, &fixture, "O2")?;
        let (ir, transcript) = (fixture.path.with_extension("ll"), fixture.path.with_extension("gdb.txt"));
        keep_current(&suite, &ir, &without_vendor(&std::fs::read_to_string(workshop.main_input()?)?))?;

        let program = workshop.link("bfd", &[workshop.our_object(&ir, 5)?], &[])?;
        let expected = workshop.tool(workshop.reference_program()?).text()?;
        same_text("clang's program (<) and ours (>) differ", &expected, &workshop.tool(&program).text()?)?;

        let old = std::fs::read_to_string(&transcript)?;
        let commands: Vec<&str> = old.lines().filter_map(|line| line.strip_prefix(PROMPT)).collect();
        let mut new = String::new();
        for (command, reply) in commands.iter().zip(debugger::gdb(&workshop, &program, &commands)?) {
            new += &format!("{PROMPT}{command}\n");
            let is_about_host = |line: &str| line.contains("libthread_db") || line.contains("address space random");
            new.extend(
                reply.lines().filter(|line| !line.is_empty() && !is_about_host(line)).flat_map(|line| [line, "\n"]),
            );
        }
        keep_current(&suite, &transcript, &new)
    })
}

/// Shortens clang's name for itself, which tells who packaged it.
fn without_vendor(ir: &str) -> String {
    ir.split('"')
        .map(|part| if part.contains("clang version") { "clang 22" } else { part })
        .collect::<Vec<_>>()
        .join("\"")
}

fn keep_current(suite: &Suite, path: &Path, text: &str) -> Result {
    if suite.bless {
        return Ok(std::fs::write(path, text)?);
    }
    let what = format!("{} (<) is out of date: run `cargo xtask bless`", path.display());
    same_text(&what, &std::fs::read_to_string(path)?, text)
}
