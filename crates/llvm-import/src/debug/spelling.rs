//! The two spellings of a debug record. Before LLVM 19 it was a call, with its location attached:
//!
//! ```text
//! #dbg_value(i32 %x, !7, !DIExpression(), !9)
//! call void @llvm.dbg.value(metadata i32 %x, metadata !7, metadata !DIExpression()), !dbg !9
//! ```

use crate::Result;
use crate::symbols::attachment;
use crate::syntax::Cursor;

/// Skips a record if one comes next, and gives the place of its name.
#[inline]
pub(crate) fn skip_record<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Cursor<'a>>> {
    let mut ahead = *cursor;
    let is_record = match ahead.peek() {
        b'#' => ahead.eat(b'#') && ahead.rest().starts_with(b"dbg_"),
        b'c' | b't' => {
            ahead.eat_word("tail");
            ahead.eat_word("call")
                && ahead.eat_word("void")
                && ahead.eat(b'@')
                && ahead.rest().starts_with(b"llvm.dbg.")
        }
        _ => false,
    };
    if !is_record {
        return Ok(None);
    }
    let name = ahead;
    ahead.word();
    ahead.skip_group(b'(')?;
    attached_location(&mut ahead)?;
    *cursor = ahead;
    Ok(Some(name))
}

/// Reads up to the first operand, and gives the kind of record, such as `value`.
pub(super) fn open<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let kind = cursor
        .word()
        .trim_start_matches("dbg_")
        .trim_start_matches("llvm.dbg.");
    cursor.expect(b'(')?;
    cursor.eat_word("metadata");
    Ok(kind)
}

/// Moves from the end of an operand to the next. The location counts as the last.
pub(super) fn next_operand(cursor: &mut Cursor<'_>) -> Result<()> {
    let end = *cursor;
    if cursor.eat(b')') {
        *cursor = attached_location(cursor)?
            .ok_or_else(|| end.error("this debug record has no location"))?;
    } else {
        cursor.expect(b',')?;
        cursor.eat_word("metadata");
    }
    Ok(())
}

/// Reads what follows a call's arguments, and gives the node of its `!dbg`.
fn attached_location<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Cursor<'a>>> {
    if cursor.is_numbered(b'#') {
        cursor.name(b'#')?;
    }
    let mut location = None;
    while cursor.eat(b',') {
        attachment(cursor, &mut location)?;
    }
    Ok(location)
}
