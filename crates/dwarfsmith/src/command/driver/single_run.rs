//! Compiles an ordinary `cc -c` with one start of clang, which is most of a small file's time.
//!
//! Clang's driver runs its front end in the same process, writes IR to a temporary folder, and logs
//! the job. The options that we add for that rest on guesses about the command line, so the logged
//! job is checked afterwards. If anything is amiss, the run is dropped with all that it printed, and
//! the caller starts again from clang's list of jobs.
//!
//! Invariant: the object, the dependency file and the messages are those that the list would give.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::command_line::{self, Argument, is_source, starts_with};
use super::compile::{FrontEnd, remove_product_if_failed};
use super::jobs::{Job, Listing};
use super::process::{capture, fail_with};
use super::source::temporary_error;
use super::unoptimised::{DebugLevel, WITHOUT_LIFETIMES_AND_TYPES, WITHOUT_PASSES};
use super::{COLOUR, Driver};
use crate::command::files;

/// The options that make a compilation more than ordinary: they hide other options, ask for another
/// product, print the job, or make clang use the output's name. Each is a prefix.
const UNUSUAL_PREFIXES: &str = "
    -### --analyze --coverage --output --precompile --verbose --write- -emit- -flto -fmodule-output
    -fno-integrated-as -fproc-stat-report -fprofile-arcs -frecord- -fsave-optimization-record
    -fstack-usage -fsyntax-only -ftest-coverage -ftime-trace -gen-cdb-fragment-path -grecord-
    -gsplit-dwarf -MJ -save-stats -working-directory -Wp,-M";
const UNUSUAL_WORDS: [&str; 7] = ["-", "--", "-E", "-M", "-MM", "-S", "-v"];

/// The options that ask for less debug information than `-Og` needs.
const LESS_THAN_VARIABLES: [&str; 4] = ["-g0", "-g1", "-gline-tables-only", "-gmlt"];

/// What we add where `-Og` comes without `-g`. The second puts the whole command line in the job,
/// which shows whether the first has hidden a `-g` that came from elsewhere.
const ADDED_DEBUG_OPTIONS: [&str; 2] = ["-g", "-grecord-command-line"];

/// What an ordinary command line seems to ask for.
struct Plan<'a> {
    source: &'a Path,
    object: PathBuf,
    /// The user's arguments, but with options that name the dependency file and its target, and
    /// without `-o`.
    arguments: Vec<OsString>,
    is_for_debugging: bool,
    adds_debug_info: bool,
}

impl Driver {
    /// Compiles the one file of an ordinary command line, or returns `None` with nothing printed.
    pub(super) fn try_single_run(&self, folder: &Path) -> Result<Option<ExitCode>, String> {
        if !self.save_temps.is_empty() {
            return Ok(None);
        }
        let Some(plan) = Plan::new(&self.arguments) else {
            return Ok(None);
        };
        files::refuse_overwriting(plan.source, &plan.object)?;
        let ir_file = folder.join("source.ll");
        let log_file = folder.join("jobs");
        let mut command = self.bare_command();
        command.args(&plan.arguments);
        command.args(self.adds_colour.then_some(COLOUR));
        command.args(plan.driver_options());
        for option in plan.front_end_options() {
            command.args(["-Xclang", option]);
        }
        command.arg("-o").arg(&ir_file);
        command.env("CC_PRINT_OPTIONS", "1");
        command.env("CC_PRINT_OPTIONS_FILE", &log_file);
        let messages = capture(&mut command)?;

        let log = Listing::parse(&fs::read(&log_file).unwrap_or_default());
        let [logged] = &log.jobs[..] else {
            return Ok(None);
        };
        let Some(job) = plan.confirm(logged, folder) else {
            return Ok(None);
        };
        if !messages.status.success() {
            return remove_product_if_failed(&job, fail_with(&messages)).map(Some);
        }
        let ir = fs::read(&ir_file).map_err(temporary_error)?;
        if plan.is_for_debugging && job.needs_lowering(&ir) {
            return Ok(None);
        }
        let front_end = FrontEnd { ir, messages };
        let attempt = self.compiler.attempt(&job, None, &front_end.ir);
        // A message about either has to name a line, which takes another run.
        let lacks_lines = logged.debug_level() == DebugLevel::None;
        if attempt.needs_clangs_messages || (lacks_lines && attempt.has_large_frame(&job)) {
            return Ok(None);
        }
        let fall_back = || self.leave_all_to_clang(folder);
        let result = self.compiler.conclude(&job, attempt, &front_end, fall_back);
        remove_product_if_failed(&job, result).map(Some)
    }
}

impl<'a> Plan<'a> {
    fn new(words: &'a [OsString]) -> Option<Self> {
        let arguments = command_line::parse(words);
        let has = |option: &str| arguments.iter().any(|it| it.word == option);
        let last = |prefix: &str| arguments.iter().rfind(|it| it.starts_with(prefix));
        if !has("-c") || arguments.iter().any(is_unusual) {
            return None;
        }
        let mut inputs = arguments.iter().filter(|it| !it.starts_with("-"));
        let source = Path::new(inputs.next()?.word);
        if inputs.next().is_some() || !is_source(source) || !source.is_file() {
            return None;
        }
        let object = match last("-o") {
            Some(option) => PathBuf::from(option.value?),
            None => Path::new(source.file_name()?).with_extension("o"),
        };

        let kept = arguments.iter().filter(|it| it.word != "-o");
        let mut words: Vec<OsString> = kept.flat_map(Argument::words).map(Into::into).collect();
        if has("-MD") || has("-MMD") {
            if last("-MF").is_none() {
                // Clang and Rust disagree on the extension of a name such as `.o`.
                object.extension()?;
                words.extend(["-MF".into(), object.with_extension("d").into()]);
            }
            if last("-MT").or(last("-MQ")).is_none() {
                words.extend(["-MQ".into(), object.clone().into()]);
            }
        }

        let is_for_debugging = last("-O").is_some_and(|it| it.word == "-Og");
        let debug_option = last("-g").map(|it| it.word);
        let lacks_variables = LESS_THAN_VARIABLES.map(|it| Some(it.as_ref()));
        let may_instrument = last("-fsanitize").or(last("-fprofile-")).is_some();
        if is_for_debugging && (may_instrument || lacks_variables.contains(&debug_option)) {
            return None;
        }
        Some(Self {
            source,
            object,
            arguments: words,
            is_for_debugging,
            adds_debug_info: is_for_debugging && debug_option.is_none(),
        })
    }

    fn driver_options(&self) -> Vec<&'static str> {
        let mut options = Vec::new();
        // `-Og` is `-O1` and clang's own way to keep variables, which older clangs cannot be told
        // to leave out.
        if self.is_for_debugging {
            options.push("-O1");
        }
        if self.adds_debug_info {
            options.extend(ADDED_DEBUG_OPTIONS);
        }
        options
    }

    fn front_end_options(&self) -> Vec<&'static str> {
        let mut options = vec!["-emit-llvm"];
        if self.is_for_debugging {
            options.push(WITHOUT_PASSES);
            options.extend(WITHOUT_LIFETIMES_AND_TYPES);
        }
        options
    }

    /// The job that the user asked for, if the logged one has made the right IR for it.
    fn confirm(&self, logged: &Job, folder: &Path) -> Option<Job> {
        let added = self.front_end_options();
        let mut job = logged.without_sequence(&added)?;
        if self.adds_debug_info {
            let recorded = job.value_of("-dwarf-debug-flags")?.to_string_lossy();
            if recorded.matches(" -g").count() != ADDED_DEBUG_OPTIONS.len() {
                return None;
            }
            job = job.without_option("-dwarf-debug-flags");
            job = job.without(|word| starts_with(word, "-debug-info-kind="));
        }
        let is_right_level = if self.is_for_debugging {
            let has_variables = logged.debug_level() == DebugLevel::Variables;
            job.has("-O1") && has_variables && !job.is_instrumented()
        } else {
            !job.has("-Og")
        };
        if self.is_for_debugging {
            job = job.replacing("-O1", "-Og");
        }
        let job = job.writing_to(&self.object);
        let is_as_planned = job.has("-emit-obj") && job.source() == self.source && is_right_level;
        // Any name that clang has derived from the output's still has the folder in it.
        let uses_output_name = job.mentions(folder.file_name()?);
        (is_as_planned && !uses_output_name && job.unsupported_option().is_none()).then_some(job)
    }
}

fn is_unusual(argument: &Argument) -> bool {
    let mut prefixes = UNUSUAL_PREFIXES.split_ascii_whitespace();
    prefixes.any(|prefix| argument.starts_with(prefix))
        || UNUSUAL_WORDS.iter().any(|word| argument.word == *word)
        || argument.lacks_value()
        || argument.words().any(|word| starts_with(word, "@"))
}
