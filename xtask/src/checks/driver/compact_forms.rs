//! Tests the indices and implicit constants that an object with much code has by default. Few
//! fixtures are large enough for them.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

const COMPILE: &str = r#""$DS" --function-sections --data-sections"#;

const GDB: &str = "gdb -batch -nx -ex 'b large_unit.cc:8' -ex run -ex 'p doubled' \
    -ex 'up 2' -ex 'p sum' a.out";
const LLDB: &str = "lldb-22 --no-lldbinit --batch -O 'settings set target.disable-aslr false' \
    -o 'b large_unit.cc:8' -o run -o 'v doubled' -o 'up 2' -o 'v sum' a.out";

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "compact_forms::linked", survive_dropped_code),
        trial(suite, "compact_forms::addr2line", are_read_by_binutils),
        trial(suite, "compact_forms::invariants", keep_the_invariants),
    ]
}

/// Makes `large_unit.ll` and `large_unit.o`.
fn compile(project: &Project) -> Result {
    let source = crate::root().join("fixtures/dwarf/large_unit.cc");
    std::fs::copy(source, project.folder.path().join("large_unit.cc"))?;
    let front_end = "clang-22 -O2 -g -S -emit-llvm large_unit.cc";
    let dump = "llvm-dwarfdump-22 --debug-abbrev large_unit.o";
    let line = format!("{front_end} && {COMPILE} large_unit.ll && {dump}");
    project.succeeds(&line, "DW_FORM_addrx")
}

/// The linker drops all code of `unused.o`, and the comdats of `copy.o`. The table of addresses that
/// the debuggers need lies between theirs.
fn survive_dropped_code(project: &Project) -> Result {
    compile(project)?;
    let unused = "llvm-objcopy-22 --prefix-symbols=unused large_unit.o unused.o";
    let copy = "llvm-objcopy-22 --weaken large_unit.o copy.o";
    project.shell(&format!("{unused} && {copy}")).run()?;
    let objects = "unused.o large_unit.o copy.o";
    for (linker, program) in [("bfd", "ld.bfd"), ("lld", "ld.lld-22")] {
        let merge = format!("{program} -r {objects} -o merged.o");
        project.shell(&merge).run()?;
        for inputs in ["merged.o", objects] {
            let link = format!("clang-22 -fuse-ld={linker} -Wl,--gc-sections {inputs}");
            project.shell(&link).run()?;
            expect_values(project, GDB, ["$1 = 6\n", "$2 = 51\n"])?;
        }
        expect_values(project, LLDB, ["doubled = 6\n", "sum = 51\n"])?;
    }
    Ok(())
}

fn expect_values(project: &Project, debugger: &str, values: [&str; 2]) -> Result {
    let output = project.shell(debugger).run()?;
    match values.into_iter().find(|value| !output.contains(value)) {
        Some(value) => Err(format!("`{debugger}` does not show {value}{output}").into()),
        None => Ok(()),
    }
}

/// perf and GNU ld find lines with the same library as addr2line, which reads no `.dwo` file.
fn are_read_by_binutils(project: &Project) -> Result {
    compile(project)?;
    let link = "ld.bfd --entry=main -Ttext=0x10000 large_unit.o";
    let addresses = "printf '%x\\n' $(seq 65536 16 73728)";
    let lookup = format!("{link} && {addresses} | addr2line --functions --inlines");
    project.succeeds(&lookup, "large_unit.cc:8\n_ZL5twicei\n")?;
    let split = format!("{COMPILE} large_unit.ll --split-dwarf && {lookup}");
    project.succeeds(&split, "large_unit.cc:8\n")
}

fn keep_the_invariants(project: &Project) -> Result {
    compile(project)?;
    let print = r#""$DS" large_unit.ll --print-after import > text.dsir"#;
    project.shell(print).run()?;
    for input in ["large_unit.ll -j1", "text.dsir -j4"] {
        let line = format!("{COMPILE} {input} -o again.o && cmp large_unit.o again.o");
        project.shell(&line).run()?;
    }

    let bare = format!("{COMPILE} large_unit.ll --no-debug-info -o bare.o");
    let link = |name| format!("ld.lld-22 --entry=main --strip-debug {name}.o -o {name}");
    let links = [link("large_unit"), link("bare")].join(" && ");
    let line = format!("{bare} && {links} && cmp large_unit bare");
    project.shell(&line).run().map(drop)
}
