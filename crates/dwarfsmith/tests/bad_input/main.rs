//! Odd input goes through the whole pipeline, and gives an object or a located error.

mod attributes;
mod finds;
mod limits;

use dwarfsmith::{Error, Module, Options};

const DSIR: &str = "dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n";

fn compile(text: &str) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    options.verify = true;
    Module::parse(text)?.write_object(&options)
}

/// The error must hold `words`, and point at the `→` in the text.
#[track_caller]
fn assert_refused(marked: &str, words: &str) {
    let error = compile(&marked.replace('→', ""))
        .map(drop)
        .expect_err(marked);
    assert!(error.to_string().contains(words), "{marked}\ngave: {error}");
    assert_eq!(error.offset(), marked.find('→'), "{marked}\ngave: {error}");
}

#[test]
fn text_with_nothing_in_it_is_refused() {
    for text in ["→", "→ \r\n\t", "→\u{feff}", "→; ModuleID = 'a.c'\n"] {
        assert_refused(text, "empty");
    }
}

#[test]
fn a_bare_carriage_return_hides_no_code() {
    assert_refused("; a comment→\r@x = global i8 1\r", "bare CR");
    assert_refused(&format!("{DSIR}; a comment→\rdata @x\n"), "bare CR");
    assert_eq!(
        compile("; a comment\r\r\n@x = global i8 1\r").unwrap(),
        compile("@x = global i8 1").unwrap()
    );
}

#[test]
fn a_file_that_has_lost_its_attributes_is_refused() {
    assert_refused("declare i32 @setjmp(ptr) →#0", "cut short");
}

#[test]
fn faults_outside_functions_are_located() {
    assert_refused(
        "@a = global i8 0\n→@b = common global i8 1",
        "common data is zero",
    );
    assert_refused(
        "@a = global i8 0\n→declare internal void @f()",
        "is not defined",
    );
    assert_refused(
        "@a = external global i8\n→@b = alias i8, ptr @a",
        "is an alias of `a`",
    );
    assert_refused(
        "!0 = !DIFile(filename: \"a\")\n!1 = →!DIBasicType(name: \"\\00\")",
        "zero byte",
    );
    assert_refused(&format!("{DSIR}data →@d align=3"), "not a power of two");
    assert_refused(
        &format!("{DSIR}!a = base\n→!b = block"),
        "must stand in a function",
    );
}
