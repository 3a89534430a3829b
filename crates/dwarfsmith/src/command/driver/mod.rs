//! `dwarfsmith cc` and `dwarfsmith c++`, which stand in for clang.
//!
//! We leave parsing options to clang. It lists the jobs that it would run, and we run them. The one
//! change is that a job which makes an object from source makes IR instead, for us to compile. So
//! dependency files, response files, assembly and linking work as they do in clang. To list the
//! jobs takes a start of clang, which `single_run` saves where it can.
//!
//! Whatever we cannot compile falls back to clang with a warning, or is an error under `--strict`.

mod assembly_text;
pub(super) mod command_line;
mod compile;
mod explain;
mod frames;
mod jobs;
mod options;
pub(super) mod process;
mod saved_temps;
mod single_run;
mod source;
mod unoptimised;
mod wasm_threads;
mod zeros;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use compile::Compiler;
pub(super) use explain::with_module_of_source;
use jobs::{Job, Listing};
use process::{NESTING_VARIABLE, capture, exit_code, find_clang, run, temporary_folder};
use saved_temps::Chain;
use unoptimised::DebugLevel;

use super::report;
use super::threads::Threads;
use crate::Options;

/// Clang cannot see the terminal while we collect its messages, so this tells it that there is one.
const COLOUR: &str = "-fcolor-diagnostics";

/// Whether we stand in for `clang` or for `clang++`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    C,
    Cxx,
}

impl Language {
    /// The language of a one-word compiler, if the command was started by the name of such a link.
    pub(super) fn of_link(program: &OsStr) -> Option<Self> {
        let name = Path::new(program).file_name()?.to_str()?;
        match name.trim_end_matches(std::env::consts::EXE_SUFFIX) {
            "dwarfsmith-cc" => Some(Self::C),
            "dwarfsmith-c++" => Some(Self::Cxx),
            _ => None,
        }
    }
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
    let folder = temporary_folder.path();
    if let Some(code) = driver.try_single_run(folder)? {
        return Ok(code);
    }
    let listing = driver.list_jobs(folder, &[])?;
    let jobs = &listing.jobs;

    // Clang reports its own errors, and does whatever involves no machine code.
    let writes_ir = driver.has("-S") && !jobs.iter().any(|job| job.has("-S"));
    if listing.has_failed
        || writes_ir
        || driver.has("-###")
        || !jobs.iter().any(Job::generates_code)
    {
        return driver.leave_all_to_clang(folder);
    }
    if let Some(feature) = driver.find_unsupported(jobs) {
        let reason = format!("{feature} is not supported");
        driver.compiler.report_fallback(jobs[0].source(), &reason)?;
        return driver.leave_all_to_clang(folder);
    }

    if driver.has("-v") {
        listing.remarks.iter().for_each(report::show);
    } else {
        listing.messages().for_each(report::show);
    }
    let jobs_with_g = driver.jobs_with_g(jobs, folder)?;
    let pairs = jobs.iter().zip(&jobs_with_g);
    let steps: Vec<_> = pairs.map(|(job, with_g)| Step::new(job, with_g)).collect();
    if driver.save_temps.is_empty() {
        return Ok(driver.run_steps(&steps));
    }
    let options: Vec<_> = driver.save_temps.iter().map(OsString::as_os_str).collect();
    let split = driver.list_jobs(folder, &options)?;
    if split.has_failed {
        return driver.leave_all_to_clang(folder);
    }
    let steps = saved_temps::steps(steps, &split.jobs)?;
    Ok(driver.run_steps(&steps))
}

/// A job to run.
struct Step<'a> {
    job: Job,
    /// The same job, with the debug information that `-Og` needs.
    job_with_g: &'a Job,
    /// What `-save-temps` makes of the job.
    chain: Option<Chain<'a>>,
}

impl<'a> Step<'a> {
    fn new(job: &Job, job_with_g: &'a Job) -> Self {
        Self {
            job: job.clone(),
            job_with_g,
            chain: None,
        }
    }
}

/// One invocation of `dwarfsmith cc` or `dwarfsmith c++`.
struct Driver {
    clang: PathBuf,
    language: Language,
    /// The arguments for clang, which are all but our own flags and `save_temps`.
    arguments: Vec<OsString>,
    /// Each use of `-save-temps`.
    save_temps: Vec<OsString>,
    adds_colour: bool,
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
        let for_dwz = remove_flag(&mut arguments, "--for-dwz");
        let options = Options {
            for_dwz,
            keep_values,
            inlined_entry_values,
            ..Options::default()
        };
        let save_temps = arguments.extract_if(.., |word| saved_temps::is_option(word));
        Ok(Self {
            clang: find_clang()?,
            language,
            save_temps: save_temps.collect(),
            adds_colour: command_line::detects_colour(&arguments),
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

    /// The command that runs clang, without arguments.
    fn bare_command(&self) -> Command {
        let mut command = Command::new(&self.clang);
        command.env(NESTING_VARIABLE, &self.clang);
        if self.language == Language::Cxx {
            command.arg("--driver-mode=g++");
        }
        command
    }

    /// Has clang list its jobs without running them. `more_options` override the user's.
    fn list_jobs(&self, folder: &Path, more_options: &[&OsStr]) -> Result<Listing, String> {
        let mut command = self.bare_command();
        // This comes first, or an option that lacks its value would take it, and the jobs would run.
        command.arg("-###");
        // Clang takes every word after `--` for a file's name.
        let option_count = self.arguments.iter().take_while(|it| *it != "--").count();
        let (options, files) = self.arguments.split_at(option_count);
        command.args(options).args(more_options).args(files);
        command.env("TMPDIR", folder);
        command.stdin(Stdio::null());
        let Output { status, stderr, .. } = capture(&mut command)?;
        let mut listing = Listing::parse(&stderr);
        let remarks = &listing.remarks;
        if remarks.iter().any(|line| line.starts_with("gcc version")) {
            let message = format!("{} is not clang", self.clang.display());
            return Err(report::error(&message));
        }
        listing.has_failed |= !status.success();
        if self.adds_colour {
            for job in &mut listing.jobs {
                job.add_option(COLOUR);
            }
        }
        Ok(listing)
    }

    /// The same jobs, with `-g` if `-Og` needs more debug information than they ask for. It keeps
    /// statements and variables either way, so that the code does not depend on `-g`.
    fn jobs_with_g(&self, jobs: &[Job], folder: &Path) -> Result<Vec<Job>, String> {
        let lacks_variables =
            |job: &Job| job.optimises_for_debugging() && job.debug_level() != DebugLevel::Variables;
        if !jobs.iter().any(lacks_variables) {
            return Ok(jobs.to_vec());
        }
        let listing = self.list_jobs(folder, &["-g".as_ref()])?;
        if listing.jobs.len() < jobs.len() {
            return Err(report::error(
                "clang does not take `-g` after these arguments, which `-Og` needs",
            ));
        }
        Ok(listing.jobs)
    }

    fn leave_all_to_clang(&self, folder: &Path) -> Result<ExitCode, String> {
        let mut command = self.bare_command();
        command.args(&self.save_temps).args(&self.arguments);
        // Clang does not remove its intermediate files when it is interrupted.
        run(command.env("TMPDIR", folder)).map(exit_code)
    }

    /// The name of the first feature that is asked for and that only clang's backend has.
    fn find_unsupported(&self, jobs: &[Job]) -> Option<String> {
        // Clang's driver writes a compilation database only if it runs the jobs itself.
        let mut arguments = self.arguments.iter();
        if arguments.any(|argument| command_line::starts_with(argument, "-MJ")) {
            return Some("`-MJ`".into());
        }
        // The jobs for a GPU make no object, and are run as they are.
        let is_ours = |job: &&Job| job.generates_code() && !job.has("-fcuda-is-device");
        if self.has("-S") && !jobs.iter().any(|job| is_ours(&job)) {
            return Some("`-S` for a GPU".into());
        }
        jobs.iter()
            .filter(is_ours)
            .find_map(Job::unsupported_option)
    }

    /// Runs the steps in order. As in clang, one file's failure stops the link, but not the
    /// compilation of the other files.
    fn run_steps(&self, steps: &[Step]) -> ExitCode {
        let mut last_failure = None;
        let mut missing_files = Vec::new();
        for step in steps {
            let job = &step.job;
            let lacks_input = if job.is_clang() {
                missing_files.contains(&job.source())
            } else {
                last_failure.is_some()
            };
            if lacks_input {
                missing_files.extend(job.output());
                continue;
            }
            // CMake learns where the libraries are from the commands that `-v` shows.
            if self.has("-v") {
                report::show(job);
            }
            let result = if job.product().is_some() {
                let chain = step.chain.as_ref();
                self.compiler.compile(job, step.job_with_g, chain)
            } else {
                run_unchanged(job)
            };
            let code = result.unwrap_or_else(|message| {
                report::show(message);
                ExitCode::FAILURE
            });
            if code != ExitCode::SUCCESS {
                missing_files.extend(job.output());
                last_failure = Some(code);
            }
        }
        last_failure.unwrap_or(ExitCode::SUCCESS)
    }
}

/// Runs a job that is not ours. Like clang's driver, it names a tool that fails, which may itself
/// have said nothing.
fn run_unchanged(job: &Job) -> Result<ExitCode, String> {
    let mut command = job.command();
    let status = run(&mut command)?;
    let has_said_why = job.is_clang() && status.code().is_some();
    if !status.success() && !has_said_why {
        let program = command.get_program().display();
        let message = format!("{program} failed with {status} (use -v to see its arguments)");
        report::show(report::error(&message));
    }
    Ok(exit_code(status))
}

/// Removes every occurrence of a flag, and returns whether there was one.
fn remove_flag(arguments: &mut Vec<OsString>, flag: &str) -> bool {
    let count_before = arguments.len();
    arguments.retain(|argument| argument != flag);
    arguments.len() < count_before
}
