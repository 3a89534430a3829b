//! Splits the text into its top-level items, reading as little of each as it can.
//!
//! A function ends at its closing brace. Any other item ends before the next line that begins an
//! item.
//!
//! Invariant: the cursor of an item stops at that item's end, and each list is in text order.

use std::ops::Range;

use ir_core::Error;
use memchr::{memchr, memchr_iter, memchr3};

use super::cursor::line_end;
use super::{Cursor, Name};
use crate::Result;

const EXPECTED_ITEM: &str = "LLVM IR, such as `define`, a global or metadata";

const BYTE_ORDER_MARK: char = '\u{feff}';

/// An item of the form `name = ...`.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub name: Name<'a>,
    /// Stands after the `=`.
    pub text: Cursor<'a>,
}

/// A numbered metadata node. These are most of the items, so they are kept small.
pub(crate) struct NumberedNode {
    pub number: u32,
    /// The byte offsets of what follows the `=`.
    pub span: Range<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GlobalKind {
    /// A variable, an alias or an `ifunc`.
    Variable,
    /// A function without a body.
    Declaration,
    /// A function with a body.
    Definition,
}

/// An item that has an `@name`.
pub(crate) struct Global<'a> {
    pub name: Name<'a>,
    pub kind: GlobalKind,
    /// The byte offset of the item's start.
    pub offset: usize,
    /// Stands after the `=`, `declare` or `define`.
    pub text: Cursor<'a>,
}

/// The top-level items of a module. The cursor of a setting stands at its string.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    pub source_filename: Option<Cursor<'a>>,
    pub triple: Option<Cursor<'a>>,
    pub data_layout: Option<Cursor<'a>>,
    /// The lines of module-level assembly.
    pub assembly: Vec<Cursor<'a>>,
    pub types: Vec<Item<'a>>,
    pub globals: Vec<Global<'a>>,
    pub comdats: Vec<Item<'a>>,
    pub attribute_groups: Vec<Item<'a>>,
    pub named_metadata: Vec<Item<'a>>,
    pub nodes: Vec<NumberedNode>,
}

impl<'a> Outline<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::new("input of 4 GiB or more is not supported"));
        }
        let mut outline = Self::default();
        let first = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
        let mut start = Cursor::new(text, first..text.len());
        while !start.is_at_end() {
            // This is checked first because the text may be in another language, with other rules
            // for quotes. The search for the item's end would then report the wrong thing.
            if !is_sigil(start.peek()) && !begins_item(start) {
                return Err(start.expected(EXPECTED_ITEM));
            }
            let end = if start.peek_word() == "define" {
                function_end(text, start)?
            } else {
                item_end(text, start)?
            };
            let item = Cursor::new(text, start.offset()..end);
            if is_sigil(item.peek()) {
                outline.add_named_item(item, end)?;
            } else {
                outline.add_keyword_item(item)?;
            }
            start = Cursor::new(text, end..text.len());
        }
        Ok(outline)
    }

    /// Adds an item that begins with a sigil, and ends at byte offset `end`.
    fn add_named_item(&mut self, start: Cursor<'a>, end: usize) -> Result<()> {
        let sigil = start.peek();
        let mut text = start;
        let name = text.name(sigil)?;
        text.expect(b'=')?;
        match (sigil, name) {
            (b'!', Name::Number(number)) => {
                let span = text.offset() as u32..end as u32;
                self.nodes.push(NumberedNode { number, span });
            }
            (b'!', name) => self.named_metadata.push(Item { name, text }),
            (b'%', name) => self.types.push(Item { name, text }),
            (b'@', name) => self.globals.push(Global {
                name,
                kind: GlobalKind::Variable,
                offset: start.offset(),
                text,
            }),
            (_, name) => self.comdats.push(Item { name, text }),
        }
        Ok(())
    }

    /// Adds an item that begins with a keyword.
    fn add_keyword_item(&mut self, start: Cursor<'a>) -> Result<()> {
        let mut text = start;
        match text.word() {
            "define" => self.add_function(GlobalKind::Definition, start, text)?,
            "declare" => self.add_function(GlobalKind::Declaration, start, text)?,
            "attributes" => {
                let name = text.name(b'#')?;
                text.expect(b'=')?;
                self.attribute_groups.push(Item { name, text });
            }
            "source_filename" => self.source_filename = Some(setting(text)?),
            "target" => match text.word() {
                "triple" => self.triple = Some(setting(text)?),
                "datalayout" => self.data_layout = Some(setting(text)?),
                _ => return Err(start.expected(EXPECTED_ITEM)),
            },
            "module" => {
                text.expect_word("asm")?;
                self.assembly.push(last_string(text)?);
            }
            _ => return Err(start.expected(EXPECTED_ITEM)),
        }
        Ok(())
    }

    fn add_function(
        &mut self,
        kind: GlobalKind,
        start: Cursor<'a>,
        text: Cursor<'a>,
    ) -> Result<()> {
        let mut ahead = text;
        self.globals.push(Global {
            name: function_name(&mut ahead)?,
            kind,
            offset: start.offset(),
            text,
        });
        Ok(())
    }
}

/// Checks that the rest of an item is `= "..."`, and returns a cursor at the string.
fn setting(mut cursor: Cursor<'_>) -> Result<Cursor<'_>> {
    cursor.expect(b'=')?;
    last_string(cursor)
}

/// Checks that the rest of an item is a string, and returns a cursor at it.
fn last_string(mut cursor: Cursor<'_>) -> Result<Cursor<'_>> {
    let string = cursor;
    cursor.bytes()?;
    cursor.expect_end()?;
    Ok(string)
}

/// Skips to a function's name, and reads it.
fn function_name<'a>(cursor: &mut Cursor<'a>) -> Result<Name<'a>> {
    cursor.skip_to(b'@')?;
    cursor.name(b'@')
}

/// The offset after the string or the comment that begins at `offset`.
fn string_or_comment_end(bytes: &[u8], offset: usize) -> Result<usize> {
    if bytes[offset] == b';' {
        return Ok(line_end(bytes, offset));
    }
    let inside = offset + 1;
    match memchr(b'"', &bytes[inside..]) {
        Some(length) => Ok(inside + length + 1),
        None => Err(Error::at(offset, "this string is never closed")),
    }
}

/// The offset after the closing brace of the function that begins at `start`.
fn function_end(text: &str, start: Cursor<'_>) -> Result<usize> {
    // The types of the result and the parameters may have braces of their own.
    let mut cursor = start;
    function_name(&mut cursor)?;
    cursor.skip_group(b'(')?;
    while cursor.peek() != b'{' {
        // So may a metadata node that is written in place.
        if cursor.eat(b'!') {
            cursor.skip_optional_group(b'{')?;
        } else if cursor.peek() == b'(' {
            cursor.skip_group(b'(')?;
        } else {
            cursor.skip_token()?;
        }
    }

    let bytes = text.as_bytes();
    let mut offset = cursor.offset();
    let mut depth = 0;
    // `memchr3` can find only three bytes, so opening braces are counted in what it passed over.
    while let Some(distance) = memchr3(b'}', b'"', b';', &bytes[offset..]) {
        depth += memchr_iter(b'{', &bytes[offset..offset + distance]).count();
        offset += distance;
        if bytes[offset] != b'}' {
            offset = string_or_comment_end(bytes, offset)?;
            continue;
        }
        offset += 1;
        depth -= 1;
        if depth == 0 {
            return Ok(offset);
        }
    }
    Err(start.error("this function has no closing `}`"))
}

/// The offset of the newline that ends the item at `start`, which is not a function definition.
fn item_end(text: &str, start: Cursor<'_>) -> Result<usize> {
    let bytes = text.as_bytes();
    let mut offset = start.offset();
    while let Some(distance) = memchr3(b'\n', b'"', b';', &bytes[offset..]) {
        offset += distance;
        if bytes[offset] != b'\n' {
            offset = string_or_comment_end(bytes, offset)?;
            continue;
        }
        let next_line = Cursor::new(text, offset..text.len());
        if begins_item(next_line) {
            return Ok(offset);
        }
        offset = next_line.offset();
    }
    Ok(text.len())
}

/// Whether a byte begins the name of metadata, a type, a global or a comdat.
fn is_sigil(byte: u8) -> bool {
    matches!(byte, b'!' | b'%' | b'@' | b'$')
}

fn begins_item(mut cursor: Cursor<'_>) -> bool {
    let first = cursor.peek();
    if is_sigil(first) {
        return cursor.name(first).is_ok() && cursor.peek() == b'=';
    }
    let is_keyword = matches!(
        cursor.word(),
        "define" | "declare" | "attributes" | "target" | "source_filename" | "module"
    );
    // With a colon after it, the word is the key of a metadata field.
    is_keyword && cursor.peek() != b':'
}
