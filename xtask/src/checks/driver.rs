//! Builds `fixtures/driver` with `dwarfsmith cc` and `dwarfsmith c++`, by hand, with make and with CMake.

use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::expectation::same_text;
use crate::process::Tool;
use crate::{Result, Suite};

const GREETING: &str = "Grüß dich, 42 and 7\n";

type Test = fn(&Project) -> Result;

pub(crate) fn driver(suite: &Suite) -> Vec<Trial> {
    let tests: [(_, Test); _] = [
        ("make", make),
        ("cmake", cmake),
        ("one_command", one_command),
        ("refusals", refusals),
    ];
    let trial = |(name, test): (_, Test)| {
        let suite = suite.clone();
        Trial::test(format!("driver::{name}"), move || {
            let folder = tempfile::Builder::new().prefix("naïve project").tempdir()?;
            for entry in crate::root().join("fixtures/driver").read_dir()? {
                let entry = entry?;
                std::fs::copy(entry.path(), folder.path().join(entry.file_name()))?;
            }
            test(&Project {
                compiler: &suite.compiler,
                folder: folder.path(),
            })
        })
    };
    tests.map(trial).into()
}

struct Project<'a> {
    compiler: &'a Path,
    folder: &'a Path,
}

impl Project<'_> {
    /// Runs a line of shell in the project's folder.
    fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .current_dir(self.folder)
            .args(["-c", line])
            .env("DWARFSMITH_CLANG", "clang-22")
            .env("DS", self.compiler);
        command
    }

    fn expect(&self, line: &str, succeeds: bool, words: &str) -> Result {
        match self.shell(line).outcome()? {
            (status, text) if status.success() == succeeds && text.contains(words) => Ok(()),
            (status, text) => Err(format!(
                "expected `{words}` from `{line}`, which ended with {status}:\n{text}"
            )
            .into()),
        }
    }

    /// The program works, has objects of ours, and can be debugged.
    fn check(&self, program: &str) -> Result {
        same_text(
            "the program's output (>) is wrong",
            GREETING,
            &self.shell(program).text()?,
        )?;
        self.expect(
            &format!("llvm-readelf-22 --string-dump=.comment {program}"),
            true,
            "dwarfsmith",
        )?;
        self.expect(
            &format!("gdb -batch -nx -ex 'b answer' -ex run -ex bt {program}"),
            true,
            "half=half@entry=21",
        )
    }
}

fn make(project: &Project) -> Result {
    const MAKE: &str = r#"make CC="$DS cc --strict" CXX="$DS c++ --strict""#;
    project.shell(MAKE).text()?;
    project.check("./greet")?;
    project.expect(MAKE, true, "up to date")?;
    project.expect(&format!("{MAKE} --what-if=answer.h"), true, "answer.c")
}

fn cmake(project: &Project) -> Result {
    project
        .shell(r#"CC="$DS cc --strict" CXX="$DS c++ --strict" ASM=clang-22 cmake -B build && cmake --build build"#)
        .text()?;
    project.check("build/greet")
}

fn one_command(project: &Project) -> Result {
    project
        .shell(r#"echo '-O2 -g -x c answer.c -x none' > options; "$DS" c++ --strict @options main.cc seven.S"#)
        .text()?;
    project.check("./a.out")?;
    project.expect(r#"echo ANSWER | "$DS" cc -DANSWER=42 -E -"#, true, "42")?;
    project.expect(
        r#"echo 'int f(void) { oops }' | "$DS" cc -xc -c -"#,
        false,
        "undeclared identifier 'oops'",
    )?;
    project.expect(
        r#""$DS" cc -### -c answer.c && ! ls answer.o"#,
        true,
        "-emit-obj",
    )?;
    project.expect(
        r#"echo oops > bad.c; "$DS" cc -c bad.c answer.c || ls answer.o"#,
        true,
        "bad.c:1:",
    )?;
    project.expect(r#""$DS" cc -c missing.c"#, false, "missing.c")?;
    project.expect(
        r#""$DS" cc -ffunction-sections -c answer.c && llvm-readelf-22 -S answer.o"#,
        true,
        ".text.answer",
    )?;
    project.expect(
        r#"DWARFSMITH_CLANG=nowhere "$DS" cc -c answer.c"#,
        false,
        "cannot start nowhere",
    )
}

fn refusals(project: &Project) -> Result {
    project.expect(
        r#""$DS" cc --strict -c assembly.c"#,
        false,
        "error: assembly.c: ",
    )?;
    project.expect(
        r#""$DS" cc --strict -fno-integrated-as -c answer.c"#,
        false,
        "`-fno-integrated-as` is not",
    )?;
    project.expect(
        r#""$DS" cc --strict -mcmodel=large -c answer.c"#,
        false,
        "code model",
    )?;
    project.expect(
        r#"DWARFSMITH_CLANG=gcc "$DS" cc -c answer.c"#,
        false,
        "gcc is not clang",
    )?;
    project.expect(
        r#"echo '[[gnu::error("no")]] void f(); void g() { f(); }' | "$DS" c++ -xc++ -c -"#,
        false,
        "'error' attribute: no",
    )?;
    project.expect("ls assembly.o", false, "assembly.o")?;
    project.expect(
        r#""$DS" cc -O2 -g -xc - < assembly.c && ./a.out"#,
        true,
        "warning: - is left to clang: ",
    )?;
    project.expect(
        r#""$DS" cc -flto -c answer.c"#,
        true,
        "is left to clang: link-time optimisation",
    )
}
