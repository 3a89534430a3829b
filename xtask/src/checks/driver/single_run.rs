//! Checks that an ordinary compilation starts clang once, and gives what clang's list of jobs would.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

/// Makes `./counting`, a clang that counts its starts, and takes more options from `$MORE`.
const WRITE_WRAPPER: &str = r#"printf '#!/bin/sh\necho >> starts; exec "$REAL" $MORE "$@"' > counting
    chmod +x counting"#;

/// A clang, and the options of ordinary compilations.
const ORDINARY: &[(&str, &str)] = &[
    ("clang-22", "-O0 -MD"),
    ("clang-22", "-O2 -g -Wall -MMD -o 'a b$.c.o' -lunused"),
    ("clang-22", "-Og -MD -MT target -MF named.d -o out.o"),
    ("clang-22", "-O2 -Og -g -MD -MP -o out.o"),
    ("clang-14", "-Og -MD -o out.o"),
];

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "single_run::ordinary", starts_clang_once),
        trial(suite, "single_run::wrong_guesses", survives_wrong_guesses),
        trial(suite, "single_run::colour", colours_messages),
    ]
}

fn starts_clang_once(project: &Project) -> Result {
    project.shell(WRITE_WRAPPER).run()?;
    for (clang, options) in ORDINARY {
        let outputs = |arguments: &str| {
            let environment = format!("REAL={clang} DWARFSMITH_CLANG=./counting");
            let compile = format!(r#"{environment} "$DS" cc --strict {options} {arguments}"#);
            let line = format!("rm -f starts *.o *.d; {compile} && cksum *.o *.d");
            project.shell(&line).run()
        };
        // `--` is unusual, and so makes clang list its jobs.
        let listed = outputs("-c -- unread.c")?;
        let direct = outputs("-c unread.c")?;
        expect_same_text(&format!("`{options}` differs (>)"), &listed, &direct)?;
        project.succeeds("echo $(wc -l < starts) start", "1 start")?;
    }
    Ok(())
}

fn survives_wrong_guesses(project: &Project) -> Result {
    project.shell(WRITE_WRAPPER).run()?;
    let compile = |hidden: &str, options: &str| {
        let environment = format!("REAL=clang-22 MORE={hidden} DWARFSMITH_CLANG=./counting");
        format!(r#"{environment} "$DS" cc --strict {options} -c unread.c -o out.o"#)
    };
    let plain = r#""$DS" cc --strict -Og -g -c unread.c"#;
    project.shell(plain).run()?;
    for line in [compile("-g", "-Og"), compile("-Og", "-g")] {
        project.succeeds(&format!("{line} && cmp unread.o out.o"), "")?;
    }
    let dependencies = format!("{} && cat out.d", compile("-MD", ""));
    project.succeeds(&dependencies, "out.o: unread.c")?;
    let recorded = compile("-frecord-command-line", "");
    let recorded = format!("{recorded} && llvm-readelf-22 -p .GCC.command.line out.o");
    project.succeeds(&recorded, "-o out.o")?;
    project.fails(&compile("-femulated-tls", ""), "`-femulated-tls`")
}

fn colours_messages(project: &Project) -> Result {
    project.shell("echo 'int f() {}' > warns.c").run()?;
    let on_terminal = |compiler: &str, arguments: &str| {
        let line = format!("TERM=xterm script -qec '{compiler} {arguments} warns.c' /dev/null");
        project.shell(&line).env_remove("NO_COLOR").run()
    };
    for (arguments, is_coloured) in [
        ("-c", true),
        ("-c --", true),
        ("-c -fno-color-diagnostics", false),
    ] {
        let ours = on_terminal(r#""$DS" cc"#, arguments)?;
        let clangs = on_terminal("clang-22", arguments)?;
        expect_same_text("our messages (>) are not clang's", &clangs, &ours)?;
        if ours.contains('\x1b') != is_coloured {
            return Err(format!("`{arguments}` has the wrong colours:\n{ours}").into());
        }
    }
    Ok(())
}
