//! Checks that `-S` and `-save-temps` write our own code, or else say that they do not.

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::process::CommandExt;
use crate::{Result, Suite};

const AARCH64: &str = "--target=aarch64-linux-gnu";

/// What `sections.cc` prints.
const OUTPUT: &str = "start caught 6, a \"quoted\" word, 0";

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "assembly_text::same_program", assembles_alike),
        trial(suite, "assembly_text::left_to_clang", names_clangs_code),
        trial(suite, "assembly_text::save_temps", saves_temps),
    ]
}

/// The programs from the object and from the text have the same bytes in every section, the debug
/// information included. Only their symbol tables are in another order.
fn assembles_alike(project: &Project) -> Result {
    let qemu = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
    // GNU as would move `.text` and `.data` to the front.
    let separate = "-Og -g -fcf-protection -ffunction-sections -fdata-sections";
    for (target, options, assembler, runner) in [
        ("", "-O2 -g -fPIC", "clang-22 -c", ""),
        ("", separate, "as --fatal-warnings", ""),
        (AARCH64, "-O2 -g -fPIC", "clang-22 -c", qemu),
    ] {
        let compile = format!(r#""$DS" c++ --strict {target} {options} sections.cc"#);
        let assemble = format!("{assembler} {target} sections.s -o assembled.o");
        let line = format!("{compile} -c && {compile} -S && {assemble}");
        project.shell(&line).run()?;
        for object in ["sections", "assembled"] {
            let link = format!("clang++-22 {target} -fuse-ld=lld -Wl,--build-id=none {object}.o");
            let dump = "llvm-objdump-22 --full-contents a.out";
            let without_symbols = r"sed '/section .symtab/,$d'";
            let line = format!("{link} && {dump} | {without_symbols} > {object}.txt");
            project.succeeds(&format!("{line} && {runner} ./a.out"), OUTPUT)?;
        }
        project.succeeds("diff sections.txt assembled.txt", "")?;
    }
    Ok(())
}

fn names_clangs_code(project: &Project) -> Result {
    for options in ["--target=wasm32", "-mcmodel=large"] {
        let arguments = format!("{options} -S answer.c");
        let both = format!(r#""$DS" cc {arguments} && clang-22 {arguments} -o - | cmp - answer.s"#);
        project.succeeds(&both, "warning: answer.c is left to clang")?;
        project.fails(&format!(r#""$DS" cc --strict {arguments}"#), "answer.c: ")?;
    }
    let ir = r#""$DS" cc --strict -S -emit-llvm answer.c -o -"#;
    project.succeeds(ir, "@answer(")
}

fn saves_temps(project: &Project) -> Result {
    for options in ["-O2 -g", &format!("-Og {AARCH64}")] {
        let compile = format!(r#""$DS" cc --strict {options} -c answer.c"#);
        let saving = format!("mkdir -p out && {compile} -save-temps=obj -o out/answer.o");
        let line = format!("{saving} && {compile} && cmp answer.o out/answer.o && echo out/*");
        let files = "out/answer.bc out/answer.i out/answer.o out/answer.s";
        project.succeeds(&line, files)?;
        project.succeeds("cat out/answer.s && rm -r out", "dwarfsmith")?;
    }
    let build = r#""$DS" c++ --strict -save-temps -O2 -g main.cc -xc answer.c -xnone seven.S"#;
    let files = "main.ii main.s main.o answer.i answer.s seven.s seven.o";
    project.shell(&format!("{build} && ls {files}")).run()?;
    project.check_program("./a.out")?;

    // The preprocessed source is there to look at after an error.
    let bad_source = r#"echo oops > bad.c; "$DS" cc -save-temps -c bad.c || cat bad.i"#;
    project.succeeds(bad_source, "generated.\n# 1 \"bad.c\"")
}
