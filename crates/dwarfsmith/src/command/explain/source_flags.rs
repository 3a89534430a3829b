//! Tells clang's flags from our own, where `explain` is given a source file.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Command};

use crate::Module;
use crate::command::arguments::Explain;
use crate::command::driver::command_line::{self, Argument, is_source};
use crate::command::files;

/// If the whole command line is `explain` with a source file, takes clang's flags out of it. Those
/// are the options that are not ours, and all that follows a `--` after the input.
pub(in crate::command) fn take_source_flags(words: &mut Vec<OsString>) -> Option<Vec<OsString>> {
    let [_, subcommand, rest @ ..] = &words[..] else {
        return None;
    };
    if subcommand != "explain" {
        return None;
    }
    let end = rest.iter().take_while(|word| *word != "--").count();
    let arguments = command_line::parse(&rest[..end]);
    let input = arguments.iter().find(|it| !it.starts_with("-"))?;
    let names_language = arguments.iter().any(|it| it.starts_with("-x"));
    if !names_language && !holds_source(Path::new(input.word)) {
        return None;
    }
    let (ours, clangs): (Vec<_>, Vec<_>) = arguments.into_iter().partition(is_ours);
    let mut flags = words_of(&clangs);
    flags.extend(rest.iter().skip(end + 1).cloned());
    let ours = words_of(&ours);
    words.splice(2.., ours);
    Some(flags)
}

/// IR is explained as IR whatever its file is called.
fn holds_source(path: &Path) -> bool {
    is_source(path) && !files::read(path).is_ok_and(|text| Module::parse(&text).is_ok())
}

fn is_ours(argument: &Argument) -> bool {
    let word = argument.word.to_string_lossy();
    let Some(option) = word.strip_prefix("--") else {
        return word == "-h" || !word.starts_with(['-', '@']);
    };
    let name = option.split('=').next();
    let command = Explain::augment_args(Command::new("explain"));
    option == "help" || command.get_arguments().any(|it| it.get_long() == name)
}

fn words_of(arguments: &[Argument]) -> Vec<OsString> {
    let words = arguments.iter().flat_map(Argument::words);
    words.map(OsString::from).collect()
}
