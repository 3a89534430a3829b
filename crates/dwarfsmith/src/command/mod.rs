//! The `dwarfsmith` command. It is in the library only to reach the pipeline, and is no part of the
//! API.
//!
//! Throughout the command, an `Err(String)` is a rendered message that only needs printing.

mod allocator;
mod arguments;
mod assembler;
#[cfg(unix)]
mod cargo;
mod cleanup;
mod driver;
mod explain;
mod files;
mod mistakes;
mod paths;
mod products;
mod report;
mod signals;
mod source_line;
mod threads;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

pub use allocator::Allocator;
use annotate_snippets::Level;
use arguments::{Arguments, Compile, Explain, Subcommand};
use assembler::Assembler;
use driver::Language;
use explain::Extent;
use files::OutputFile;
use paths::STANDARD_STREAM;
use products::Products;
use threads::Threads;

use crate::marked_calls::MarkedCalls;
use crate::timings::Timings;
use crate::{Error, Module};

/// Runs the command on the arguments of this process.
pub fn main() -> ExitCode {
    let threads = Threads::from_environment();
    let mut words: Vec<_> = env::args_os().collect();
    if let Some(language) = words.first().and_then(|it| Language::of_link(it)) {
        return with_cleanup(|| driver::drive(language, words.split_off(1), threads));
    }
    #[cfg(unix)]
    if let Some(role) = cargo::Role::of_this_process() {
        return with_cleanup(|| role.play(&threads));
    }
    if !cfg!(unix) && words.get(1).is_some_and(|word| word == "cargo") {
        let message = "`dwarfsmith cargo` works only on Unix";
        report::show(report::with_note(Level::ERROR, message, None));
        return ExitCode::FAILURE;
    }
    let source_flags = explain::take_source_flags(&mut words);
    let arguments = Arguments::from_words(words);
    with_cleanup(|| run(arguments, source_flags, threads))
}

fn with_cleanup(work: impl FnOnce() -> Result<ExitCode, String>) -> ExitCode {
    cleanup::install();
    let result = work();
    cleanup::die_if_signalled();
    result.unwrap_or_else(|message| {
        report::show(message);
        ExitCode::FAILURE
    })
}

/// `source_flags` are clang's, if `explain` is given a source file.
fn run(
    arguments: Arguments,
    source_flags: Option<Vec<OsString>>,
    threads: Threads,
) -> Result<ExitCode, String> {
    match arguments.subcommand {
        Some(Subcommand::Cc { arguments }) => {
            return driver::drive(Language::C, arguments, threads);
        }
        Some(Subcommand::Cxx { arguments }) => {
            return driver::drive(Language::Cxx, arguments, threads);
        }
        Some(Subcommand::Explain(arguments)) => explain(&arguments, source_flags, threads)?,
        None => compile(
            &arguments.compile.expect("clap asks for an input"),
            &threads,
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Compiles one file, which is what the command does without a subcommand.
fn compile(arguments: &Compile, threads: &Threads) -> Result<(), String> {
    let start = Instant::now();
    let marked_calls = MarkedCalls::default();
    let assembler = Assembler::named(arguments.assembler.as_deref());
    let mut options = assembler.added_to(arguments.options());
    options.marked_calls = Some(marked_calls.clone());
    let input = arguments.input.as_path();
    let products = Products::new(arguments.output(), arguments.split_dwarf)?;

    let text = files::read(input)?;
    files::refuse_overwriting(input, products.object())?;
    let mut reading_time = Duration::ZERO;
    let mut kept_text = None;
    let compiled = threads.run(arguments.jobs, || {
        let parsed = Module::parse(&text);
        reading_time = start.elapsed();
        kept_text = keep_unless_rereadable(input, text);
        match arguments.print_after {
            Some(pass) => {
                let text = parsed?.print_after(pass, &options)?;
                Ok(vec![OutputFile::new(products.object(), text.into())])
            }
            None => products.make(parsed?, &options),
        }
    });

    let outputs = match compiled {
        Ok(outputs) => outputs,
        Err(error) => {
            let text = recall_text(input, kept_text)?;
            return Err(report::compile_error(&error, input, &text));
        }
    };
    let warnings = marked_calls.take();
    if !warnings.is_empty() {
        show_warnings(&warnings, input, &recall_text(input, kept_text)?);
    }
    for output in &outputs {
        files::refuse_overwriting(input, &output.path)?;
    }
    files::write_all(&outputs)?;

    if let Some(timings) = &options.timings {
        show_timings(reading_time, timings, start.elapsed());
    }
    Ok(())
}

/// Frees the input's text if it can be read again. The text is a sixth of all the memory used, and
/// after parsing only an error message needs it.
fn keep_unless_rereadable(input: &Path, text: String) -> Option<String> {
    let is_rereadable = input != STANDARD_STREAM && input.is_file();
    if is_rereadable { None } else { Some(text) }
}

/// The input's text, which is read again if it was not kept.
fn recall_text(input: &Path, kept_text: Option<String>) -> Result<String, String> {
    kept_text.map_or_else(|| files::read(input), Ok)
}

fn show_warnings(warnings: &[Error], input: &Path, text: &str) {
    // Each one takes a pass over the text.
    const MAX_SHOWN: usize = 100;
    for warning in warnings.iter().take(MAX_SHOWN) {
        report::show(report::compile_warning(warning, input, text));
    }
    if warnings.len() > MAX_SHOWN {
        let message = format!("{} more warnings are not shown", warnings.len() - MAX_SHOWN);
        report::show(report::with_note(Level::WARNING, &message, None));
    }
}

fn show_timings(reading_time: Duration, timings: &Timings, wall_time: Duration) {
    let show = |stage: &str, time: Duration| {
        let milliseconds = time.as_secs_f64() * 1000.0;
        report::show(format_args!("{stage:<12}{milliseconds:>10.1} ms"));
    };
    show("read", reading_time);
    for total in timings.totals() {
        show(total.stage, total.time);
    }
    show("wall time", wall_time);
}

/// Runs `dwarfsmith explain`, and prints its page to standard output.
fn explain(
    arguments: &Explain,
    source_flags: Option<Vec<OsString>>,
    threads: Threads,
) -> Result<(), String> {
    let (function, variables) = (&arguments.function, &arguments.variables);
    let mut options = arguments.options();
    // A source file gets its own clang as the assembler, unless another is named.
    if source_flags.is_none() || arguments.assembler.is_some() {
        options = Assembler::named(arguments.assembler.as_deref()).added_to(options);
    }
    let explanation = if let Some(flags) = source_flags {
        let work = |module, options: &_| {
            explain::explain(module, Extent::Module, function, variables, options)
        };
        driver::with_module_of_source(&arguments.input, flags, options, threads, work)?
    } else {
        let text = files::read(&arguments.input)?;
        let explanation = threads.run(None, || {
            let module = Module::parse(&text)?;
            explain::explain(module, Extent::Function, function, variables, &options)
        });
        explanation.map_err(|error| report::compile_error(&error, &arguments.input, &text))?
    };

    let page = if arguments.json {
        explain::to_json(&explanation)
    } else {
        let is_coloured = io::stdout().is_terminal() && !anstyle_query::no_color();
        explain::draw(&explanation, is_coloured)
    };
    files::write(Path::new(STANDARD_STREAM), page.as_bytes())
}
