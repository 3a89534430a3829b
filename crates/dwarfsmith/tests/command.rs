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
    dwarfsmith::Module::parse(ANSWER).unwrap().write_object(&dwarfsmith::Options::default()).unwrap()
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
    assert!(dwarfsmith(folder.path(), &["größe.ll"]).status().unwrap().success());
    assert_eq!(fs::read(folder.path().join("größe.o")).unwrap(), object());
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_dash_is_a_standard_stream() {
    let folder = folder_with("answer.ll", ANSWER);
    let input = fs::File::open(folder.path().join("answer.ll")).unwrap();
    assert_eq!(dwarfsmith(folder.path(), &["-", "-o", "-"]).stdin(input).output().unwrap().stdout, object());
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let dsir = dwarfsmith::Module::parse(ANSWER)
        .unwrap()
        .print_after(dwarfsmith::Pass::Import, &dwarfsmith::Options::default())
        .unwrap();
    for text in [ANSWER, &dsir] {
        let folder = folder_with("answer", format!("\u{feff}{text}"));
        assert_eq!(dwarfsmith(folder.path(), &["answer", "-o", "-"]).output().unwrap().stdout, object());
    }
}

#[test]
fn an_error_in_a_crlf_file_names_its_path_and_line() {
    let folder = folder_with("größe.ll", ANSWER.replace("42", "%missing").replace('\n', "\r\n"));
    assert_refused(dwarfsmith(folder.path(), &["größe.ll"]).output().unwrap(), 1, "größe.ll:2:");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let folder = folder_with("answer.ll", ANSWER);
    let run = |arguments| dwarfsmith(folder.path(), arguments).output().unwrap();
    assert_refused(run(&["absent.ll"]), 1, "cannot read absent.ll");
    assert_refused(run(&["answer.ll", "-o", "absent/answer.o"]), 1, "cannot write absent/answer.o");
}

#[test]
fn a_wrong_option_lists_the_right_ones() {
    let folder = folder_with("answer.ll", ANSWER);
    assert_refused(
        dwarfsmith(folder.path(), &["answer.ll", "--print-after", "parse"]).output().unwrap(),
        2,
        "dead-code",
    );
}
