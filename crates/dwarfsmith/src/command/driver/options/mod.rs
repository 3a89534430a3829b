//! Decides whether we can do all that the options of a job of clang's front end ask.
//!
//! Invariant: an option is accepted only if it is in one of the [`lists`]. Any other might change
//! the object in a way that only clang's backend knows.

mod lists;

use super::command_line::starts_with;
use super::jobs::Job;
use super::unoptimised::DebugLevel;

/// What users call the options that clang's driver spells differently for its front end. Each entry
/// begins with a pattern, as in the lists. A message names these first, because one of them may
/// bring other options along.
const USERS_NAMES: &[(&str, &str)] = &[
    ("-flto*", "link-time optimisation (`-flto`)"),
    ("-save-temps*", "`-save-temps` in a response file"),
    ("-no-integrated-as", "`-fno-integrated-as`"),
    ("-split-dwarf-file=", "split DWARF (`-gsplit-dwarf`)"),
    ("--compress-debug-sections*", "compressed DWARF (`-gz`)"),
    ("-debug-info-macro", "`-fdebug-macro`"),
    ("-dwarf-version=2", "`-gdwarf-2`"),
    ("-dwarf-version=3", "`-gdwarf-3`"),
    ("-mllvm=-generate-type-units", "`-fdebug-types-section`"),
    ("-exception-model=sjlj", "`-fsjlj-exceptions`"),
    ("-exception-model=wasm", "`-fwasm-exceptions`"),
    (
        "-mllvm=-x86-branches-within-32B-boundaries",
        "`-mbranches-within-32B-boundaries`",
    ),
];

impl Job {
    /// How a message names the first option of the job that we cannot obey.
    pub(super) fn unsupported_option(&self) -> Option<String> {
        let has_debug_info = self.debug_level() != DebugLevel::None;
        let mut options = self.options_with_values();
        options.retain(|option| !is_accepted(option, has_debug_info));
        for &(pattern, name) in USERS_NAMES {
            if options.iter().any(|option| matches(pattern, option)) {
                return Some(name.into());
            }
        }
        if self.makes_assembly() && !self.has_assembly_text() {
            return Some("`-S` for this target".into());
        }
        let option = options.first()?;
        Some(format!("`{}`", option.replacen("-mllvm=", "-mllvm ", 1)))
    }

    /// Whether we can write the code for the job's target as assembly.
    pub(super) fn has_assembly_text(&self) -> bool {
        let triple = self.value_of("-triple").unwrap_or_default();
        let architectures = ["aarch64-", "amd64-", "arm64-", "x86_64-"];
        architectures.iter().any(|it| starts_with(triple, it))
    }

    /// The job's options. A value that is a word of its own is joined to its option by `=`.
    fn options_with_values(&self) -> Vec<String> {
        let words = self.options_before_input().iter();
        let mut words = words.map(|word| word.to_string_lossy()).peekable();
        let mut options = Vec::new();
        while let Some(option) = words.next() {
            let takes_any_word = is_listed(lists::TAKING_ANY_WORD, &option);
            match words.next_if(|word| takes_any_word || !word.starts_with('-')) {
                Some(value) => options.push(format!("{option}={value}")),
                None => options.push(option.into_owned()),
            }
        }
        options
    }
}

fn is_accepted(option: &str, has_debug_info: bool) -> bool {
    // If an option never reaches the backend, neither does its negation.
    let positive = option.replacen("no-", "", 1);
    let never_reaches_backend = |list| is_listed(list, option) || is_listed(list, &positive);
    never_reaches_backend(lists::FOR_FRONT_END)
        || never_reaches_backend(lists::CARRIED_BY_IR)
        || is_listed(lists::FOR_OPTIMISER, option)
        || is_listed(lists::IMPLEMENTED, option)
        || is_listed(lists::HARMLESS, option)
        || (!has_debug_info && is_listed(lists::MISSING_DEBUG_FORMATS, option))
}

fn is_listed(list: &str, option: &str) -> bool {
    let mut patterns = list.split_ascii_whitespace();
    patterns.any(|pattern| matches(pattern, option))
}

fn matches(pattern: &str, option: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => option.starts_with(start),
        None if pattern.ends_with('=') => option.starts_with(pattern),
        None => option == pattern,
    }
}
