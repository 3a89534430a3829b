//! The little that we read of clang's own command line, before clang has parsed it.
//!
//! A response file, a configuration file or a wrapper may add to what is seen here. So an answer is
//! only a guess, which the caller has to check against the job if the object depends on it.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;

/// The common options whose value is the next word.
const TAKING_NEXT_WORD: &str = "
    -arch -B --config -D -F -I -idirafter -imacros -include -include-pch -iprefix -iquote -isysroot
    -isystem -iwithprefix -iwithprefixbefore -L -l -MF -MJ -mllvm -MQ -MT -o --param -resource-dir
    --serialize-diagnostics --sysroot -target -U -x -Xassembler -Xclang -Xlinker -Xpreprocessor";

/// The extensions of C and C++ sources.
const SOURCE_EXTENSIONS: [&str; 8] = ["c", "i", "C", "c++", "cc", "cpp", "cxx", "ii"];

/// An option with its value, or an input.
pub(in crate::command) struct Argument<'a> {
    pub(in crate::command) word: &'a OsStr,
    /// The next word, if that is the option's value.
    pub(in crate::command) value: Option<&'a OsStr>,
}

impl<'a> Argument<'a> {
    pub(in crate::command) fn starts_with(&self, prefix: &str) -> bool {
        starts_with(self.word, prefix)
    }

    /// Whether the command line ends before the option's value. A word that we add would become it.
    pub(super) fn lacks_value(&self) -> bool {
        takes_next_word(self.word) && self.value.is_none()
    }

    pub(in crate::command) fn words(&self) -> impl Iterator<Item = &'a OsStr> + use<'a> {
        [self.word].into_iter().chain(self.value)
    }
}

pub(in crate::command) fn parse(words: &[OsString]) -> Vec<Argument<'_>> {
    let mut words = words.iter().map(OsString::as_os_str);
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        let value = if takes_next_word(word) {
            words.next()
        } else {
            None
        };
        arguments.push(Argument { word, value });
    }
    arguments
}

fn takes_next_word(word: &OsStr) -> bool {
    let mut options = TAKING_NEXT_WORD.split_ascii_whitespace();
    options.any(|option| word == option)
}

/// Whether a file's name says that it holds C or C++.
pub(in crate::command) fn is_source(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    SOURCE_EXTENSIONS.iter().any(|known| extension == *known)
}

pub(super) fn starts_with(word: &OsStr, prefix: &str) -> bool {
    word.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// Whether clang would choose to colour its messages, if it wrote to our standard error itself.
pub(super) fn detects_colour(words: &[OsString]) -> bool {
    let is_about_colour = |word: &&OsString| {
        let name = word.to_string_lossy().replacen("-fno-", "-f", 1);
        name == "-fcolor-diagnostics" || name.starts_with("-fdiagnostics-color")
    };
    let choice = words.iter().rfind(is_about_colour);
    choice.is_none_or(|word| word == "-fdiagnostics-color=auto")
        && io::stderr().is_terminal()
        && anstyle_query::term_supports_color()
        && !anstyle_query::no_color()
}
