//! How the command treats its files and streams.

#[cfg(target_os = "linux")]
mod surroundings;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};

use dwarfsmith::{Module, Options, Pass};
use tempfile::TempDir;

const ANSWER: &str = "define i32 @answer() {\n  ret i32 42\n}\n";

/// The exit statuses for input that cannot be compiled, and for a wrong option.
const BAD_INPUT: i32 = 1;
const BAD_USAGE: i32 = 2;

/// A temporary folder in which the command runs.
struct Folder(TempDir);

impl Folder {
    fn with_file(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path(name), contents).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dwarfsmith"));
        command.current_dir(&self.0).args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }
}

/// The object that the library makes of [`ANSWER`].
fn answer_object() -> Vec<u8> {
    let module = Module::parse(ANSWER).unwrap();
    module.write_object(&Options::default()).unwrap()
}

#[track_caller]
fn assert_contains(message: &str, words: &str) {
    assert!(message.contains(words), "{message}");
}

/// Asserts that the command failed with this status, and returns its message.
#[track_caller]
fn failure_message(output: Output, status: i32) -> String {
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{message}");
    message
}

#[track_caller]
fn assert_fails(output: Output, status: i32, words: &str) {
    assert_contains(&failure_message(output, status), words);
}

/// Asserts that an input is refused and leaves an old output as it was, and returns the message.
#[track_caller]
fn refusal(name: &str, contents: impl AsRef<[u8]>) -> String {
    let folder = Folder::with_file(name, contents);
    fs::write(folder.path("out"), "old").unwrap();
    let message = failure_message(folder.run(&[name, "-o", "out"]), BAD_INPUT);
    assert_eq!(folder.read("out"), b"old");
    message
}

#[test]
fn the_object_is_named_after_the_input_and_nothing_else_is_left() {
    let folder = Folder::with_file("größe.ll", ANSWER);
    assert!(folder.run(&["größe.ll"]).status.success());
    assert_eq!(folder.read("größe.o"), answer_object());
    assert_eq!(folder.file_count(), 2);
}

#[test]
fn a_dash_is_a_standard_stream() {
    let folder = Folder::with_file("answer.ll", ANSWER);
    let input = File::open(folder.path("answer.ll")).unwrap();
    let mut command = folder.command(&["-", "-o", "-"]);
    let output = command.stdin(input).output().unwrap();
    assert_eq!(output.stdout, answer_object());
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let module = Module::parse(ANSWER).unwrap();
    let options = Options::default();
    let dsir = module.print_after(Pass::Import, &options).unwrap();
    for text in [ANSWER, &dsir] {
        let folder = Folder::with_file("answer", format!("\u{feff}{text}"));
        let output = folder.run(&["answer", "-o", "-"]);
        assert_eq!(output.stdout, answer_object());
    }
}

#[test]
fn an_error_in_a_crlf_file_names_its_path_and_line() {
    let text = ANSWER.replace("42", "%missing").replace('\n', "\r\n");
    let folder = Folder::with_file("größe.ll", text);
    assert_fails(folder.run(&["größe.ll"]), BAD_INPUT, "größe.ll:2:");
    assert_eq!(folder.file_count(), 1);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let folder = Folder::with_file("answer.ll", ANSWER);
    assert_fails(folder.run(&["."]), BAD_INPUT, "cannot read .");
    assert_fails(folder.run(&["-"]), BAD_INPUT, "<stdin>:1:1");
    let no_input = folder.run(&["absent.ll"]);
    assert_fails(no_input, BAD_INPUT, "cannot read absent.ll");
    let no_folder = folder.run(&["answer.ll", "-o", "absent/answer.o"]);
    assert_fails(no_folder, BAD_INPUT, "cannot write absent/answer.o");
}

#[test]
fn a_binary_file_gets_the_command_to_run() {
    let bitcode = refusal("a.bc", b"BC\xc0\xde5\x14\0\0");
    assert_contains(&bitcode, "`llvm-dis a.bc -o");
    let object = refusal("a.ll", answer_object());
    assert_contains(&object, "Link it with `cc`");
    let archive = refusal("a.a", "!<arch>\n/  0");
    assert_contains(&archive, "`ar x a.a`");
}

#[test]
fn a_source_file_gets_the_command_to_run() {
    let c = refusal("a.c", "// a \" quote\nint x;");
    assert_contains(&c, "`clang -O2 -g -S -emit-llvm a.c`");
    let cxx = refusal("a.cc", "namespace a {}");
    assert_contains(&cxx, "`clang++ -O2 -g -S -emit-llvm a.cc`");
    let rust = refusal("a.rs", "fn main() {}");
    assert_contains(&rust, "`rustc -O -g --emit=llvm-ir a.rs`");
    let assembly = refusal("a.s", "\t.text\n");
    assert_contains(&assembly, "`cc -c a.s`");
}

#[test]
fn the_contents_count_for_more_than_the_name() {
    let c = refusal("a.ll", "/* a */\n#include <stdio.h>\n");
    assert_contains(&c, "is C source");
    let assembly = refusal("a.ll", "\t.file \"a.c\"\n");
    assert_contains(&assembly, "add `-emit-llvm`");
    // `clang -S -emit-llvm -o a.s` writes IR under such a name.
    let ir = refusal("a.s", ANSWER.replace("42", "%missing"));
    assert_contains(&ir, "a.s:2:11");
}

#[test]
fn utf16_is_recognised_with_or_without_a_byte_order_mark() {
    let utf16: Vec<u8> = ANSWER.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let without_mark = refusal("a.ll", &utf16);
    assert_contains(&without_mark, "`iconv -f UTF-16 -t UTF-8 a.ll`");
    let with_mark = refusal("a.ll", [b"\xff\xfe", &utf16[..]].concat());
    assert_contains(&with_mark, "is UTF-16");
}

#[test]
fn a_byte_that_is_not_utf8_is_located() {
    let message = refusal("a.ll", [ANSWER.as_bytes(), b"; gr\xf6\xdfe"].concat());
    assert_contains(&message, "not UTF-8");
    assert_contains(&message, "a.ll:4:5");
}

#[test]
fn a_message_is_short_and_has_no_terminal_controls() {
    let long_name = "x".repeat(100_000);
    let controls = "\x1b[2J\u{9b}\x07\u{202e}";
    let text = format!("@{long_name} = global ptr @\"{controls}\\0D{long_name}\"");
    let message = refusal("a\x1b[2J.ll", text);
    assert_contains(&message, ".ll:1:100016");
    assert_contains(&message, "is not declared");
    assert!(message.len() < 3_000, "{message:?}");
    let has_controls = message.contains(['\x1b', '\u{9b}', '\x07', '\u{202e}', '\r']);
    assert!(!has_controls, "{message:?}");
}

#[test]
fn the_input_is_never_replaced() {
    let folder = Folder::with_file("answer.o", ANSWER);
    let output = folder.run(&["answer.o"]);
    assert_fails(output, BAD_INPUT, "would replace the input");
    assert_eq!(folder.read("answer.o"), ANSWER.as_bytes());
}

#[test]
fn a_wrong_option_lists_the_right_ones() {
    let folder = Folder::with_file("answer.ll", ANSWER);
    let output = folder.run(&["answer.ll", "--print-after", "parse"]);
    assert_fails(output, BAD_USAGE, "dead-code");
}

#[test]
fn a_warning_names_its_lines_in_the_input_and_the_source() {
    let text = r#"declare void @g() "dontcall-warn"="rather not"
define void @f() !dbg !2 {
  call void @g(), !dbg !3
  ret void
}
!llvm.dbg.cu = !{!0}
!0 = distinct !DICompileUnit(file: !1)
!1 = !DIFile(filename: "gr\C3\B6b.c")
!2 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!3 = !DILocation(line: 7, column: 5, scope: !2)"#;
    let message = failure_message(Folder::with_file("a.ll", text).run(&["a.ll"]), 0);
    assert_contains(&message, "`warning` attribute: rather not");
    assert_contains(&message, "a.ll:3:3");
    assert_contains(&message, "gröb.c:7:5");
}
