//! The figures as a table and as a chart.

use std::fmt::Write;

/// One measure of one program, for llc and for dwarfsmith.
pub(super) struct Figure {
    pub(super) measure: &'static str,
    pub(super) program: &'static str,
    pub(super) values: [f64; 2],
}

fn number(value: f64) -> String {
    let digits = if value >= 100.0 {
        0
    } else if value >= 10.0 {
        1
    } else {
        2
    };
    format!("{value:.digits$}")
}

/// The figures of each measure, in the order in which the measures first appear.
fn by_measure(figures: &[Figure]) -> impl Iterator<Item = Vec<&Figure>> {
    let firsts = figures.iter().enumerate().filter(|&(index, figure)| {
        figures[..index]
            .iter()
            .all(|other| other.measure != figure.measure)
    });
    firsts.map(|(_, first)| {
        figures
            .iter()
            .filter(|figure| figure.measure == first.measure)
            .collect()
    })
}

pub(super) fn table(figures: &[Figure]) -> String {
    let row = |(
        index,
        &Figure {
            measure,
            program,
            values: [llc, ours],
        },
    ): (usize, &Figure)| {
        let measure = if index == 0 { measure } else { "" };
        format!(
            "| {measure} | {program} | {} | {} | {:.3} |\n",
            number(llc),
            number(ours),
            ours / llc
        )
    };
    let rows: String = by_measure(figures)
        .flat_map(|group| group.into_iter().enumerate().map(row))
        .collect();
    format!("| Measure | Program | llc -O2 | dwarfsmith | Ratio |\n|---|---|--:|--:|--:|\n{rows}")
}

/// A panel for each of the measures, with a pair of bars for each program. Each pair has a scale of its own.
pub(super) fn chart(figures: &[Figure], measures: &[&str]) -> Result<String, std::fmt::Error> {
    const COLOURS: [&str; 2] = ["#9aa0a6", "#1a73e8"];
    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 350" font-family="sans-serif" font-size="12">"#,
    );
    writeln!(svg, "\n<rect width=\"720\" height=\"350\" fill=\"white\"/>")?;
    for (index, (name, colour)) in ["llc -O2", "dwarfsmith"].iter().zip(COLOURS).enumerate() {
        let x = 20 + 100 * index;
        writeln!(
            svg,
            r#"<rect x="{x}" y="12" width="12" height="12" fill="{colour}"/><text x="{}" y="22">{name}</text>"#,
            x + 18
        )?;
    }
    for (panel, measure) in measures.iter().enumerate() {
        writeln!(
            svg,
            r#"<g transform="translate({} {})"><text font-weight="bold">{measure}</text>"#,
            20 + panel % 2 * 350,
            56 + panel / 2 * 155
        )?;
        for (row, figure) in figures
            .iter()
            .filter(|figure| figure.measure == *measure)
            .enumerate()
        {
            writeln!(
                svg,
                r#"<text y="{}">{}</text>"#,
                32 + 38 * row,
                figure.program
            )?;
            for (bar, (value, colour)) in figure.values.into_iter().zip(COLOURS).enumerate() {
                let (y, width) = (
                    12 + 38 * row + 16 * bar,
                    220.0 * value / figure.values[0].max(figure.values[1]),
                );
                write!(
                    svg,
                    r#"<rect x="55" y="{y}" width="{width:.1}" height="14" fill="{colour}"/>"#
                )?;
                writeln!(
                    svg,
                    r#"<text x="{:.1}" y="{}">{}</text>"#,
                    60.0 + width,
                    y + 11,
                    number(value)
                )?;
            }
        }
        writeln!(svg, "</g>")?;
    }
    Ok(svg + "</svg>\n")
}
