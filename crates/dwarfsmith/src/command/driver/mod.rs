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
use process::{capture, exit_code, find_clang, run, temporary_folder};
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
    let (Listing { jobs, remarks }, has_failed) = driver.list_jobs(folder, &[])?;

    // Clang reports its own errors, and does whatever involves no machine code.
    let writes_ir = driver.has("-S") && !jobs.iter().any(|job| job.has("-S"));
    if has_failed || writes_ir || driver.has("-###") || !jobs.iter().any(Job::generates_code) {
        return driver.leave_all_to_clang(folder);
    }
    if let Some(feature) = driver.find_unsupported(&jobs) {
        let reason = format!("{feature} is not supported");
        driver.compiler.report_fallback(jobs[0].source(), &reason)?;
        return driver.leave_all_to_clang(folder);
    }

    let is_verbose = driver.has("-v");
    for line in &remarks {
        if is_verbose || line.contains(": warning: ") {
            report::show(line);
        }
    }
    let jobs_with_g = driver.jobs_with_g(&jobs, folder)?;
    let steps = jobs.iter().zip(&jobs_with_g).map(Step::new).collect();
    if driver.save_temps.is_empty() {
        return driver.run_steps(steps);
    }
    let options: Vec<_> = driver.save_temps.iter().map(OsString::as_os_str).collect();
    let (split, has_failed) = driver.list_jobs(folder, &options)?;
    if has_failed {
        return driver.leave_all_to_clang(folder);
    }
    driver.run_steps(saved_temps::steps(steps, &split.jobs)?)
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
    fn new((job, job_with_g): (&Job, &'a Job)) -> Self {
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
        let options = Options {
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
        if self.language == Language::Cxx {
            command.arg("--driver-mode=g++");
        }
        command
    }

    /// The command that runs clang on the user's arguments, and then on more options.
    fn clang_command(&self, more_options: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.bare_command();
        // Clang takes every word after `--` for a file's name.
        let option_count = self.arguments.iter().take_while(|it| *it != "--").count();
        let (options, files) = self.arguments.split_at(option_count);
        command.args(options).args(more_options).args(files);
        command
    }

    /// Has clang list its jobs without running them, and says whether it has found an error.
    fn list_jobs(&self, folder: &Path, more_options: &[&OsStr]) -> Result<(Listing, bool), String> {
        let mut command = self.clang_command(&[more_options, &["-###".as_ref()]].concat());
        command.env("TMPDIR", folder);
        command.stdin(Stdio::null());
        let Output { status, stderr, .. } = capture(&mut command)?;
        let mut listing = Listing::parse(&stderr);
        let remarks = &listing.remarks;
        if remarks.iter().any(|line| line.starts_with("gcc version")) {
            let message = format!("{} is not clang", self.clang.display());
            return Err(report::error(&message));
        }
        let has_error = remarks.iter().any(|line| line.contains(": error: "));
        if self.adds_colour {
            for job in &mut listing.jobs {
                job.add_option(COLOUR);
            }
        }
        Ok((listing, has_error || !status.success()))
    }

    /// The same jobs, with `-g` if `-Og` needs more debug information than they ask for. It keeps
    /// statements and variables either way, so that the code does not depend on `-g`.
    fn jobs_with_g(&self, jobs: &[Job], folder: &Path) -> Result<Vec<Job>, String> {
        let lacks_variables =
            |job: &Job| job.optimises_for_debugging() && job.debug_level() != DebugLevel::Variables;
        if !jobs.iter().any(lacks_variables) {
            return Ok(jobs.to_vec());
        }
        let (listing, _) = self.list_jobs(folder, &["-g".as_ref()])?;
        if listing.jobs.len() < jobs.len() {
            return Err(report::error(
                "clang does not take `-g` after these arguments, which `-Og` needs",
            ));
        }
        Ok(listing.jobs)
    }

    fn leave_all_to_clang(&self, folder: &Path) -> Result<ExitCode, String> {
        let mut command = self.clang_command(&self.save_temps);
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
    fn run_steps(&self, steps: Vec<Step>) -> Result<ExitCode, String> {
        let mut last_failure = None;
        for step in steps {
            let job = &step.job;
            let is_ours = job.product().is_some();
            if last_failure.is_some() && !is_ours {
                continue;
            }
            // CMake learns where the libraries are from the commands that `-v` shows.
            if self.has("-v") {
                report::show(job);
            }
            let code = if is_ours {
                let chain = step.chain.as_ref();
                self.compiler.compile(job, step.job_with_g, chain)?
            } else {
                exit_code(run(&mut job.command())?)
            };
            if code != ExitCode::SUCCESS {
                last_failure = Some(code);
            }
        }
        Ok(last_failure.unwrap_or(ExitCode::SUCCESS))
    }
}

/// Removes every occurrence of a flag, and returns whether there was one.
fn remove_flag(arguments: &mut Vec<OsString>, flag: &str) -> bool {
    let count_before = arguments.len();
    arguments.retain(|argument| argument != flag);
    arguments.len() < count_before
}
