//! Makes the product of one job: clang's front end makes IR, and we compile that. If we cannot,
//! clang makes what it would have made without us.
//!
//! Only a run of clang from the source can word a backend's message with its line, macros and
//! pragmas. So what the front end writes is held back until it is known whether there will be such
//! a run, which says all of it again.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};

use annotate_snippets::Level;
use ir_core::source::{Attr, AttrValue};

use super::command_line::starts_with;
use super::frames::{self, Frame};
use super::jobs::Job;
use super::process::{capture, exit_code, fail_with, replay, run, temporary_folder};
use super::saved_temps::Chain;
use super::source::{RereadableSource, temporary_error};
use super::unoptimised::DebugLevel;
use super::zeros::store_zeros;
use super::{assembly_text, wasm_threads};
use crate::command::assembler::Complaints;
use crate::command::cleanup::Temporary;
use crate::command::files::OutputFile;
use crate::command::source_line::source_line;
use crate::command::threads::Threads;
use crate::command::{files, report};
use crate::marked_calls::MarkedCalls;
use crate::{Compression, Error, Module, Options};

/// What our own flags ask of every job.
pub(super) struct Compiler {
    pub(super) options: Options,
    /// A file that we cannot compile is an error, and is not left to clang.
    pub(super) is_strict: bool,
    pub(super) threads: Threads,
}

/// What a run of the front end gave. If it has failed, there is no IR.
pub(super) struct FrontEnd {
    pub(super) ir: Vec<u8>,
    pub(super) messages: Output,
}

/// What we made of a job's IR. Nothing has been written or reported yet.
pub(super) struct Attempt {
    result: Result<Compiled, Error>,
    /// The assembler has complained, or a call to a function with the `warning` or `error` attribute
    /// is left.
    pub(super) needs_clangs_messages: bool,
}

impl Attempt {
    pub(super) fn has_large_frame(&self, job: &Job) -> bool {
        let compiled = self.result.as_ref();
        compiled.is_ok_and(|it| frames::large(job, &it.frames).next().is_some())
    }
}

struct Compiled {
    /// The files to write, with the job's own product last.
    files: Vec<OutputFile>,
    frames: Vec<Frame>,
}

/// One job, with the files that its commands need.
pub(super) struct Unit<'a> {
    job: &'a Job,
    source: RereadableSource<'a>,
    folder: Temporary,
}

impl<'a> Unit<'a> {
    pub(super) fn new(job: &'a Job) -> Result<Self, String> {
        let folder = temporary_folder()?;
        let source = RereadableSource::new(job.source(), folder.path().join("source"))?;
        Ok(Self {
            job,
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

    /// Makes the IR that LLVM's optimiser leaves. For `-Og` it makes unoptimised IR instead, with
    /// the debug information of `job_with_g`.
    pub(super) fn run_front_end(&self, job_with_g: &Job) -> Result<FrontEnd, String> {
        let ir_file = self.temporary("source.ll");
        let is_for_debugging = self.job.optimises_for_debugging();
        let mut messages = self.capture(if is_for_debugging {
            job_with_g.command_emitting_unoptimised_ir(&ir_file)
        } else {
            let mut job = self.job.clone();
            // A report on a frame names the function's line.
            if frames::are_wanted(&job) && job.debug_level() == DebugLevel::None {
                job.add_option("-debug-info-kind=line-tables-only");
            }
            job.command_emitting_ir(&ir_file)
        })?;
        let read = |file: &Path, messages: &Output| {
            if !messages.status.success() {
                return Ok(Vec::new());
            }
            fs::read(file).map_err(temporary_error)
        };
        let mut ir = read(&ir_file, &messages)?;
        if is_for_debugging && messages.status.success() && job_with_g.needs_lowering(&ir) {
            let lowered = self.temporary("lowered.ll");
            messages.status = run(&mut job_with_g.command_lowering(&ir_file, &lowered))?;
            ir = read(&lowered, &messages)?;
        }
        Ok(FrontEnd { ir, messages })
    }

    /// Runs all of clang for its messages alone, but for those about its own frames.
    fn ask_clang(&self) -> Result<Output, String> {
        let job = self.job.writing_to(&self.temporary("unused"));
        let job = job.without_option("-split-dwarf-output");
        let job = job.without(|word| starts_with(word, frames::LIMIT_OPTION));
        self.capture(job.command())
    }
}

impl Compiler {
    /// Does a job that has a product. `chain` is what `-save-temps` makes of the job.
    pub(super) fn compile(
        &self,
        job: &Job,
        job_with_g: &Job,
        chain: Option<&Chain>,
    ) -> Result<ExitCode, String> {
        files::refuse_overwriting(job.source(), product_of(job))?;
        remove_product_if_failed(job, self.make_product(job, job_with_g, chain))
    }

    fn make_product(
        &self,
        job: &Job,
        job_with_g: &Job,
        chain: Option<&Chain>,
    ) -> Result<ExitCode, String> {
        let unit = Unit::new(job)?;
        if let Some(chain) = chain
            && let Some(failure) = chain.save_front_end_files(&unit.source)?
        {
            return Ok(failure);
        }
        let mut front_end = unit.run_front_end(job_with_g)?;
        if !front_end.messages.status.success() {
            return fail_with(&front_end.messages);
        }
        let attempt = self.attempt(job, chain.and_then(Chain::assembly_file), &front_end.ir);
        // Clang knows from its options and pragmas whether each is a warning or an error.
        if attempt.needs_clangs_messages {
            front_end.messages = unit.ask_clang()?;
            if !front_end.messages.status.success() {
                return fail_with(&front_end.messages);
            }
        }
        self.conclude(job, attempt, &front_end, || {
            if let Some(chain) = chain {
                chain.save_clangs_assembly(&unit.source)?;
            }
            run(&mut unit.source.feed(job.command())?).map(exit_code)
        })
    }

    /// Our options for a job.
    pub(super) fn options_for(&self, job: &Job) -> Options {
        let mut options = self.options.clone();
        options.function_sections = job.has("-ffunction-sections");
        options.data_sections = job.has("-fdata-sections");
        options.debug_info = job.debug_level() != DebugLevel::None;
        options.compression = compression(job);
        options.name_index = job.has("-gpubnames");
        options.dwarf64 = job.has("-gdwarf64");
        let split_file = job.value_of("-split-dwarf-file");
        options.split_dwarf_file = split_file.map(|name| name.to_string_lossy().into_owned());
        options.split_dwarf_inlining = job.has("-fsplit-dwarf-inlining");
        if job.optimises_for_debugging() {
            options.optimise = true;
            options.keep_values = true;
            options.system_folders = job.system_folders();
        }
        if options.assembler.is_none() {
            options = job.assembler().added_to(options);
        }
        options
    }

    /// Compiles a job's IR. `saved_assembly` is where `-save-temps` wants the code as text.
    pub(super) fn attempt(&self, job: &Job, saved_assembly: Option<&Path>, ir: &[u8]) -> Attempt {
        let marked_calls = MarkedCalls::default();
        let complaints = Complaints::default();
        let mut assembler = job.assembler();
        assembler.complaints = Some(complaints.clone());
        let mut options = assembler.added_to(self.options_for(job));
        options.marked_calls = Some(marked_calls.clone());
        let result = self.threads.run(None, || {
            let ir = String::from_utf8_lossy(ir);
            let module = import(job, &ir)?;
            let mut frames = Vec::new();
            let dwo_path = job.dwo_file();
            let observe = |described: &_| frames = frames::collect(job, described);
            let (object, dwo) =
                module.write_observed_object(&options, dwo_path.is_some(), observe)?;
            let mut files = Vec::new();
            if let Some(path) = saved_assembly.filter(|_| job.has_assembly_text()) {
                let text = saved_assembly_text(job, &ir, &options, &object)?;
                files.push(OutputFile::new(path, text));
            }
            if let (Some(path), Some(bytes)) = (dwo_path, dwo) {
                files.push(OutputFile::new(path, bytes));
            }
            files.push(product(job, object)?);
            Ok(Compiled { files, frames })
        });
        Attempt {
            result,
            needs_clangs_messages: complaints.any() || !marked_calls.take().is_empty(),
        }
    }

    /// Shows the messages and writes the files, or else says why not and calls `fall_back`.
    pub(super) fn conclude(
        &self,
        job: &Job,
        attempt: Attempt,
        front_end: &FrontEnd,
        fall_back: impl FnOnce() -> Result<ExitCode, String>,
    ) -> Result<ExitCode, String> {
        if attempt.result.is_ok() || self.is_strict {
            replay(&front_end.messages)?;
        }
        let compiled = match attempt.result {
            Ok(compiled) => compiled,
            Err(error) => {
                let ir = String::from_utf8_lossy(&front_end.ir);
                self.report_failure(job.source(), &error, &ir)?;
                return fall_back();
            }
        };
        frames::write_usage(job, &compiled.frames)?;
        if frames::report_large(job, &compiled.frames) {
            return Ok(ExitCode::FAILURE);
        }
        files::write_all(&compiled.files)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Warns that clang will compile `source`, or under `--strict` returns the error that says why
    /// we cannot.
    pub(super) fn report_fallback(&self, source: &Path, reason: &str) -> Result<(), String> {
        self.report(source, None, reason, None)
    }

    /// Does the same for an error in the IR, with the lines of the source and of the IR.
    pub(super) fn report_failure(
        &self,
        source: &Path,
        error: &Error,
        ir: &str,
    ) -> Result<(), String> {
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

/// What `-gz` asks for. As in clang, assembly text leaves compression to its assembler.
fn compression(job: &Job) -> Option<Compression> {
    if job.makes_assembly() {
        return None;
    }
    let mut words = job.options_before_input().iter().rev();
    match words.find_map(|word| word.to_str()?.strip_prefix("--compress-debug-sections="))? {
        "zlib" => Some(Compression::Zlib),
        "zstd" => Some(Compression::Zstd),
        _ => None,
    }
}

fn product_of(job: &Job) -> &Path {
    job.product().expect("only jobs with a product are ours")
}

/// Passes on how a job has ended. As in clang, a failure leaves no product, not even an old one.
pub(super) fn remove_product_if_failed(
    job: &Job,
    result: Result<ExitCode, String>,
) -> Result<ExitCode, String> {
    if result != Ok(ExitCode::SUCCESS) {
        files::remove_stale(product_of(job));
        if let Some(dwo) = job.dwo_file() {
            files::remove_stale(dwo);
        }
    }
    result
}

/// Parses a job's IR, and applies the options that the IR does not carry.
pub(super) fn import(job: &Job, ir: &str) -> Result<Module, Error> {
    let mut module = Module::parse(ir)?;
    wasm_threads::check(job, &module)?;
    if job.debug_level() == DebugLevel::Lines {
        describe_lines_only(&mut module);
    }
    if job.has("-fno-zero-initialized-in-bss") {
        store_zeros(&mut module.inner, job.has("-fdata-sections"));
    }
    Ok(module)
}

fn product(job: &Job, object: Vec<u8>) -> Result<OutputFile, Error> {
    let bytes = if job.makes_assembly() {
        assembly_text::of(&object)?
    } else {
        object
    };
    Ok(OutputFile::new(product_of(job), bytes))
}

/// The text that `-save-temps` keeps. It cannot hold compressed sections, and has to hold those of
/// the `.dwo` file, so for either the IR is compiled once more.
fn saved_assembly_text(
    job: &Job,
    ir: &str,
    options: &Options,
    object: &[u8],
) -> Result<Vec<u8>, Error> {
    if options.compression.is_none() && job.dwo_file().is_none() {
        return assembly_text::of(object);
    }
    let mut options = options.clone();
    options.compression = None;
    assembly_text::of(&import(job, ir)?.write_object(&options)?)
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
