//! Reads tokens on demand. A cursor is cheap to copy, so a copy serves to look ahead, to come back
//! to some text later, or to say where an error is.
//!
//! A `peek` method leaves the cursor where it is. An `eat` method consumes a token if it comes
//! next, and returns whether it did. An `expect` method fails if it does not.
//!
//! Invariant: a cursor stands at the start of a token or at the end of its text, never on white
//! space or a comment.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use ir_core::Error;
use memchr::memchr;

use super::Name;
use crate::Result;

/// The most characters of an unexpected token that an error quotes.
const MAX_QUOTED_CHARS: usize = 40;

/// The bytes of keywords, numbers and bare names. All bytes of a non-ASCII character are among
/// them, so no token splits one.
const IS_WORD: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        let is_punctuation = matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+');
        table[byte as usize] = byte.is_ascii_alphanumeric() || is_punctuation;
        byte += 1;
    }
    table
};

/// The bytes that open or close a bracket, a string or a comment.
const IS_DELIMITER: [bool; 256] = {
    let delimiters = b"()[]{}<>\";";
    let mut table = [false; 256];
    let mut index = 0;
    while index < delimiters.len() {
        table[delimiters[index] as usize] = true;
        index += 1;
    }
    table
};

#[inline]
fn is_word_byte(byte: u8) -> bool {
    IS_WORD[usize::from(byte)]
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    /// The input from its very start, up to where this cursor must stop.
    text: &'a str,
    offset: usize,
}

/// Position and errors.
impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, span: Range<usize>) -> Self {
        let mut cursor = Self {
            text: &text[..span.end],
            offset: span.start,
        };
        cursor.advance(0);
        cursor
    }

    /// The byte offset in the whole input.
    pub(crate) fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.offset == self.text.len()
    }

    /// Moves past `count` bytes, and past any white space and comments after them.
    #[inline]
    fn advance(&mut self, count: usize) {
        let bytes = self.text.as_bytes();
        let mut offset = self.offset + count;
        loop {
            match bytes.get(offset) {
                Some(b' ' | b'\n' | b'\t' | b'\r') => offset += 1,
                Some(b';') => offset = line_end(bytes, offset),
                _ => break,
            }
        }
        self.offset = offset;
    }

    #[cold]
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.offset, message)
    }

    #[cold]
    pub(crate) fn unsupported(&self, what: impl Display) -> Error {
        self.error(format!("{what} is not supported"))
    }

    /// An error that says what was expected, and quotes the token that is there instead.
    #[cold]
    pub(crate) fn expected(&self, what: impl Display) -> Error {
        if self.is_at_end() {
            return self.error(format!("expected {what}"));
        }
        let length = self.peek_word().chars().count().clamp(1, MAX_QUOTED_CHARS);
        let token = self.text[self.offset..].chars().take(length);
        let found: String = token.flat_map(char::escape_debug).collect();
        self.error(format!("expected {what}, found `{found}`"))
    }
}

/// Punctuation and lists.
impl Cursor<'_> {
    /// The next byte, or 0 at the end.
    #[inline]
    pub(crate) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.offset).copied().unwrap_or(0)
    }

    /// Whether a sigil and a number come next, as in `!7` or `#0`.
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
        if !self.eat(byte) {
            return Err(self.expected(format_args!("`{}`", byte as char)));
        }
        Ok(())
    }

    pub(crate) fn expect_end(&self) -> Result<()> {
        if !self.is_at_end() {
            return Err(self.expected("the end of the line"));
        }
        Ok(())
    }

    /// Consumes a comma, unless a metadata attachment follows it.
    pub(crate) fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.peek() != b'!';
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Moves to the next item of a list and returns true, or past its closing bracket and returns
    /// false. Every item but the first has a comma before it.
    pub(crate) fn next_item(&mut self, close: u8, is_first: bool) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if is_first || self.eat(b',') {
            return Ok(true);
        }
        Err(self.expected(format_args!("`,` or `{}`", close as char)))
    }

    /// Reads a list in brackets, such as `(a, b)`, and calls `read_item` at each item.
    pub(crate) fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut read_item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        let mut is_first = true;
        while self.next_item(close, is_first)? {
            read_item(self)?;
            is_first = false;
        }
        Ok(())
    }
}

/// Words, numbers, strings and names.
impl<'a> Cursor<'a> {
    /// The next keyword or number, or the empty string if something else comes next.
    #[inline]
    pub(crate) fn peek_word(&self) -> &'a str {
        let bytes = self.rest().iter();
        let length = bytes.take_while(|&&byte| is_word_byte(byte)).count();
        &self.text[self.offset..self.offset + length]
    }

    /// Consumes what [`Self::peek_word`] returns.
    #[inline]
    pub(crate) fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        let Some(after) = self.rest().strip_prefix(word.as_bytes()) else {
            return false;
        };
        let is_whole_word = after.first().is_none_or(|&byte| !is_word_byte(byte));
        if is_whole_word {
            self.advance(word.len());
        }
        is_whole_word
    }

    pub(crate) fn expect_word(&mut self, word: &str) -> Result<()> {
        if !self.eat_word(word) {
            return Err(self.expected(format_args!("`{word}`")));
        }
        Ok(())
    }

    /// Consumes words for as long as they pass the test, which the empty word must fail.
    #[inline]
    pub(crate) fn skip_words(&mut self, test: impl Fn(&str) -> bool) {
        loop {
            let word = self.peek_word();
            if !test(word) {
                return;
            }
            self.advance(word.len());
        }
    }

    /// Reads an unsigned decimal number.
    #[inline]
    pub(crate) fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let too_large = || self.error("this number is too large");
        let mut number = 0u64;
        let mut length = 0;
        while let Some(&digit @ b'0'..=b'9') = self.text.as_bytes().get(self.offset + length) {
            let digit = u64::from(digit - b'0');
            let shifted = number.checked_mul(10).ok_or_else(too_large)?;
            number = shifted.checked_add(digit).ok_or_else(too_large)?;
            length += 1;
        }
        if length == 0 {
            return Err(self.expected("a number"));
        }
        let number = number.try_into().map_err(|_| too_large())?;
        self.advance(length);
        Ok(number)
    }

    /// Reads the number after `align`.
    pub(crate) fn alignment(&mut self) -> Result<u32> {
        let start = *self;
        let align: u32 = self.number()?;
        if !align.is_power_of_two() {
            return Err(start.error("an alignment must be a power of two"));
        }
        Ok(align)
    }

    /// Reads a string, and returns what is between its quotes, with the escapes still in it.
    fn quoted(&mut self) -> Result<&'a str> {
        let [b'"', inside @ ..] = self.rest() else {
            return Err(self.expected("a string"));
        };
        // A quote within a string is written as `\22`, so the first one closes it.
        let Some(length) = memchr(b'"', inside) else {
            return Err(self.error("this string is never closed"));
        };
        let quoted = &self.text[self.offset + 1..][..length];
        self.advance(length + 2);
        Ok(quoted)
    }

    /// Reads a string, and decodes its escapes: `\\`, and a backslash with two hex digits.
    pub(crate) fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut rest = self.quoted()?.as_bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(bytes),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] if let Some(byte) = hex_byte(high, low) => (byte, 3),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// Reads a string as text, replacing any bytes that are not UTF-8.
    pub(crate) fn text(&mut self) -> Result<String> {
        let bytes = self.bytes()?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Reads a sigil, such as `%`, and the name after it.
    #[inline]
    pub(crate) fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(format_args!("a name that starts with `{}`", sigil as char)));
        }
        self.offset += 1;
        self.bare_name()
    }

    /// Reads a name that has no sigil, as in a block's label.
    #[inline]
    pub(crate) fn bare_name(&mut self) -> Result<Name<'a>> {
        let start = *self;
        if self.peek().is_ascii_digit()
            && let Ok(number) = self.number()
        {
            // Digits may also begin a longer name, such as `1st`.
            let is_longer =
                is_word_byte(self.peek()) && self.text.as_bytes()[self.offset - 1].is_ascii_digit();
            if !is_longer {
                return Ok(Name::Number(number));
            }
            *self = start;
        }
        if self.peek() == b'"' {
            return match String::from_utf8(self.bytes()?) {
                Ok(text) => Ok(Name::Text(Cow::Owned(text))),
                Err(_) => Err(start.unsupported("a name that is not UTF-8")),
            };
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
}

/// Skipping text without reading it.
impl Cursor<'_> {
    /// Skips a string, a word or one byte of punctuation.
    pub(crate) fn skip_token(&mut self) -> Result<()> {
        if self.is_at_end() {
            return Err(self.error("the text ends too soon"));
        }
        if self.peek() == b'"' {
            self.quoted()?;
        } else {
            self.advance(self.peek_word().len().max(1));
        }
        Ok(())
    }

    /// Skips to the next token that begins with `byte`, and returns whether there is one.
    pub(crate) fn skip_to(&mut self, byte: u8) -> Result<bool> {
        while !self.is_at_end() && self.peek() != byte {
            self.skip_token()?;
        }
        Ok(!self.is_at_end())
    }

    /// Skips the rest of a list's item, up to the comma or the closing bracket after it.
    pub(crate) fn skip_item(&mut self) -> Result<()> {
        self.skip_balanced(true)
    }

    /// Skips an opening bracket of the given kind, and everything up to and including its partner.
    pub(crate) fn skip_group(&mut self, open: u8) -> Result<()> {
        self.expect(open)?;
        self.skip_balanced(false)?;
        self.advance(1);
        Ok(())
    }

    /// Skips a group like [`Self::skip_group`], if one comes next.
    pub(crate) fn skip_optional_group(&mut self, open: u8) -> Result<()> {
        if self.peek() == open {
            self.skip_group(open)?;
        }
        Ok(())
    }

    /// Skips up to the first closing bracket, or comma if asked, that is not within brackets
    /// opened on the way. All kinds of bracket count alike.
    fn skip_balanced(&mut self, stops_at_comma: bool) -> Result<()> {
        let start = *self;
        let matters = |&byte: &u8| IS_DELIMITER[byte as usize] || (stops_at_comma && byte == b',');
        let mut depth = 0usize;
        loop {
            let Some(distance) = self.rest().iter().position(matters) else {
                return Err(start.error("a bracket before this is never closed"));
            };
            self.offset += distance;
            match self.peek() {
                b'"' => {
                    self.quoted()?;
                }
                // Advancing by nothing skips the comment.
                b';' => self.advance(0),
                b',' | b')' | b']' | b'}' | b'>' if depth == 0 => return Ok(()),
                b',' => self.offset += 1,
                b'(' | b'[' | b'{' | b'<' => {
                    depth += 1;
                    self.offset += 1;
                }
                _ => {
                    depth -= 1;
                    self.offset += 1;
                }
            }
        }
    }

    /// Skips the flags of an instruction or a constant expression. They allow more optimisation,
    /// and change nothing else.
    pub(crate) fn skip_flags(&mut self) -> Result<()> {
        self.skip_words(|word| is_integer_flag(word) || is_fast_math_flag(word));
        if self.eat_word("inrange") {
            self.skip_group(b'(')?;
        }
        Ok(())
    }
}

fn is_integer_flag(word: &str) -> bool {
    matches!(
        word,
        "inbounds" | "nuw" | "nsw" | "nusw" | "exact" | "disjoint" | "nneg" | "samesign"
    )
}

fn is_fast_math_flag(word: &str) -> bool {
    matches!(
        word,
        "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc"
    )
}

/// The offset of the first newline from `offset` on, or else of the end.
pub(super) fn line_end(bytes: &[u8], offset: usize) -> usize {
    match memchr(b'\n', &bytes[offset..]) {
        Some(distance) => offset + distance,
        None => bytes.len(),
    }
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    let high = char::from(high).to_digit(16)?;
    let low = char::from(low).to_digit(16)?;
    Some((high << 4 | low) as u8)
}
