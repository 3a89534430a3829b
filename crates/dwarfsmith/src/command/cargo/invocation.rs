//! Reads rustc's command line.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// rustc's options that take no value. All others take one.
const SWITCHES: &[&str] = &[
    "--help",
    "--test",
    "--verbose",
    "--version",
    "-V",
    "-h",
    "-v",
];

/// How many of the words name rustc, or `None` if they are not a command of rustc's. They are two
/// if cargo has put `RUSTC_WORKSPACE_WRAPPER` first, as clippy has it do.
pub(super) fn rustc_word_count(words: &[OsString]) -> Option<usize> {
    let configured = ["RUSTC", "CARGO_BUILD_RUSTC"].map(env::var_os);
    let is_rustc = |word: &OsString| {
        let name = Path::new(word).file_name().and_then(OsStr::to_str);
        name.is_some_and(|name| name == "rustc" || name.starts_with("rustc-"))
            || configured.iter().flatten().any(|rustc| rustc == word)
    };
    let index = words.iter().take(2).rposition(is_rustc)?;
    Some(index + 1)
}

/// One command of rustc's.
pub(super) struct Invocation {
    /// The words that name rustc.
    program: Vec<OsString>,
    pub(super) arguments: Vec<OsString>,
    /// Each option with its value, in order. `-C` options are named as in `-Copt-level`.
    options: Vec<(String, String)>,
    pub(super) inputs: Vec<String>,
}

impl Invocation {
    pub(super) fn new(words: &[OsString]) -> Self {
        let (program, arguments) = words.split_at(rustc_word_count(words).unwrap_or(1));
        let mut invocation = Self {
            program: program.to_vec(),
            arguments: arguments.to_vec(),
            options: Vec::new(),
            inputs: Vec::new(),
        };
        let mut words = arguments.iter().flat_map(|word| expand(word));
        while let Some(word) = words.next() {
            invocation.read_word(word, &mut words);
        }
        invocation
    }

    fn read_word(&mut self, word: String, rest: &mut impl Iterator<Item = String>) {
        if word == "-" || !word.starts_with('-') {
            return self.inputs.push(word);
        }
        let (name, attached) = match word.as_str() {
            "-O" => ("-C", Some("opt-level=3")),
            "-g" => ("-C", Some("debuginfo=2")),
            switch if SWITCHES.contains(&switch) => (switch, Some("")),
            long if long.starts_with("--") => match long.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (long, None),
            },
            short => {
                let (name, value) = short.split_at(short.ceil_char_boundary(2));
                (name, Some(value).filter(|value| !value.is_empty()))
            }
        };
        let value = attached.map(String::from).or_else(|| rest.next());
        let value = value.unwrap_or_default();
        if name == "-C" || name == "--codegen" {
            let (name, value) = value.split_once('=').unwrap_or((&value, ""));
            let name = format!("-C{}", name.replace('_', "-"));
            self.options.push((name, value.into()));
        } else {
            self.options.push((name.into(), value));
        }
    }

    /// The command that runs rustc without arguments.
    pub(super) fn rustc(&self) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]);
        command
    }

    /// The command as it was given.
    pub(super) fn command(&self) -> Command {
        let mut command = self.rustc();
        command.args(&self.arguments);
        command
    }

    /// Each value that an option is given.
    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.options.iter().filter(move |(it, _)| it == name);
        named.map(|(_, value)| value.as_str())
    }

    /// The last value that an option is given, which is the one that counts.
    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// Whether an option is given, and is not turned off.
    pub(super) fn is_on(&self, name: &str) -> bool {
        let is_off = |value| matches!(value, "0" | "false" | "n" | "no" | "none" | "off");
        self.value(name).is_some_and(|value| !is_off(value))
    }

    /// All the items of an option that takes a list, and may be repeated.
    pub(super) fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values(name).flat_map(|list| list.split(','))
    }
}

/// The words that an argument stands for. `@FILE` has one on each line. If rustc could not read
/// that, it will say so.
fn expand(word: &OsStr) -> Vec<String> {
    let word = word.to_string_lossy();
    match word.strip_prefix('@').map(fs::read_to_string) {
        Some(Ok(text)) => text.lines().map(String::from).collect(),
        _ => vec![word.into_owned()],
    }
}
