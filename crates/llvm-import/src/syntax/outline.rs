//! Splits the text into its top-level items, reading as little of each as it can.
//!
//! A function ends at its closing brace. Any other item ends before the next line that begins an item.

use std::ops::Range;

use ir_core::Error;
use memchr::{memchr, memchr_iter, memchr3};

use super::{Cursor, Name};
use crate::Result;

const AN_ITEM: &str = "LLVM IR, such as `define`, a global or metadata";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GlobalKind {
    Variable,
    Declaration,
    Definition,
}

pub(crate) struct Global<'a> {
    pub name: Name<'a>,
    pub kind: GlobalKind,
    pub offset: usize,
    /// What follows the `=`, `declare` or `define`.
    pub text: Cursor<'a>,
}

/// Each cursor stands after its item's `=`.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    pub source_filename: Option<Cursor<'a>>,
    pub triple: Option<Cursor<'a>>,
    pub data_layout: Option<Cursor<'a>>,
    pub types: Vec<(Name<'a>, Cursor<'a>)>,
    pub globals: Vec<Global<'a>>,
    pub comdats: Vec<(Name<'a>, Cursor<'a>)>,
    pub attribute_groups: Vec<(Name<'a>, Cursor<'a>)>,
    pub named_metadata: Vec<(Name<'a>, Cursor<'a>)>,
    /// Numbered metadata, which is most of the items, as numbers and spans of text.
    pub nodes: Vec<(u32, Range<u32>)>,
}

impl<'a> Outline<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::new("input of 4 GiB or more is not supported"));
        }
        let mut outline = Self::default();
        let mut next = text.len() - text.trim_start_matches('\u{feff}').len();
        while let cursor = Cursor::new(text, next..text.len())
            && !cursor.is_at_end()
        {
            // Other languages have other rules for quotes, so a search for the item's end would blame the wrong thing.
            if !(begins_item(cursor) || b"!%@$".contains(&cursor.peek())) {
                return Err(cursor.expected(AN_ITEM));
            }
            let end = if { cursor }.eat_word("define") {
                function_end(text, cursor)?
            } else {
                item_end(text, cursor)?
            };
            outline.add(Cursor::new(text, cursor.offset()..end), end)?;
            next = end;
        }
        Ok(outline)
    }

    fn add(&mut self, mut text: Cursor<'a>, end: usize) -> Result<()> {
        let (start, offset) = (text, text.offset());
        if let sigil @ (b'!' | b'%' | b'@' | b'$') = text.peek() {
            let name = text.name(sigil)?;
            text.expect(b'=')?;
            match (sigil, name) {
                (b'!', Name::Number(number)) => {
                    self.nodes.push((number, text.offset() as u32..end as u32))
                }
                (b'!', name) => self.named_metadata.push((name, text)),
                (b'%', name) => self.types.push((name, text)),
                (b'@', name) => self.globals.push(Global {
                    name,
                    kind: GlobalKind::Variable,
                    offset,
                    text,
                }),
                (_, name) => self.comdats.push((name, text)),
            }
            return Ok(());
        }
        let setting = match text.word() {
            word @ ("define" | "declare") => {
                let kind = if word == "define" {
                    GlobalKind::Definition
                } else {
                    GlobalKind::Declaration
                };
                self.globals.push(Global {
                    name: function_name(&mut { text })?,
                    kind,
                    offset,
                    text,
                });
                return Ok(());
            }
            "attributes" => {
                let name = text.name(b'#')?;
                text.expect(b'=')?;
                self.attribute_groups.push((name, text));
                return Ok(());
            }
            "source_filename" => &mut self.source_filename,
            "target" if text.eat_word("triple") => &mut self.triple,
            "target" if text.eat_word("datalayout") => &mut self.data_layout,
            "module" => return Err(start.unsupported("module-level inline assembly")),
            _ => return Err(start.expected(AN_ITEM)),
        };
        text.expect(b'=')?;
        *setting = Some(text);
        text.bytes()?;
        text.expect_end()
    }
}

/// Skips to a function's name, and takes it.
fn function_name<'a>(cursor: &mut Cursor<'a>) -> Result<Name<'a>> {
    cursor.skip_to(b'@')?;
    cursor.name(b'@')
}

/// Where the string or comment that opens at `at` ends.
fn literal_end(bytes: &[u8], at: usize) -> Result<usize> {
    match bytes[at] {
        b';' => Ok(memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length)),
        _ => (memchr(b'"', &bytes[at + 1..]).map(|length| at + length + 2))
            .ok_or_else(|| Error::at(at, "this string is never closed")),
    }
}

fn function_end(text: &str, start: Cursor<'_>) -> Result<usize> {
    let mut cursor = start;
    function_name(&mut cursor)?;
    cursor.skip_group(b'(')?;
    while cursor.peek() != b'{' {
        cursor.skip_token()?;
    }
    let (bytes, mut at, mut depth) = (text.as_bytes(), cursor.offset(), 0);
    while let Some(length) = memchr3(b'}', b'"', b';', &bytes[at..]) {
        depth += memchr_iter(b'{', &bytes[at..at + length]).count();
        at += length;
        match bytes[at] {
            b'}' if depth == 1 => return Ok(at + 1),
            b'}' => (depth, at) = (depth - 1, at + 1),
            _ => at = literal_end(bytes, at)?,
        }
    }
    Err(start.error("this function has no closing `}`"))
}

fn item_end(text: &str, start: Cursor<'_>) -> Result<usize> {
    let (bytes, mut at) = (text.as_bytes(), start.offset());
    while let Some(length) = memchr3(b'\n', b'"', b';', &bytes[at..]) {
        at += length;
        if bytes[at] != b'\n' {
            at = literal_end(bytes, at)?;
            continue;
        }
        let next = Cursor::new(text, at..text.len());
        if begins_item(next) {
            return Ok(at);
        }
        at = next.offset();
    }
    Ok(text.len())
}

fn begins_item(mut cursor: Cursor<'_>) -> bool {
    match cursor.peek() {
        sigil @ (b'!' | b'%' | b'@' | b'$') => cursor.name(sigil).is_ok() && cursor.peek() == b'=',
        _ => {
            let is_keyword = matches!(
                cursor.word(),
                "define" | "declare" | "attributes" | "target" | "source_filename" | "module"
            );
            is_keyword && cursor.peek() != b':'
        }
    }
}
