//! The explanation as text: instructions and source lines down the page, a column for each
//! variable, and a legend.

use std::collections::BTreeMap;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use rustc_hash::FxHashMap;
use value_tracking::{Gap, MemoryGap};

use super::table::{
    Cell, Column, Explanation, Instruction, SourceLine, keyword, meaning, memory_keyword,
    memory_meaning,
};

// Longer texts are cut short. All widths are in characters.
const MAX_INSTRUCTION_WIDTH: usize = 40;
const MAX_LOCATION_WIDTH: usize = 16;
const MAX_SOURCE_WIDTH: usize = 100;
/// The width of the longest keyword in the legend.
const KEYWORD_WIDTH: usize = "overwritten".len();
const COLUMN_SPACING: usize = 2;

const PLAIN: Style = Style::new();
const HEADING: Style = Style::new().bold();
const SOURCE: Style = AnsiColor::Cyan.on_default();
const SHOWN: Style = AnsiColor::Green.on_default();
const MISSING: Style = AnsiColor::Red.on_default();

pub(in crate::command) fn draw(explanation: &Explanation, is_coloured: bool) -> String {
    let mut columns = vec![code_column(explanation)];
    columns.extend(explanation.columns.iter().map(variable_column));
    let mut page = Page {
        text: String::new(),
        is_coloured,
        files: FxHashMap::default(),
    };

    page.row(&columns, |column| &column.heading);
    let mut last_line = None;
    for (index, instruction) in explanation.instructions.iter().enumerate() {
        if !is_of_interest(&explanation.columns, index) {
            continue;
        }
        if let Some(line) = &instruction.source
            && last_line != Some(line)
        {
            page.source_line(line);
            last_line = Some(line);
        }
        page.row(&columns, |column| &column.cells[index]);
    }
    page.legend(&explanation.columns);
    page.text
}

/// An instruction is left out if there are variables, and none of them is in scope.
fn is_of_interest(columns: &[Column], instruction: usize) -> bool {
    let is_in_scope = |column: &Column| column.cells[instruction] != Cell::OutOfScope;
    columns.is_empty() || columns.iter().any(is_in_scope)
}

struct Styled {
    text: String,
    style: Style,
}

fn styled(text: impl Into<String>, style: Style) -> Styled {
    let text = text.into();
    Styled { text, style }
}

/// A column as it is printed, with a cell for each instruction.
struct TextColumn {
    heading: Styled,
    cells: Vec<Styled>,
    width: usize,
}

impl TextColumn {
    fn new(heading: &str, cells: Vec<Styled>) -> Self {
        let widths = cells.iter().map(|cell| cell.text.chars().count());
        Self {
            heading: styled(heading, HEADING),
            width: widths.fold(heading.chars().count(), usize::max),
            cells,
        }
    }
}

fn code_column(explanation: &Explanation) -> TextColumn {
    let cell = |instruction: &Instruction| {
        let offset = instruction.code.start;
        let text = shorten(&instruction.text, MAX_INSTRUCTION_WIDTH);
        styled(format!("  {offset:04x}  {text}"), PLAIN)
    };
    let cells = explanation.instructions.iter().map(cell).collect();
    TextColumn::new(&explanation.function, cells)
}

/// A cell that repeats the one above is only a line, or a dot if the variable is missing.
fn variable_column(column: &Column) -> TextColumn {
    let mut cells = Vec::new();
    let mut above = None;
    for cell in &column.cells {
        let is_repeat = above == Some(cell);
        cells.push(match cell {
            Cell::OutOfScope => styled("", PLAIN),
            Cell::At(_) if is_repeat => styled("│", SHOWN),
            Cell::At(location) => styled(shorten(location, MAX_LOCATION_WIDTH), SHOWN),
            Cell::Missing(..) if is_repeat => styled("·", MISSING),
            &Cell::Missing(gap, memory) => styled(reason(gap, memory), MISSING),
        });
        above = Some(cell);
    }
    let heading = match &column.inlined_from {
        Some(function) => format!("{function}.{}", column.name),
        None => column.name.clone(),
    };
    TextColumn::new(&heading, cells)
}

/// Why a variable is missing, as in `overwritten@1c/changed@2a`.
fn reason(gap: Gap, memory: Option<MemoryGap>) -> String {
    let mut text = keyword(gap).to_owned();
    if let Gap::Overwritten(Some(offset)) = gap {
        text += &format!("@{offset:x}");
    }
    if let Some(memory) = memory {
        text += &format!("/{}", memory_keyword(memory));
    }
    if let Some(MemoryGap::Changed(Some(offset))) = memory {
        text += &format!("@{offset:x}");
    }
    text
}

/// The output so far.
struct Page<'a> {
    text: String,
    is_coloured: bool,
    /// The lines of each source file that has been read.
    files: FxHashMap<&'a Path, Vec<String>>,
}

impl<'a> Page<'a> {
    fn row(&mut self, columns: &[TextColumn], pick: impl Fn(&TextColumn) -> &Styled) {
        let mut line = String::new();
        for column in columns {
            let cell = pick(column);
            line += &self.paint(&cell.text, cell.style, column.width);
        }
        self.push_line(&line);
    }

    fn source_line(&mut self, source: &'a SourceLine) {
        let SourceLine { path, line } = source;
        let lines = self.files.entry(path).or_insert_with(|| read_lines(path));
        let text = lines.get(*line as usize - 1).map_or("", String::as_str);
        let file_name = path.file_name().unwrap_or_default().display();
        let heading = format!("{file_name}:{line}  {text}");
        let painted = self.paint(heading.trim_end(), SOURCE, 0);
        self.push_line(&painted);
    }

    /// Explains the keywords that the columns use, in alphabetical order.
    fn legend(&mut self, columns: &[Column]) {
        let mut used = BTreeMap::new();
        for cell in columns.iter().flat_map(|column| &column.cells) {
            if let Cell::Missing(gap, memory) = *cell {
                used.insert(keyword(gap), meaning(gap));
                used.extend(memory.map(|gap| (memory_keyword(gap), memory_meaning(gap))));
            }
        }
        if !used.is_empty() {
            self.push_line("");
        }
        for (keyword, meaning) in used {
            let line = self.paint(keyword, MISSING, KEYWORD_WIDTH) + meaning;
            self.push_line(&line);
        }
    }

    fn push_line(&mut self, line: &str) {
        self.text += line.trim_end();
        self.text.push('\n');
    }

    /// Colours a text, and pads it to the start of the next column.
    fn paint(&self, text: &str, style: Style, width: usize) -> String {
        let style = if self.is_coloured { style } else { PLAIN };
        let padding = width.saturating_sub(text.chars().count()) + COLUMN_SPACING;
        // Control characters become spaces, so that the input cannot drive a terminal.
        let text = text.replace(char::is_control, " ");
        format!("{style}{text}{style:#}{}", " ".repeat(padding))
    }
}

/// The lines of a source file, or none if it cannot be read.
fn read_lines(path: &Path) -> Vec<String> {
    // The input names the file, so it may be a device that never ends.
    if !path.is_file() {
        return Vec::new();
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let tidy = |line: &str| shorten(line.trim(), MAX_SOURCE_WIDTH);
    text.lines().map(tidy).collect()
}

fn shorten(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.into();
    }
    text.chars().take(width - 1).chain(['…']).collect()
}
