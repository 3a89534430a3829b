//! Formats the figures as a Markdown table and as an SVG chart.

use std::fmt::{self, Write};

/// One metric of one program, for both compilers.
pub(super) struct Figure {
    pub(super) metric: &'static str,
    pub(super) program: &'static str,
    pub(super) llc: f64,
    pub(super) ours: f64,
}

/// A value with about three significant digits.
fn rounded(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

fn with_metric<'a>(figures: &'a [Figure], metric: &'a str) -> impl Iterator<Item = &'a Figure> {
    figures.iter().filter(move |figure| figure.metric == metric)
}

/// A row for each figure, grouped by metric in the order in which the metrics first appear.
pub(super) fn table(figures: &[Figure]) -> String {
    let mut metrics = Vec::new();
    for figure in figures {
        if !metrics.contains(&figure.metric) {
            metrics.push(figure.metric);
        }
    }
    let mut table = String::from("| Measure | Program | llc -O2 | dwarfsmith | Ratio |\n");
    table += "|---|---|--:|--:|--:|\n";
    for metric in metrics {
        for (index, figure) in with_metric(figures, metric).enumerate() {
            let label = if index == 0 { metric } else { "" };
            let program = figure.program;
            let llc = rounded(figure.llc);
            let ours = rounded(figure.ours);
            let ratio = figure.ours / figure.llc;
            table += &format!("| {label} | {program} | {llc} | {ours} | {ratio:.3} |\n");
        }
    }
    table
}

const LLC_COLOUR: &str = "#9aa0a6";
const OUR_COLOUR: &str = "#1a73e8";

// The chart's layout, in SVG units.
const WIDTH: usize = 720;
const HEIGHT: usize = 350;
const MARGIN: usize = 20;
const LEGEND_SPACING: usize = 100;
const PANELS_TOP: usize = 56;
const PANELS_PER_ROW: usize = 2;
const PANEL_WIDTH: usize = 350;
const PANEL_HEIGHT: usize = 155;
/// The distance from one program's pair of bars to the next, and between the bars of a pair.
const PAIR_SPACING: usize = 38;
const BAR_SPACING: usize = 16;
const BAR_LEFT: f64 = 55.0;
const LONGEST_BAR: f64 = 220.0;

/// A panel for each of the metrics, with a pair of bars for each program.
pub(super) fn chart(figures: &[Figure], metrics: &[&str]) -> Result<String, fmt::Error> {
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"white\"/>\n"
    );
    legend_entry(&mut svg, MARGIN, "llc -O2", LLC_COLOUR)?;
    legend_entry(&mut svg, MARGIN + LEGEND_SPACING, "dwarfsmith", OUR_COLOUR)?;
    for (panel, metric) in metrics.iter().enumerate() {
        let x = MARGIN + panel % PANELS_PER_ROW * PANEL_WIDTH;
        let y = PANELS_TOP + panel / PANELS_PER_ROW * PANEL_HEIGHT;
        write!(svg, r#"<g transform="translate({x} {y})">"#)?;
        writeln!(svg, r#"<text font-weight="bold">{metric}</text>"#)?;
        for (row, figure) in with_metric(figures, metric).enumerate() {
            bar_pair(&mut svg, row * PAIR_SPACING, figure)?;
        }
        writeln!(svg, "</g>")?;
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
}

fn legend_entry(svg: &mut String, x: usize, name: &str, colour: &str) -> fmt::Result {
    let size = r#"width="12" height="12""#;
    write!(svg, r#"<rect x="{x}" y="12" {size} fill="{colour}"/>"#)?;
    let text_x = x + 18;
    writeln!(svg, r#"<text x="{text_x}" y="22">{name}</text>"#)
}

/// Draws a program's name and its two bars. Each pair is scaled to its own longer bar.
fn bar_pair(svg: &mut String, top: usize, figure: &Figure) -> fmt::Result {
    let name_y = top + 32;
    writeln!(svg, r#"<text y="{name_y}">{}</text>"#, figure.program)?;
    let longest = figure.llc.max(figure.ours);
    let mut y = top + 12;
    for (value, colour) in [(figure.llc, LLC_COLOUR), (figure.ours, OUR_COLOUR)] {
        let width = LONGEST_BAR * value / longest;
        let shape = format!(r#"x="{BAR_LEFT}" y="{y}" width="{width:.1}" height="14""#);
        write!(svg, r#"<rect {shape} fill="{colour}"/>"#)?;
        let text_x = BAR_LEFT + 5.0 + width;
        let text_y = y + 11;
        let text = rounded(value);
        writeln!(svg, r#"<text x="{text_x:.1}" y="{text_y}">{text}</text>"#)?;
        y += BAR_SPACING;
    }
    Ok(())
}
