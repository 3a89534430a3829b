//! Checks that what release 1b2862d promised still holds: its API, its command line and its `.dsir`
//! files. `fixtures/release-1b2862d/README.md` describes the frozen files that these tests read.
//!
//! The `.dsir` files and the client programs there are ordinary fixtures too, so their own
//! directives compile, run and debug them.
//!
//! Invariant: nothing here is ever blessed. When one of these tests fails, the compiler is wrong.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::api::{PUBLIC_CRATES, snapshot_path};
use crate::expectation::expect_same_text;
use crate::fixture::{Fixture, Language};
use crate::process::CommandExt;
use crate::{Result, Suite, root};

const RELEASE: &str = "release-1b2862d";

fn frozen_folder() -> PathBuf {
    root().join("fixtures").join(RELEASE)
}

/// One test for each public crate, that its `api.txt` still has all that the release's had.
pub(crate) fn api_tests() -> [Trial; 2] {
    PUBLIC_CRATES.map(|name| Trial::test(format!("{RELEASE}/api::{name}"), || check_api(name)))
}

fn check_api(crate_name: &str) -> Result {
    let frozen = frozen_folder().join(format!("api/{crate_name}.txt"));
    let released = std::fs::read_to_string(frozen)?;
    let current = std::fs::read_to_string(snapshot_path(crate_name))?;
    let lost = lost_api(&released, &current);
    if !lost.is_empty() {
        return Err(format!("the API has lost:\n{}", lost.join("\n")).into());
    }
    Ok(())
}

/// What the `released` snapshot promises and the `current` one does not.
fn lost_api(released: &str, current: &str) -> Vec<String> {
    let released = api_facts(released);
    let current = api_facts(current);
    released.difference(&current).cloned().collect()
}

/// Splits an `api.txt` into facts that each stand alone, so that adding to an API loses none.
///
/// A method is paired with its `impl`. A `#[non_exhaustive]` type may grow, so each of its variants
/// or fields is a fact. Any other declaration is a fact as a whole.
fn api_facts(snapshot: &str) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    let mut enclosing_impl = "";
    for line in snapshot.lines() {
        if let Some(method) = line.strip_prefix("    ") {
            facts.insert(format!("{enclosing_impl} {{ {method} }}"));
        } else if line.starts_with("#[non_exhaustive]")
            && let Some((head, body)) = line.split_once(" {")
        {
            for member in members(body) {
                facts.insert(format!("{head} {{ {member} }}"));
            }
        } else {
            enclosing_impl = line;
            facts.insert(line.to_owned());
        }
    }
    facts
}

/// The public variants or fields in the body of a declaration, each of which ends with a comma.
fn members(body: &str) -> Vec<&str> {
    let mut members = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (index, character) in body.char_indices() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            ',' if depth == 0 => {
                members.push(body[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
    }
    members
}

/// The test that runs `commands.sh`, which tries each flag and subcommand and checks its effect.
pub(crate) fn commands_test(suite: &Suite) -> Trial {
    let compiler = suite.compiler.clone();
    Trial::test(format!("{RELEASE}/commands.sh"), move || {
        let scratch = tempfile::tempdir()?;
        let mut shell = Command::new("sh");
        shell.arg(frozen_folder().join("commands.sh"));
        shell.current_dir(&scratch);
        shell.env("DS", compiler);
        shell.env("DWARFSMITH_CLANG", "clang-22");
        shell.env("DWARFDUMP", "llvm-dwarfdump-22");
        shell.env("OBJDUMP", "llvm-objdump-22");
        shell.run()?;
        Ok(())
    })
}

/// For a frozen `.dsir` fixture, the test that all of it is read: it must print back as it did in
/// the release. Other fixtures have no such test.
pub(crate) fn text_test(suite: &Suite, fixture: &Fixture) -> Option<Trial> {
    if !fixture.path.starts_with(frozen_folder()) || fixture.language() != Language::Dsir {
        return None;
    }
    let compiler = suite.compiler.clone();
    let path = fixture.path.clone();
    let name = format!("{}::prints_back", fixture.name);
    Some(Trial::test(name, move || check_text(&compiler, &path)))
}

fn check_text(compiler: &Path, input: &Path) -> Result {
    let released = std::fs::read_to_string(input.with_extension("printed"))?;
    let mut print = Command::new(compiler);
    print.arg(input).args(["--print-after", "import"]);
    let current = print.run()?;

    let source = std::fs::read_to_string(input)?;
    let released = without_added_declarations(&released, &source);
    let current = without_added_declarations(&current, &source);
    let message = "the release (<) and this build (>) read the file differently";
    expect_same_text(message, &released, &current)
}

/// Drops the declarations of functions that the source never names. For Wasm the compiler declares
/// every runtime function that it might call, and that list is free to change.
fn without_added_declarations(printed: &str, source: &str) -> String {
    let mut text = String::new();
    for line in printed.lines() {
        let declaration = line.strip_prefix("declare function ");
        let symbol = declaration.and_then(|rest| rest.split(' ').next());
        if symbol.is_none_or(|symbol| source.contains(symbol)) {
            text.extend([line, "\n"]);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED: &str = "\
#[non_exhaustive]pub enum Place { Frame(i64), Memory(u8, i64), }
pub enum Sign { Plus, Minus, }
impl Reader
    pub fn new() -> Self
impl Writer
    pub fn new() -> Self
";

    #[test]
    fn an_api_may_grow() {
        let grown = RELEASED.replace("Frame(i64),", "Frame(i64), Constant(u64),");
        let grown = grown + "    pub fn flush(&mut self)\n";
        assert!(lost_api(RELEASED, &grown).is_empty());
    }

    #[test]
    fn a_changed_variant_is_lost() {
        let changed = RELEASED.replace("u8", "u16");
        let expected = "#[non_exhaustive]pub enum Place { Memory(u8, i64) }";
        assert_eq!(lost_api(RELEASED, &changed), [expected]);
    }

    #[test]
    fn an_exhaustive_enum_may_not_grow() {
        let grown = RELEASED.replace("Minus,", "Minus, Zero,");
        let expected = "pub enum Sign { Plus, Minus, }";
        assert_eq!(lost_api(RELEASED, &grown), [expected]);
    }

    #[test]
    fn a_method_of_another_type_does_not_stand_in() {
        let changed = RELEASED.replacen("fn new", "fn open", 1);
        let expected = "impl Reader { pub fn new() -> Self }";
        assert_eq!(lost_api(RELEASED, &changed), [expected]);
    }
}
