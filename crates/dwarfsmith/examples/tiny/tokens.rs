/// Words and signs with their lines, last first. The end of the text is an empty token.
pub(crate) struct Tokens(Vec<(&'static str, u32)>);

impl Tokens {
    pub(crate) fn new(text: &'static str) -> Self {
        let mut tokens = Vec::new();
        for (mut rest, line) in text.lines().map(str::trim).zip(1..) {
            while !rest.is_empty() {
                let word = rest
                    .find(|next: char| !next.is_alphanumeric())
                    .unwrap_or(rest.len());
                let (token, after) = rest.split_at(word.max(rest.ceil_char_boundary(1)));
                tokens.push((token, line));
                rest = after.trim_start();
            }
        }
        tokens.reverse();
        Self(tokens)
    }

    pub(crate) fn line(&self) -> u32 {
        self.0.last().map_or(0, |token| token.1)
    }

    pub(crate) fn take(&mut self) -> &'static str {
        self.0.pop().map_or("", |token| token.0)
    }

    pub(crate) fn eat(&mut self, wanted: &str) -> bool {
        self.0.last().map_or("", |token| token.0) == wanted && self.take() == wanted
    }

    pub(crate) fn expect(&mut self, wanted: &str) -> super::Result {
        if self.eat(wanted) {
            Ok(())
        } else {
            Err(self.fault(&format!("expected `{wanted}`")))
        }
    }

    pub(crate) fn fault(&self, message: &str) -> Box<dyn std::error::Error> {
        format!("line {}: {message}", self.line()).into()
    }
}
