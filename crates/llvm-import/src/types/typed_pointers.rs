//! Pointers as LLVM 14 writes them, such as `i8*` or `void (i32)*`.
//!
//! The type that such a pointer points to means nothing, so all become the same type as `ptr`.

use super::{Ty, Types};
use crate::Result;
use crate::syntax::Cursor;

/// Whether a byte after a type may begin a `*`, a list of parameters or an `addrspace`.
pub(super) fn may_begin_suffix(byte: u8) -> bool {
    matches!(byte, b'*' | b'(' | b'a')
}

impl<'a> Types<'a> {
    /// Reads a pointer to a named or a bracketed type, if one comes next. That type is only
    /// skipped, since it may be the very one that is being defined.
    pub(super) fn pointer_to_aggregate(&self, cursor: &mut Cursor<'a>) -> Result<Option<Ty>> {
        let mut ahead = *cursor;
        let is_well_formed = match ahead.peek() {
            b'%' => ahead.name(b'%').is_ok(),
            open => ahead.skip_group(open).is_ok(),
        };
        // The caller reads the type properly, and reports what is wrong with it.
        if !is_well_formed {
            return Ok(None);
        }
        let pointer = self.pointer_suffix(&mut ahead)?;
        if pointer.is_some() {
            *cursor = ahead;
        }
        Ok(pointer)
    }

    /// Reads the suffixes that make a pointer of the type before them, if any come next. Each is a
    /// `*`, which a function's parameters and an `addrspace` may precede.
    #[inline]
    pub(super) fn pointer_suffix(&self, cursor: &mut Cursor<'a>) -> Result<Option<Ty>> {
        let mut pointer = None;
        while may_begin_suffix(cursor.peek()) {
            let mut ahead = *cursor;
            let parameters = ahead.skip_optional_group(b'(');
            if parameters.is_err() {
                break;
            }
            let space = self.parse_space(&mut ahead)?;
            if !ahead.eat(b'*') {
                break;
            }
            pointer = Some(self.pointer(space));
            *cursor = ahead;
        }
        Ok(pointer)
    }
}
