//! Metadata that is attached to a function, a variable or a debug record, as in `!dbg !7`.

use super::Cursor;
use crate::{Result, harmless};

/// Reads `!kind !node`. If the kind is `dbg`, returns a cursor at the node.
pub(crate) fn parse<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Cursor<'a>>> {
    let start = *cursor;
    cursor.expect(b'!')?;
    let kind = cursor.word();
    if !harmless::is_attachment(kind) {
        return Err(start.unsupported(format_args!("metadata `!{kind}`")));
    }
    let node = *cursor;
    skip_node(cursor)?;
    Ok((kind == "dbg").then_some(node))
}

/// Skips a reference to a node, or a node that is written inline.
pub(crate) fn skip_node(cursor: &mut Cursor<'_>) -> Result<()> {
    let is_reference = cursor.is_numbered(b'!');
    cursor.expect(b'!')?;
    let kind = cursor.word();
    if is_reference {
        return Ok(());
    }
    let is_tuple = kind.is_empty();
    cursor.skip_group(if is_tuple { b'{' } else { b'(' })
}
