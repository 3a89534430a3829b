//! The `va_arg` instruction, for a scalar of at most 64 bits. Front ends expand any other.

use smallvec::smallvec;

use super::{Body, Scalars};
use crate::Result;
use crate::types::Shape;

impl Body<'_, '_> {
    pub(super) fn next_argument(&mut self) -> Result<Scalars> {
        let list = self.pointer()?;
        self.cursor.expect(b',')?;
        let shape = self.types.parse(&mut self.cursor)?.shape;
        match (shape, self.context.target.abi.va_list) {
            (Shape::Scalar(ty), Some(layout)) if ty.bits() <= 64 => {
                Ok(smallvec![self.code.va_arg(layout, list, ty)])
            }
            _ => Err(self
                .start
                .unsupported("`va_arg` of this type on this target")),
        }
    }
}
