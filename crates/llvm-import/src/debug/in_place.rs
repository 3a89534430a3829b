//! Finds the metadata nodes that are written in place, where a reference such as `!7` could stand.
//!
//! LLVM itself prints only expressions that way, so most modules have none that needs an id. A quick
//! count tells so, and spares them the search.

use std::ops::Range;

use memchr::memmem;

use crate::Result;
use crate::syntax::{Cursor, attachment};
use crate::types::MAX_NESTING;

/// How many times the text seems to begin a node of a wanted kind. Strings and comments count too.
pub(super) fn count_candidates(text: &str, is_wanted: impl Fn(&str) -> bool) -> usize {
    let offsets = memmem::find_iter(text.as_bytes(), "!DI");
    let kinds = offsets.map(|offset| Cursor::new(text, offset + 1..text.len()).peek_word());
    kinds.filter(|kind| is_wanted(kind)).count()
}

/// The byte offsets of each node of a wanted kind, numbered or not, in text order.
pub(super) fn find_nodes(
    text: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Range<usize>>> {
    let mut nodes = Vec::new();
    // The ends of the nodes that the cursor is in.
    let mut enclosing = Vec::new();
    let mut cursor = Cursor::new(text, 0..text.len());
    while cursor.skip_to(b'!')? {
        let start = cursor;
        cursor.expect(b'!')?;
        if !is_wanted(cursor.word()) || cursor.peek() != b'(' {
            continue;
        }
        enclosing.retain(|&end| end > start.offset());
        if enclosing.len() == MAX_NESTING.into() {
            return Err(start.error(format!("this node nests more than {MAX_NESTING} deep")));
        }
        let mut end = start;
        attachment::skip_node(&mut end)?;
        enclosing.push(end.offset());
        nodes.push(start.offset()..end.offset());
    }
    Ok(nodes)
}

/// A node's kind and fields, whatever their order and spacing. Nodes that agree in these are one
/// node, unless they are `distinct`.
pub(super) fn identity(mut cursor: Cursor<'_>) -> Result<Vec<Vec<u8>>> {
    cursor.expect(b'!')?;
    let mut items = vec![cursor.word().into()];
    cursor.list(*b"()", |cursor| {
        let mut token = *cursor;
        cursor.skip_item()?;
        let mut field = Vec::new();
        while token.offset() < cursor.offset() {
            if token.peek() == b'"' {
                field.extend(token.bytes()?);
                continue;
            }
            let length = token.peek_word().len().max(1);
            field.extend(&token.rest()[..length]);
            token.skip_token()?;
        }
        items.push(field);
        Ok(())
    })?;
    items.sort_unstable();
    Ok(items)
}
