//! Splits the source into tokens: names, numbers and punctuation.

use std::fmt::Display;

use crate::Result;

/// The text of the token that follows the last real one.
pub(crate) const END: &str = "";

/// The punctuation of two characters. Any other character is a token by itself.
const PAIRS: [&str; 8] = ["::", "->", "=>", "..", "==", "!=", "<=", ">="];

const KEYWORDS: [&str; 14] = [
    "else", "enum", "false", "fn", "if", "let", "match", "mod", "print", "return", "static",
    "struct", "true", "while",
];

/// A token, and where it begins. Lines and columns count from 1, as in DWARF.
#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) text: &'static str,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Token {
    /// Reports a mistake in the program at this token.
    pub(crate) fn error<T>(self, message: impl Display) -> Result<T> {
        Err(format!("{}:{}: {message}", self.line, self.column).into())
    }

    pub(crate) fn is_number(self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit())
    }

    pub(crate) fn is_name(self) -> bool {
        self.text.starts_with(is_in_word) && !self.is_number() && !KEYWORDS.contains(&self.text)
    }
}

/// The tokens of a file, of which the last is [`END`].
pub(crate) fn split(source: &'static str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut end = Token {
        text: END,
        line: 1,
        column: 1,
    };
    for (line, line_text) in (1..).zip(source.lines()) {
        let mut rest = line_text.trim_start();
        while !rest.is_empty() && !rest.starts_with("//") {
            let column = (line_text.len() - rest.len() + 1) as u32;
            let (text, after) = rest.split_at(first_token_length(rest));
            tokens.push(Token { text, line, column });
            end.line = line;
            end.column = column + text.len() as u32;
            rest = after.trim_start();
        }
    }
    tokens.push(end);
    tokens
}

fn first_token_length(text: &str) -> usize {
    if PAIRS.iter().any(|pair| text.starts_with(pair)) {
        return 2;
    }
    match text.find(|c| !is_in_word(c)) {
        Some(0) => text.ceil_char_boundary(1),
        Some(word_end) => word_end,
        None => text.len(),
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
