//! Instructions and source lines down the page, against a lane for each variable.

use std::path::Path;

use anstyle::{AnsiColor, Style};
use rustc_hash::FxHashMap;

use super::{Cell, Explanation, Gap, Lane};

const WIDEST_INSTRUCTION: usize = 40;
const WIDEST_LOCATION: usize = 16;

const HEADING: Style = Style::new().bold();
const SOURCE: Style = AnsiColor::Cyan.on_default();
const SHOWN: Style = AnsiColor::Green.on_default();
const MISSING: Style = AnsiColor::Red.on_default();

pub(in crate::command) fn draw(
    Explanation {
        function,
        instructions,
        lanes,
    }: &Explanation,
    is_coloured: bool,
) -> String {
    let paint = |text: &str, style, width| {
        paint(text, if is_coloured { style } else { Style::new() }, width)
    };
    let code: Vec<_> = instructions
        .iter()
        .map(|it| {
            format!(
                "  {:04x}  {}",
                it.code.start,
                shorten(&it.text, WIDEST_INSTRUCTION)
            )
        })
        .collect();
    let columns: Vec<_> = lanes.iter().map(column).collect();
    let widths: Vec<_> = columns
        .iter()
        .map(|column| widest(column.iter().map(|(text, _)| text)))
        .collect();
    let code_width = widest(code.iter().chain([function]));
    let row = |left: &str, style: Style, index: usize| {
        let cells = columns.iter().zip(&widths).map(|(column, &width)| {
            let (text, style) = &column[index];
            paint(text, *style, width)
        });
        cells
            .fold(paint(left, style, code_width), |row, cell| row + &cell)
            .trim_end()
            .to_owned()
            + "\n"
    };
    let (mut page, mut files, mut shown) = (row(function, HEADING, 0), FxHashMap::default(), None);
    let is_of_interest = |index: usize| {
        lanes.is_empty()
            || lanes
                .iter()
                .any(|lane| lane.cells[index] != Cell::OutOfScope)
    };
    for (index, instruction) in instructions
        .iter()
        .enumerate()
        .filter(|&(index, _)| is_of_interest(index))
    {
        if let Some(place @ (path, line)) = instruction
            .source
            .as_ref()
            .filter(|&place| shown != Some(place))
        {
            let lines: &Vec<_> = files.entry(path).or_insert_with(|| read_lines(path));
            let file = Path::new(path.file_name().unwrap_or_default()).display();
            let text = lines.get(*line as usize - 1).map_or("", String::as_str);
            page += paint(format!("{file}:{line}  {text}").trim_end(), SOURCE, 0).trim_end();
            page.push('\n');
            shown = Some(place);
        }
        page += &row(&code[index], Style::new(), index + 1);
    }
    let gaps = lanes
        .iter()
        .flat_map(|lane| &lane.cells)
        .filter_map(|cell| {
            if let Cell::Missing(gap) = cell {
                Some(gap.wording())
            } else {
                None
            }
        });
    let legend: std::collections::BTreeSet<_> = gaps.collect();
    let legend: String = legend
        .iter()
        .map(|(word, meaning)| paint(word, MISSING, 11) + meaning + "\n")
        .collect();
    if legend.is_empty() {
        page
    } else {
        page + "\n" + &legend
    }
}

/// A heading, and a cell for each instruction. One that repeats the last is only a line.
fn column(lane: &Lane) -> Vec<(String, Style)> {
    let heading = lane
        .inlined_from
        .as_ref()
        .map_or(lane.name.clone(), |function| {
            format!("{function}.{}", lane.name)
        });
    let cell =
        |(index, cell): (usize, &Cell)| match (cell, index > 0 && lane.cells[index - 1] == *cell) {
            (Cell::OutOfScope, _) => (String::new(), Style::new()),
            (Cell::At(_), true) => ("│".into(), SHOWN),
            (Cell::At(location), false) => (shorten(location, WIDEST_LOCATION), SHOWN),
            (Cell::Missing(_), true) => ("·".into(), MISSING),
            (Cell::Missing(Gap::Overwritten(Some(offset))), false) => {
                (format!("overwritten@{offset:x}"), MISSING)
            }
            (Cell::Missing(gap), false) => (gap.wording().0.into(), MISSING),
        };
    [(heading, HEADING)]
        .into_iter()
        .chain(lane.cells.iter().enumerate().map(cell))
        .collect()
}

/// The input names the file, so it may be missing, or be a device that never ends.
fn read_lines(path: &Path) -> Vec<String> {
    let bytes = path
        .is_file()
        .then(|| std::fs::read(path).ok())
        .flatten()
        .unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .lines()
        .map(|line| shorten(line.trim(), 100))
        .collect()
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| text.chars().count()).max().unwrap_or(0)
}

fn shorten(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        text.into()
    } else {
        text.chars().take(width - 1).chain(['…']).collect()
    }
}

/// Pads to a column's width and a gap. Control characters become spaces, so the input cannot drive a terminal.
fn paint(text: &str, style: Style, width: usize) -> String {
    let padding = " ".repeat(width.saturating_sub(text.chars().count()) + 2);
    format!(
        "{style}{}{style:#}{padding}",
        text.replace(char::is_control, " ")
    )
}
