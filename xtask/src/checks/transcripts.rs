//! Keeps the manual's example true: its IR is what clang makes of its C, and its transcripts are
//! what gdb and `dwarfsmith explain` print.

use std::path::Path;

use libtest_mimic::Trial;

use super::debugger::{self, GDB_PROMPT};
use crate::expectation::{expect_golden_file, expect_same_text};
use crate::fixture::{DwarfVersion, Fixture, OptLevel};
use crate::process::CommandExt;
use crate::sandbox::{Linker, Sandbox};
use crate::{Result, Suite};

const SOURCE: &str = "examples/change.c";
const EXPLAIN_ARGUMENTS: &str = "explain change.ll pay count paid left";

/// gdb's lines with these words are about the host, and are left out of the transcript.
const HOST_NOTICES: [&str; 2] = ["libthread_db", "address space random"];

pub(crate) fn transcripts_test(suite: &Suite) -> Trial {
    let suite = suite.clone();
    Trial::test(SOURCE, move || check_example(&suite))
}

fn check_example(suite: &Suite) -> Result {
    let fixture = Fixture {
        path: crate::root().join(SOURCE),
        ..Fixture::default()
    };
    let sandbox = Sandbox::new(suite, &fixture, OptLevel::O2)?;

    let ir = fixture.path.with_extension("ll");
    let fresh_ir = std::fs::read_to_string(sandbox.fixture_ir()?)?;
    expect_golden_file(suite, &ir, &without_vendor(&fresh_ir))?;

    let object = sandbox.our_object(&ir, DwarfVersion::V5)?;
    let program = sandbox.link(Linker::Gnu, &[object], &[])?;
    let expected = sandbox.run_program(&sandbox.reference_program()?)?;
    let actual = sandbox.run_program(&program)?;
    let message = "clang's program (<) and ours (>) differ";
    expect_same_text(message, &expected, &actual)?;

    let readme = crate::root().join("README.md");
    let page = std::fs::read_to_string(&readme)?;
    let session = gdb_transcript(&sandbox, &program, &page)?;
    let page = replace_block(&page, GDB_PROMPT, &session)?;
    expect_golden_file(suite, &readme, &page)?;

    let reference = crate::root().join("docs/command.md");
    let page = std::fs::read_to_string(&reference)?;
    let explanation = explain_transcript(&sandbox)?;
    let page = replace_block(&page, "$ dwarfsmith explain", &explanation)?;
    expect_golden_file(suite, &reference, &page)
}

/// Runs the gdb commands that the page shows, and returns them with their replies.
fn gdb_transcript(sandbox: &Sandbox, program: &Path, page: &str) -> Result<String> {
    let commands: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix(GDB_PROMPT))
        .collect();
    let replies = debugger::gdb(sandbox, program, &commands)?;
    let mut transcript = String::new();
    for (command, reply) in commands.iter().zip(replies) {
        transcript += &format!("{GDB_PROMPT}{command}\n");
        for line in reply.lines() {
            let is_about_host = HOST_NOTICES.iter().any(|notice| line.contains(notice));
            if !line.is_empty() && !is_about_host {
                transcript.extend([line, "\n"]);
            }
        }
    }
    Ok(transcript)
}

fn explain_transcript(sandbox: &Sandbox) -> Result<String> {
    let mut dwarfsmith = sandbox.command(&sandbox.suite.compiler);
    let output = dwarfsmith.args(EXPLAIN_ARGUMENTS.split(' ')).run()?;
    Ok(format!("$ dwarfsmith {EXPLAIN_ARGUMENTS}\n{output}"))
}

/// Replaces the contents of the fenced block whose text begins with `start`.
fn replace_block(page: &str, start: &str, contents: &str) -> Result<String> {
    let opening = format!("```text\n{start}");
    let Some((before, rest)) = page.split_once(&opening) else {
        return Err(format!("the page has no block that begins with `{start}`").into());
    };
    let (_old_contents, after) = rest.split_once("```").unwrap_or_default();
    Ok(format!("{before}```text\n{contents}```{after}"))
}

/// Shortens the strings in which clang names itself, because they tell who packaged it.
fn without_vendor(ir: &str) -> String {
    let mut parts: Vec<&str> = ir.split('"').collect();
    for part in &mut parts {
        if part.contains("clang version") {
            *part = "clang 22";
        }
    }
    parts.join("\"")
}
