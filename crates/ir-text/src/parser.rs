//! The parser's state, and its moves over tokens. What the tokens mean is under `syntax`.

use std::borrow::Cow;
use std::ops::Range;

use ir_core::source::{EntityId, Position, PositionId};
use ir_core::target::Reg;
use ir_core::{Error, SymbolId};
use rustc_hash::FxHashMap;

use crate::lexer::{Kind, Token, from_hex, tokenize, unquote};

pub(crate) type Parsed<T = ()> = Result<T, Error>;
pub(crate) type Names<'a, T> = FxHashMap<Cow<'a, str>, T>;

pub(crate) struct Tokens<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    /// The index of the token to read next.
    pub next: usize,
}

/// Reads the items of a module whose target is known.
pub(crate) struct Parser<'a> {
    pub input: Tokens<'a>,
    pub module: ir_core::Module,
    pub registers: Names<'a, Reg>,
    pub symbols: Names<'a, SymbolId>,
    pub entities: Names<'a, EntityId>,
    pub sites: Names<'a, PositionId>,
    pub positions: FxHashMap<Position, PositionId>,
    pub body: crate::syntax::ParsedBody<'a>,
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            text,
            tokens: tokenize(text),
            next: 0,
        }
    }

    fn token(&self, index: usize) -> &Token {
        &self.tokens[index.min(self.tokens.len() - 1)]
    }

    pub(crate) fn text_at(&self, index: usize) -> &'a str {
        &self.text[self.token(index).span.clone()]
    }

    pub(crate) fn kind(&self) -> Kind {
        self.token(self.next).kind
    }

    pub(crate) fn peek(&self) -> &'a str {
        self.text_at(self.next)
    }

    pub(crate) fn offset(&self) -> usize {
        self.token(self.next).span.start
    }

    /// An error at the next token, which is not what was `wanted`.
    pub(crate) fn expected(&self, wanted: &str) -> Error {
        let found = match self.kind() {
            kind @ (Kind::Newline | Kind::End) => kind.description().to_string(),
            Kind::Invalid if self.peek().contains('"') => {
                "a string that does not end on its line".to_string()
            }
            _ => format!("`{}`", self.peek().chars().take(40).collect::<String>()),
        };
        Error::at(self.offset(), format!("expected {wanted}, found {found}"))
    }

    /// An error about the token that was just read.
    pub(crate) fn reject(&self, complaint: &str) -> Error {
        Error::at(
            self.token(self.next - 1).span.start,
            format!("`{}` {complaint}", self.text_at(self.next - 1)),
        )
    }

    pub(crate) fn eat(&mut self, text: &str) -> bool {
        self.read(|found| (found == text).then_some(())).is_some()
    }

    pub(crate) fn expect(&mut self, text: &str) -> Parsed {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    /// Moves past the next token if `meaning` gives it one.
    pub(crate) fn read<T>(&mut self, meaning: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        meaning(self.peek()).inspect(|_| self.next += 1)
    }

    pub(crate) fn require<T>(
        &mut self,
        wanted: &str,
        meaning: impl FnOnce(&'a str) -> Option<T>,
    ) -> Parsed<T> {
        self.read(meaning).ok_or_else(|| self.expected(wanted))
    }

    pub(crate) fn take(&mut self, kind: Kind) -> Parsed<&'a str> {
        let is_next = self.kind() == kind;
        self.require(kind.description(), |text| is_next.then_some(text))
    }

    /// Whether the line has nothing more but its position.
    pub(crate) fn is_done(&self) -> bool {
        self.kind() == Kind::Newline || self.peek() == "at"
    }

    /// The name of the next attribute, if one follows.
    pub(crate) fn attribute(&mut self) -> Option<&'a str> {
        let is_attribute = self.kind() == Kind::Word && !self.is_done();
        self.read(|word| is_attribute.then_some(word))
    }

    pub(crate) fn unknown_attribute(&self, owner: &str) -> Error {
        self.reject(&format!("is not an attribute of {owner}"))
    }

    /// The number of an attribute such as `size=8`, once its name has been read.
    pub(crate) fn assigned<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.expect("=").and_then(|()| self.number())
    }

    pub(crate) fn assigned_string(&mut self) -> Parsed<String> {
        self.expect("=").and_then(|()| self.string())
    }

    /// An attribute that must come next.
    pub(crate) fn field<T: TryFrom<i128>>(&mut self, name: &str) -> Parsed<T> {
        self.expect(name).and_then(|()| self.assigned())
    }

    pub(crate) fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let sign = if !self.eat("+") && self.eat("-") {
            -1
        } else {
            1
        };
        let digits = self.take(Kind::Number)?;
        let number = digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
        let number = number
            .ok()
            .and_then(|number: i128| T::try_from(sign * number).ok());
        number.ok_or_else(|| self.reject("is not a whole number in the range allowed here"))
    }

    /// The `+8` or `-8` that may follow an address.
    pub(crate) fn addend<T: TryFrom<i128> + Default>(&mut self) -> Parsed<T> {
        if matches!(self.peek(), "+" | "-") {
            self.number()
        } else {
            Ok(T::default())
        }
    }

    /// Bytes in hexadecimal, or as a string.
    pub(crate) fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if self.kind() == Kind::String {
            return self
                .take(Kind::String)
                .and_then(|token| self.unquoted(token));
        }
        from_hex(self.take(Kind::Bytes)?)
            .ok_or_else(|| self.reject("must be pairs of hexadecimal digits"))
    }

    pub(crate) fn string(&mut self) -> Parsed<String> {
        self.take(Kind::String)
            .and_then(|token| self.unquoted_text(token))
    }

    fn unquoted(&self, token: &str) -> Parsed<Vec<u8>> {
        unquote(token)
            .ok_or_else(|| self.reject(r#"has an escape other than \\, \", \n, \r, \t and \xNN"#))
    }

    fn unquoted_text(&self, token: &str) -> Parsed<String> {
        String::from_utf8(self.unquoted(token)?).map_err(|_| self.reject("is not UTF-8"))
    }

    /// A name, without its sigil and quotes.
    pub(crate) fn name(&mut self, kind: Kind) -> Parsed<Cow<'a, str>> {
        let name = &self.take(kind)?[1..];
        Ok(if name.starts_with('"') {
            self.unquoted_text(name)?.into()
        } else {
            name.into()
        })
    }

    pub(crate) fn look_up<T: Copy>(&mut self, kind: Kind, names: &Names<T>) -> Parsed<T> {
        names
            .get(&*self.name(kind)?)
            .copied()
            .ok_or_else(|| self.reject("is not declared"))
    }

    pub(crate) fn declare<T>(
        &mut self,
        kind: Kind,
        names: &mut Names<'a, T>,
        meaning: T,
    ) -> Parsed {
        names
            .insert(self.name(kind)?, meaning)
            .map_or(Ok(()), |_| Err(self.reject("is defined twice")))
    }

    /// The lines from the token `start` to the `}` that closes them, or to the end. A line includes its own braces
    /// and their contents, and leaves out its line end.
    pub(crate) fn lines(&self, mut start: usize) -> Vec<Range<usize>> {
        let (mut lines, mut depth) = (Vec::new(), 0);
        for (index, token) in self.tokens.iter().enumerate().skip(start) {
            match self.text_at(index) {
                "{" => depth += 1,
                "}" if depth == 0 => break,
                "}" => depth -= 1,
                _ if depth == 0 && token.kind == Kind::Newline || token.kind == Kind::End => {
                    lines.extend((start < index).then_some(start..index));
                    start = index + 1;
                }
                _ => {}
            }
        }
        lines
    }

    /// The index of the token that ends the current line.
    pub(crate) fn line_end(&self) -> usize {
        (self.next..)
            .find(|&index| matches!(self.token(index).kind, Kind::Newline | Kind::End))
            .unwrap_or(self.next)
    }
}

/// The number in a word such as `slot3`.
pub(crate) fn numbered(word: &str, prefix: &str) -> Option<usize> {
    word.strip_prefix(prefix)?.parse().ok()
}

impl Parser<'_> {
    /// One item or more, with commas between them.
    pub(crate) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.input.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items, up to the line's position or end.
    pub(crate) fn rest<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.input.is_done() {
            Ok(Vec::new())
        } else {
            self.separated(item)
        }
    }

    /// Any number of items, between the two `brackets`.
    pub(crate) fn list<T>(
        &mut self,
        brackets: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.input.expect(open)?;
        let items = if self.input.peek() == close {
            Vec::new()
        } else {
            self.separated(item)?
        };
        self.input.expect(close).map(|()| items)
    }

    /// Like [`Self::list`], but an empty one may be left out.
    pub(crate) fn optional_list<T>(
        &mut self,
        brackets: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if self.input.peek() == &brackets[..1] {
            self.list(brackets, item)
        } else {
            Ok(Vec::new())
        }
    }

    /// Lines between braces.
    pub(crate) fn braces(&mut self, mut line: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        self.input.expect("{")?;
        self.input.take(Kind::Newline)?;
        while !self.input.eat("}") {
            if self.input.kind() == Kind::End {
                return self.input.expect("}");
            }
            line(self)?;
            self.input.take(Kind::Newline)?;
        }
        Ok(())
    }
}
