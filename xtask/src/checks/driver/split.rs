//! Tests the files that split DWARF gives, and the tools that read them.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

/// A backtrace that needs both units' entries, and a call site of one for the other.
const LLDB_BACKTRACE: &str = "lldb-22 --no-lldbinit --batch \
    -O 'settings set target.disable-aslr false' -o 'b answer' -o run -o bt ./greet";

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "split::files", is_read_from_files_and_a_package),
        trial(suite, "split::single", stays_in_the_object),
        trial(suite, "split::index", gives_the_linker_an_index),
        trial(suite, "split::offsets", lists_names_with_their_offsets),
        trial(suite, "split::units", leaves_other_units_whole),
        trial(suite, "split::inlining", leaves_inlined_calls),
        trial(suite, "split::command", writes_both_files_or_neither),
        trial(suite, "split::wasm", is_read_for_wasm),
    ]
}

fn build(project: &Project, compile_flags: &str, link_flags: &str) -> Result {
    let compile = |source| format!(r#""$DS" c++ --strict -O2 -g {compile_flags} -c {source}"#);
    let link = format!("clang++-22 main.o answer.o seven.S {link_flags} -o greet");
    let line = [compile("main.cc"), compile("-xc answer.c"), link].join(" && ");
    project.shell(&line).run().map(drop)
}

fn is_read_from_files_and_a_package(project: &Project) -> Result {
    build(project, "-gsplit-dwarf -ffunction-sections", "")?;
    project.check_program("./greet")?;
    let package = "llvm-dwp-22 -e greet -o greet.dwp && rm main.dwo answer.dwo";
    let verify = "llvm-dwarfdump-22 --verify greet.dwp";
    project.shell(&format!("{package} && {verify}")).run()?;
    project.succeeds(LLDB_BACKTRACE, "answer(half=21)")
}

fn stays_in_the_object(project: &Project) -> Result {
    build(project, "-gsplit-dwarf=single -gdwarf64 -gz", "")?;
    project.fails("ls answer.dwo", "answer.dwo")?;
    project
        .shell("! readelf --sections greet | grep dwo")
        .run()?;
    project.check_program("./greet")?;
    project.succeeds(LLDB_BACKTRACE, "answer(half=21)")?;

    // From assembly text, it is the assembler that makes the second file.
    let text = r#""$DS" cc --strict -O2 -g -gsplit-dwarf -S answer.c"#;
    let assemble = "clang-22 -g -gsplit-dwarf -c answer.s";
    let dump = "llvm-dwarfdump-22 answer.dwo";
    project.succeeds(&format!("{text} && {assemble} && {dump}"), "\"half\"")
}

/// With an index, gdb finds only the names that are in it.
fn gives_the_linker_an_index(project: &Project) -> Result {
    let source = "namespace outer { enum Colour { red = 3 }; struct Pen { int ink(); }; \
                  int Pen::ink() { return 1; } static Colour chosen = red; \
                  Colour *address = &chosen; }";
    let compile = r#""$DS" c++ --strict -g -gsplit-dwarf -xc++ -c - -o pen.o"#;
    project
        .shell(&format!("echo '{source}' | {compile}"))
        .run()?;
    build(
        project,
        "-gsplit-dwarf",
        "pen.o -fuse-ld=lld -Wl,--gdb-index",
    )?;
    project.check_program("./greet")?;
    for (command, reply) in [
        ("p outer::chosen", "outer::red"),
        ("p (int) outer::red", "= 3"),
        ("ptype outer::Pen", "int ink(void)"),
        ("b outer::Pen::ink", "line 1"),
    ] {
        project.succeeds(&format!("gdb -batch -nx -ex '{command}' greet"), reply)?;
    }
    Ok(())
}

/// GNU's tables are not only for split units, and each form of a unit has a header of its own size.
fn lists_names_with_their_offsets(project: &Project) -> Result {
    let forms = [
        "-gdwarf-4",
        "-gdwarf-4 -gdwarf64",
        "-g",
        "-g -gsplit-dwarf=single",
    ];
    for flags in forms {
        let compile = format!(r#""$DS" cc --strict {flags} -ggnu-pubnames -xc -c - -o one.o"#);
        let dump = "llvm-dwarfdump-22 --debug-gnu-pubnames one.o";
        let line = format!("echo 'int counter;' | {compile} && {dump}");
        let table = project.shell(&line).run()?;
        let row = table.lines().find(|row| row.ends_with("\"counter\""));
        let offset = row.and_then(|row| row.split(' ').next());
        let offset = offset.ok_or("the table lacks the variable")?;
        let entry = format!("llvm-dwarfdump-22 --debug-info={offset} one.o");
        project.succeeds(&entry, "(\"counter\")")?;
    }
    Ok(())
}

/// `scaled` needs typed operations, which only the unit that is split has to do without.
fn leaves_other_units_whole(project: &Project) -> Result {
    let small = "int sink; void small(double size) { double scaled = size * 2; sink = 0; }";
    let large = "int printf(const char *, ...); void small(double); \
                 int main(int count) { small(count + 6); printf(\"%d\", count); small(count); }";
    std::fs::write(project.folder.path().join("small.c"), small)?;
    std::fs::write(project.folder.path().join("large.c"), large)?;
    let front_end = "clang-22 -g -Xclang -disable-O0-optnone -w -c -emit-llvm small.c large.c";
    let join = "llvm-link-22 -S small.bc large.bc | opt-22 -S -passes=mem2reg -o both.ll";
    let compile = r#""$DS" both.ll --split-dwarf && clang-22 both.o"#;
    let line = format!("{front_end} && {join} && {compile}");
    project.shell(&line).run()?;
    project.succeeds("llvm-dwarfdump-22 both.dwo", "large.c")?;
    let gdb = "gdb -batch -nx -ex 'b small' -ex run -ex 'info locals' a.out";
    project.succeeds(gdb, "scaled = 14")
}

fn leaves_inlined_calls(project: &Project) -> Result {
    let source = "static int inner(volatile int *p) { return *p; } \
                  int outer(int *p) { return inner(p); }";
    let flags = "-O2 -g -gsplit-dwarf -fsplit-dwarf-inlining";
    let compile = format!(r#"echo '{source}' | "$DS" cc --strict {flags} -xc -c - -o calls.o"#);
    let symbolize = "rm calls.dwo && llvm-symbolizer-22 --pretty-print --obj=calls.o 0";
    project.succeeds(&format!("{compile} && {symbolize}"), "(inlined by) outer")
}

fn writes_both_files_or_neither(project: &Project) -> Result {
    // The IR asks for the split here, and the same contents give the same id.
    let front_end = "clang-22 -g -gsplit-dwarf -S -emit-llvm answer.c";
    let id = r#"id() { "$DS" "$1" -o answer.o && llvm-dwarfdump-22 answer.dwo | grep -o 'DWO_id[^(]*'; }"#;
    let edit = "sed s/half/part/ answer.ll > edited.ll";
    let same = r#"[ "$(id answer.ll)" = "$(id answer.ll)" ]"#;
    let different = r#"[ "$(id answer.ll)" != "$(id edited.ll)" ]"#;
    let line = format!("{id}; {front_end} && {edit} && {same} && {different}");
    project.shell(&line).run()?;

    // Either file may be the one that cannot be written.
    for (blocked, other) in [("first.o", "first.dwo"), ("second.dwo", "second.o")] {
        let object = blocked.replace(".dwo", ".o");
        let compile = format!(r#"mkdir {blocked} && "$DS" answer.ll --split-dwarf -o {object}"#);
        project.fails(&compile, "error")?;
        project.fails(&format!("ls {other}"), other)?;
    }
    project.fails(
        r#""$DS" answer.ll --split-dwarf -o -"#,
        "needs an output that is a file",
    )?;
    project.fails(
        r#""$DS" answer.ll --split-dwarf --dwarf-version 4"#,
        "needs version 5",
    )?;
    let stream = r#""$DS" answer.ll -o - > whole.o && llvm-dwarfdump-22 whole.o"#;
    project.succeeds(stream, "\"half\"")
}

fn is_read_for_wasm(project: &Project) -> Result {
    let flags = "--target=wasm32-wasi -O2 -gdwarf-5 -gsplit-dwarf";
    let compile = format!(r#""$DS" cc --strict {flags} -c answer.c"#);
    let link = "wasm-ld-22 --no-entry --export=answer answer.o -o answer.wasm";
    let package = "llvm-dwp-22 answer.dwo -o package && llvm-dwarfdump-22 --verify answer.dwo";
    let lookup = "lldb-22 --no-lldbinit --batch -o 'image lookup -v -n answer' answer.wasm";
    project.succeeds(
        &format!("{compile} && {link} && {package} && {lookup}"),
        "\"half\"",
    )
}
