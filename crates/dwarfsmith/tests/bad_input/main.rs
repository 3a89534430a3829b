//! Odd input goes through the whole pipeline, and gives either an object or a located error.
//!
//! In the inputs of these tests, `→` marks the place at which the error has to point.

mod assembler;
mod attributes;
mod guarantees;
mod instructions;
mod limits;
mod macho;
mod macros;
mod metadata;
mod regressions;

use dwarfsmith::{Error, Module, Options};

/// The two lines that begin a `.dsir` module.
const DSIR_HEADER: &str = "dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n";

fn compile(text: &str) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    options.verify = true;
    Module::parse(text)?.write_object(&options)
}

/// The object for text that has to compile.
#[track_caller]
fn object(text: &str) -> Vec<u8> {
    compile(text).unwrap()
}

/// Whether an object has this string, for example as the name of a symbol or a type.
fn contains(object: &[u8], string: &str) -> bool {
    let mut windows = object.windows(string.len());
    windows.any(|bytes| bytes == string.as_bytes())
}

/// Asserts that the text is refused with an error that has these words, and points at the `→`.
#[track_caller]
fn assert_refused(marked: &str, words: &str) {
    let Err(error) = compile(&marked.replace('→', "")) else {
        panic!("{marked}\nwas accepted");
    };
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
    assert_refused(&format!("{DSIR_HEADER}; a comment→\rdata @x\n"), "bare CR");

    // One that has no code after it on its line is harmless.
    let with_stray_returns = object("; a comment\r\r\n@x = global i8 1\r");
    assert_eq!(with_stray_returns, object("@x = global i8 1"));
}

#[test]
fn a_file_that_has_lost_its_attributes_is_refused() {
    assert_refused("declare i32 @setjmp(ptr) →#0", "cut short");
}

#[test]
fn errors_outside_functions_are_located() {
    let common = "@a = global i8 0\n→@b = common global i8 1";
    assert_refused(common, "common data is zero");
    let undefined = "@a = global i8 0\n→declare internal void @f()";
    assert_refused(undefined, "is not defined");
    let alias = "@a = external global i8\n→@b = alias i8, ptr @a";
    assert_refused(alias, "is an alias of `a`");
    let name = "!0 = !DIFile(filename: \"a\")\n!1 = →!DIBasicType(name: \"\\00\")";
    assert_refused(name, "zero byte");
    let alignment = format!("{DSIR_HEADER}data →@d align=3");
    assert_refused(&alignment, "not a power of two");
    let block = format!("{DSIR_HEADER}!a = base\n→!b = block");
    assert_refused(&block, "must stand in a function");
}
