//! The `dwarfsmith` command.

mod arguments;
mod files;
mod mistakes;
mod report;

use std::process::ExitCode;

use arguments::Arguments;
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

/// An error is the message to show.
fn run(arguments: &Arguments) -> Result<(), String> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, usize::from));
    threads.build_global().map_err(|error| report::plain(&format!("cannot start threads: {error}")))?;
    let (text, options) = (files::read(&arguments.input)?, arguments.options());
    files::refuse_overwriting(&arguments.input, &arguments.output())?;
    let output = dwarfsmith::Module::parse(&text).and_then(|module| match arguments.print_after {
        Some(pass) => module.print_after(pass, &options).map(String::into_bytes),
        None => module.write_object(&options),
    });
    files::write(&arguments.output(), &output.map_err(|error| report::in_text(&error, &arguments.input, &text))?)
}
