//! Makes the object of one job: clang's front end makes IR, and we compile that. If we cannot,
//! clang makes the object that it would have made without us.
//!
//! Only a run of clang from the source can word a backend's message with its line, macros and
//! pragmas. So what the front end writes is held back until it is known whether there will be such
//! a run, which says all of it again.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use annotate_snippets::Level;
use ir_core::source::{Attr, AttrValue};

use super::jobs::Job;
use super::process::{capture, replay, run, temporary_folder};
use super::source::{RereadableSource, temporary_error};
use super::unoptimised::DebugLevel;
use super::wasm_threads;
use super::zeros::store_zeros;
use crate::command::cleanup::Temporary;
use crate::command::source_line::source_line;
use crate::command::threads::Threads;
use crate::command::{files, report};
use crate::marked_calls::MarkedCalls;
use crate::{Error, Module, Options};

/// What our own flags ask of every job.
pub(super) struct Compiler {
    pub(super) options: Options,
    /// A file that we cannot compile is an error, and is not left to clang.
    pub(super) is_strict: bool,
    pub(super) threads: Threads,
}

/// One job, with the files that its commands need.
struct Unit<'a> {
    job: &'a Job,
    object: &'a Path,
    source: RereadableSource<'a>,
    folder: Temporary,
}

impl<'a> Unit<'a> {
    fn new(job: &'a Job, object: &'a Path) -> Result<Self, String> {
        files::refuse_overwriting(job.source(), object)?;
        let folder = temporary_folder()?;
        let source = RereadableSource::new(job.source(), folder.path().join("source"))?;
        Ok(Self {
            job,
            object,
            source,
            folder,
        })
    }

    fn temporary(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a command that reads the source, and holds back what it writes.
    fn capture(&self, command: Command) -> Result<Output, String> {
        capture(&mut self.source.feed(command)?)
    }

    /// Runs all of clang for its messages alone.
    fn ask_clang(&self) -> Result<Output, String> {
        let mut command = self.job.command();
        command.arg("-o").arg(self.temporary("unused.o"));
        self.capture(command)
    }
}

impl Compiler {
    /// Compiles the IR that LLVM's optimiser leaves.
    pub(super) fn compile(&self, job: &Job, object: &Path) -> Result<ExitStatus, String> {
        let unit = Unit::new(job, object)?;
        let ir_file = unit.temporary("optimised.ll");
        let front_end = unit.capture(job.command_emitting_ir(&ir_file))?;
        if !front_end.status.success() {
            return replay(&front_end).map(|()| front_end.status);
        }
        let ir = fs::read(&ir_file).map_err(temporary_error)?;
        self.finish(&unit, front_end, &ir, &self.options)
    }

    /// Compiles for `-Og`, with our optimiser in place of LLVM's. The IR comes from `job_with_g`,
    /// and `job` says how much of its debug information to write.
    pub(super) fn compile_for_debugging(
        &self,
        job: &Job,
        job_with_g: &Job,
        object: &Path,
    ) -> Result<ExitStatus, String> {
        let unit = Unit::new(job, object)?;
        let ir_file = unit.temporary("unoptimised.ll");
        let front_end = unit.capture(job_with_g.command_emitting_unoptimised_ir(&ir_file))?;
        if !front_end.status.success() {
            return replay(&front_end).map(|()| front_end.status);
        }
        let mut ir = fs::read(&ir_file).map_err(temporary_error)?;
        if job_with_g.needs_lowering(&ir) {
            let lowered = unit.temporary("lowered.ll");
            let status = run(&mut job_with_g.command_lowering(&ir_file, &lowered))?;
            if !status.success() {
                return replay(&front_end).map(|()| status);
            }
            ir = fs::read(&lowered).map_err(temporary_error)?;
        }
        let options = Options {
            optimise: true,
            keep_values: true,
            system_folders: job.system_folders(),
            debug_info: job.debug_level() != DebugLevel::None,
            ..self.options.clone()
        };
        self.finish(&unit, front_end, &ir, &options)
    }

    /// Compiles a job's IR, or else leaves the job to clang. `messages` are what making the IR gave.
    fn finish(
        &self,
        unit: &Unit,
        mut messages: Output,
        ir: &[u8],
        options: &Options,
    ) -> Result<ExitStatus, String> {
        let job = unit.job;
        let marked_calls = MarkedCalls::default();
        let options = Options {
            function_sections: job.has("-ffunction-sections"),
            data_sections: job.has("-fdata-sections"),
            marked_calls: Some(marked_calls.clone()),
            ..options.clone()
        };
        let ir = String::from_utf8_lossy(ir);
        let compiled = self.threads.run(None, || {
            let mut module = Module::parse(&ir)?;
            wasm_threads::check(job, &module)?;
            if job.debug_level() == DebugLevel::Lines {
                describe_lines_only(&mut module);
            }
            if job.has("-fno-zero-initialized-in-bss") {
                store_zeros(&mut module.inner, options.data_sections);
            }
            module.write_object(&options)
        });

        // Clang knows from its options and pragmas whether such a call is a warning or an error.
        if !marked_calls.take().is_empty() {
            messages = unit.ask_clang()?;
            if !messages.status.success() {
                return replay(&messages).map(|()| messages.status);
            }
        }
        match compiled {
            Ok(bytes) => {
                replay(&messages)?;
                files::write(unit.object, &bytes)?;
                Ok(messages.status)
            }
            Err(error) => {
                if self.is_strict {
                    replay(&messages)?;
                }
                self.report_failure(job.source(), &error, &ir)?;
                run(&mut unit.source.feed(job.command())?)
            }
        }
    }

    /// Warns that clang will compile `source`, or under `--strict` returns the error that says why
    /// we cannot.
    pub(super) fn report_fallback(&self, source: &Path, reason: &str) -> Result<(), String> {
        self.report(source, None, reason, None)
    }

    /// Does the same for an error in the IR, with the lines of the source and of the IR.
    fn report_failure(&self, source: &Path, error: &Error, ir: &str) -> Result<(), String> {
        let offset = error.offset();
        let place = offset.and_then(|offset| source_line(ir, offset));
        let note = offset.map(|offset| format!("in the IR: {}", line_at(ir, offset)));
        self.report(source, place, &error.to_string(), note.as_deref())
    }

    fn report(
        &self,
        source: &Path,
        place: Option<String>,
        reason: &str,
        note: Option<&str>,
    ) -> Result<(), String> {
        let source = source.display();
        if self.is_strict {
            let place = place.unwrap_or_else(|| source.to_string());
            let message = format!("{place}: {reason}");
            return Err(report::with_note(Level::ERROR, &message, note));
        }
        let place = place.map(|place| place + ": ").unwrap_or_default();
        let message = format!("{source} is left to clang: {place}{reason}");
        report::show(report::with_note(Level::WARNING, &message, note));
        Ok(())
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

/// The line of `text` that holds `offset`, without its indentation.
fn line_at(text: &str, offset: usize) -> &str {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    line.trim()
}
