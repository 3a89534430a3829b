//! How the command treats its files and streams.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const ANSWER: &str = "define i32 @answer() {\n  ret i32 42\n}\n";

fn folder_with(name: &str, contents: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), contents).unwrap();
    folder
}

fn dwarfsmith(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dwarfsmith"));
    command.current_dir(folder).args(arguments);
    command
}

fn object() -> Vec<u8> {
    dwarfsmith::Module::parse(ANSWER)
        .unwrap()
        .write_object(&dwarfsmith::Options::default())
        .unwrap()
}

#[track_caller]
fn assert_refused(output: Output, status: i32, cause: &str) {
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(message.contains(cause), "{message}");
}

#[test]
fn the_object_is_named_after_the_input_and_nothing_else_is_left() {
    let folder = folder_with("größe.ll", ANSWER);
    assert!(
        dwarfsmith(folder.path(), &["größe.ll"])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(fs::read(folder.path().join("größe.o")).unwrap(), object());
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_dash_is_a_standard_stream() {
    let folder = folder_with("answer.ll", ANSWER);
    let input = fs::File::open(folder.path().join("answer.ll")).unwrap();
    assert_eq!(
        dwarfsmith(folder.path(), &["-", "-o", "-"])
            .stdin(input)
            .output()
            .unwrap()
            .stdout,
        object()
    );
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let dsir = dwarfsmith::Module::parse(ANSWER)
        .unwrap()
        .print_after(dwarfsmith::Pass::Import, &dwarfsmith::Options::default())
        .unwrap();
    for text in [ANSWER, &dsir] {
        let folder = folder_with("answer", format!("\u{feff}{text}"));
        assert_eq!(
            dwarfsmith(folder.path(), &["answer", "-o", "-"])
                .output()
                .unwrap()
                .stdout,
            object()
        );
    }
}

#[test]
fn an_error_in_a_crlf_file_names_its_path_and_line() {
    let folder = folder_with(
        "größe.ll",
        ANSWER.replace("42", "%missing").replace('\n', "\r\n"),
    );
    assert_refused(
        dwarfsmith(folder.path(), &["größe.ll"]).output().unwrap(),
        1,
        "größe.ll:2:",
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let folder = folder_with("answer.ll", ANSWER);
    let run = |arguments| dwarfsmith(folder.path(), arguments).output().unwrap();
    assert_refused(run(&["."]), 1, "cannot read .");
    assert_refused(run(&["-"]), 1, "<stdin>:1:1");
    assert_refused(run(&["absent.ll"]), 1, "cannot read absent.ll");
    assert_refused(
        run(&["answer.ll", "-o", "absent/answer.o"]),
        1,
        "cannot write absent/answer.o",
    );
}

/// The message for an input that is refused, and that leaves the old output as it was.
#[track_caller]
fn refusal(name: &str, contents: impl AsRef<[u8]>) -> String {
    let folder = folder_with(name, contents);
    fs::write(folder.path().join("out"), "old").unwrap();
    let output = dwarfsmith(folder.path(), &[name, "-o", "out"])
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"old");
    message
}

#[test]
fn a_file_of_another_kind_gets_the_command_to_run() {
    let wide: Vec<u8> = ANSWER.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &[u8], &str); 11] = [
        ("a.bc", b"BC\xc0\xde5\x14\0\0", "`llvm-dis a.bc -o"),
        ("a.ll", &object(), "Link it with `cc`"),
        ("a.a", b"!<arch>\n/  0", "`ar x a.a`"),
        (
            "a.c",
            b"// a \" quote\nint x;",
            "`clang -O2 -g -S -emit-llvm a.c`",
        ),
        (
            "a.cc",
            b"namespace a {}",
            "`clang++ -O2 -g -S -emit-llvm a.cc`",
        ),
        ("a.rs", b"fn main() {}", "`rustc -O -g --emit=llvm-ir a.rs`"),
        ("a.s", b"\t.text\n", "`cc -c a.s`"),
        ("a.ll", b"/* a */\n#include <stdio.h>\n", "is C source"),
        ("a.ll", b"\t.file \"a.c\"\n", "add `-emit-llvm`"),
        ("a.ll", &wide, "`iconv -f UTF-16 -t UTF-8 a.ll`"),
        ("a.ll", &[b"\xff\xfe", &wide[..]].concat(), "is UTF-16"),
    ];
    for (name, contents, advice) in cases {
        let message = refusal(name, contents);
        assert!(message.contains(advice), "{message}");
    }
    // `clang -S -emit-llvm -o a.s` writes IR under such a name.
    assert!(refusal("a.s", ANSWER.replace("42", "%missing")).contains("a.s:2:11"));
}

#[test]
fn a_byte_that_is_not_utf8_is_located() {
    let message = refusal("a.ll", [ANSWER.as_bytes(), b"; gr\xf6\xdfe"].concat());
    assert!(
        message.contains("not UTF-8") && message.contains("a.ll:4:5"),
        "{message}"
    );
}

#[test]
fn a_message_is_short_and_cannot_drive_a_terminal() {
    let (long, controls) = ("x".repeat(100_000), "\x1b[2J\u{9b}\x07\u{202e}");
    let message = refusal(
        "a\x1b[2J.ll",
        format!("@{long} = global ptr @\"{controls}\\0D{long}\""),
    );
    assert!(
        message.contains(".ll:1:100016") && message.contains("is not declared"),
        "{message}"
    );
    assert!(
        message.len() < 3_000 && !message.contains(['\x1b', '\u{9b}', '\x07', '\u{202e}', '\r']),
        "{message:?}"
    );
}

#[test]
fn the_input_is_never_replaced() {
    let folder = folder_with("answer.o", ANSWER);
    assert_refused(
        dwarfsmith(folder.path(), &["answer.o"]).output().unwrap(),
        1,
        "would replace the input",
    );
    assert_eq!(
        fs::read_to_string(folder.path().join("answer.o")).unwrap(),
        ANSWER
    );
}

#[test]
fn a_wrong_option_lists_the_right_ones() {
    let folder = folder_with("answer.ll", ANSWER);
    assert_refused(
        dwarfsmith(folder.path(), &["answer.ll", "--print-after", "parse"])
            .output()
            .unwrap(),
        2,
        "dead-code",
    );
}
