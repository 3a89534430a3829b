//! Prints each table, and under `--publish` writes it into the page that shows it.
//!
//! A page has each generated table between two copies of the line `<!-- cargo xtask bench: NAME -->`.

use super::Result;
use super::metrics::{FIRING, RIGHT_AT_ALLOCATIONS, RIGHT_AT_BREAKPOINTS, WRONG_AT_ALLOCATIONS};
use super::report::Comparison;

pub(super) const FIGURES: &str = "docs/figures.md";
pub(super) const README: &str = "README.md";

/// The metrics that get a panel in each chart, before those of time.
const CHARTED: [&str; 4] = [
    FIRING,
    RIGHT_AT_BREAKPOINTS,
    RIGHT_AT_ALLOCATIONS,
    WRONG_AT_ALLOCATIONS,
];

pub(super) struct Pages {
    pub(super) publish: bool,
}

impl Pages {
    pub(super) fn table(&self, page: &str, name: &str, table: &str) -> Result {
        println!("{table}");
        if !self.publish {
            return Ok(());
        }
        let marker = format!("<!-- cargo xtask bench: {name} -->\n");
        let path = xtask::root().join(page);
        let old_text = std::fs::read_to_string(&path)?;
        let pieces: Vec<&str> = old_text.split(&marker).collect();
        let [before, _old_table, after] = pieces[..] else {
            return Err(format!("{page} needs two of {}", marker.trim()).into());
        };
        let new_text = format!("{before}{marker}\n{table}\n{marker}{after}");
        Ok(std::fs::write(&path, new_text)?)
    }

    /// Shows the table of one optimisation level, and draws its chart in `docs/figures-NAME.svg`.
    pub(super) fn level(&self, name: &str, comparison: &Comparison, times: [&str; 2]) -> Result {
        self.table(FIGURES, name, &comparison.table())?;
        let chart = comparison.chart(&[&CHARTED[..], &times].concat())?;
        if self.publish {
            let path = xtask::root().join(format!("docs/figures-{name}.svg"));
            std::fs::write(path, chart)?;
        }
        Ok(())
    }
}
