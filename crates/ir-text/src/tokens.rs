//! A cursor over the tokens of a file, which reads numbers, strings and names.
//!
//! The whole file is tokenized first, so the parser can look ahead and come back.
//!
//! Invariant: every error points at a token. [`Tokens::expected`] blames the next token, and
//! [`Tokens::reject`] the one that was just read.

use std::borrow::Cow;
use std::ops::Range;

use ir_core::Error;
use rustc_hash::FxHashMap;

use crate::lexer::{Token, TokenKind, from_hex, tokenize, unquote};

/// The result of reading a construct.
pub(crate) type Parsed<T = ()> = Result<T, Error>;

/// What each name in one namespace stands for. The keys have no sigil and no quotes.
pub(crate) type Names<'a, T> = FxHashMap<Cow<'a, str>, T>;

/// How many characters of an unexpected token an error message shows.
const MAX_QUOTED_CHARACTERS: usize = 40;

/// Identifies a token of the file. An index past the last token means [`TokenKind::End`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TokenIndex(usize);

impl TokenIndex {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

/// The tokens of a file, and how far they have been read.
pub(crate) struct Tokens<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    /// The token to read next.
    cursor: TokenIndex,
}

// Looking at tokens, and moving among them.

impl<'a> Tokens<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            text,
            tokens: tokenize(text),
            cursor: TokenIndex(0),
        }
    }

    pub(crate) fn cursor(&self) -> TokenIndex {
        self.cursor
    }

    /// Makes the token at `index` the next one to read.
    pub(crate) fn seek(&mut self, index: TokenIndex) {
        self.cursor = index;
    }

    /// Moves past the next token, and returns its text.
    pub(crate) fn advance(&mut self) -> &'a str {
        let text = self.peek();
        self.cursor = self.cursor.next();
        text
    }

    fn token(&self, index: TokenIndex) -> &Token {
        let last = self.tokens.len() - 1;
        &self.tokens[index.0.min(last)]
    }

    pub(crate) fn text_at(&self, index: TokenIndex) -> &'a str {
        &self.text[self.token(index).span.clone()]
    }

    /// The kind of the next token.
    pub(crate) fn kind(&self) -> TokenKind {
        self.token(self.cursor).kind
    }

    /// The text of the next token.
    pub(crate) fn peek(&self) -> &'a str {
        self.text_at(self.cursor)
    }

    /// The text of the token that lies `distance` tokens past the next one.
    pub(crate) fn peek_ahead(&self, distance: usize) -> &'a str {
        self.text_at(TokenIndex(self.cursor.0 + distance))
    }

    /// The byte offset of the next token in the text.
    pub(crate) fn offset(&self) -> usize {
        self.token(self.cursor).span.start
    }

    /// Whether the line has nothing left but, perhaps, its source position.
    pub(crate) fn is_at_position_or_line_end(&self) -> bool {
        self.kind() == TokenKind::Newline || self.peek() == "at"
    }

    /// The token that ends the current line.
    pub(crate) fn line_end(&self) -> TokenIndex {
        let mut index = self.cursor;
        while !matches!(self.token(index).kind, TokenKind::Newline | TokenKind::End) {
            index = index.next();
        }
        index
    }

    /// The lines from `first` up to the `}` that closes them, or up to the end of the text.
    ///
    /// A line includes its own braces and all that is between them, and leaves out its line end.
    pub(crate) fn lines(&self, first: TokenIndex) -> Vec<Range<TokenIndex>> {
        let mut lines = Vec::new();
        let mut line_start = first;
        let mut open_braces = 0;
        for index in (first.0..self.tokens.len()).map(TokenIndex) {
            let kind = self.token(index).kind;
            let ends_line =
                kind == TokenKind::End || (kind == TokenKind::Newline && open_braces == 0);
            match self.text_at(index) {
                "{" => open_braces += 1,
                "}" if open_braces == 0 => break,
                "}" => open_braces -= 1,
                _ if ends_line => {
                    if line_start < index {
                        lines.push(line_start..index);
                    }
                    line_start = index.next();
                }
                _ => {}
            }
        }
        lines
    }
}

// Errors.

impl Tokens<'_> {
    /// An error at the next token, which is not what was `wanted`.
    pub(crate) fn expected(&self, wanted: &str) -> Error {
        let found = match self.kind() {
            kind @ (TokenKind::Newline | TokenKind::End) => kind.description().to_string(),
            TokenKind::Invalid if self.peek().contains('"') => {
                "a string that does not end on its line".to_string()
            }
            _ => {
                let start: String = self.peek().chars().take(MAX_QUOTED_CHARACTERS).collect();
                format!("`{start}`")
            }
        };
        Error::at(self.offset(), format!("expected {wanted}, found {found}"))
    }

    /// An error about the token that was just read.
    pub(crate) fn reject(&self, complaint: &str) -> Error {
        self.reject_at(self.cursor.previous(), complaint)
    }

    /// An error about the token at `index`. The message is the token followed by `complaint`.
    pub(crate) fn reject_at(&self, index: TokenIndex, complaint: &str) -> Error {
        let message = format!("`{}` {complaint}", self.text_at(index));
        Error::at(self.token(index).span.start, message)
    }

    /// An error for the attribute that was just read, which `owner` cannot have.
    pub(crate) fn unknown_attribute(&self, owner: &str) -> Error {
        self.reject(&format!("is not an attribute of {owner}"))
    }
}

// Single tokens.

impl<'a> Tokens<'a> {
    /// Moves past the next token if it is `text`, and returns whether it was.
    pub(crate) fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek() == text;
        if is_next {
            self.advance();
        }
        is_next
    }

    /// Moves past the next token, which must be `text`.
    pub(crate) fn expect(&mut self, text: &str) -> Parsed {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    /// Moves past the next token if `interpret` recognises it, and returns what it means.
    pub(crate) fn read<T>(&mut self, interpret: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let meaning = interpret(self.peek())?;
        self.advance();
        Some(meaning)
    }

    /// Reads a token that `interpret` must recognise. `wanted` describes it for the error.
    pub(crate) fn require<T>(
        &mut self,
        wanted: &str,
        interpret: impl FnOnce(&'a str) -> Option<T>,
    ) -> Parsed<T> {
        self.read(interpret).ok_or_else(|| self.expected(wanted))
    }

    /// Reads a token that must be of the given kind, and returns its text.
    pub(crate) fn take(&mut self, kind: TokenKind) -> Parsed<&'a str> {
        if self.kind() != kind {
            return Err(self.expected(kind.description()));
        }
        Ok(self.advance())
    }

    pub(crate) fn expect_newline(&mut self) -> Parsed {
        self.take(TokenKind::Newline)?;
        Ok(())
    }
}

// Attributes.

impl<'a> Tokens<'a> {
    /// Reads the name of the next attribute, if one follows.
    pub(crate) fn attribute(&mut self) -> Option<&'a str> {
        if self.kind() != TokenKind::Word || self.is_at_position_or_line_end() {
            return None;
        }
        Some(self.advance())
    }

    /// Reads the `=8` of an attribute such as `size=8`.
    pub(crate) fn assigned_number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.expect("=")?;
        self.number()
    }

    /// Reads the `=".text"` of an attribute such as `section=".text"`.
    pub(crate) fn assigned_string(&mut self) -> Parsed<String> {
        self.expect("=")?;
        self.string()
    }

    /// Reads a numeric attribute that must come next, with its name.
    pub(crate) fn field<T: TryFrom<i128>>(&mut self, name: &str) -> Parsed<T> {
        self.expect(name)?;
        self.assigned_number()
    }
}

// Numbers, strings and names.

impl<'a> Tokens<'a> {
    /// Reads a decimal or hexadecimal integer, with an optional sign, that must fit in `T`.
    pub(crate) fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let is_negative = self.peek() == "-";
        if self.is_at_plus_or_minus() {
            self.advance();
        }
        let digits = self.take(TokenKind::Number)?;
        let magnitude = match digits.strip_prefix("0x") {
            Some(hex) => i128::from_str_radix(hex, 16),
            None => digits.parse(),
        };
        let out_of_range = || self.reject("is not a whole number in the range allowed here");
        let magnitude = magnitude.map_err(|_| out_of_range())?;
        let number = if is_negative { -magnitude } else { magnitude };
        T::try_from(number).map_err(|_| out_of_range())
    }

    pub(crate) fn is_at_plus_or_minus(&self) -> bool {
        matches!(self.peek(), "+" | "-")
    }

    /// Reads the `+8` or `-8` that may follow an address. Without one, the addend is zero.
    pub(crate) fn addend<T: TryFrom<i128> + Default>(&mut self) -> Parsed<T> {
        if self.is_at_plus_or_minus() {
            self.number()
        } else {
            Ok(T::default())
        }
    }

    /// Reads bytes, written in hexadecimal or as a string.
    pub(crate) fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if self.kind() == TokenKind::String {
            let token = self.advance();
            return self.unquoted(token);
        }
        let token = self.take(TokenKind::Bytes)?;
        from_hex(token).ok_or_else(|| self.reject("must be pairs of hexadecimal digits"))
    }

    /// Reads a string, which must be UTF-8.
    pub(crate) fn string(&mut self) -> Parsed<String> {
        let token = self.take(TokenKind::String)?;
        self.unquoted_text(token)
    }

    fn unquoted(&self, token: &str) -> Parsed<Vec<u8>> {
        let complaint = r#"has an escape other than \\, \", \n, \r, \t and \xNN"#;
        unquote(token).ok_or_else(|| self.reject(complaint))
    }

    fn unquoted_text(&self, token: &str) -> Parsed<String> {
        let bytes = self.unquoted(token)?;
        String::from_utf8(bytes).map_err(|_| self.reject("is not UTF-8"))
    }

    /// Reads a name, and returns it without its sigil and quotes.
    pub(crate) fn name(&mut self, kind: TokenKind) -> Parsed<Cow<'a, str>> {
        let token = self.take(kind)?;
        let name = &token[1..];
        if name.starts_with('"') {
            self.unquoted_text(name).map(Cow::Owned)
        } else {
            Ok(Cow::Borrowed(name))
        }
    }

    /// Reads a name that must be in `names`, and returns what it stands for.
    pub(crate) fn look_up<T: Copy>(&mut self, kind: TokenKind, names: &Names<T>) -> Parsed<T> {
        let name = self.name(kind)?;
        let meaning = names.get(&*name).copied();
        meaning.ok_or_else(|| self.reject("is not declared"))
    }

    /// Reads a name that must be new, and adds it to `names`.
    pub(crate) fn declare<T>(
        &mut self,
        kind: TokenKind,
        names: &mut Names<'a, T>,
        meaning: T,
    ) -> Parsed {
        let name = self.name(kind)?;
        let earlier = names.insert(name, meaning);
        if earlier.is_some() {
            return Err(self.reject("is defined twice"));
        }
        Ok(())
    }
}
