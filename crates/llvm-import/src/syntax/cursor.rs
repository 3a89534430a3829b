//! Reads tokens on demand.
//!
//! Invariant: a cursor stands at the start of a token or at its end, never on a blank or a comment.
//! It is cheap to copy, so a copy serves to look ahead, or to come back to some text later.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use ir_core::Error;
use memchr::memchr;

use super::Name;
use crate::Result;

/// The bytes of keywords, numbers and bare names. All of a non-ASCII character is, so no token splits one.
const IS_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+');
        byte += 1;
    }
    table
};

/// The bytes that open or close a bracket, a string or a comment.
const IS_MARK: [bool; 256] = {
    let (mut table, mut rest) = ([false; 256], b"()[]{}<>\";".as_slice());
    while let [byte, others @ ..] = rest {
        (table[*byte as usize], rest) = (true, others);
    }
    table
};

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    /// The input, up to where this cursor must stop.
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, span: Range<usize>) -> Self {
        let mut cursor = Self {
            text: &text[..span.end],
            at: span.start,
        };
        cursor.advance(0);
        cursor
    }

    pub(crate) fn offset(&self) -> usize {
        self.at
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    #[cold]
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.at, message)
    }

    #[cold]
    pub(crate) fn unsupported(&self, what: impl Display) -> Error {
        self.error(format!("{what} is not supported"))
    }

    #[cold]
    pub(crate) fn expected(&self, what: impl Display) -> Error {
        let length = self.peek_word().chars().count().clamp(1, 40);
        let found: String = self.text[self.at..]
            .chars()
            .take(length)
            .flat_map(char::escape_debug)
            .collect();
        self.error(if self.is_at_end() {
            format!("expected {what}")
        } else {
            format!("expected {what}, found `{found}`")
        })
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        let (bytes, mut at) = (self.text.as_bytes(), self.at + count);
        loop {
            match bytes.get(at) {
                Some(b' ' | b'\n' | b'\t' | b'\r') => at += 1,
                Some(b';') => {
                    at = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length)
                }
                _ => break self.at = at,
            }
        }
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub(crate) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Whether a sigil comes next, and a number after it.
    pub(crate) fn is_numbered(&self, sigil: u8) -> bool {
        matches!(self.rest(), [first, b'0'..=b'9', ..] if *first == sigil)
    }

    #[inline]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    #[inline]
    pub(crate) fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) {
            Ok(())
        } else {
            Err(self.expected(format_args!("`{}`", byte as char)))
        }
    }

    pub(crate) fn expect_end(&self) -> Result<()> {
        if self.is_at_end() {
            Ok(())
        } else {
            Err(self.expected("the end of the line"))
        }
    }

    /// Takes a comma, unless metadata follows it.
    pub(crate) fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.peek() != b'!';
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// For a list in brackets: whether another item comes, after the comma that this takes.
    pub(crate) fn has_item(&mut self, close: u8, is_first: bool) -> Result<bool> {
        match () {
            _ if self.eat(close) => Ok(false),
            _ if is_first || self.eat(b',') => Ok(true),
            _ => Err(self.expected(format_args!("`,` or `{}`", close as char))),
        }
    }

    /// Reads a list in brackets, such as `(a, b)`.
    pub(crate) fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        let mut is_first = true;
        while self.has_item(close, std::mem::take(&mut is_first))? {
            item(self)?;
        }
        Ok(())
    }

    /// The next keyword or number. Empty if something else comes.
    #[inline]
    pub(crate) fn peek_word(&self) -> &'a str {
        let length = self
            .rest()
            .iter()
            .take_while(|&&byte| IS_WORD[byte as usize])
            .count();
        &self.text[self.at..self.at + length]
    }

    #[inline]
    pub(crate) fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        let after = self.rest().strip_prefix(word.as_bytes());
        let is_next =
            after.is_some_and(|after| after.first().is_none_or(|&byte| !IS_WORD[byte as usize]));
        if is_next {
            self.advance(word.len());
        }
        is_next
    }

    pub(crate) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected(format_args!("`{word}`")))
        }
    }

    /// Takes words for as long as they pass the test.
    #[inline]
    pub(crate) fn skip_words(&mut self, test: impl Fn(&str) -> bool) {
        while let word = self.peek_word()
            && test(word)
        {
            self.advance(word.len());
        }
    }

    /// An unsigned decimal number.
    #[inline]
    pub(crate) fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let (mut number, mut length) = (Some(0u64), 0);
        while let Some(digit @ b'0'..=b'9') = self.text.as_bytes().get(self.at + length) {
            number = number
                .and_then(|number| number.checked_mul(10)?.checked_add((digit - b'0').into()));
            length += 1;
        }
        match number.and_then(|number| number.try_into().ok()) {
            _ if length == 0 => Err(self.expected("a number")),
            None => Err(self.error("this number is too large")),
            Some(number) => {
                self.advance(length);
                Ok(number)
            }
        }
    }

    /// The number after `align`.
    pub(crate) fn alignment(&mut self) -> Result<u32> {
        let start = *self;
        let align: u32 = self.number()?;
        if align.is_power_of_two() {
            Ok(align)
        } else {
            Err(start.error("an alignment must be a power of two"))
        }
    }

    /// A quoted string, with its escapes still in it.
    fn quoted(&mut self) -> Result<&'a str> {
        let [b'"', inside @ ..] = self.rest() else {
            return Err(self.expected("a string"));
        };
        let length =
            memchr(b'"', inside).ok_or_else(|| self.error("this string is never closed"))?;
        let quoted = &self.text[self.at + 1..][..length];
        self.advance(length + 2);
        Ok(quoted)
    }

    pub(crate) fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut rest = self.quoted()?.as_bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(bytes),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] if let Some((high, low)) = digit(high).zip(digit(low)) => {
                    (high << 4 | low, 3)
                }
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// A string that is only ever shown to people.
    pub(crate) fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    #[inline]
    pub(crate) fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(format_args!("a name that starts with `{}`", sigil as char)));
        }
        self.at += 1;
        self.bare_name()
    }

    /// A name with no sigil, as a label has.
    #[inline]
    pub(crate) fn bare_name(&mut self) -> Result<Name<'a>> {
        let start = *self;
        if self.peek().is_ascii_digit()
            && let Ok(number) = self.number()
        {
            // Digits may also begin a longer name.
            if !(IS_WORD[self.peek() as usize]
                && self.text.as_bytes()[self.at - 1].is_ascii_digit())
            {
                return Ok(Name::Number(number));
            }
            *self = start;
        }
        if self.peek() == b'"' {
            let text = String::from_utf8(self.bytes()?)
                .map_err(|_| start.unsupported("a name that is not UTF-8"))?;
            return Ok(Name::Text(Cow::Owned(text)));
        }
        match self.word() {
            "" => Err(start.expected("a name")),
            word => Ok(Name::Text(Cow::Borrowed(word))),
        }
    }

    /// Whether a block's label comes next.
    pub(crate) fn is_label(&self) -> bool {
        let mut ahead = *self;
        ahead.bare_name().is_ok() && ahead.peek() == b':'
    }

    pub(crate) fn skip_token(&mut self) -> Result<()> {
        match self.peek() {
            _ if self.is_at_end() => return Err(self.error("the text ends too soon")),
            b'"' => drop(self.quoted()?),
            _ => self.advance(self.peek_word().len().max(1)),
        }
        Ok(())
    }

    /// Skips to the next token that begins with `byte`, and says whether there is one.
    pub(crate) fn skip_to(&mut self, byte: u8) -> Result<bool> {
        while !self.is_at_end() && self.peek() != byte {
            self.skip_token()?;
        }
        Ok(!self.is_at_end())
    }

    /// Skips up to the next comma or closing bracket that is not inside brackets of its own.
    pub(crate) fn skip_item(&mut self) -> Result<()> {
        self.skip_until(true)
    }

    /// Skips a bracket of the given kind and all up to its partner.
    pub(crate) fn skip_group(&mut self, open: u8) -> Result<()> {
        self.expect(open)?;
        self.skip_until(false)?;
        self.advance(1);
        Ok(())
    }

    fn skip_until(&mut self, stops_at_comma: bool) -> Result<()> {
        let (start, mut depth) = (*self, 0usize);
        loop {
            let length = self
                .rest()
                .iter()
                .position(|&byte| IS_MARK[byte as usize] || stops_at_comma && byte == b',');
            self.at +=
                length.ok_or_else(|| start.error("a bracket before this is never closed"))?;
            match self.peek() {
                b'"' => drop(self.quoted()?),
                b';' => self.advance(0),
                b',' | b')' | b']' | b'}' | b'>' if depth == 0 => return Ok(()),
                b',' => self.at += 1,
                b'(' | b'[' | b'{' | b'<' => (depth, self.at) = (depth + 1, self.at + 1),
                _ => (depth, self.at) = (depth - 1, self.at + 1),
            }
        }
    }
}
