//! Checks `-fdebug-macro` and `-gembed-source`, in debuggers and against the objects of llc.

use std::collections::BTreeMap;

use libtest_mimic::Trial;

use super::{Project, trial};
use crate::expectation::expect_same_text;
use crate::process::CommandExt;
use crate::{Result, Suite};

/// A program with CRLF line ends, and with a macro in Latin-1.
const SOURCE: &[u8] = b"#include <errno.h>\r\n\
    #include <limits.h>\r\n\
    #include \"answer.h\"\r\n\
    #define WORD \"caf\xe9\"\r\n\
    int main(void) {\r\n\
    return WORD[3] == ENOENT; /* marked */\r\n\
    }\r\n";

const COMPILE: &str = r#""$DS" cc --strict -w latin.c"#;

/// Finished x86-64 code for any container, which lacks only its first two lines.
const OWN_CODE: &str = r#"
file0 = "gone.c" directory="/nowhere" text="int main(void) {}\n"
!unit = unit file=file0 language=29
!main = function name="main" file=file0 line=1 unit=!unit external
macros !unit {
  define "ANSWER" "42"
}
finished function @main() entity=!main {
b0:
  <c3> at 1:1
}
"#;

pub(super) fn tests(suite: &Suite) -> Vec<Trial> {
    vec![
        trial(suite, "preprocessor::llc", says_what_llc_does),
        trial(suite, "preprocessor::deleted_source", debugs_without_files),
        trial(suite, "preprocessor::containers", survives_other_linkers),
    ]
}

fn write_source(project: &Project) -> Result {
    let path = project.folder.path().join("latin.c");
    Ok(std::fs::write(path, SOURCE)?)
}

fn debugs_without_files(project: &Project) -> Result {
    write_source(project)?;
    let flags = "-g -fdebug-macro -gembed-source";
    let directly = format!("{COMPILE} {flags} -Og -o direct");
    let through_text = format!("{COMPILE} {flags} -S && clang-22 latin.s -o assembled");
    let split_flags = "-gsplit-dwarf -gno-pubnames";
    let split = format!("{COMPILE} {flags} {split_flags} -c && clang-22 latin.o -o split");
    let wide = format!("{COMPILE} {flags} -gdwarf64 -gz -o wide");
    for line in [
        &directly,
        &through_text,
        &split,
        &wide,
        "rm latin.c answer.h",
    ] {
        project.shell(line).run()?;
    }
    for program in ["direct", "assembled", "split", "wide"] {
        let lldb = format!("lldb-22 --batch --no-lldbinit {program} -o 'source list -n main'");
        project.succeeds(&lldb, "return WORD[3] == ENOENT; /* marked */")?;
        let print = "p/x WORD[3] + ENOENT & UCHAR_MAX";
        let gdb = format!("gdb -batch -nx {program} -ex 'list main' -ex '{print}'");
        project.succeeds(&gdb, "$1 = 0xeb")?;
    }
    Ok(())
}

fn survives_other_linkers(project: &Project) -> Result {
    let compile = |triple: &str, code: &str| {
        let text = format!("dsir 1\ntarget \"{triple}\"\n{code}");
        std::fs::write(project.folder.path().join("own.dsir"), text)?;
        project.shell(r#""$DS" own.dsir -o own.o"#).run()
    };
    let lists_source = |program: &str| {
        let lldb = format!("lldb-22 --batch --no-lldbinit {program} -o 'source list -n main'");
        project.succeeds(&lldb, "int main(void) {}")
    };

    compile("x86_64-pc-windows-gnu", OWN_CODE)?;
    let link = "ld.lld-22 -m i386pep --entry main own.o -o own.exe";
    let gdb = "gdb-multiarch -batch -nx own.exe -ex 'list main' -ex 'p ANSWER'";
    project.succeeds(&format!("{link} && {gdb}"), "$1 = 42")?;
    lists_source("own.exe")?;

    let link = "ld64.lld-22 -arch x86_64 -platform_version macos 12 12 own.o -o own";
    let dump = format!("{link} && dsymutil-22 own && llvm-dwarfdump-22 --debug-macro own.dSYM");
    compile("x86_64-apple-darwin", OWN_CODE)?;
    project.succeeds(&dump, "macro: ANSWER 42")?;
    lists_source("own")?;
    let without_text = OWN_CODE.replace(" text=", " ; text=");
    compile("x86_64-apple-darwin", &format!("dwarf 4{without_text}"))?;
    project.succeeds(&dump, "macro: ANSWER 42")
}

fn says_what_llc_does(project: &Project) -> Result {
    write_source(project)?;
    for options in [
        "-gdwarf-5 -gembed-source",
        "-gdwarf-4",
        "-gdwarf-5 -gembed-source --target=wasm32-wasi",
    ] {
        let front_end = format!("clang-22 -w -fdebug-macro {options} -S -emit-llvm latin.c");
        let backends = r#"llc-22 -filetype=obj latin.ll -o llc.o && "$DS" latin.ll -o ours.o"#;
        let verify = "llvm-dwarfdump-22 --verify ours.o";
        let line = format!("{front_end} && {backends} && {verify}");
        project.shell(&line).run()?;
        let theirs = outline(project, "llc.o")?;
        if !theirs.contains("ENOENT") || theirs.contains("marked") != options.contains("embed") {
            return Err(format!("with {options}, llc's object says:\n{theirs}").into());
        }
        let message = format!("with {options}, llc's object (<) and ours (>) differ");
        expect_same_text(&message, &theirs, &outline(project, "ours.o")?)?;
    }
    Ok(())
}

/// An object's directives, without their forms. Each file is shown by its name, checksum and text.
fn outline(project: &Project, object: &str) -> Result<String> {
    // The text of a macro is printed as it is, and `cat` spells out what is not ASCII.
    let dump = |section| format!("llvm-dwarfdump-22 --debug-{section} {object} | cat -v");
    let files = files_by_number(&project.shell(&dump("line")).run()?);
    let mut predefined = String::new();
    let mut others = String::new();
    for line in project.shell(&dump("macro")).run()?.lines() {
        let (opcode, operands) = line.split_once(" - ").unwrap_or((line, ""));
        let operands = operands.trim_end();
        let Some(kind) = ["define", "undef", "start_file", "end_file"]
            .into_iter()
            .find(|kind| opcode.contains(kind))
        else {
            continue;
        };
        if kind == "start_file" {
            let (line, number) = operands.split_once("filenum: ").ok_or("no file")?;
            let file = files.get(number).ok_or("a macro's file is not listed")?;
            others += &format!("{kind} {line}{file}\n");
        } else if operands.starts_with("lineno: 0 ") {
            predefined += &format!("{kind} {operands}\n");
        } else {
            others += &format!("{kind} {operands}\n");
        }
    }
    Ok(predefined + &others)
}

/// What a dump of one line table says of each file, apart from its folder.
fn files_by_number(dump: &str) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in dump.split("\nfile_names[").skip(1) {
        let (number, fields) = entry.split_once("]:").unwrap_or_default();
        let mut description = String::new();
        for field in fields.lines().map(str::trim) {
            if field.starts_with("name:") {
                description += field.rsplit(['/', '"']).nth(1).unwrap_or_default();
            } else if field.starts_with("md5_checksum:") || field.starts_with("source:") {
                description += field;
            }
        }
        files.insert(number.trim().to_owned(), description);
    }
    files
}
