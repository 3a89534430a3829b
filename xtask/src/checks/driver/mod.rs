//! Builds the project in `fixtures/driver` with `dwarfsmith cc` and `dwarfsmith c++`: by hand, with
//! make and with CMake. In the shell commands here, `$DS` is the compiler under test.

mod assembly_text;
mod compact_forms;
mod compression;
mod dwz;
mod explain;
mod failures;
mod for_debugging;
mod messages;
mod names;
mod options;
mod preprocessor;
mod profiling;
mod single_run;
mod split;

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::expectation::expect_same_text;
use crate::process::{CommandExt, Outcome};
use crate::{Result, Suite};

/// What the project's program prints.
const GREETING: &str = "Grüß dich, 42 and 7\n";

/// The variables that make a build system use dwarfsmith, and never fall back to clang.
const USE_DWARFSMITH: &str = r#"CC="$DS cc --strict" CXX="$DS c++ --strict""#;

pub(crate) fn driver_tests(suite: &Suite) -> Vec<Trial> {
    let mut trials = vec![
        trial(suite, "make", builds_with_make),
        trial(suite, "cmake", builds_with_cmake),
        trial(suite, "one_command", behaves_like_clang),
        trial(suite, "refusals", refuses_or_falls_back),
    ];
    trials.extend(for_debugging::tests(suite));
    trials.extend(failures::tests(suite));
    trials.extend(options::tests(suite));
    trials.extend(messages::tests(suite));
    trials.extend(single_run::tests(suite));
    trials.extend(assembly_text::tests(suite));
    trials.extend(compact_forms::tests(suite));
    trials.extend(compression::tests(suite));
    trials.extend(preprocessor::tests(suite));
    trials.extend(dwz::tests(suite));
    trials.extend(names::tests(suite));
    trials.extend(split::tests(suite));
    trials.extend(profiling::tests(suite));
    trials.extend(explain::tests(suite));
    trials
}

fn trial(suite: &Suite, name: &str, test: fn(&Project) -> Result) -> Trial {
    let compiler = suite.compiler.clone();
    Trial::test(format!("driver::{name}"), move || {
        test(&Project::copy(&compiler)?)
    })
}

/// A temporary copy of the project.
struct Project {
    compiler: PathBuf,
    folder: TempDir,
}

impl Project {
    fn copy(compiler: &Path) -> Result<Self> {
        // The name checks in passing that a path may have spaces and need not be ASCII.
        let folder = tempfile::Builder::new().prefix("naïve project").tempdir()?;
        for entry in crate::root().join("fixtures/driver").read_dir()? {
            let entry = entry?;
            std::fs::copy(entry.path(), folder.path().join(entry.file_name()))?;
        }
        let compiler = compiler.to_owned();
        Ok(Self { compiler, folder })
    }

    /// A line of shell, set to run in the project's folder.
    fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.current_dir(&self.folder).args(["-c", line]);
        command.env("DWARFSMITH_CLANG", "clang-22");
        command.env("DS", &self.compiler);
        command
    }

    /// Checks that a line of shell succeeds, and prints these words.
    fn succeeds(&self, line: &str, words: &str) -> Result {
        self.expect(line, true, words)
    }

    /// Checks that a line of shell fails, and prints these words.
    fn fails(&self, line: &str, words: &str) -> Result {
        self.expect(line, false, words)
    }

    fn expect(&self, line: &str, should_succeed: bool, words: &str) -> Result {
        let Outcome { status, output } = self.shell(line).outcome()?;
        if status.success() == should_succeed && output.contains(words) {
            return Ok(());
        }
        let expected = format!("expected `{words}` from `{line}`");
        Err(format!("{expected}, which ended with {status}:\n{output}").into())
    }

    /// Checks that the built program works, has objects of ours, and can be debugged.
    fn check_program(&self, program: &str) -> Result {
        let output = self.shell(program).run()?;
        expect_same_text("the program's output (>) is wrong", GREETING, &output)?;
        let list_producers = format!("llvm-readelf-22 --string-dump=.comment {program}");
        self.succeeds(&list_producers, "dwarfsmith")?;
        let backtrace = format!("gdb -batch -nx -ex 'b answer' -ex run -ex bt {program}");
        self.succeeds(&backtrace, "half=half@entry=21")
    }
}

fn builds_with_make(project: &Project) -> Result {
    let make = format!("make {USE_DWARFSMITH}");
    project.shell(&make).run()?;
    project.check_program("./greet")?;
    // The dependency files must rebuild nothing at first, and a header's user once it changes.
    project.succeeds(&make, "up to date")?;
    project.succeeds(&format!("{make} --what-if=answer.h"), "answer.c")
}

fn builds_with_cmake(project: &Project) -> Result {
    // The compilers are links here, which a build system takes as one word.
    let link = r#"ln -s "$DS" dwarfsmith-cc && ln -s "$DS" dwarfsmith-c++"#;
    let compilers = r#"CC="$PWD/dwarfsmith-cc" CXX="$PWD/dwarfsmith-c++""#;
    let flags = "CFLAGS=--strict CXXFLAGS=--strict";
    let build = format!("{link} && {compilers} {flags} cmake -B build && cmake --build build");
    project.shell(&build).run()?;
    project.check_program("build/greet")
}

fn behaves_like_clang(project: &Project) -> Result {
    // One command takes a response file and three languages.
    let write_options = "echo '-O2 -g -x c answer.c -x none' > options";
    project.shell(write_options).run()?;
    let build = r#""$DS" c++ --strict @options main.cc seven.S"#;
    project.shell(build).run()?;
    project.check_program("./a.out")?;

    let preprocess = r#"echo ANSWER | "$DS" cc -DANSWER=42 -E -"#;
    project.succeeds(preprocess, "42")?;
    let bad_source = r#"echo 'int f(void) { oops }' | "$DS" cc -xc -c -"#;
    project.fails(bad_source, "undeclared identifier 'oops'")?;
    let dry_run = r#""$DS" cc -### -c answer.c && ! ls answer.o"#;
    project.succeeds(dry_run, "-emit-obj")?;
    let one_bad_file = r#"echo oops > bad.c; "$DS" cc -c bad.c answer.c || ls answer.o"#;
    project.succeeds(one_bad_file, "bad.c:1:")?;
    project.fails(r#""$DS" cc -c missing.c"#, "missing.c")?;
    let dependencies = r#""$DS" cc --strict -MD -MF - -c answer.c"#;
    project.succeeds(dependencies, "answer.o: answer.c")?;
    let sections = r#""$DS" cc -ffunction-sections -c answer.c && llvm-readelf-22 -S answer.o"#;
    project.succeeds(sections, ".text.answer")?;
    let without_clang = r#"DWARFSMITH_CLANG=nowhere "$DS" cc -c answer.c"#;
    project.fails(without_clang, "cannot start nowhere")
}

fn refuses_or_falls_back(project: &Project) -> Result {
    // With `--strict`, what dwarfsmith cannot compile is an error, and leaves no object.
    let inline_assembly = r#""$DS" cc --strict -c assembly.c"#;
    project.fails(inline_assembly, "error: assembly.c: ")?;
    project.fails("ls assembly.o", "assembly.o")?;
    let external_assembler = r#""$DS" cc --strict -fno-integrated-as -c answer.c"#;
    project.fails(external_assembler, "`-fno-integrated-as` is not")?;
    let large_model = r#""$DS" cc --strict -mcmodel=large -c answer.c"#;
    project.fails(large_model, "code model")?;

    // These are errors even without it.
    let with_gcc = r#"DWARFSMITH_CLANG=gcc "$DS" cc -c answer.c"#;
    project.fails(with_gcc, "gcc is not clang")?;
    let source = r#"[[gnu::error("no")]] void f(); void g() { f(); }"#;
    let forbidden_call = format!(r#"echo '{source}' | "$DS" c++ -xc++ -c -"#);
    project.fails(&forbidden_call, "'error' attribute: no")?;

    // Otherwise clang takes over, with a warning.
    let from_stdin = r#""$DS" cc -O2 -g -xc - < assembly.c && ./a.out"#;
    project.succeeds(from_stdin, "warning: - is left to clang: ")?;
    let with_lto = r#""$DS" cc -flto -c answer.c"#;
    project.succeeds(with_lto, "is left to clang: link-time optimisation")
}
