//! The `dwarfsmith` command. It is in the library only to reach the pipeline, and is no part of the
//! API.
//!
//! Throughout the command, an `Err(String)` is a rendered message that only needs printing.

mod arguments;
mod driver;
mod explain;
mod files;
mod mistakes;
mod paths;
mod report;

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use arguments::{Arguments, Compile, Explain, Subcommand};
use clap::Parser;
use driver::Language;
use paths::STANDARD_STREAM;
use rayon::ThreadPoolBuilder;

use crate::timings::Timings;
use crate::{Error, Module};

/// Runs the command on the arguments of this process.
pub fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(code) => code,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<ExitCode, String> {
    match arguments.subcommand {
        Some(Subcommand::Cc { arguments }) => return driver::drive(Language::C, arguments),
        Some(Subcommand::Cxx { arguments }) => return driver::drive(Language::Cxx, arguments),
        Some(Subcommand::Explain(arguments)) => explain(&arguments)?,
        None => compile(&arguments.compile.expect("clap asks for an input"))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Compiles one file, which is what the command does without a subcommand.
fn compile(arguments: &Compile) -> Result<(), String> {
    start_threads(arguments.jobs)?;
    let start = Instant::now();
    let options = arguments.options();
    let input = arguments.input.as_path();
    let output = arguments.output();

    let text = files::read(input)?;
    files::refuse_overwriting(input, &output)?;
    let parsed = Module::parse(&text);
    let reading_time = start.elapsed();
    let kept_text = keep_unless_rereadable(input, text);

    let compiled = parsed.and_then(|module| match arguments.print_after {
        Some(pass) => module.print_after(pass, &options).map(String::into_bytes),
        None => module.write_object(&options),
    });
    let bytes = compiled.map_err(|error| render_error(&error, input, kept_text))?;
    files::write(&output, &bytes)?;

    if let Some(timings) = &options.timings {
        show_timings(reading_time, timings, start.elapsed());
    }
    Ok(())
}

fn start_threads(count: Option<NonZeroUsize>) -> Result<(), String> {
    // For rayon, a count of zero means one thread for each core.
    let pool = ThreadPoolBuilder::new().num_threads(count.map_or(0, usize::from));
    let cannot_start = |error| report::error(&format!("cannot start threads: {error}"));
    pool.build_global().map_err(cannot_start)
}

/// Frees the input's text if it can be read again. The text is a sixth of all the memory used, and
/// after parsing only an error message needs it.
fn keep_unless_rereadable(input: &Path, text: String) -> Option<String> {
    let is_rereadable = input != STANDARD_STREAM && input.is_file();
    if is_rereadable { None } else { Some(text) }
}

/// Renders an error against the input's text, which is read again if it was not kept.
fn render_error(error: &Error, input: &Path, kept_text: Option<String>) -> String {
    let text = match kept_text {
        Some(text) => Ok(text),
        None => files::read(input),
    };
    match text {
        Ok(text) => report::compile_error(error, input, &text),
        Err(cannot_read) => cannot_read,
    }
}

fn show_timings(reading_time: Duration, timings: &Timings, wall_time: Duration) {
    let show = |stage: &str, time: Duration| {
        let milliseconds = time.as_secs_f64() * 1000.0;
        eprintln!("{stage:<12}{milliseconds:>10.1} ms");
    };
    show("read", reading_time);
    for total in timings.totals() {
        show(total.stage, total.time);
    }
    show("wall time", wall_time);
}

/// Runs `dwarfsmith explain`, and prints its page to standard output.
fn explain(arguments: &Explain) -> Result<(), String> {
    let text = files::read(&arguments.input)?;
    let render_error = |error| report::compile_error(&error, &arguments.input, &text);
    let module = Module::parse(&text).map_err(render_error)?;
    let options = arguments.options();
    let explanation = explain::explain(module, &arguments.function, &arguments.variables, &options);
    let explanation = explanation.map_err(render_error)?;

    let page = if arguments.json {
        explain::to_json(&explanation)
    } else {
        let is_coloured = io::stdout().is_terminal() && !anstyle_query::no_color();
        explain::draw(&explanation, is_coloured)
    };
    files::write(Path::new(STANDARD_STREAM), page.as_bytes())
}
