//! Error messages. The renderer shows control characters as pictures, so the input cannot drive a terminal.

use std::io::IsTerminal;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

pub(crate) fn plain(message: &str) -> String {
    render(Group::with_title(Level::ERROR.primary_title(message)))
}

/// Names the file, and shows the line at fault if there is one.
pub(crate) fn in_text(error: &dwarfsmith::Error, path: &Path, text: &str) -> String {
    let (title, path) = (Level::ERROR.primary_title(error.to_string()), path.to_string_lossy());
    let Some(offset) = error.offset().map(|offset| text.floor_char_boundary(offset)) else {
        return render(title.element(Origin::path(path)));
    };
    let word =
        text[offset..].find(|next: char| next.is_whitespace() || ",()".contains(next)).unwrap_or(text.len() - offset);
    render(
        title.element(Snippet::source(text).path(path).annotation(AnnotationKind::Primary.span(offset..offset + word))),
    )
}

fn render(report: Group) -> String {
    let renderer = if std::io::stderr().is_terminal() { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[report])
}
