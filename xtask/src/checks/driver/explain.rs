//! Checks that `explain` shows, of a source file, the code that `cc` makes.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![trial(suite, "explain", explains_source)]
}

fn explains_source(project: &Project) -> Result {
    // At `-Og`, our own optimiser inlines another function here.
    for flags in ["-Og", "-O2 -D UNUSED --target=aarch64-linux-gnu"] {
        let offsets = r#"grep -o '"offset": *[0-9]*' | tr -dc '0-9\n'"#;
        let explain = format!(r#""$DS" explain frames.c large {flags} --json | {offsets}"#);
        let compile = format!(r#""$DS" cc --strict {flags} -ffunction-sections -c frames.c"#);
        let disassemble = "llvm-objdump-22 --disassemble-symbols=large frames.o";
        let addresses = r"sed -n 's/^ *\([0-9a-f]*\):.*/0x\1/p' | xargs printf '%d\n'";
        let compiled = format!("{compile} && {disassemble} | {addresses}");
        let compiled = project.shell(&compiled).run()?;
        let explained = project.shell(&explain).run()?;
        expect_same_text("`explain` shows other code (>)", &compiled, &explained)?;
    }
    let pasted = r#""$DS" explain answer.c answer half -- -O2 -MD -c -o out.o && ! ls out.*"#;
    project.succeeds(pasted, "rdi")?;
    let side_files = r#""$DS" explain answer.c answer -S -Werror --coverage -ftime-trace"#;
    project.succeeds(
        &format!("{side_files} && echo answer.*"),
        "answer.c answer.h\n",
    )?;
    let other_name = r#"cp answer.c answer.inc && "$DS" explain answer.inc answer -xc"#;
    project.succeeds(other_name, "half")?;
    project.fails(r#""$DS" explain answer.c answer -flto"#, "`-flto`")?;
    project.fails(r#""$DS" explain answer.c answer -Dhalf=1"#, "answer.h:4:")?;
    let ir = "clang-22 -g -S -emit-llvm answer.c -o ir.c";
    project.succeeds(&format!(r#"{ir} && "$DS" explain ir.c answer"#), "half")
}
