//! `dwarfsmith cc` and `dwarfsmith c++`, which stand in for clang.
//!
//! We leave parsing options to clang. It lists the jobs that it would run, and we run them, except that one which makes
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

/// What only clang's own backend can do, by how the option begins that its driver or front end gets for it.
const CLANGS_OWN: &[(&str, &str)] = &[
    ("-MJ", "`-MJ`"),
    ("-femulated-tls", "`-femulated-tls`"),
    ("-flto", "link-time optimisation (`-flto`)"),
    ("-fwarn-stack-size", "`-Wframe-larger-than`"),
    ("-no-integrated-as", "`-fno-integrated-as`"),
    ("-save-temps", "`-save-temps`"),
    ("-split-dwarf-file", "split DWARF (`-gsplit-dwarf`)"),
    ("-stack-usage-file", "`-fstack-usage`"),
];

pub(super) fn drive(is_cpp: bool, mut arguments: Vec<OsString>) -> Result<ExitCode, String> {
    let mut take = |flag: &str| {
        arguments
            .extract_if(.., |argument| argument == flag)
            .count()
            > 0
    };
    let is_strict = take("--strict");
    let (keep_values, inlined_entry_values) =
        (take("--keep-values"), take("--inlined-entry-values"));
    let driver = Driver {
        options: Options {
            keep_values,
            inlined_entry_values,
            ..Options::default()
        },
        is_strict,
    };
    let (program, has) = (find_clang()?, |flag: &str| {
        arguments.iter().any(|argument| argument == flag)
    });
    let clang = || {
        let mut command = Command::new(&program);
        command
            .args(is_cpp.then_some("--driver-mode=g++"))
            .args(&arguments);
        command
    };
    // The jobs name their intermediate files, which have to last from one job to the next.
    let folder = tempfile::tempdir()
        .map_err(|error| report::plain(&format!("cannot make a temporary folder: {error}")))?;
    let listing = clang()
        .arg("-###")
        .env("TMPDIR", folder.path())
        .stdin(Stdio::null())
        .output();
    let listing = listing.map_err(|error| cannot_start(&program, &error))?;
    let (jobs, remarks) = jobs::parse(&listing.stderr);
    if remarks.iter().any(|line| line.starts_with("gcc version")) {
        return Err(report::plain(&format!(
            "{} is not clang",
            program.display()
        )));
    }
    let has_failed =
        !listing.status.success() || remarks.iter().any(|line| line.contains(": error: "));
    let compiles = jobs.iter().any(Job::generates_code) && !has("-S") && !has("-###");
    if has_failed || !compiles {
        return run(&mut clang()).map(exit_code);
    }
    let words = || {
        jobs.iter()
            .flat_map(Job::front_end_options)
            .chain(&arguments)
    };
    let is_asked = |(start, _): &&(&str, _)| {
        words().any(|word| word.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    if let Some((_, what)) = CLANGS_OWN.iter().find(is_asked) {
        driver.refuse(jobs[0].source(), &format!("{what} is not supported"), None)?;
        return run(&mut clang()).map(exit_code);
    }
    remarks
        .iter()
        .filter(|line| has("-v") || line.contains(": warning: "))
        .for_each(|line| eprintln!("{line}"));
    // As in clang, one file's failure stops the link, but not the other files.
    let mut failure = None;
    for job in &jobs {
        if failure.is_none() || job.object().is_some() {
            // CMake learns where the libraries are from the commands that `-v` shows.
            has("-v").then(|| eprintln!("{job}"));
            failure = Some(driver.perform(job)?)
                .filter(|status| !status.success())
                .or(failure);
        }
    }
    Ok(failure.map_or(ExitCode::SUCCESS, exit_code))
}

/// Debian installs clang under its version's number alone.
fn find_clang() -> Result<PathBuf, String> {
    let mut names = ["clang".into()]
        .into_iter()
        .chain((14..=22).rev().map(|version| format!("clang-{version}")));
    let found = std::env::var_os(CLANG_VARIABLE)
        .map(PathBuf::from)
        .or_else(|| names.find_map(|name| which::which(name).ok()));
    found.ok_or_else(|| {
        report::plain(&format!(
            "cannot find clang: install it, or name it in {CLANG_VARIABLE}"
        ))
    })
}

struct Driver {
    options: Options,
    is_strict: bool,
}

impl Driver {
    fn perform(&self, job: &Job) -> Result<ExitStatus, String> {
        let Some(object) = job.object() else {
            return run(&mut job.command());
        };
        let mut front_end = job.emitting_ir();
        let made = front_end
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit())
            .output();
        let made = made.map_err(|error| cannot_start(front_end.get_program().as_ref(), &error))?;
        if !made.status.success() {
            return Ok(made.status);
        }
        let (function_sections, data_sections) =
            (job.has("-ffunction-sections"), job.has("-fdata-sections"));
        let options = Options {
            function_sections,
            data_sections,
            ..self.options.clone()
        };
        let ir = String::from_utf8_lossy(&made.stdout);
        match Module::parse(&ir).and_then(|module| module.write_object(&options)) {
            Ok(bytes) => files::write(object, &bytes).map(|()| made.status),
            Err(error) => {
                self.refuse(
                    job.source(),
                    &error.to_string(),
                    error.offset().map(|offset| line_at(&ir, offset)),
                )?;
                // The source may have been standard input, which can be read only once.
                let file = tempfile::Builder::new().suffix(".ll").tempfile();
                let file = file.and_then(|file| std::fs::write(&file, &made.stdout).map(|()| file));
                let file = file.map_err(|error| {
                    report::plain(&format!("cannot write a temporary file: {error}"))
                })?;
                run(&mut job.compiling_ir(file.path()))
            }
        }
    }

    fn refuse(&self, source: &Path, why: &str, ir: Option<&str>) -> Result<(), String> {
        let (source, ir) = (
            source.display(),
            ir.map(|line| format!("in the IR: {line}")),
        );
        if self.is_strict {
            return Err(report::with_note(
                Level::ERROR,
                &format!("{source}: {why}"),
                ir.as_deref(),
            ));
        }
        eprintln!(
            "{}",
            report::with_note(
                Level::WARNING,
                &format!("{source} is left to clang: {why}"),
                ir.as_deref()
            )
        );
        Ok(())
    }
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..text.floor_char_boundary(offset)]
        .rfind('\n')
        .map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}

fn run(command: &mut Command) -> Result<ExitStatus, String> {
    command
        .status()
        .map_err(|error| cannot_start(command.get_program().as_ref(), &error))
}

fn cannot_start(program: &Path, error: &std::io::Error) -> String {
    report::plain(&format!("cannot start {}: {error}", program.display()))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from)
}
