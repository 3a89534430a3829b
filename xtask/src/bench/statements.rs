//! Chooses the statements on which gdb sets breakpoints.
//!
//! The choice is made from the source text alone, so that no compiler's line table has a say in it.

use std::path::PathBuf;

use super::Result;

const SEED: u64 = 1;

/// Most of the sample is never run or not even compiled, and drops out later.
const SAMPLE_SIZE: usize = 1500;

/// A line that starts with one of these is more than one step, or runs no code of its own.
const SKIPPED_WORDS: [&str; 12] = [
    "if", "else", "for", "while", "do", "switch", "case", "default", "static", "typedef", "using",
    "assert",
];

/// The same sample of simple statements on every run, each as `FILE:LINE`.
pub(super) fn sample(files: &[PathBuf]) -> Result<Vec<String>> {
    let mut places = Vec::new();
    for file in files {
        let name = file.file_name().unwrap_or_default().display();
        for line in simple_statements(&std::fs::read_to_string(file)?) {
            places.push(format!("{name}:{line}"));
        }
    }

    let mut state = SEED;
    let mut chosen = Vec::new();
    while chosen.len() < SAMPLE_SIZE && !places.is_empty() {
        state = state.wrapping_mul(6_364_136_223_846_793_005);
        state = state.wrapping_add(1);
        let index = (state >> 33) as usize % places.len();
        chosen.push(places.swap_remove(index));
    }
    Ok(chosen)
}

/// The numbers of the lines that hold one whole assignment, call or `return`, and nothing else.
fn simple_statements(text: &str) -> Vec<usize> {
    let mut numbers = Vec::new();
    let mut is_between_statements = false;
    for (index, line) in text.lines().enumerate() {
        let code = without_comment(line).trim();
        if code.is_empty() {
            continue;
        }
        let is_indented = line.starts_with(char::is_whitespace);
        if is_between_statements && is_indented && is_simple(code) {
            numbers.push(index + 1);
        }
        is_between_statements = code.ends_with([';', '{', '}']);
    }
    numbers
}

fn without_comment(line: &str) -> &str {
    let starts = [line.find("/*"), line.find("//")];
    let end = starts.into_iter().flatten().min();
    &line[..end.unwrap_or(line.len())]
}

fn is_simple(code: &str) -> bool {
    let Some(body) = code.strip_suffix(';') else {
        return false;
    };
    let mut words = body.split(|next: char| !next.is_alphanumeric() && next != '_');
    let first_word = words.next().unwrap_or_default();
    if SKIPPED_WORDS.contains(&first_word) || body.contains([';', '{', '}']) {
        return false;
    }
    let signs_of_work = ["=", "(", "++", "--"];
    first_word == "return" || signs_of_work.iter().any(|sign| body.contains(sign))
}
