//! `-Wframe-larger-than` and `-fstack-usage`, which report the sizes of our frames.
//!
//! As in clang, a size counts saved registers, but not a return address that the call pushes.

use std::fmt::Write;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use ir_core::source::Attr;
use ir_core::{Module, finished};

use super::COLOUR;
use super::jobs::Job;
use crate::command::{files, report};
use crate::pipeline::Described;

pub(super) const LIMIT_OPTION: &str = "-fwarn-stack-size=";
const USAGE_OPTION: &str = "-stack-usage-file";

/// The stack frame of one function.
pub(super) struct Frame {
    symbol: String,
    /// The function's name in the source, or without debug information its symbol.
    name: String,
    /// The function's file and line, or without debug information the job's source.
    place: String,
    size: u32,
    is_dynamic: bool,
}

/// Whether a job asks about its frames.
pub(super) fn are_wanted(job: &Job) -> bool {
    limit(job).is_some() || job.has(USAGE_OPTION)
}

/// The frames of all functions, if they are wanted.
pub(super) fn collect(job: &Job, described: &Described) -> Vec<Frame> {
    if !are_wanted(job) {
        return Vec::new();
    }
    let module = &described.module;
    let frame = |function: &finished::Function| {
        let symbol = &module.symbols[function.header.symbol].name;
        Frame {
            symbol: symbol.clone(),
            name: source_name(module, function).unwrap_or(symbol).to_owned(),
            place: place(module, function).unwrap_or_else(|| report::display_name(job.source())),
            size: function.frame.stack_depth - module.target.call_pushes,
            is_dynamic: function.frame.is_dynamic,
        }
    };
    let functions = described.functions.iter();
    functions.map(|function| frame(&function.code)).collect()
}

fn source_name<'a>(module: &'a Module, function: &finished::Function) -> Option<&'a str> {
    module.source.entities[function.header.entity?].text(Attr::Name)
}

fn place(module: &Module, function: &finished::Function) -> Option<String> {
    let entity = &module.source.entities[function.header.entity?];
    let file = &module.source.files[entity.file()?].name;
    let line = entity.unsigned(Attr::Line)?;
    Some(format!("{file}:{line}"))
}

/// Writes the `.su` file, if the job names one.
pub(super) fn write_usage(job: &Job, frames: &[Frame]) -> Result<(), String> {
    let Some(path) = job.value_of(USAGE_OPTION) else {
        return Ok(());
    };
    let mut text = String::new();
    for frame in frames {
        let kind = if frame.is_dynamic {
            "dynamic"
        } else {
            "static"
        };
        let (place, symbol) = (&frame.place, &frame.symbol);
        let _ = writeln!(text, "{place}:{symbol}\t{}\t{kind}", frame.size);
    }
    files::write(Path::new(path), text.as_bytes())
}

/// The frames that are over the job's limit.
pub(super) fn large<'a>(job: &Job, frames: &'a [Frame]) -> impl Iterator<Item = &'a Frame> {
    let limit = limit(job).unwrap_or(u64::MAX);
    frames.iter().filter(move |it| u64::from(it.size) > limit)
}

/// Reports each frame that is over the job's limit, and returns whether there was an error.
pub(super) fn report_large(job: &Job, frames: &[Frame]) -> bool {
    let Some(limit) = limit(job) else {
        return false;
    };
    let severity = severity(job);
    let (level, colour, options) = match severity {
        Severity::Ignored => return false,
        Severity::Warning => ("warning", AnsiColor::Magenta, "-Wframe-larger-than"),
        Severity::Error => ("error", AnsiColor::Red, "-Werror,-Wframe-larger-than"),
    };
    let style = if job.has(COLOUR) {
        colour.on_default().bold()
    } else {
        Style::new()
    };
    let mut has_error = false;
    for frame in large(job, frames) {
        // The place comes first, as in clang's messages, because editors look for it there.
        let place = report::sanitize(frame.place.chars());
        let name = report::sanitize(frame.name.chars());
        let size = frame.size;
        let message = format!("stack frame size ({size}) exceeds limit ({limit}) in '{name}'");
        report::show(format!(
            "{place}: {style}{level}:{style:#} {message} [{options}]"
        ));
        has_error |= severity == Severity::Error;
    }
    has_error
}

fn limit(job: &Job) -> Option<u64> {
    let mut options = job.front_end_options().iter().rev();
    options.find_map(|word| word.to_str()?.strip_prefix(LIMIT_OPTION)?.parse().ok())
}

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Ignored,
    Warning,
    Error,
}

/// What the job's warning options make of a large frame, by the rules of clang's
/// `ProcessWarningOptions`.
fn severity(job: &Job) -> Severity {
    let mut own = Severity::Warning;
    let mut are_all_errors = false;
    let mut is_exempt = false;
    let options = job.front_end_options().iter();
    for option in options.filter_map(|word| word.to_str()) {
        // The warning's name may be followed by `=`, and that by a limit.
        let without_limit = option.trim_end_matches(|c: char| c.is_ascii_digit());
        match without_limit.trim_end_matches('=') {
            "-Werror" => are_all_errors = true,
            "-Wno-error" => are_all_errors = false,
            "-Wno-frame-larger-than" | "-Wno-everything" => own = Severity::Ignored,
            "-Wframe-larger-than" if own == Severity::Ignored => own = Severity::Warning,
            "-Werror=frame-larger-than" => own = Severity::Error,
            "-Wno-error=frame-larger-than" => {
                is_exempt = true;
                if own == Severity::Error {
                    own = Severity::Warning;
                }
            }
            _ => {}
        }
    }
    match own {
        _ if job.has("-w") => Severity::Ignored,
        Severity::Warning if are_all_errors && !is_exempt => Severity::Error,
        _ => own,
    }
}
