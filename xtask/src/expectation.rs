//! Compares a tool's output with the patterns and goldens that a fixture gives for it.

use std::path::Path;

use pretty_assertions::StrComparison;

use crate::{Result, Suite};

/// In a pattern, this matches any text within the line.
const WILDCARD: &str = "[..]";

/// What a fixture says about the output of one check or one debugger command.
#[derive(Clone, Default)]
pub(crate) struct Expectation {
    /// Patterns that lines of the output must match, in this order.
    pub(crate) present: Vec<String>,
    /// Patterns that no line may match.
    pub(crate) absent: Vec<String>,
    /// The lines of the whole output.
    pub(crate) golden: Vec<String>,
}

impl Expectation {
    pub(crate) fn has_patterns(&self) -> bool {
        !self.present.is_empty() || !self.absent.is_empty()
    }

    pub(crate) fn check_patterns(&self, output: &str) -> std::result::Result<(), String> {
        // Each pattern resumes the search after the line that the previous one matched.
        let mut remaining = output.lines();
        for pattern in &self.present {
            let found = remaining.find(|line| matches(pattern, line));
            if found.is_none() {
                return Err(format!("expected `{pattern}` in:\n{output}"));
            }
        }
        for pattern in &self.absent {
            if output.lines().any(|line| matches(pattern, line)) {
                return Err(format!("did not expect `{pattern}` in:\n{output}"));
            }
        }
        Ok(())
    }
}

/// Whether a pattern matches the whole line. The amount of white space does not matter.
fn matches(pattern: &str, line: &str) -> bool {
    let pattern = collapse_whitespace(pattern);
    let line = collapse_whitespace(line);
    let literals: Vec<&str> = pattern.split(WILDCARD).collect();
    let [first, middle @ .., last] = &literals[..] else {
        return pattern == line;
    };
    let Some(rest) = line.strip_prefix(first) else {
        return false;
    };
    let Some(mut rest) = rest.strip_suffix(last) else {
        return false;
    };
    for literal in middle {
        let Some((_, after)) = rest.split_once(literal) else {
            return false;
        };
        rest = after;
    }
    true
}

/// Trims the text, and replaces each run of white space within it by one space.
pub(crate) fn collapse_whitespace(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ")
}

/// Fails with `message` and a line-by-line difference unless the two texts are equal.
pub(crate) fn expect_same_text(message: &str, expected: &str, actual: &str) -> Result {
    if expected == actual {
        return Ok(());
    }
    let difference = StrComparison::new(expected, actual);
    Err(format!("{message}\n{difference}").into())
}

/// Checks that a generated file holds `text`, or rewrites the file when blessing.
pub(crate) fn expect_golden_file(suite: &Suite, path: &Path, text: &str) -> Result {
    if suite.bless {
        return Ok(std::fs::write(path, text)?);
    }
    let name = path.display();
    let message = format!("{name} (<) is out of date: run `cargo xtask bless`");
    expect_same_text(&message, &std::fs::read_to_string(path)?, text)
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
