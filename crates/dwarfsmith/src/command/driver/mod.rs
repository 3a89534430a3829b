//! `dwarfsmith cc` and `dwarfsmith c++`, which stand in for clang.
//!
//! We read none of clang's options. It lists the jobs that it would run, and we run them, except that one which makes
//! an object from source makes IR instead, for us to compile. So dependency files, response files, assembly and
//! linking work as they do in clang.

mod jobs;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use annotate_snippets::Level;
use jobs::Job;

use super::{files, report};
use crate::{Module, Options};

const CLANG_VARIABLE: &str = "DWARFSMITH_CLANG";

/// The beginnings of options that ask clang for something other than one plain object.
const OTHER_OUTPUT: &[(&str, &str)] = &[
    ("-flto", "link-time optimisation (`-flto`)"),
    ("-save-temps", "`-save-temps`"),
    ("-split-dwarf-file", "split DWARF (`-gsplit-dwarf`)"),
];

pub(super) fn drive(is_cpp: bool, mut arguments: Vec<OsString>) -> Result<ExitCode, String> {
    let mut take = |flag: &str| arguments.extract_if(.., |argument| argument == flag).count() > 0;
    let is_strict = take("--strict");
    let (keep_values, inlined_entry_values) = (take("--keep-values"), take("--inlined-entry-values"));
    let driver = Driver { options: Options { keep_values, inlined_entry_values, ..Options::default() }, is_strict };
    let program = find_clang()?;
    let clang = || {
        let mut command = Command::new(&program);
        command.args(is_cpp.then_some("--driver-mode=g++")).args(&arguments);
        command
    };
    // The jobs name their intermediate files, which have to last from one job to the next.
    let folder =
        tempfile::tempdir().map_err(|error| report::plain(&format!("cannot make a temporary folder: {error}")))?;
    let listing = clang().arg("-###").env("TMPDIR", folder.path()).stdin(Stdio::null()).output();
    let listing = listing.map_err(|error| cannot_start(&program, &error))?;
    let (jobs, diagnostics) = jobs::parse(&listing.stderr);
    let has_failed = !listing.status.success() || diagnostics.iter().any(|line| line.contains(": error: "));
    if has_failed || !jobs.iter().any(|job| job.object().is_some() || other_output(job).is_some()) {
        return run(&mut clang()).map(exit_code);
    }
    diagnostics.iter().for_each(|line| eprintln!("{line}"));
    for job in &jobs {
        // CMake learns where the libraries are from the commands that `-v` shows.
        if arguments.iter().any(|argument| argument == "-v") {
            eprintln!("{job}");
        }
        match driver.perform(job)? {
            status if status.success() => {}
            status => return Ok(exit_code(status)),
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Debian installs clang under its version's number alone.
fn find_clang() -> Result<PathBuf, String> {
    let mut names = ["clang".into()].into_iter().chain((14..=22).rev().map(|version| format!("clang-{version}")));
    let found =
        std::env::var_os(CLANG_VARIABLE).map(PathBuf::from).or_else(|| names.find_map(|name| which::which(name).ok()));
    found.ok_or_else(|| report::plain(&format!("cannot find clang: install it, or name it in {CLANG_VARIABLE}")))
}

fn other_output(job: &Job) -> Option<&'static str> {
    let is_asked = |(option, _): &&(&str, _)| job.is_front_end() && job.has_option_beginning(option) && !job.has("-E");
    OTHER_OUTPUT.iter().find(is_asked).map(|&(_, what)| what)
}

struct Driver {
    options: Options,
    is_strict: bool,
}

impl Driver {
    fn perform(&self, job: &Job) -> Result<ExitStatus, String> {
        if let Some(what) = other_output(job) {
            return self.refuse(job, &format!("{what} is not supported"), None).and_then(|()| run(&mut job.command()));
        }
        let Some(object) = job.object() else { return run(&mut job.command()) };
        let mut front_end = job.emitting_ir();
        let made = front_end.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let made = made.map_err(|error| cannot_start(front_end.get_program().as_ref(), &error))?;
        if !made.status.success() {
            return Ok(made.status);
        }
        let (function_sections, data_sections) = (job.has("-ffunction-sections"), job.has("-fdata-sections"));
        let options = Options { function_sections, data_sections, ..self.options.clone() };
        let ir = String::from_utf8_lossy(&made.stdout);
        match Module::parse(&ir).and_then(|module| module.write_object(&options)) {
            Ok(bytes) => files::write(object, &bytes).map(|()| made.status),
            Err(error) => {
                self.refuse(job, &error.to_string(), error.offset().map(|offset| line_at(&ir, offset)))?;
                // The source may have been standard input, which can be read only once.
                let file = tempfile::Builder::new().suffix(".ll").tempfile();
                let file = file.and_then(|file| std::fs::write(&file, &made.stdout).map(|()| file));
                let file = file.map_err(|error| report::plain(&format!("cannot write a temporary file: {error}")))?;
                run(&mut job.compiling_ir(file.path()))
            }
        }
    }

    fn refuse(&self, job: &Job, why: &str, ir: Option<&str>) -> Result<(), String> {
        let (source, ir) = (job.source().display(), ir.map(|line| format!("in the IR: {line}")));
        if self.is_strict {
            return Err(report::with_note(Level::ERROR, &format!("{source}: {why}"), ir.as_deref()));
        }
        eprintln!("{}", report::with_note(Level::WARNING, &format!("{source} is left to clang: {why}"), ir.as_deref()));
        Ok(())
    }
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}

fn run(command: &mut Command) -> Result<ExitStatus, String> {
    command.status().map_err(|error| cannot_start(command.get_program().as_ref(), &error))
}

fn cannot_start(program: &Path, error: &std::io::Error) -> String {
    report::plain(&format!("cannot start {}: {error}", program.display()))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
