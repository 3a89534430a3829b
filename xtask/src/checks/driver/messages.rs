//! Checks that the messages of clang's backend come out as they do from clang, and only once.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "messages::marked_calls", reports_marked_calls),
        trial(suite, "messages::fallback", reports_after_fallback),
    ]
}

impl Project {
    /// Checks that we print what clang prints, apart from the warning of a fallback, and that we
    /// end with the same status. `input` is a shell command that writes standard input.
    fn speaks_like_clang(&self, input: &str, our_flags: &str, arguments: &str) -> Result {
        let transcript = |compiler: &str| {
            let compile = format!("{input} | {compiler} {arguments} 2>&1; echo status $?");
            let without_fallback = "sed '/is left to clang/,/in the IR/d'";
            self.shell(&format!("({compile}) | {without_fallback}"))
                .run()
        };
        let clangs = transcript("clang-22")?;
        let ours = transcript(&format!(r#""$DS" cc {our_flags}"#))?;
        let complaint = format!("our messages (>) for `{arguments}` are not clang's");
        expect_same_text(&complaint, &clangs, &ours)
    }
}

fn reports_marked_calls(project: &Project) -> Result {
    for flags in ["-O0 -Wall", "-O2 -g -Werror", "-O2 -w", "-Og -Wall"] {
        project.speaks_like_clang("true", "--strict", &format!("{flags} -c marked.c"))?;
    }
    project.succeeds("llvm-readelf-22 -p .comment marked.o", "dwarfsmith")?;
    project.speaks_like_clang("true", "--strict", "-O2 -DBIT=40 -c guarded.c")
}

fn reports_after_fallback(project: &Project) -> Result {
    let source = r#"echo 'void f(void) { int unused; __asm__("bogus"); }'"#;
    project.speaks_like_clang(source, "--strict", "-O2 -Wall -xc -c -")?;
    let source = r#"echo 'void f(void) { __asm__(".warning"); }'"#;
    project.speaks_like_clang(source, "--strict", "-xc -c -")?;
    let source = r#"echo 'void f(void) { int unused; __asm__(".warning; .cfi_undefined 0"); }'"#;
    project.speaks_like_clang(source, "", "-Og -Wall -xc -c /dev/stdin")?;
    let refused = r#""$DS" cc --strict -g -c assembly.c"#;
    project.fails(refused, "error: assembly.c:4:5: ")
}
