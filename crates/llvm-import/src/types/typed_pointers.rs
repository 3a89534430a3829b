//! Pointers as LLVM 14 writes them, such as `i8*` or `void (i32)*`. What they point to means nothing.

use ir_core::ssa::Space;

use super::{Shape, Ty, Types};
use crate::Result;
use crate::syntax::Cursor;

impl<'a> Types<'a> {
    pub(super) fn pointer(&self, space: Space) -> Ty {
        Ty {
            space,
            ..Ty::simple(
                self.address.bits().into(),
                self.layout.pointer,
                Shape::Scalar(self.address),
            )
        }
    }

    /// Reads a pointer to a named or bracketed type, if one comes. That type is only skipped, since it may be
    /// the one that is being defined.
    pub(super) fn pointer_to_aggregate(&self, cursor: &mut Cursor<'a>) -> Result<Option<Ty>> {
        let mut ahead = *cursor;
        let is_skipped = match ahead.peek() {
            b'%' => ahead.name(b'%').is_ok(),
            open => ahead.skip_group(open).is_ok(),
        };
        let pointer = if is_skipped {
            self.stars(&mut ahead)?
        } else {
            None
        };
        Ok(pointer.inspect(|_| *cursor = ahead))
    }

    /// Reads what makes a pointer of the type before it, if that comes next.
    #[inline]
    pub(super) fn stars(&self, cursor: &mut Cursor<'a>) -> Result<Option<Ty>> {
        let mut pointer = None;
        while let first @ (b'*' | b'(' | b'a') = cursor.peek() {
            let mut ahead = *cursor;
            if first == b'(' && ahead.skip_group(b'(').is_err() {
                break;
            }
            let space = self.space(&mut ahead)?;
            if !ahead.eat(b'*') {
                break;
            }
            (pointer, *cursor) = (Some(self.pointer(space)), ahead);
        }
        Ok(pointer)
    }
}
