//! Decides whether we can do all that the options of a job of clang's front end ask.
//!
//! Invariant: an option is accepted only if it is in one of the [`lists`]. Any other might change
//! the object in a way that only clang's backend knows.

mod lists;

use rustc_hash::FxHashSet;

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
        let accepted = Accepted::for_job(self);
        let mut options = self.options_with_values();
        options.retain(|option| !accepted.contains(option));
        for &(pattern, name) in USERS_NAMES {
            let pattern = Patterns::parse(&[pattern]);
            if options.iter().any(|option| pattern.matches(option)) {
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
        let taking_any_word = Patterns::parse(&[lists::TAKING_ANY_WORD]);
        let mut options = Vec::new();
        while let Some(option) = words.next() {
            let takes_any_word = taking_any_word.matches(&option);
            match words.next_if(|word| takes_any_word || !word.starts_with('-')) {
                Some(value) => options.push(format!("{option}={value}")),
                None => options.push(option.into_owned()),
            }
        }
        options
    }
}

/// The options that a job may have. Its lists are parsed once, and not for each option.
struct Accepted {
    /// If an option never reaches the backend, neither does its negation.
    before_backend: Patterns,
    others: Patterns,
}

impl Accepted {
    fn for_job(job: &Job) -> Self {
        let mut others = vec![lists::FOR_OPTIMISER, lists::IMPLEMENTED, lists::HARMLESS];
        if job.debug_level() == DebugLevel::None {
            others.push(lists::MISSING_DEBUG_FORMATS);
        }
        Self {
            before_backend: Patterns::parse(&[lists::FOR_FRONT_END, lists::CARRIED_BY_IR]),
            others: Patterns::parse(&others),
        }
    }

    fn contains(&self, option: &str) -> bool {
        self.before_backend.matches(option)
            || self.others.matches(option)
            || self.before_backend.matches(&option.replacen("no-", "", 1))
    }
}

/// The patterns of some [`lists`].
#[derive(Default)]
struct Patterns {
    whole_options: FxHashSet<&'static str>,
    prefixes: Vec<&'static str>,
}

impl Patterns {
    fn parse(lists: &[&'static str]) -> Self {
        let mut patterns = Self::default();
        for pattern in lists.iter().flat_map(|list| list.split_ascii_whitespace()) {
            if pattern.ends_with(['*', '=']) {
                patterns.prefixes.push(pattern.trim_end_matches('*'));
            } else {
                patterns.whole_options.insert(pattern);
            }
        }
        patterns
    }

    fn matches(&self, option: &str) -> bool {
        self.whole_options.contains(option) || self.prefixes.iter().any(|it| option.starts_with(it))
    }
}
