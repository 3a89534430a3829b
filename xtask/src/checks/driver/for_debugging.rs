//! Checks that `-Og` builds whatever the other levels do, although LLVM's passes do not run.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

const CC: &str = r#""$DS" cc --strict -Og"#;
const CXX: &str = r#""$DS" c++ --strict -Og"#;

const DISASSEMBLE: &str = "llvm-objdump-22 --disassemble --reloc unread.o";

/// Prints a variable of `unread.c` that only our optimiser keeps.
const PRINT_UNREAD: &str = "gdb -batch -nx -ex 'b stop' -ex run -ex up -ex 'p unread' a.out";

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "Og::debug_levels", code_ignores_debug_level),
        trial(suite, "Og::last_level", last_level_counts),
        trial(suite, "Og::inputs", takes_any_input),
        trial(suite, "Og::older_clangs", works_with_older_clangs),
        trial(suite, "Og::always_inline", inlines_when_forced),
        trial(suite, "Og::constant_guard", folds_constant_guards),
        trial(suite, "Og::fortify", fortifies),
        trial(suite, "Og::unwinding", unwinds),
        trial(suite, "Og::coroutines", runs_coroutines),
        trial(suite, "Og::sanitisers", sanitises),
        trial(suite, "Og::coverage", counts_coverage),
        trial(suite, "Og::fallback", falls_back),
    ]
}

impl Project {
    /// Compiles `unread.c` with these flags, and returns the object's instructions.
    fn code_with(&self, flags: &str) -> Result<String> {
        let compile = format!(r#""$DS" cc --strict {flags} -c unread.c"#);
        self.shell(&format!("{compile} && {DISASSEMBLE}")).run()
    }
}

fn code_ignores_debug_level(project: &Project) -> Result {
    let list_variables = "llvm-dwarfdump-22 unread.o | grep -c DW_TAG_variable";
    let expected = project.code_with("-Og -g")?;
    project.succeeds(list_variables, "")?;

    let with_lines = project.code_with("-Og -g1")?;
    expect_same_text("-g1 changes the code", &expected, &with_lines)?;
    project.fails(list_variables, "0")?;
    project.succeeds("llvm-dwarfdump-22 --debug-line unread.o", "is_stmt")?;
    project.succeeds("llvm-dwarfdump-22 --verify unread.o", "No errors")?;

    for flags in ["-Og", "-Og -g -g0"] {
        let without = project.code_with(flags)?;
        expect_same_text("-g changes the code", &expected, &without)?;
        project.fails("llvm-readelf-22 -S unread.o | grep -c debug_", "0")?;
    }
    Ok(())
}

fn last_level_counts(project: &Project) -> Result {
    let ours = project.code_with("-Og")?;
    let llvms = project.code_with("-O2")?;
    if ours == llvms {
        return Err("-Og and -O2 give the same code".into());
    }
    expect_same_text("-O2 -Og is not -Og", &ours, &project.code_with("-O2 -Og")?)?;
    expect_same_text("-Og -O2 is not -O2", &llvms, &project.code_with("-Og -O2")?)
}

fn takes_any_input(project: &Project) -> Result {
    let from_ir = "clang-22 -g -S -emit-llvm unread.c";
    for build in [
        format!("{CC} -g -xc - < unread.c"),
        format!("cat unread.c | {CC} -g -xc /dev/stdin"),
        format!("{from_ir} && {CC} unread.ll"),
    ] {
        project.succeeds(&format!("{build} && {PRINT_UNREAD}"), "$1 = {21, 42}")?;
    }
    let plain = project.code_with("-Og")?;
    let after_dashes = project
        .shell(&format!("{CC} -c -- unread.c && {DISASSEMBLE}"))
        .run()?;
    expect_same_text("`--` changes the code", &plain, &after_dashes)?;
    let in_system_folder = project.code_with("-Og -isystem .")?;
    expect_same_text(
        "the source counts as system code",
        &plain,
        &in_system_folder,
    )
}

fn works_with_older_clangs(project: &Project) -> Result {
    for clang in ["clang-14", "clang-19", "clang-22"] {
        let choose = format!("export DWARFSMITH_CLANG={clang}");
        let debug = format!("{choose}; {CC} -g unread.c && {PRINT_UNREAD}");
        project.succeeds(&debug, "$1 = {21, 42}")?;
        let unwind = format!("{choose}; {CXX} unwinding.cc && ./a.out");
        project.succeeds(&unwind, "released 2, caught 7")?;
    }
    Ok(())
}

fn inlines_when_forced(project: &Project) -> Result {
    project.succeeds(&format!("{CC} forced.c && ./a.out"), "9 16")
}

fn folds_constant_guards(project: &Project) -> Result {
    let in_range = format!("{CC} -DBIT=3 guarded.c && ./a.out");
    project.succeeds(&in_range, "8 2, known 1 0")?;
    let out_of_range = format!("{CC} -DBIT=40 guarded.c");
    project.fails(&out_of_range, "guarded.c:8:9: error: call to 'no_such_bit'")?;
    let left_to_clang = r#""$DS" cc -Og -DBIT=40 guarded.c"#;
    project.fails(left_to_clang, "'error' attribute: no such bit")
}

fn fortifies(project: &Project) -> Result {
    let build = format!("{CC} -D_FORTIFY_SOURCE=2 overflow.c");
    project.succeeds(&format!("{build} && ./a.out short"), "short")?;
    project.fails("./a.out far-too-long", "buffer overflow detected")
}

fn unwinds(project: &Project) -> Result {
    let run = format!("{CXX} -g unwinding.cc && ./a.out");
    project.succeeds(&run, "released 2, caught 7, jumped 3 times")
}

fn runs_coroutines(project: &Project) -> Result {
    let run = format!("{CXX} -g -std=c++20 coroutine.cc && ./a.out");
    project.succeeds(&run, "1 4 9 done")
}

fn sanitises(project: &Project) -> Result {
    // LeakSanitizer needs ptrace, which containers often forbid.
    let run = "ASAN_OPTIONS=detect_leaks=0 ./a.out";
    let address = format!("{CC} -g -fsanitize=address overflow.c");
    project.succeeds(&format!("{address} && {run} short"), "short")?;
    project.fails(&format!("{run} far-too-long"), "stack-buffer-overflow")?;

    let undefined = format!("{CC} -g -fsanitize=undefined -DBIT=3 guarded.c");
    let many_arguments = format!("{undefined} && ./a.out $(seq 39)");
    project.succeeds(&many_arguments, "runtime error: shift exponent 40")
}

fn counts_coverage(project: &Project) -> Result {
    let build = format!("{CC} --coverage -c forced.c && {CC} --coverage forced.o");
    let report = "llvm-cov-22 gcov --stdout forced.c | grep 'total +=' | tr -d ' '";
    project.succeeds(&format!("{build} && ./a.out && {report}"), "\n7:")?;

    let build = format!("{CC} -fprofile-instr-generate forced.c");
    let report = "llvm-profdata-22 show --counts --function=square default.profraw";
    let counts = format!("{build} && ./a.out && {report}");
    project.succeeds(&counts, "Function count: 2\n    Block counts: [7]")
}

fn falls_back(project: &Project) -> Result {
    project.fails(&format!("{CC} -c assembly.c"), "error: assembly.c:4:5: ")?;
    let from_file = r#""$DS" cc -Og -g assembly.c && ./a.out"#;
    project.succeeds(from_file, "warning: assembly.c is left to clang: ")?;

    // The object is clang's own, even if the source can be read only once.
    for source in ["-", "/dev/stdin"] {
        let arguments = format!("-Og -c -xc {source}");
        let ours = format!(r#"cat assembly.c | "$DS" cc {arguments} -o ours.o"#);
        let clangs = format!("cat assembly.c | clang-22 {arguments} -o clangs.o");
        let compare = format!("{ours} && {clangs} && cmp ours.o clangs.o");
        project.succeeds(&compare, &format!("warning: {source} is left to clang: "))?;
    }
    Ok(())
}
