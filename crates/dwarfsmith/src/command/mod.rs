//! The `dwarfsmith` command. It is in the library only to reach the pipeline, and is no part of the API.

mod arguments;
mod driver;
mod explain;
mod files;
mod mistakes;
mod report;

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use arguments::{Arguments, Compile, Explain, Subcommand};
use clap::Parser;

use crate::Module;
use crate::timings::Timings;

/// Runs the command on the arguments of this process.
pub fn main() -> ExitCode {
    let Arguments {
        subcommand,
        compile: arguments,
    } = Arguments::parse();
    // An error is the message to show.
    let result = match subcommand {
        None => compile(&arguments.expect("clap asks for an input")).map(|()| ExitCode::SUCCESS),
        Some(Subcommand::Cc { arguments }) => driver::drive(false, arguments),
        Some(Subcommand::Cxx { arguments }) => driver::drive(true, arguments),
        Some(Subcommand::Explain(arguments)) => explain(&arguments).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|message| {
        eprintln!("{message}");
        ExitCode::FAILURE
    })
}

fn compile(arguments: &Compile) -> Result<(), String> {
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, usize::from));
    threads
        .build_global()
        .map_err(|error| report::plain(&format!("cannot start threads: {error}")))?;
    let (start, options) = (Instant::now(), arguments.options());
    let text = files::read(&arguments.input)?;
    files::refuse_overwriting(&arguments.input, &arguments.output())?;
    let module = Module::parse(&text);
    let reading = start.elapsed();
    // The text is a sixth of all the memory, and only an error has any more use for it.
    let kept = (arguments.input == Path::new(files::STANDARD_STREAM) || !arguments.input.is_file())
        .then_some(text);
    let report = |error| {
        let text = kept.map_or_else(|| files::read(&arguments.input), Ok);
        text.map_or_else(
            |message| message,
            |text| report::in_text(&error, &arguments.input, &text),
        )
    };
    let output = module.and_then(|module| match arguments.print_after {
        Some(pass) => module.print_after(pass, &options).map(String::into_bytes),
        None => module.write_object(&options),
    });
    files::write(&arguments.output(), &output.map_err(report)?)?;
    options
        .timings
        .inspect(|timings| show_timings(reading, timings, start.elapsed()));
    Ok(())
}

fn show_timings(reading: Duration, timings: &Timings, total: Duration) {
    let stages = timings
        .lock()
        .map(|stages| stages.clone())
        .unwrap_or_default();
    for (stage, time) in [("read", reading)]
        .into_iter()
        .chain(stages)
        .chain([("wall time", total)])
    {
        eprintln!("{stage:<12}{:>10.1} ms", time.as_secs_f64() * 1000.0);
    }
}

fn explain(arguments: &Explain) -> Result<(), String> {
    let text = files::read(&arguments.input)?;
    let explanation = Module::parse(&text)
        .and_then(|module| {
            explain::explain(
                module,
                &arguments.function,
                &arguments.variables,
                &arguments.options(),
            )
        })
        .map_err(|error| report::in_text(&error, &arguments.input, &text))?;
    let is_coloured = std::io::stdout().is_terminal() && !anstyle_query::no_color();
    let page = if arguments.json {
        explain::to_json(&explanation)
    } else {
        explain::draw(&explanation, is_coloured)
    };
    files::write(files::STANDARD_STREAM.as_ref(), page.as_bytes())
}
