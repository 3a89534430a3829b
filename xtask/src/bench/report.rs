//! Formats the figures as a Markdown table and as an SVG chart.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

/// What stands in the place of a program's name in the figure that sums up all of them.
const MEAN: &str = "Geometric mean";

/// One metric of one program.
pub(super) struct Figure {
    pub(super) metric: &'static str,
    pub(super) program: &'static str,
    /// A value for each compiler of the comparison.
    pub(super) values: Vec<f64>,
}

impl Figure {
    /// The last compiler's value over the first one's.
    pub(super) fn ratio(&self) -> f64 {
        self.values[self.values.len() - 1] / self.values[0]
    }
}

/// The figures of some compilers, of which dwarfsmith is the last.
pub(super) struct Comparison {
    pub(super) compilers: Vec<&'static str>,
    pub(super) figures: Vec<Figure>,
    pub(super) scale: Scale,
}

/// Whether the values of different programs can be compared with each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    /// They are shares or ratios, and all bars of a panel have one scale.
    Shared,
    /// They depend on the program's size, so each program's bars have their own scale, and the
    /// table has a column for the ratio of the last compiler to the first.
    PerProgram,
}

/// A value with about three significant digits, and more where a share would otherwise be rounded
/// to all or to none.
pub(super) fn rounded(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        99.9.. => 3,
        10.0.. => 1,
        0.0 | 0.01.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

fn with_metric<'a>(figures: &'a [Figure], metric: &'a str) -> impl Iterator<Item = &'a Figure> {
    figures.iter().filter(move |figure| figure.metric == metric)
}

const PEER_COLOURS: [&str; 2] = ["#9aa0a6", "#d0d3d7"];
const OUR_COLOUR: &str = "#1a73e8";

// The chart's layout, in SVG units.
const WIDTH: usize = 780;
const MARGIN: usize = 20;
const LEGEND_SPACING: usize = 120;
const PANELS_TOP: usize = 56;
const PANELS_PER_ROW: usize = 2;
const PANEL_WIDTH: usize = 380;
const TITLE_HEIGHT: usize = 12;
const PANEL_GAP: usize = 28;
/// The distance from one bar to the next, and the gap between two programs' groups of bars.
const BAR_SPACING: usize = 16;
const GROUP_GAP: usize = 6;
const BAR_LEFT: f64 = 105.0;
const LONGEST_BAR: f64 = 210.0;

impl Comparison {
    /// Each program's figure for a metric.
    pub(super) fn of_programs<'a>(&'a self, metric: &'a str) -> impl Iterator<Item = &'a Figure> {
        with_metric(&self.figures, metric).filter(|figure| figure.program != MEAN)
    }

    /// Each compiler's geometric mean over the programs.
    pub(super) fn mean(&self, metric: &'static str) -> Figure {
        let exponent = 1.0 / self.of_programs(metric).count() as f64;
        let mut values = vec![1.0; self.compilers.len()];
        for figure in self.of_programs(metric) {
            for (mean, value) in values.iter_mut().zip(&figure.values) {
                *mean *= value.powf(exponent);
            }
        }
        Figure {
            metric,
            program: MEAN,
            values,
        }
    }

    /// Some of the compilers, and some of the metrics in the given order.
    pub(super) fn select(
        &self,
        columns: RangeInclusive<usize>,
        metrics: &[&str],
        scale: Scale,
    ) -> Self {
        let mut figures = Vec::new();
        for metric in metrics {
            for figure in with_metric(&self.figures, metric) {
                let values = figure.values[columns.clone()].to_vec();
                figures.push(Figure { values, ..*figure });
            }
        }
        Self {
            compilers: self.compilers[columns].to_vec(),
            figures,
            scale,
        }
    }

    /// A row for each figure, grouped by metric in the order in which the metrics first appear.
    pub(super) fn table(&self) -> String {
        let mut metrics = Vec::new();
        for figure in &self.figures {
            if !metrics.contains(&figure.metric) {
                metrics.push(figure.metric);
            }
        }
        let has_ratio = self.scale == Scale::PerProgram;
        let mut columns = self.compilers.clone();
        if has_ratio {
            columns.push("Ratio");
        }
        let mut table = format!("| Measure | Program | {} |\n", columns.join(" | "));
        table += &format!("|---|---|{}\n", "--:|".repeat(columns.len()));
        for metric in metrics {
            for (index, figure) in with_metric(&self.figures, metric).enumerate() {
                let label = if index == 0 { metric } else { "" };
                let mut cells: Vec<String> = figure.values.iter().copied().map(rounded).collect();
                if has_ratio {
                    cells.push(ratio_cell(figure));
                }
                table += &format!("| {label} | {} | {} |\n", figure.program, cells.join(" | "));
            }
        }
        table
    }

    /// A panel for each of the metrics, with a group of bars for each program.
    pub(super) fn chart(&self, metrics: &[&str]) -> Result<String, fmt::Error> {
        let mut body = String::new();
        for index in 0..self.compilers.len() {
            self.legend_entry(&mut body, index)?;
        }
        let mut y = PANELS_TOP;
        for row in metrics.chunks(PANELS_PER_ROW) {
            let mut row_height = 0;
            for (column, metric) in row.iter().enumerate() {
                let x = MARGIN + column * PANEL_WIDTH;
                write!(body, r#"<g transform="translate({x} {y})">"#)?;
                row_height = row_height.max(self.panel(&mut body, metric)?);
                writeln!(body, "</g>")?;
            }
            y += row_height + PANEL_GAP;
        }
        let height = y - MARGIN;
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
             font-family=\"sans-serif\" font-size=\"12\">\n\
             <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"white\"/>\n\
             {body}</svg>\n"
        ))
    }

    fn colour(&self, compiler: usize) -> &'static str {
        let is_ours = compiler + 1 == self.compilers.len();
        if is_ours {
            return OUR_COLOUR;
        }
        PEER_COLOURS[compiler]
    }

    fn legend_entry(&self, svg: &mut String, compiler: usize) -> fmt::Result {
        let x = MARGIN + compiler * LEGEND_SPACING;
        let colour = self.colour(compiler);
        let size = r#"width="12" height="12""#;
        write!(svg, r#"<rect x="{x}" y="12" {size} fill="{colour}"/>"#)?;
        let text_x = x + 18;
        let name = self.compilers[compiler];
        writeln!(svg, r#"<text x="{text_x}" y="22">{name}</text>"#)
    }

    /// Draws one metric, and returns the height that it took.
    fn panel(&self, svg: &mut String, metric: &str) -> Result<usize, fmt::Error> {
        writeln!(svg, r#"<text font-weight="bold">{metric}</text>"#)?;
        let all_values = with_metric(&self.figures, metric).flat_map(|figure| &figure.values);
        let largest_of_all = largest(all_values);
        let mut top = TITLE_HEIGHT;
        for figure in with_metric(&self.figures, metric) {
            let full_scale = match self.scale {
                Scale::Shared => largest_of_all,
                Scale::PerProgram => largest(figure.values.iter()),
            };
            self.bar_group(svg, top, figure, full_scale)?;
            top += figure.values.len() * BAR_SPACING + GROUP_GAP;
        }
        Ok(top)
    }

    /// Draws a program's name and its bars. A value of `full_scale` gets the longest bar.
    fn bar_group(
        &self,
        svg: &mut String,
        top: usize,
        figure: &Figure,
        full_scale: f64,
    ) -> fmt::Result {
        let name_y = top + figure.values.len() * BAR_SPACING / 2 + 3;
        writeln!(svg, r#"<text y="{name_y}">{}</text>"#, figure.program)?;
        for (compiler, &value) in figure.values.iter().enumerate() {
            let y = top + compiler * BAR_SPACING;
            let width = LONGEST_BAR * value / full_scale;
            let colour = self.colour(compiler);
            let shape = format!(r#"x="{BAR_LEFT}" y="{y}" width="{width:.1}" height="14""#);
            write!(svg, r#"<rect {shape} fill="{colour}"/>"#)?;
            let text_x = BAR_LEFT + 5.0 + width;
            let text_y = y + 11;
            let text = rounded(value);
            writeln!(svg, r#"<text x="{text_x:.1}" y="{text_y}">{text}</text>"#)?;
        }
        Ok(())
    }
}

/// The cell is empty if the first compiler's value is zero.
fn ratio_cell(figure: &Figure) -> String {
    let ratio = figure.ratio();
    if ratio.is_finite() {
        format!("{ratio:.3}")
    } else {
        String::new()
    }
}

/// The largest value, but never zero, so that it can be divided by.
fn largest<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    values.copied().fold(f64::MIN_POSITIVE, f64::max)
}
