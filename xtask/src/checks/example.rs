//! Keeps the README's example true: the IR is what clang makes of the C, and the rest is what gdb and we print.

use libtest_mimic::Trial;

use super::debugger;
use crate::expectation::{keep_current, same_text};
use crate::fixture::Fixture;
use crate::process::Tool;
use crate::workshop::Workshop;
use crate::{Result, Suite};

const SOURCE: &str = "examples/change.c";
const EXPLAIN: &str = "explain change.ll pay count paid left";
const PROMPT: &str = "(gdb) ";

pub(crate) fn example(suite: &Suite) -> Trial {
    let suite = suite.clone();
    Trial::test(SOURCE, move || {
        let fixture = Fixture {
            path: crate::root().join(SOURCE),
            ..Fixture::default()
        };
        let workshop = Workshop::new(&suite, &fixture, "O2")?;
        let (ir, readme) = (
            fixture.path.with_extension("ll"),
            crate::root().join("README.md"),
        );
        keep_current(
            &suite,
            &ir,
            &without_vendor(&std::fs::read_to_string(workshop.main_input()?)?),
        )?;

        let program = workshop.link("bfd", &[workshop.our_object(&ir, 5)?], &[])?;
        let expected = workshop.tool(workshop.reference_program()?).text()?;
        same_text(
            "clang's program (<) and ours (>) differ",
            &expected,
            &workshop.tool(&program).text()?,
        )?;

        let old = std::fs::read_to_string(&readme)?;
        let commands: Vec<&str> = old
            .lines()
            .filter_map(|line| line.strip_prefix(PROMPT))
            .collect();
        let mut new = String::new();
        for (command, reply) in commands
            .iter()
            .zip(debugger::gdb(&workshop, &program, &commands)?)
        {
            new += &format!("{PROMPT}{command}\n");
            let is_about_host =
                |line: &str| line.contains("libthread_db") || line.contains("address space random");
            new.extend(
                reply
                    .lines()
                    .filter(|line| !line.is_empty() && !is_about_host(line))
                    .flat_map(|line| [line, "\n"]),
            );
        }

        let explanation = workshop
            .tool(&suite.compiler)
            .args(EXPLAIN.split(' '))
            .text()?;

        let text = with_block(
            &with_block(&old, PROMPT, &new)?,
            "$ dwarfsmith explain",
            &format!("$ dwarfsmith {EXPLAIN}\n{explanation}"),
        )?;
        keep_current(&suite, &readme, &text)
    })
}

/// Replaces the fenced block that begins so.
fn with_block(page: &str, start: &str, block: &str) -> Result<String> {
    let (before, rest) = page
        .split_once(&format!("```text\n{start}"))
        .ok_or("the README lacks an example")?;
    Ok(format!(
        "{before}```text\n{block}```{}",
        rest.split_once("```").unwrap_or_default().1
    ))
}

/// Shortens clang's name for itself, which tells who packaged it.
fn without_vendor(ir: &str) -> String {
    ir.split('"')
        .map(|part| {
            if part.contains("clang version") {
                "clang 22"
            } else {
                part
            }
        })
        .collect::<Vec<_>>()
        .join("\"")
}
