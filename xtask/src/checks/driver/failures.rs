//! Checks what a command that fails says, and which files it leaves.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "failures::like_clang", fails_like_clang),
        trial(suite, "failures::silent_tools", names_silent_tools),
        trial(suite, "failures::recursion", refuses_to_recurse),
    ]
}

fn fails_like_clang(project: &Project) -> Result {
    project
        .shell("echo oops > bad.c && cp bad.c worse.S")
        .run()?;
    for arguments in [
        "-c ../bad.c -MD",
        "-c ../bad.c ../seven.S ../answer.c -lunused -fcolor-diagnostics",
        "../bad.c ../worse.S ../answer.c",
        "-c ../answer.c -o",
        "-c ../answer.c -Og -MD -MF",
        "-save-temps -c ../answer.c -I",
    ] {
        let outcome = |compiler: &str| {
            let prepare = "rm -rf out && mkdir out && cd out && touch bad.o";
            let line = format!("{prepare} && {compiler} {arguments} 2>&1; echo $? *");
            project.shell(&line).run()
        };
        let clangs = outcome("clang-22")?;
        let ours = outcome(r#""$DS" cc"#)?;
        expect_same_text(&format!("`{arguments}` differs (>)"), &clangs, &ours)?;
    }
    // A file that `--strict` refuses stops no other either.
    let refused = r#"touch bad.o; echo '[[gnu::patchable_function_entry(2)]] void f() {}' > bad.c
        "$DS" cc --strict -std=c23 -c bad.c answer.c || echo *.o"#;
    project.succeeds(refused, "answer.o\n")?;
    project.fails("ls bad.o", "bad.o")
}

fn names_silent_tools(project: &Project) -> Result {
    let linker = r#""$DS" cc --ld-path=/bin/false answer.c"#;
    project.fails(linker, "/bin/false failed with exit status: 1")?;
    let wrapper = r#"printf '#!/bin/sh\nclang-22 "$@"; kill -KILL $$' > killed; chmod +x killed"#;
    let compile = format!(r#"{wrapper}; DWARFSMITH_CLANG=./killed "$DS" cc -c answer.c"#);
    project.fails(&compile, "clang failed with signal: 9")
}

fn refuses_to_recurse(project: &Project) -> Result {
    // The wrapper counts its depth, so that a failure of this test cannot fill the machine.
    let wrapper =
        r#"printf '#!/bin/sh\n[ "$DEPTH" != .. ] && DEPTH=$DEPTH. exec "$DS" cc "$@"' > clang"#;
    let compile = r#"unset DWARFSMITH_CLANG; PATH="$PWD:$PATH" clang -c answer.c"#;
    let line = format!("{wrapper}; chmod +x clang; {compile}");
    project.fails(&line, "clang leads back to dwarfsmith")
}
