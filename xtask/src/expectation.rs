//! What a fixture says about some output.

use std::path::Path;

use pretty_assertions::StrComparison;

use crate::{Result, Suite};

const WILDCARD: &str = "[..]";

#[derive(Clone, Default)]
pub(crate) struct Expectation {
    /// Patterns that lines of the output match, in this order.
    pub(crate) present: Vec<String>,
    /// Patterns that no line matches.
    pub(crate) absent: Vec<String>,
    /// The whole output.
    pub(crate) golden: Vec<String>,
}

impl Expectation {
    pub(crate) fn has_patterns(&self) -> bool {
        !self.present.is_empty() || !self.absent.is_empty()
    }

    pub(crate) fn check_patterns(&self, output: &str) -> std::result::Result<(), String> {
        let mut lines = output.lines();
        if let Some(pattern) = self
            .present
            .iter()
            .find(|pattern| !lines.any(|line| matches(pattern, line)))
        {
            return Err(format!("expected `{pattern}` in:\n{output}"));
        }
        match self
            .absent
            .iter()
            .find(|pattern| output.lines().any(|line| matches(pattern, line)))
        {
            Some(pattern) => Err(format!("did not expect `{pattern}` in:\n{output}")),
            None => Ok(()),
        }
    }
}

/// A pattern covers the whole line. The amount of white space does not matter.
fn matches(pattern: &str, line: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (pattern, line) = (squeeze(pattern), squeeze(line));
    let parts: Vec<&str> = pattern.split(WILDCARD).collect();
    let [first, middle @ .., last] = &parts[..] else {
        return pattern == line;
    };
    let rest = line
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| {
        middle
            .iter()
            .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
    })
    .is_some()
}

pub(crate) fn same_text(what: &str, expected: &str, actual: &str) -> Result {
    if expected == actual {
        Ok(())
    } else {
        Err(format!("{what}\n{}", StrComparison::new(expected, actual)).into())
    }
}

/// A file that is a golden as a whole.
pub(crate) fn keep_current(suite: &Suite, path: &Path, text: &str) -> Result {
    if suite.bless {
        return Ok(std::fs::write(path, text)?);
    }
    let what = format!(
        "{} (<) is out of date: run `cargo xtask bless`",
        path.display()
    );
    same_text(&what, &std::fs::read_to_string(path)?, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_whole_line() {
        assert!(matches("x = 5", "  x  =\t5"));
        assert!(!matches("x = 5", "x = 57"));
        assert!(matches(
            "#1 [..]f ([..]) at [..]",
            "#1  0x12 in f (x=1) at f.c:3"
        ));
        assert!(!matches("ab[..]bc", "abc"));
    }

    #[test]
    fn patterns_hold_in_order_and_each_takes_a_line() {
        let expectation = Expectation {
            present: vec!["a".into(), "[..]".into()],
            absent: vec!["c".into()],
            golden: vec![],
        };
        assert!(expectation.check_patterns("a\nb").is_ok());
        assert!(expectation.check_patterns("b\na").is_err());
        assert!(expectation.check_patterns("a\nb\nc").is_err());
    }
}
