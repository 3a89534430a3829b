//! `dwarfsmith cc` and `dwarfsmith c++`, which stand in for clang.
//!
//! We leave parsing options to clang. It lists the jobs that it would run, and we run them. The one
//! change is that a job which makes an object from source makes IR instead, for us to compile. So
//! dependency files, response files, assembly and linking work as they do in clang.
//!
//! Whatever we cannot compile falls back to clang with a warning, or is an error under `--strict`.

mod compile;
mod jobs;
mod options;
pub(super) mod process;
mod source;
mod unoptimised;
mod wasm_threads;
mod zeros;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use compile::Compiler;
use jobs::{Job, Listing};
use process::{capture, exit_code, find_clang, run, temporary_folder};
use unoptimised::DebugLevel;

use super::report;
use super::threads::Threads;
use crate::Options;

/// Whether we stand in for `clang` or for `clang++`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    C,
    Cxx,
}

/// Does what clang would do with these arguments, but generates the code itself.
pub(super) fn drive(
    language: Language,
    arguments: Vec<OsString>,
    threads: Threads,
) -> Result<ExitCode, String> {
    let driver = Driver::new(language, arguments, threads)?;
    // The jobs name their intermediate files, which have to last from one job to the next.
    let temporary_folder = temporary_folder()?;
    let dry_run = driver.dry_run(temporary_folder.path(), &[])?;
    let Listing { jobs, remarks } = Listing::parse(&dry_run.stderr);
    if remarks.iter().any(|line| line.starts_with("gcc version")) {
        let message = format!("{} is not clang", driver.clang.display());
        return Err(report::error(&message));
    }

    // Clang reports its own errors, and does whatever involves no object.
    let has_error = remarks.iter().any(|line| line.contains(": error: "));
    let has_failed = has_error || !dry_run.status.success();
    let stops_before_object = driver.has("-S") || driver.has("-###");
    if has_failed || stops_before_object || !jobs.iter().any(Job::generates_code) {
        return driver.leave_all_to_clang(temporary_folder.path());
    }
    if let Some(feature) = driver.find_unsupported(&jobs) {
        let reason = format!("{feature} is not supported");
        driver.compiler.report_fallback(jobs[0].source(), &reason)?;
        return driver.leave_all_to_clang(temporary_folder.path());
    }

    let is_verbose = driver.has("-v");
    for line in &remarks {
        if is_verbose || line.contains(": warning: ") {
            report::show(line);
        }
    }
    let jobs_with_g = driver.jobs_with_g(&jobs, temporary_folder.path())?;
    driver.run_jobs(&jobs, jobs_with_g.as_deref().unwrap_or(&jobs))
}

/// One invocation of `dwarfsmith cc` or `dwarfsmith c++`.
struct Driver {
    clang: PathBuf,
    language: Language,
    /// The arguments for clang, which are all but our own flags.
    arguments: Vec<OsString>,
    compiler: Compiler,
}

impl Driver {
    fn new(
        language: Language,
        mut arguments: Vec<OsString>,
        threads: Threads,
    ) -> Result<Self, String> {
        let is_strict = remove_flag(&mut arguments, "--strict");
        let keep_values = remove_flag(&mut arguments, "--keep-values");
        let inlined_entry_values = remove_flag(&mut arguments, "--inlined-entry-values");
        let options = Options {
            keep_values,
            inlined_entry_values,
            ..Options::default()
        };
        Ok(Self {
            clang: find_clang()?,
            language,
            arguments,
            compiler: Compiler {
                options,
                is_strict,
                threads,
            },
        })
    }

    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// The command that runs clang on the user's arguments, and then on more options.
    fn clang_command(&self, more_options: &[&str]) -> Command {
        let mut command = Command::new(&self.clang);
        if self.language == Language::Cxx {
            command.arg("--driver-mode=g++");
        }
        // Clang takes every word after `--` for a file's name.
        let option_count = self.arguments.iter().take_while(|it| *it != "--").count();
        let (options, files) = self.arguments.split_at(option_count);
        command.args(options).args(more_options).args(files);
        command
    }

    /// Has clang list its jobs without running them.
    fn dry_run(&self, temporary_folder: &Path, more_options: &[&str]) -> Result<Output, String> {
        let mut command = self.clang_command(&[more_options, &["-###"]].concat());
        command.env("TMPDIR", temporary_folder);
        command.stdin(Stdio::null());
        capture(&mut command)
    }

    /// The same jobs with `-g`, if `-Og` needs more debug information than they ask for. It keeps
    /// statements and variables either way, so that the code does not depend on `-g`.
    fn jobs_with_g(
        &self,
        jobs: &[Job],
        temporary_folder: &Path,
    ) -> Result<Option<Vec<Job>>, String> {
        let lacks_variables =
            |job: &Job| job.optimises_for_debugging() && job.debug_level() != DebugLevel::Variables;
        if !jobs.iter().any(lacks_variables) {
            return Ok(None);
        }
        let dry_run = self.dry_run(temporary_folder, &["-g"])?;
        let jobs_with_g = Listing::parse(&dry_run.stderr).jobs;
        if jobs_with_g.len() < jobs.len() {
            return Err(report::error(
                "clang does not take `-g` after these arguments, which `-Og` needs",
            ));
        }
        Ok(Some(jobs_with_g))
    }

    fn leave_all_to_clang(&self, temporary_folder: &Path) -> Result<ExitCode, String> {
        // Clang does not remove its intermediate files when it is interrupted.
        run(self.clang_command(&[]).env("TMPDIR", temporary_folder)).map(exit_code)
    }

    /// The name of the first feature that is asked for and that only clang's backend has.
    fn find_unsupported(&self, jobs: &[Job]) -> Option<String> {
        // Clang's driver writes a compilation database only if it runs the jobs itself.
        let mut arguments = self.arguments.iter();
        if arguments.any(|argument| argument.as_encoded_bytes().starts_with(b"-MJ")) {
            return Some("`-MJ`".into());
        }
        // The jobs for a GPU make no object, and are run as they are.
        let is_ours = |job: &&Job| job.generates_code() && !job.has("-fcuda-is-device");
        jobs.iter()
            .filter(is_ours)
            .find_map(Job::unsupported_option)
    }

    /// Runs the jobs in order. As in clang, one file's failure stops the link, but not the
    /// compilation of the other files.
    fn run_jobs(&self, jobs: &[Job], jobs_with_g: &[Job]) -> Result<ExitCode, String> {
        let mut last_failure = None;
        for (job, job_with_g) in jobs.iter().zip(jobs_with_g) {
            if last_failure.is_some() && job.object().is_none() {
                continue;
            }
            // CMake learns where the libraries are from the commands that `-v` shows.
            if self.has("-v") {
                report::show(job);
            }
            let status = match job.object() {
                Some(object) if job.optimises_for_debugging() => self
                    .compiler
                    .compile_for_debugging(job, job_with_g, object)?,
                Some(object) => self.compiler.compile(job, object)?,
                None => run(&mut job.command())?,
            };
            if !status.success() {
                last_failure = Some(status);
            }
        }
        Ok(last_failure.map_or(ExitCode::SUCCESS, exit_code))
    }
}

/// Removes every occurrence of a flag, and returns whether there was one.
fn remove_flag(arguments: &mut Vec<OsString>, flag: &str) -> bool {
    let count_before = arguments.len();
    arguments.retain(|argument| argument != flag);
    arguments.len() < count_before
}
