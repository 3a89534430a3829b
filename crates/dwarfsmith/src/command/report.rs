//! Renders errors and warnings for the terminal.
//!
//! Invariant: whatever a message repeats of the input is limited in length, and has no character
//! that could control a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::mistakes::{self, FILE_PLACEHOLDER, Mistake};
use super::paths::STANDARD_STREAM;
use super::source_line::source_line;
use crate::Error;
use crate::text::BYTE_ORDER_MARK;

/// How many characters of a message are shown.
const MAX_MESSAGE: usize = 2_000;
/// How many characters are shown of a note, or of an input line from the error onwards.
const MAX_CONTEXT: usize = 200;

/// Writes a line to standard error. If that is closed or full there is nobody to tell, and the exit
/// status still says how the work went.
pub(super) fn show(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Renders an error that is only a message.
pub(super) fn error(message: &str) -> String {
    render(title(Level::ERROR, message))
}

/// Renders the error for an input that is not IR, with advice on what to run instead.
pub(super) fn wrong_kind_of_file(mistake: Mistake, path: &Path) -> String {
    let name = display_name(path);
    let advice = if path == STANDARD_STREAM {
        mistake.advice.to_string()
    } else {
        mistake.advice.replace(FILE_PLACEHOLDER, &name)
    };
    let message = format!("{name} is {}, not LLVM IR or .dsir text", mistake.what);
    let help = Level::HELP.message(advice);
    render(title(Level::ERROR, &message).element(help))
}

/// Renders an error or a warning, with a note below it if there is one.
pub(super) fn with_note(level: Level<'static>, message: &str, note: Option<&str>) -> String {
    let mut report = title(level, message);
    if let Some(note) = note {
        let shown = sanitize(note.chars().take(MAX_CONTEXT));
        report = report.element(Level::NOTE.message(shown));
    }
    render(report)
}

/// Renders an error from compiling `text`. It names the file, and shows the line if it has one.
pub(super) fn compile_error(error: &Error, path: &Path, text: &str) -> String {
    let message = error.to_string();
    let Some(offset) = error.offset() else {
        let origin = Origin::path(display_name(path));
        return render(title(Level::ERROR, &message).element(origin));
    };
    let offset = text.floor_char_boundary(offset);
    // An error at the very first word suggests that the text is not IR at all.
    let before = text[..offset].trim_start_matches(BYTE_ORDER_MARK);
    if before.trim_start().is_empty()
        && let Some(mistake) = mistakes::in_text(path, text)
    {
        return wrong_kind_of_file(mistake, path);
    }
    in_compiled_text(Level::ERROR, &message, path, text, offset)
}

/// Renders a warning from compiling `text`.
pub(super) fn compile_warning(warning: &Error, path: &Path, text: &str) -> String {
    let offset = text.floor_char_boundary(warning.offset().unwrap_or(0));
    in_compiled_text(Level::WARNING, &warning.to_string(), path, text, offset)
}

/// Shows the line of the input, and names the line of the source if the input says which that is.
fn in_compiled_text(
    level: Level<'static>,
    message: &str,
    path: &Path,
    text: &str,
    offset: usize,
) -> String {
    let mut report = with_line(level, message, path, text, offset);
    if let Some(place) = source_line(text, offset) {
        let place = sanitize(place.chars().take(MAX_CONTEXT));
        report = report.element(Level::NOTE.message(format!("this comes from {place}")));
    }
    render(report)
}

/// Renders an error with the line of `text` that holds `offset`, and underlines the word there.
pub(super) fn error_at(message: &str, path: &Path, text: &str, offset: usize) -> String {
    render(with_line(Level::ERROR, message, path, text, offset))
}

fn with_line(
    level: Level<'static>,
    message: &str,
    path: &Path,
    text: &str,
    offset: usize,
) -> Group<'static> {
    let (before, after) = text.split_at(offset);
    let line_number = 1 + before.bytes().filter(|&byte| byte == b'\n').count();
    let line_before = before.rsplit('\n').next().unwrap_or_default();
    let line_before = line_before.trim_start_matches(BYTE_ORDER_MARK);
    let line_after = after.split(['\n', '\r']).next().unwrap_or_default();

    // The start of the line is passed whole. The renderer counts the column from it, and then
    // shortens it itself.
    let shown_before = sanitize(line_before.chars());
    let shown_after = sanitize(line_after.chars().take(MAX_CONTEXT));
    let word_start = shown_before.len();
    let word_end = word_start + first_word_length(&shown_after);
    let snippet = Snippet::source(shown_before + &shown_after)
        .path(display_name(path))
        .line_start(line_number)
        .annotation(AnnotationKind::Primary.span(word_start..word_end));
    title(level, message).element(snippet)
}

fn first_word_length(text: &str) -> usize {
    let ends_word = |c: char| c.is_whitespace() || matches!(c, ',' | '(' | ')');
    text.find(ends_word).unwrap_or(text.len())
}

pub(super) fn display_name(path: &Path) -> String {
    if path == STANDARD_STREAM {
        "<stdin>".into()
    } else {
        sanitize(path.to_string_lossy().chars())
    }
}

/// Begins a report. A long message loses its middle, since the cause often comes last.
fn title(level: Level<'static>, message: &str) -> Group<'static> {
    let length = message.chars().count();
    let shown = if length <= MAX_MESSAGE {
        sanitize(message.chars())
    } else {
        let half = MAX_MESSAGE / 2;
        let start = sanitize(message.chars().take(half));
        let end = sanitize(message.chars().skip(length - half));
        format!("{start}...{end}")
    };
    Group::with_title(level.primary_title(shown))
}

/// Replaces the characters that could control a terminal or reorder what it shows.
pub(super) fn sanitize(text: impl Iterator<Item = char>) -> String {
    let replace = |c| {
        if is_unsafe(c) {
            char::REPLACEMENT_CHARACTER
        } else {
            c
        }
    };
    text.map(replace).collect()
}

fn is_unsafe(c: char) -> bool {
    let is_bidi_control = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi_control || (c.is_control() && c != '\t')
}

fn render(report: Group) -> String {
    let renderer = if io::stderr().is_terminal() {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    renderer.render(&[report])
}
