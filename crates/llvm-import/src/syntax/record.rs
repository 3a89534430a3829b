//! The two spellings of a debug record. Before LLVM 19 it was a call, with its location attached:
//!
//! ```text
//! #dbg_value(i32 %x, !7, !DIExpression(), !9)
//! call void @llvm.dbg.value(metadata i32 %x, metadata !7, metadata !DIExpression()), !dbg !9
//! ```
//!
//! These functions hide the difference, so that a reader sees one list of operands.

use super::{Cursor, attachment};
use crate::Result;

/// Skips a record if one comes next, and returns a cursor at its name.
#[inline]
pub(crate) fn skip<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Cursor<'a>>> {
    let Some(name) = find_name(*cursor) else {
        return Ok(None);
    };
    *cursor = name;
    cursor.word();
    cursor.skip_group(b'(')?;
    attached_location(cursor)?;
    Ok(Some(name))
}

/// If a record begins at `cursor`, returns a cursor after its `#` or `@`.
#[inline]
fn find_name(mut cursor: Cursor<'_>) -> Option<Cursor<'_>> {
    let is_record = match cursor.peek() {
        b'#' => {
            cursor.eat(b'#');
            cursor.rest().starts_with(b"dbg_")
        }
        b'c' | b't' => {
            cursor.eat_word("tail");
            let is_call = cursor.eat_word("call") && cursor.eat_word("void") && cursor.eat(b'@');
            is_call && cursor.rest().starts_with(b"llvm.dbg.")
        }
        _ => false,
    };
    is_record.then_some(cursor)
}

/// Moves from a record's name to its first operand, and returns its kind, such as `value`.
pub(crate) fn open<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let name = cursor.word();
    cursor.expect(b'(')?;
    cursor.eat_word("metadata");
    let kind = name.strip_prefix("dbg_");
    Ok(kind.or(name.strip_prefix("llvm.dbg.")).unwrap_or(name))
}

/// Moves from the end of an operand to the start of the next. The location counts as the last.
pub(crate) fn next_operand(cursor: &mut Cursor<'_>) -> Result<()> {
    let end = *cursor;
    if cursor.eat(b')') {
        let location = attached_location(cursor)?;
        *cursor = location.ok_or_else(|| end.error("this debug record has no location"))?;
    } else {
        cursor.expect(b',')?;
        cursor.eat_word("metadata");
    }
    Ok(())
}

/// Reads what follows a call's arguments, and returns a cursor at the node of its `!dbg`.
fn attached_location<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Cursor<'a>>> {
    if cursor.is_numbered(b'#') {
        cursor.name(b'#')?;
    }
    let mut location = None;
    while cursor.eat(b',') {
        location = attachment::parse(cursor)?.or(location);
    }
    Ok(location)
}
