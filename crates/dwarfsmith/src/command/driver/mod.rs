//! `dwarfsmith cc` and `dwarfsmith c++`, which stand in for clang.
//!
//! We leave parsing options to clang. It lists the jobs that it would run, and we run them. The one
//! change is that a job which makes an object from source makes IR instead, for us to compile. So
//! dependency files, response files, assembly and linking work as they do in clang.
//!
//! Whatever we cannot compile falls back to clang with a warning, or is an error under `--strict`.

mod jobs;
mod unoptimised;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};
use std::{env, fs, io};

use annotate_snippets::Level;
use ir_core::source::{Attr, AttrValue};
use jobs::{Job, Listing};
use tempfile::NamedTempFile;
use unoptimised::DebugLevel;

use super::{files, report};
use crate::{Module, Options};

/// The environment variable that names the clang to run.
const CLANG_VARIABLE: &str = "DWARFSMITH_CLANG";

/// The versions to look for as `clang-N`, which is the only name that Debian's packages install.
const CLANG_VERSIONS: RangeInclusive<u32> = 14..=22;

/// What only clang's own backend can do. Each entry has the start of the option that asks for it,
/// as clang's driver or front end receives it, and then what a message calls it.
const UNSUPPORTED_OPTIONS: &[(&str, &str)] = &[
    ("-MJ", "`-MJ`"),
    ("-femulated-tls", "`-femulated-tls`"),
    ("-flto", "link-time optimisation (`-flto`)"),
    ("-fwarn-stack-size", "`-Wframe-larger-than`"),
    ("-no-integrated-as", "`-fno-integrated-as`"),
    ("-save-temps", "`-save-temps`"),
    ("-split-dwarf-file", "split DWARF (`-gsplit-dwarf`)"),
    ("-stack-usage-file", "`-fstack-usage`"),
];

/// Whether we stand in for `clang` or for `clang++`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    C,
    Cxx,
}

/// Does what clang would do with these arguments, but generates the code itself.
pub(super) fn drive(language: Language, arguments: Vec<OsString>) -> Result<ExitCode, String> {
    let driver = Driver::new(language, arguments)?;
    // The jobs name their intermediate files, which have to last from one job to the next.
    let temporary_folder = tempfile::tempdir()
        .map_err(|error| report::error(&format!("cannot make a temporary folder: {error}")))?;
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
        return driver.leave_all_to_clang();
    }
    if let Some(feature) = driver.find_unsupported(&jobs) {
        let reason = format!("{feature} is not supported");
        driver.report_fallback(jobs[0].source(), &reason, None)?;
        return driver.leave_all_to_clang();
    }

    let is_verbose = driver.has("-v");
    for line in &remarks {
        if is_verbose || line.contains(": warning: ") {
            eprintln!("{line}");
        }
    }
    let described_jobs = driver.jobs_with_variables(&jobs, temporary_folder.path())?;
    driver.run_jobs(&jobs, described_jobs.as_deref().unwrap_or(&jobs))
}

/// One invocation of `dwarfsmith cc` or `dwarfsmith c++`.
struct Driver {
    clang: PathBuf,
    language: Language,
    /// The arguments for clang, which are all but our own flags.
    arguments: Vec<OsString>,
    options: Options,
    is_strict: bool,
}

impl Driver {
    fn new(language: Language, mut arguments: Vec<OsString>) -> Result<Self, String> {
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
            options,
            is_strict,
        })
    }

    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// The command that runs clang on the user's arguments.
    fn clang_command(&self) -> Command {
        let mut command = Command::new(&self.clang);
        if self.language == Language::Cxx {
            command.arg("--driver-mode=g++");
        }
        command.args(&self.arguments);
        command
    }

    /// Has clang list its jobs without running them.
    fn dry_run(&self, temporary_folder: &Path, more_arguments: &[&str]) -> Result<Output, String> {
        let mut command = self.clang_command();
        command.args(more_arguments).arg("-###");
        command.env("TMPDIR", temporary_folder);
        command.stdin(Stdio::null());
        capture(&mut command)
    }

    /// The same jobs with `-g`, if `-Og` needs more debug information than they ask for. It keeps
    /// statements and variables either way, so that the code does not depend on `-g`.
    fn jobs_with_variables(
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
        let described = Listing::parse(&dry_run.stderr).jobs;
        if described.len() < jobs.len() {
            return Err(report::error(
                "clang does not take `-g` after these arguments, which `-Og` needs",
            ));
        }
        Ok(Some(described))
    }

    fn leave_all_to_clang(&self) -> Result<ExitCode, String> {
        run(&mut self.clang_command()).map(exit_code)
    }

    /// The name of the first feature that is asked for and that only clang's backend has.
    fn find_unsupported(&self, jobs: &[Job]) -> Option<&'static str> {
        for &(prefix, feature) in UNSUPPORTED_OPTIONS {
            let of_front_end = jobs.iter().flat_map(Job::front_end_options);
            let mut words = of_front_end.chain(&self.arguments);
            if words.any(|word| word.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                return Some(feature);
            }
        }
        None
    }

    /// Runs the jobs in order. As in clang, one file's failure stops the link, but not the
    /// compilation of the other files.
    fn run_jobs(&self, jobs: &[Job], described_jobs: &[Job]) -> Result<ExitCode, String> {
        let mut last_failure = None;
        for (job, described) in jobs.iter().zip(described_jobs) {
            if last_failure.is_some() && job.object().is_none() {
                continue;
            }
            // CMake learns where the libraries are from the commands that `-v` shows.
            if self.has("-v") {
                eprintln!("{job}");
            }
            let status = match job.object() {
                Some(object) if job.optimises_for_debugging() => {
                    self.compile_for_debugging(job, described, object)?
                }
                Some(object) => self.compile(job, object)?,
                None => run(&mut job.command())?,
            };
            if !status.success() {
                last_failure = Some(status);
            }
        }
        Ok(last_failure.map_or(ExitCode::SUCCESS, exit_code))
    }

    /// Has clang's front end make IR, and compiles that to the job's `object`.
    fn compile(&self, job: &Job, object: &Path) -> Result<ExitStatus, String> {
        let front_end = emit_ir(job.command_emitting_ir())?;
        if !front_end.status.success() {
            return Ok(front_end.status);
        }
        if self.write_object(job, &front_end.stdout, &self.options, object)? {
            return Ok(front_end.status);
        }
        compile_with_clang(job, &front_end.stdout)
    }

    /// Does the same for `-Og`, with our optimiser in place of LLVM's. `described` is the job with `-g`.
    fn compile_for_debugging(
        &self,
        job: &Job,
        described: &Job,
        object: &Path,
    ) -> Result<ExitStatus, String> {
        let mut front_end = emit_ir(described.command_emitting_unoptimised_ir())?;
        if front_end.status.success() && described.needs_lowering(&front_end.stdout) {
            let file = write_temporary_ir(&front_end.stdout)?;
            front_end = emit_ir(described.command_lowering(file.path()))?;
        }
        if !front_end.status.success() {
            return Ok(front_end.status);
        }
        let options = Options {
            optimise: true,
            keep_values: true,
            system_folders: job.system_folders(),
            debug_info: job.debug_level() != DebugLevel::None,
            ..self.options.clone()
        };
        if self.write_object(job, &front_end.stdout, &options, object)? {
            return Ok(front_end.status);
        }
        if job.source() == Path::new("-") {
            return compile_with_clang(job, &front_end.stdout);
        }
        // From the source clang optimises as it would have, and it has shown its warnings already.
        run(job.command().arg("-w"))
    }

    /// Compiles a job's IR. Returns false, after a warning, if that has to be left to clang.
    fn write_object(
        &self,
        job: &Job,
        ir: &[u8],
        options: &Options,
        object: &Path,
    ) -> Result<bool, String> {
        let options = Options {
            function_sections: job.has("-ffunction-sections"),
            data_sections: job.has("-fdata-sections"),
            ..options.clone()
        };
        let ir = String::from_utf8_lossy(ir);
        let compiled = Module::parse(&ir).and_then(|mut module| {
            if job.debug_level() == DebugLevel::Lines {
                describe_lines_only(&mut module);
            }
            module.write_object(&options)
        });
        match compiled {
            Ok(bytes) => files::write(object, &bytes).map(|()| true),
            Err(error) => {
                let ir_line = error.offset().map(|offset| line_at(&ir, offset));
                self.report_fallback(job.source(), &error.to_string(), ir_line)?;
                Ok(false)
            }
        }
    }

    /// Warns that clang will compile `source`, or under `--strict` returns the error that says why
    /// we cannot.
    fn report_fallback(
        &self,
        source: &Path,
        reason: &str,
        ir_line: Option<&str>,
    ) -> Result<(), String> {
        let source = source.display();
        let note = ir_line.map(|line| format!("in the IR: {line}"));
        if self.is_strict {
            let message = format!("{source}: {reason}");
            return Err(report::with_note(Level::ERROR, &message, note.as_deref()));
        }
        let message = format!("{source} is left to clang: {reason}");
        let warning = report::with_note(Level::WARNING, &message, note.as_deref());
        eprintln!("{warning}");
        Ok(())
    }
}

/// Runs a command of the front end, and collects the IR that it writes.
fn emit_ir(mut command: Command) -> Result<Output, String> {
    command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
    capture(&mut command)
}

fn describe_lines_only(module: &mut Module) {
    let source = &mut module.inner.source;
    for &unit in &source.units {
        let unit = &mut source.entities[unit];
        if !unit.has(Attr::LinesOnly) {
            unit.attrs.push((Attr::LinesOnly, AttrValue::Flag));
        }
    }
}

/// Removes every occurrence of a flag, and returns whether there was one.
fn remove_flag(arguments: &mut Vec<OsString>, flag: &str) -> bool {
    let count_before = arguments.len();
    arguments.retain(|argument| argument != flag);
    arguments.len() < count_before
}

/// Finds the clang that the environment names, or else `clang`, or else the newest `clang-N`.
fn find_clang() -> Result<PathBuf, String> {
    if let Some(path) = env::var_os(CLANG_VARIABLE) {
        return Ok(path.into());
    }
    if let Ok(path) = which::which("clang") {
        return Ok(path);
    }
    for version in CLANG_VERSIONS.rev() {
        if let Ok(path) = which::which(format!("clang-{version}")) {
            return Ok(path);
        }
    }
    let message = format!("cannot find clang: install it, or name it in {CLANG_VARIABLE}");
    Err(report::error(&message))
}

/// Has clang make a job's object from its IR. Starting again from the source would not do, since
/// that may have been standard input, which can be read only once.
fn compile_with_clang(job: &Job, ir: &[u8]) -> Result<ExitStatus, String> {
    let file = write_temporary_ir(ir)?;
    run(&mut job.command_compiling_ir(file.path()))
}

fn write_temporary_ir(ir: &[u8]) -> Result<NamedTempFile, String> {
    let failed = |error| report::error(&format!("cannot write a temporary file: {error}"));
    let file = tempfile::Builder::new()
        .suffix(".ll")
        .tempfile()
        .map_err(failed)?;
    fs::write(&file, ir).map_err(failed)?;
    Ok(file)
}

/// The line of `text` that holds `offset`, without its indentation.
fn line_at(text: &str, offset: usize) -> &str {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    line.trim()
}

/// Runs a command with our own standard streams.
fn run(command: &mut Command) -> Result<ExitStatus, String> {
    let status = command.status();
    status.map_err(|error| cannot_start(command, &error))
}

/// Runs a command, and collects what it writes.
fn capture(command: &mut Command) -> Result<Output, String> {
    let output = command.output();
    output.map_err(|error| cannot_start(command, &error))
}

fn cannot_start(command: &Command, error: &io::Error) -> String {
    let program = command.get_program().display();
    report::error(&format!("cannot start {program}: {error}"))
}

/// Passes a child's exit code on. A child that a signal ended has none, and counts as a failure.
fn exit_code(status: ExitStatus) -> ExitCode {
    match status.code().map(u8::try_from) {
        Some(Ok(code)) => ExitCode::from(code),
        _ => ExitCode::FAILURE,
    }
}
