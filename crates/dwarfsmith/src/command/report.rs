//! Error messages. Whatever they repeat of the input is cut short, and cannot drive a terminal.

use std::io::IsTerminal;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::files::STANDARD_STREAM;
use super::mistakes::{self, Mistake};

/// How many characters of a message are shown, and of a line after the fault.
const MAX_MESSAGE: usize = 2_000;
const MAX_CONTEXT: usize = 200;

pub(super) fn plain(message: &str) -> String {
    render(title(message))
}

pub(super) fn mistaken(Mistake { what, advice }: Mistake, path: &Path) -> String {
    let advice = advice.replace(
        "FILE",
        &if path == STANDARD_STREAM {
            "FILE".into()
        } else {
            name(path)
        },
    );
    render(
        title(&format!(
            "{} is {what}, not LLVM IR or .dsir text",
            name(path)
        ))
        .element(Level::HELP.message(advice)),
    )
}

pub(super) fn with_note(level: Level<'static>, message: &str, note: Option<&str>) -> String {
    render(
        title_at(level, message).elements(
            note.map(|note| Level::NOTE.message(printable(note.chars().take(MAX_CONTEXT)))),
        ),
    )
}

/// Names the file, and shows the line at fault if there is one.
pub(super) fn in_text(error: &crate::Error, path: &Path, text: &str) -> String {
    let Some(offset) = error
        .offset()
        .map(|offset| text.floor_char_boundary(offset))
    else {
        return render(title(&error.to_string()).element(Origin::path(name(path))));
    };
    let is_first_word = text[..offset]
        .trim_start_matches('\u{feff}')
        .trim_start()
        .is_empty();
    match is_first_word
        .then(|| mistakes::in_text(path, text))
        .flatten()
    {
        Some(mistake) => mistaken(mistake, path),
        None => at(&error.to_string(), path, text, offset),
    }
}

pub(super) fn at(message: &str, path: &Path, text: &str, offset: usize) -> String {
    let (before, after) = text.split_at(offset);
    let line = 1 + before.bytes().filter(|&byte| byte == b'\n').count();
    let before = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .trim_start_matches('\u{feff}');
    let after = after.split(['\n', '\r']).next().unwrap_or_default();
    // The renderer counts the column, and then cuts the start of a long line itself.
    let (shown_before, shown_after) = (
        printable(before.chars()),
        printable(after.chars().take(MAX_CONTEXT)),
    );
    let word = shown_after
        .split(|next: char| next.is_whitespace() || ",()".contains(next))
        .next()
        .unwrap_or_default();
    let mark = AnnotationKind::Primary.span(shown_before.len()..shown_before.len() + word.len());
    let snippet = Snippet::source(shown_before + &shown_after)
        .path(name(path))
        .line_start(line)
        .annotation(mark);
    render(title(message).element(snippet))
}

fn name(path: &Path) -> String {
    if path == STANDARD_STREAM {
        "<stdin>".into()
    } else {
        printable(path.to_string_lossy().chars())
    }
}

fn title(message: &str) -> Group<'static> {
    title_at(Level::ERROR, message)
}

/// A long message loses its middle, since the cause often comes last.
fn title_at(level: Level<'static>, message: &str) -> Group<'static> {
    let (count, half) = (message.chars().count(), MAX_MESSAGE / 2);
    let shown = if count <= MAX_MESSAGE {
        printable(message.chars())
    } else {
        printable(
            message
                .chars()
                .take(half)
                .chain("...".chars())
                .chain(message.chars().skip(count - half)),
        )
    };
    Group::with_title(level.primary_title(shown))
}

fn printable(text: impl Iterator<Item = char>) -> String {
    let is_direction = |next| matches!(next, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |next: char| next.is_control() && next != '\t' || is_direction(next);
    text.map(|next| {
        if is_unsafe(next) {
            char::REPLACEMENT_CHARACTER
        } else {
            next
        }
    })
    .collect()
}

fn render(report: Group) -> String {
    let renderer = if std::io::stderr().is_terminal() {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    renderer.render(&[report])
}
