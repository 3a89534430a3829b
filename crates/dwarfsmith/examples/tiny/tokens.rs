//! Splits the tiny language into tokens. A token is a run of letters and digits, or one other
//! character.

use std::error::Error;

/// The text of the token that follows the last real one.
pub(crate) const END: &str = "";

struct Token {
    text: &'static str,
    line: u32,
}

/// The tokens that have not been read yet.
pub(crate) struct Tokens {
    /// These are in reverse order, so reading one pops it.
    remaining: Vec<Token>,
}

impl Tokens {
    pub(crate) fn new(source: &'static str) -> Self {
        let mut remaining = Vec::new();
        for (line, line_text) in (1..).zip(source.lines()) {
            let mut rest = line_text.trim();
            while !rest.is_empty() {
                let (text, after) = rest.split_at(first_token_length(rest));
                remaining.push(Token { text, line });
                rest = after.trim_start();
            }
        }
        remaining.reverse();
        Self { remaining }
    }

    /// The line of the next token.
    pub(crate) fn line(&self) -> u32 {
        self.remaining.last().map_or(0, |token| token.line)
    }

    pub(crate) fn peek(&self) -> &'static str {
        self.remaining.last().map_or(END, |token| token.text)
    }

    pub(crate) fn take(&mut self) -> &'static str {
        self.remaining.pop().map_or(END, |token| token.text)
    }

    /// Reads the next token if it is `wanted`, and returns whether it was.
    pub(crate) fn eat(&mut self, wanted: &str) -> bool {
        let is_next = self.peek() == wanted;
        if is_next {
            self.take();
        }
        is_next
    }

    pub(crate) fn expect(&mut self, wanted: &str) -> Result<(), Box<dyn Error>> {
        if self.eat(wanted) {
            Ok(())
        } else {
            Err(self.error(&format!("expected `{wanted}`")))
        }
    }

    pub(crate) fn error(&self, message: &str) -> Box<dyn Error> {
        format!("line {}: {message}", self.line()).into()
    }
}

fn first_token_length(text: &str) -> usize {
    match text.find(|c: char| !c.is_alphanumeric()) {
        Some(0) => text.ceil_char_boundary(1),
        Some(word_end) => word_end,
        None => text.len(),
    }
}
