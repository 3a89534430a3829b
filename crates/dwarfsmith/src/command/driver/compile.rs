//! Makes the object of one job: clang's front end makes IR, and we compile that. If we cannot,
//! clang makes the object that it would have made without us.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, ExitStatus};

use annotate_snippets::Level;
use ir_core::source::{Attr, AttrValue};
use tempfile::NamedTempFile;

use super::jobs::Job;
use super::process::run;
use super::unoptimised::DebugLevel;
use super::zeros::store_zeros;
use crate::command::{files, report};
use crate::{Module, Options};

/// What our own flags ask of every job.
pub(super) struct Compiler {
    pub(super) options: Options,
    /// A file that we cannot compile is an error, and is not left to clang.
    pub(super) is_strict: bool,
}

impl Compiler {
    /// Compiles the IR that LLVM's optimiser leaves.
    pub(super) fn compile(&self, job: &Job, object: &Path) -> Result<ExitStatus, String> {
        let ir_file = new_temporary()?;
        let status = run(&mut job.command_emitting_ir(ir_file.path()))?;
        if !status.success() {
            return Ok(status);
        }
        if self.write_object(job, &read_temporary(&ir_file)?, &self.options, object)? {
            return Ok(status);
        }
        // Clang can go on from this IR, which is what its own backend would have been given.
        run(&mut job.command_compiling_ir(ir_file.path()))
    }

    /// Compiles for `-Og`, with our optimiser in place of LLVM's. The IR comes from `job_with_g`,
    /// and `job` says how much of its debug information to write.
    pub(super) fn compile_for_debugging(
        &self,
        job: &Job,
        job_with_g: &Job,
        object: &Path,
    ) -> Result<ExitStatus, String> {
        let source = RereadableSource::new(job.source())?;
        let ir_file = new_temporary()?;
        let status = source.run(&mut job_with_g.command_emitting_unoptimised_ir(ir_file.path()))?;
        if !status.success() {
            return Ok(status);
        }
        let mut ir = read_temporary(&ir_file)?;
        if job_with_g.needs_lowering(&ir) {
            let lowered = new_temporary()?;
            let status = run(&mut job_with_g.command_lowering(ir_file.path(), lowered.path()))?;
            if !status.success() {
                return Ok(status);
            }
            ir = read_temporary(&lowered)?;
        }
        let options = Options {
            optimise: true,
            keep_values: true,
            system_folders: job.system_folders(),
            debug_info: job.debug_level() != DebugLevel::None,
            ..self.options.clone()
        };
        if self.write_object(job, &ir, &options, object)? {
            return Ok(status);
        }
        // This IR is not what clang would have made, so clang starts again from the source. It has
        // shown its warnings already.
        source.run(job.command().arg("-w"))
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
            if job.has("-fno-zero-initialized-in-bss") {
                store_zeros(&mut module.inner, options.data_sections);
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
    pub(super) fn report_fallback(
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

/// A job's source, which the front end may read more than once.
enum RereadableSource<'a> {
    /// The front end can open it again by itself.
    File,
    /// A copy of all that standard input held.
    StandardInput(NamedTempFile),
    /// A pipe's name, such as the `/dev/fd/63` of a shell's `<(…)`, and a copy of all that it held.
    Pipe(&'a Path, NamedTempFile),
}

impl<'a> RereadableSource<'a> {
    fn new(path: &'a Path) -> Result<Self, String> {
        let failed = |error| report::error(&format!("cannot read {}: {error}", path.display()));
        if path == Path::new("-") {
            let mut text = Vec::new();
            io::stdin().read_to_end(&mut text).map_err(failed)?;
            return write_temporary(&text).map(Self::StandardInput);
        }
        // Clang reports a source that is missing, or is a folder.
        let is_pipe = fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
        if !is_pipe {
            return Ok(Self::File);
        }
        let text = fs::read(path).map_err(failed)?;
        Ok(Self::Pipe(path, write_temporary(&text)?))
    }

    /// Runs a command of the front end that reads the source.
    fn run(&self, command: &mut Command) -> Result<ExitStatus, String> {
        match self {
            Self::File => {}
            Self::StandardInput(copy) => {
                command.stdin(File::open(copy).map_err(temporary_error)?);
            }
            Self::Pipe(name, copy) => {
                let mut name_and_copy = name.as_os_str().to_owned();
                name_and_copy.push(";");
                name_and_copy.push(copy.path());
                command.arg("-remap-file").arg(name_and_copy);
            }
        }
        run(command)
    }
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

fn new_temporary() -> Result<NamedTempFile, String> {
    NamedTempFile::new().map_err(temporary_error)
}

fn write_temporary(contents: &[u8]) -> Result<NamedTempFile, String> {
    let file = new_temporary()?;
    fs::write(file.path(), contents).map_err(temporary_error)?;
    Ok(file)
}

/// Opens the file anew, because clang replaces its output rather than writing into it.
fn read_temporary(file: &NamedTempFile) -> Result<Vec<u8>, String> {
    fs::read(file.path()).map_err(temporary_error)
}

fn temporary_error(error: io::Error) -> String {
    report::error(&format!("cannot use a temporary file: {error}"))
}

/// The line of `text` that holds `offset`, without its indentation.
fn line_at(text: &str, offset: usize) -> &str {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    line.trim()
}
