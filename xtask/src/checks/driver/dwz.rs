//! Tests that `dwz` takes our DWARF, and that gdb reads what it makes of that.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "dwz::version_5", |it| {
            is_taken(it, "--for-dwz -fdebug-macro")
        }),
        trial(suite, "dwz::version_4", |it| is_taken(it, "-gdwarf-4")),
        trial(suite, "dwz::refusals", refuses_what_dwz_would),
    ]
}

/// Two programs share their entries through a third file, as in a distribution's package.
fn is_taken(project: &Project, flags: &str) -> Result {
    // A unit with this much code would get indexed forms.
    let large = r#"int count; int large(void) { asm(".fill 20000, 1, 0x90"); return count; }"#;
    std::fs::write(project.folder.path().join("large.c"), large)?;
    let sources = "main.cc seven.S -xc answer.c large.c";
    let build = format!(r#""$DS" c++ --strict -O2 -g {flags} {sources} -o greet"#);
    let shrink = "cp greet twin && dwz --multifile shared.debug greet twin";
    project.shell(&format!("{build} && {shrink}")).run()?;
    project.succeeds("readelf --sections --wide greet", ".gnu_debugaltlink")?;
    project.check_program("./greet")
}

fn refuses_what_dwz_would(project: &Project) -> Result {
    for flag in [
        "-gdwarf64",
        "-gembed-source",
        "-gpubnames",
        "-gsplit-dwarf -gno-pubnames",
    ] {
        let compile = format!(r#""$DS" cc --strict --for-dwz -g {flag} -c answer.c"#);
        project.fails(&compile, "DWARF for `dwz` cannot have")?;
    }
    Ok(())
}
